"""SIMT functions: what threads compute, and which of their mistakes are reported."""

import itertools
import linecache
import math
import textwrap

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import npulab
import npulab.pypto.language as pl

_TEMPLATE = """
{helpers}
@pl.vector_function(mode="simt", max_threads=2048)
def work(x, y, shared):
    tid = pl.simt.linear_thread_idx()
{body}

@pl.jit(arch="3510")
def kernel(x: pl.Tensor[[pl.DYNAMIC], X], y: pl.Tensor[[pl.DYNAMIC], Y]):
    shared = pl.make_tile(pl.TileType([2, 64], Y), addr=0)
    with pl.section_vector():
        work[{threads}](x, y, shared)
"""
_files = itertools.count()


def launch(body, x=None, y=None, threads=64, cores=1, helpers=""):
    """Run `body` in threads that have `tid`, the tensors `x` and `y`, and a 2 x 64 tile."""
    x = torch.arange(64.0) if x is None else x
    y = torch.zeros_like(x) if y is None else y
    body = textwrap.indent(textwrap.dedent(body), "    ")
    text = _TEMPLATE.format(body=body, threads=threads, helpers=textwrap.dedent(helpers))
    file = f"threads_{next(_files)}.py"
    linecache.cache[file] = (len(text), None, text.splitlines(True), file)
    names = {"pl": pl, "math": math}
    for name, tensor in (("X", x), ("Y", y)):
        names[name] = pl.DataType(str(tensor.dtype).removeprefix("torch."))
    exec(compile(text, file, "exec"), names)
    names["kernel"][None, cores](x, y)
    return y


def ints(values):
    return torch.tensor(list(values), dtype=torch.int32)


