"""The step cache, lock step, fusion and bound calls change no bit of any result."""

import random
from itertools import chain, product

import pytest
import torch

from npulab.runtime import launch, unroll
from tests.written_kernels import written

#: For each shortcut, what turns it off.
OFF = {
    "step cache": [(unroll, "_MAX_REMEMBERED", 0)],
    "lock step": [(launch, "_MAX_CORES_PLANNED", 1)],
    "fusion": [(launch, "fused", lambda steps, layout: steps)],
    "wide batches": [(launch, "_WORKING_SET", 1100)],
}
MADE = {"workspace_idx": 1, "out_idx": 2}


def one_step_at_a_time(self):
    for core in range(self.n_cores):
        self.run_alone(core, lambda step, machine: machine.bind(step)())


def random_lines(chance):
    reads_memory = chance.random() < 0.5

    def number():
        choices = ["1.5", 'T.cast(i - 1, "float32") * 0.0', 'T.cast(row - i, "float32") / 3']
        return chance.choice(choices + ["a[i]", "b[row] * 0.5", "x[row, i] + 1"] * reads_memory)

    def piece():
        start = chance.choice(["0", "16", "i * 8", "i * 16", "32 - i * 16", "vid * 8"])
        return f"{chance.choice('ab')}[{start} : {start} + 16]"

    def statement():
        name = chance.choice(["add", "sub", "mul", "max", "min"])
        count = chance.choice(["8 + i * 8", "row + 1"] + ["n[i]", "n[row % 3]"] * reads_memory)
        out = piece()
        return chance.choice(
            [
                f"T.tile.{name}(dst={out}, src0={out}, src1={chance.choice('cd')})",
                f"T.tile.{name}(dst={chance.choice('cd')}, src0={piece()}, src1={piece()})",
                f"T.tile.{name}(dst={out}, src0=c, src1=d)",
                f"T.tile.mul(a, b, {number()})",
                f"T.tile.fill(c, {number()})",
                f'T.tile.cast(h, a, "CAST_RINT", {count}); T.tile.cast(b, h, "CAST_NONE", {count})',
                f"T.copy(x[(row * row + i) % 6, 0 : {count}], b)",
            ]
        )

    lines = [f'{name} = T.alloc_ub((16,), "float32")' for name in "cd"]
    lines += ['h = T.alloc_ub((64,), "float16")', 'n = T.alloc_ub((8,), "int32")']
    lines += ["T.copy(x[row, :], a)", "T.copy(x[5 - row, :], b)"]
    lines += ["T.copy(x[row, 0:16], c)", "T.copy(x[0, 16:32], d)"]
    lines += ["for i in T.serial(3):", "    n[i] = 8 + i * 16"]
    for _ in range(4):
        lines += ["T.barrier_all()", f"for i in T.serial({chance.choice(['3', '3', 'row % 3'])}):"]
        for _ in range(chance.choice([1, 1, 2])):
            lines += ["    T.barrier_all()", f"    {statement()}"]
    lines += ["T.barrier_all()", "T.copy(a, work[row, :])", "T.copy(b, y[row, :])"]
    return [*lines, "T.copy(c, y[row + 6, 0:16])", "T.copy(d, y[row + 6, 16:32])"]


@pytest.mark.parametrize("seed", range(30))
def test_random_kernels_give_the_same_bits(seed, monkeypatch):
    kernel = written(*random_lines(random.Random(seed)), blocks=3, rows=12)
    x = torch.randn(12, 64, generator=torch.Generator().manual_seed(seed))

    def bits(changes):
        results = torch.zeros(2, 12, 64)
        with monkeypatch.context() as patch:
            for change in changes:
                patch.setattr(*change)
            kernel(x, *results)
        return results.view(torch.int32)

    plain = bits([*OFF["step cache"], (launch.Launch, "run", one_step_at_a_time)])
    for chosen in product(*([[], off] for off in OFF.values())):
        assert torch.equal(bits(chain(*chosen)), plain), chosen


def test_each_pass_reads_its_own_count():
    lines = ['n = T.alloc_ub((8,), "int32")', 'h = T.alloc_ub((64,), "float16")']
    lines += ["T.copy(x[row, :], a)", "for i in T.serial(3):", "    n[i] = 8 << i"]
    lines += ["for i in T.serial(3):", "    T.tile.fill(h, 0)"]
    lines += ['    T.tile.cast(h, a, "CAST_RINT", n[i])', '    T.tile.cast(b, h, "CAST_NONE", 64)']
    kernel = written(*lines, "    T.copy(b, y[row * 3 + i, :])", blocks=1, rows=6, **MADE)
    assert kernel(torch.ones(6, 64)).sum(-1).tolist() == [8, 16, 32] * 2


def test_a_zero_keeps_its_sign_from_pass_to_pass():
    fill = '    T.tile.fill(a, T.cast(i - 1, "float32") * T.cast(i * i // 9, "float32"))'
    lines = ["for i in T.serial(3):", fill, "    T.copy(a, y[row * 3 + i, :])"]
    y = written(*lines, blocks=1, rows=6, **MADE)(torch.ones(6, 64))
    assert y[:, 0].signbit().tolist() == [True, False, False] * 2