def test_loops_and_branches_that_follow_the_data():
    def collatz(n):
        return 0 if n == 1 else 1 + collatz(3 * n + 1 if n % 2 else n // 2)

    body = """
    n, steps = x[tid], 0
    while n != 1:
        if n % 2 == 0:
            n //= 2
        else:
            n = 3 * n + 1
        steps += 1
    y[tid] = steps
    """
    assert launch(body, ints(range(1, 21)), threads=20).tolist() == list(map(collatz, range(1, 21)))


def test_break_continue_and_early_returns():
    helpers = """
    @pl.vector_function(mode="simt")
    def first_factor(n):
        for factor in pl.range(2, n):
            if n % factor == 0:
                return factor, n // factor
        return n, 1
    """
    body = """
    if tid < 2:
        return
    total = 0
    for i in pl.range(tid, 0, -2):
        if i % 3 == 0:
            continue
        if i < tid - 10:
            break
        total += i
    low, high = first_factor(tid)
    y[tid] = total * 10000 + low * 100 + high
    """

    def expected(n):
        total = sum(i for i in range(n, 0, -2) if i % 3 and i >= n - 10)
        low = next(factor for factor in range(2, n + 1) if n % factor == 0)
        return total * 10000 + low * 100 + n // low

    y = launch(body, ints(range(64)), helpers=helpers)
    assert y.tolist() == [0, 0, *map(expected, range(2, 64))]


def test_a_guard_keeps_a_read_inside_its_tensor():
    body = "y[tid] = x[tid] if tid < x.shape[0] and x[tid] > 2 else -1.0"
    y = launch(body, torch.arange(5.0), torch.zeros(8), threads=8)
    assert y.tolist() == [-1, -1, -1, 3, 4, -1, -1, -1]


def test_a_variable_set_in_two_separate_branches():
    body = """
    if tid < 10:
        v = 1.0
    if tid >= 10:
        v = 2.0
    if x[tid] > 60:
        v = v + 5
    y[tid] = v
    """
    assert launch(body).tolist() == [1] * 10 + [2] * 51 + [7] * 3


def test_three_dimensions_on_several_cores():
    body = """
    t, size = pl.simt.thread_idx(), pl.simt.block_dim()
    core, cores = pl.simt.block_idx().x, pl.simt.grid_dim().x
    y[tid * cores + core] = core * 1000 + t.z * 100 + t.y * 10 + t.x + size.y * 10000
    """
    y = launch(body, ints([0] * 72), threads=(4, 3, 2), cores=3)
    places = itertools.product(range(2), range(3), range(4), range(3))
    assert y.tolist() == [30000 + core * 1000 + z * 100 + y * 10 + x for z, y, x, core in places]


def test_gather_and_scatter_by_data():
    order = torch.randperm(64, generator=torch.Generator().manual_seed(0)).int()
    body = "shared[1, x[tid]] = tid\npl.simt.syncthreads()\ny[63 - tid] = shared[1, tid]"
    assert launch(body, order).tolist() == order.argsort().flip(0).tolist()


def test_a_histogram_across_cores():
    x = torch.randint(10, (3 * 64,), generator=torch.Generator().manual_seed(0)).int()
    body = "pl.simt.atomic_add(y[x[pl.get_block_idx() * 64 + tid]], 1)"
    assert launch(body, x, ints([0] * 10), cores=3).tolist() == x.bincount().tolist()


def test_atomics_hand_out_each_old_value_once_in_the_seeds_order():
    body = "y[1 + pl.simt.atomic_add(y[0], 1)] = tid"
    results = []
    for seed in (0, 1):
        with npulab.options(seed=seed):
            count, *order = launch(body, y=ints([0] * 65)).tolist()
        assert count == 64 and sorted(order) == list(range(64))
        results.append(order)
    assert results[0] != results[1]


@pytest.mark.parametrize(
    ("call", "start", "expected"),
    [
        ("sub(y[0], x[tid])", 0, -2016),
        ("min(y[0], x[tid] - 7)", 0, -7),
        ("max(y[0], x[tid])", 5, 63),
        ("or(y[0], x[tid])", 128, 191),
        ("and(y[0], x[tid] | 64)", 255, 64),
        ("xor(y[0], x[tid] + 1)", 0, 64),
        ("inc(y[0], 9)", 0, 4),
        ("dec(y[0], 9)", 0, 6),
        ("cas(y[0], x[tid], 100)", 17, 100),
        ("exch(y[0], 3)", 0, 3),
    ],
)
def test_integer_atomics(call, start, expected):
    assert launch(f"pl.simt.atomic_{call}", ints(range(64)), ints([start])).item() == expected


def test_a_half_atomic_rounds_at_every_turn():
    x, y = torch.ones(64).half(), torch.tensor([2040.0]).half()
    assert launch("pl.simt.atomic_add(y[0], x[tid])", x, y).item() == 2048


@pytest.mark.parametrize("dtype", [torch.float32, torch.int32])
@pytest.mark.parametrize(("kind", "reduce"), [("add", sum), ("max", max), ("min", min)])
def test_a_warp_reduces_its_active_threads(kind, reduce, dtype):
    values = [n * 37 % 101 - 200 for n in range(70)]
    body = f"if tid % 3:\n    y[tid] = pl.simt.warp_reduce_{kind}(x[tid])"
    y = launch(body, torch.tensor(values, dtype=dtype), threads=70)
    warps = [[values[n] for n in range(70) if n % 3 and n // 32 == w] for w in range(3)]
    assert y.tolist() == [reduce(warps[n // 32]) if n % 3 else 0 for n in range(70)]


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("warp_shfl(x[tid], 5)", lambda n: n // 32 * 32 + 5),
        ("warp_shfl_down(x[tid], 1, 16)", lambda n: n + (n % 16 < 15)),
        ("warp_shfl_up(x[tid], 2)", lambda n: n - 2 * (n % 32 >= 2)),
        ("warp_shfl_xor(x[tid], 3)", lambda n: n ^ 3),
        ("warp_ballot(x[tid] % 40 < 2)", lambda n: 3 if n < 32 else 3 << 8),
        ("warp_any(x[tid] == 50)", lambda n: n >= 32),
        ("warp_all(x[tid] < 50)", lambda n: n < 32),
        ("lane_id()", lambda n: n % 32),
    ],
)
def test_warp_exchanges(call, expected):
    y = launch(f"y[tid] = pl.simt.{call}", ints(range(64)))
    assert y.tolist() == list(map(expected, range(64)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("name", ["exp", "log", "sqrt", "rsqrt", "tanh", "atan", "floor", "abs"])
def test_maths_in_the_operands_own_type(name, dtype):
    x = torch.linspace(0.1, 5, 64).to(dtype)
    y = launch(f"y[tid] = pl.simt.{name}(x[tid])", x)
    torch.testing.assert_close(y, getattr(torch, name)(x.double()).to(dtype))


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("NONE", [2, -2, 0]), ("RINT", [2, -2, 1]), ("ROUND", [3, -3, 1]), ("FLOOR", [2, -3, 0])],
)
def test_casts(mode, expected):
    body = f"y[tid] = pl.simt.cast(x[tid], pl.DT_INT32, mode=pl.RoundMode.CAST_{mode})"
    assert launch(body, torch.tensor([2.5, -2.5, 0.7]), ints([9] * 3), 3).tolist() == expected


def test_bitcast():
    x = torch.linspace(-1, 1, 64)
    y = launch("y[tid] = pl.simt.bitcast(x[tid], pl.DT_INT32)", x, ints([0] * 64))
    assert torch.equal(y, x.view(torch.int32))


_ACCESS = st.tuples(
    st.sampled_from(["read", "write", "atomic", "barrier"]),
    *(st.integers(0, most) for most in (3, 5, 4, 4)),
)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(_ACCESS, min_size=1, max_size=4))
def test_races_are_those_of_the_definition(program):
    lines, touched, racy = [], [], False
    for kind, step, start, low, count in program:
        if kind == "barrier":
            lines.append("pl.simt.syncthreads()")
            touched = []
            continue
        element = f"y[(tid * {step} + {start}) % 11]"
        action = {"read": "v = {}", "write": "{} = 0", "atomic": "pl.simt.atomic_add({}, 0)"}[kind]
        lines.append(f"if {low} <= tid < {low + count}:\n    {action.format(element)}")
        for thread in range(low, low + count):
            place = (thread * step + start) % 11
            racy |= any(
                (at, who != thread) == (place, True) and (how != kind or kind == "write")
                for how, who, at in touched
            )
            touched.append((kind, thread, place))
    try:
        launch("\n".join(lines), ints([0] * 11), threads=8)
    except npulab.RaceError:
        assert racy
    else:
        assert not racy


def test_a_race_names_both_lines_though_the_numbers_come_out_right():
    body = "shared[0, tid] = x[tid]\ny[tid] = shared[0, 63 - tid]"
    with pytest.raises(npulab.RaceError, match=r"thread 0 writes shared\[0, 0\]") as caught:
        launch(body)
    assert [site.text for site in caught.value.sites] == body.splitlines()
    with npulab.options(faults="warn"), pytest.warns(npulab.KernelWarning, match="RaceError"):
        assert np.array_equal(launch(body), np.arange(64)[::-1])


def test_an_unwritten_value_that_is_passed_over_does_no_harm():
    body = (
        "if tid < 3:\n    shared[0, tid] = 1.0\nv = shared[0, tid]\ny[tid] = v if tid < 3 else 0.0"
    )
    assert launch(body).sum() == 3


@pytest.mark.parametrize(
    ("body", "error", "words"),
    [
        ("y[tid] = shared[0, tid]", npulab.UninitializedError, "shared is read before"),
        ("y[tid] = shared[tid % 2, tid // 2]", npulab.UninitializedError, "64 elements"),
        ("if shared[0, tid] > 0:\n    y[tid] = 1.0", npulab.UninitializedError, "a branch"),
        ("pl.simt.atomic_add(shared[0, 0], 1.0)\npl.simt.syncthreads()\ny[tid] = shared[0, 0]",
         npulab.UninitializedError, "element 0 of shared"),
        ("if tid:\n    v = 1.0\ny[tid] = v", npulab.UninitializedError, "no value in thread 0"),
        ("if tid < 9:\n    y[tid] = pl.simt.warp_shfl_down(x[tid], 1)",
         npulab.UninitializedError, "from thread 9"),
        ("y[tid] = x[tid - 1]", npulab.OutOfBoundsError, r"thread 0 asks for x\[-1\]"),
        ("shared[0, tid + 1] = 0.0", npulab.OutOfBoundsError, r"shared\[0, 64\]"),
        ("y[0] = 1.0", npulab.RaceError, "several threads write"),
        ("y[0] += 1.0", npulab.RaceError, "atomic_add"),
        ("while tid < 64:\n    pass", npulab.EndlessLoopError, "Thread 0"),
        ("for i in pl.range(10**9):\n    pass", npulab.EndlessLoopError, "1,000,000,000"),
        ("y[tid] = pl.simt.warp_shfl_up(x[tid], 1.5)", npulab.KernelSourceError, "an integer"),
        ("y[tid // 0] = 1.0", npulab.KernelSourceError, "divided by zero"),
        ("if tid < 64:\n    pl.simt.syncthreads()", npulab.KernelSourceError, "run-time branch"),
        ("for i in pl.range(2):\n    pl.simt.syncthreads()", npulab.KernelSourceError, "or loop"),
        ("if tid > 9:\n    return\npl.simt.syncthreads()", npulab.KernelSourceError, "Thread 10"),
        ("work[4](x, y, shared)", npulab.KernelSourceError, "cannot launch"),
        ("pl.exp(shared, shared)", npulab.KernelSourceError, "inside a SIMT function"),
        ("y[tid] = pl.exp(x[tid])", npulab.KernelSourceError, "pl.simt.exp"),
        ("y[tid] = math.exp(x[tid])", npulab.KernelSourceError, "is Python's"),
        ("y[tid] = pl.simt.expp(x[tid])", npulab.UnsupportedError, "did you mean exp"),
        ("y[tid] = pl.simt.exp(tid)", npulab.KernelSourceError, "takes floats"),
        ("y[tid] = x", npulab.KernelSourceError, "must be a number"),
        ("y[tid / 2] = 1.0", npulab.KernelSourceError, "must be an integer"),
        ("shared[tid] = 1.0", npulab.KernelSourceError, "2 axes"),
        ("y[0:2] = 1.0", npulab.UnsupportedError, "slices"),
        ("v = y[0]\npl.simt.atomic_add(v, 1.0)", npulab.KernelSourceError, "needs an element"),
        ("pl.simt.atomic_add(y[0], tid)", npulab.KernelSourceError, "pl.simt.cast"),
        ("s = 0\nfor i in pl.range(2):\n    s += x[i]", npulab.KernelSourceError, "such as 0.0"),
        ("for i in range(2):\n    pass", npulab.KernelSourceError, "pl.range"),
        ("y[tid] = nothing", npulab.KernelSourceError, "not defined"),
    ],
)  # fmt: skip
def test_mistakes_are_reported_on_their_line(body, error, words):
    with pytest.raises(error) as caught:
        launch(body)
    assert caught.match(words.replace(" ", r"\s+"))
    assert caught.value.sites[-1].text in [line.strip() for line in body.splitlines()]


def test_a_barrier_may_stand_under_a_compile_time_branch_but_not_in_a_guarded_helper():
    helpers = '@pl.vector_function(mode="simt")\ndef wait():\n    pl.simt.syncthreads()'
    body = "shared[0, tid] = x[tid]\nif {}:\n    wait()\ny[tid] = shared[0, 63 - tid]"
    assert launch(body.format("X == Y"), helpers=helpers)[0] == 63
    with pytest.raises(npulab.KernelSourceError, match="run-time branch"):
        launch(body.format("x.shape[0] > 0"), helpers=helpers)


@pytest.mark.parametrize("threads", [0, 2049, (64, 33), (1, 1, 1, 1), "x.shape[0]"])
def test_impossible_launches(threads):
    with pytest.raises(npulab.KernelSourceError, match="2,048"):
        launch("pass", threads=threads)


def test_max_threads_has_the_same_limit():
    with pytest.raises(npulab.KernelSourceError, match="2,048"):
        launch("pass", helpers="@pl.simt.function(max_threads=2049)\ndef f():\n    pass")


def test_two_cores_may_not_write_one_element():
    with pytest.raises(npulab.OutputClashError):
        launch("y[tid * tid % 61] = 1.0", threads=8, cores=2)


def test_a_branch_on_data_reads_only_what_its_threads_would():
    body = "v = 0.0\nif x[tid] > 9:\n    v = x[{}]\ny[tid] = v"
    assert launch(body.format("tid")).tolist() == [0] * 10 + list(range(10, 64))
    assert launch(body.format("tid - 10")).tolist() == [0] * 10 + list(range(54))


def test_each_instruction_counts_the_warps_that_issue_it():
    runs = []
    with npulab.options(on_run=runs.append):
        launch(
            "if tid % 40 == 0:\n    y[tid] = pl.simt.exp(x[tid])\npl.simt.syncthreads()\n"
            "pl.simt.atomic_add(y[tid % 4], 1.0)"
        )
    steps = {step.instruction.name: step for step in runs[0].groups[0].steps}
    found = [
        (steps[n].instruction.warps, steps[n].out.size) for n in ("simt.exp", "simt.atomic_add")
    ]
    assert found == [(2, 2), (2 * 32 // 4, 64)]
