"""What a launch passes in, and the spellings of PyPTO Pro's revisions."""

from __future__ import annotations

from dataclasses import dataclass

import pytest
import torch

import npulab
import npulab.pypto.language as pl
from npulab.pypto.runtime.tilingkey import TilingKeyField


@dataclass
class Plan:
    base: int
    table: int[5]


class Key:
    Factor = TilingKeyField(bits=2, values=[1, 3, 5])

    def is_valid(self, key):
        return key != (5,)


@pl.jit(tiling_key=Key)
def tally(plan: Plan, count: int, out: pl.Tensor[[2], pl.DT_INT64]):
    bins = pl.struct_array(2, "Bin", sums=[0, 0])
    for i in pl.range(count):
        chosen = bins[i % 2]
        chosen.sums[1] += plan.table[i] * Factor  # noqa: F821
    for i in pl.range(2):
        out[i] = plan.base + bins[i].sums[1]


TABLE = [3, 14, 15, 92, 65]


@pytest.mark.parametrize("factor", [1, 3])
def test_a_tiling_class_a_key_and_structs(factor):
    out = tally[None, 1, {"Factor": factor}].with_output()(Plan(1000, TABLE), 5)
    assert out.tolist() == [1000 + factor * sum(TABLE[i::2]) for i in range(2)]


@pytest.mark.parametrize(
    ("key", "table", "count", "code"),
    [
        ({}, TABLE, 5, "tiling-key-missing"),
        ({"Factor": 2}, TABLE, 5, "tiling-key-value"),
        ({"Factor": 5}, TABLE, 5, "tiling-key-invalid"),
        ({"Factor": 1}, TABLE[:4], 4, "tiling-argument"),
        ({"Factor": 1}, TABLE, 6, "array-index-outside"),
    ],
)
def test_wrong_launches(key, table, count, code):
    with pytest.raises(npulab.KernelError, match=code):
        tally[None, 1, key](Plan(0, table), count, torch.zeros(2, dtype=torch.int64))


def test_a_pointer_takes_a_shape_and_strides():
    @pl.jit
    def corner(data: pl.Ptr[pl.DT_FP32], y: pl.Tensor[[2, 8], pl.DT_FP32]):
        tile = pl.make_tile_group(type=pl.TileType([2, 8], pl.DT_FP32), addrs=0, mutex_ids=[0])
        with pl.section_vector():
            pl.load(tile.current(), pl.make_tensor(data, [3, 16], [32, 1]), [1, 8])
            pl.store(y, tile.current(), [0, 0])

    x = torch.arange(96.0).reshape(6, 16)
    assert torch.equal(corner[1].with_output()(x), x[2::2, 8:])
    with pytest.raises(npulab.OutOfBoundsError):
        corner[1].with_output()(x[:4])


def test_a_simt_kernel_with_both_spellings_of_an_atomic():
    @pl.jit(mode="simt", max_threads=32)
    def count(out: pl.Tensor[[2, 3], pl.DT_INT32]):
        block = pl.simt.block_idx()
        pl.simt.atomic_add(out, [block.y, block.x], 1)
        pl.simt.atomic_add(out[block.y, 0], 100)

    out = torch.zeros(2, 3, dtype=torch.int32)
    count[None, (3, 2), 8](out)
    assert out.tolist() == [[8 + 3 * 800, 8, 8]] * 2
    with pytest.raises(npulab.KernelArgumentError, match="simt-kernel-launch"):
        count(out)


@pl.jit
def mark(out: pl.Tensor[[65, 16], pl.DT_INT32], fine: bool):
    pl.pto_assert(fine, "not fine")
    out[pl.get_block_idx(), 0] = 1


def test_launches_that_revisions_disagree_on_run_with_a_warning():
    out = torch.zeros(65, 16, dtype=torch.int32)
    with pytest.warns(match="plain-call-differs"):
        mark(out, True)
    assert out.sum() == 1
    with pytest.warns(match="more-blocks-than-cores"):
        mark[None, 65](out, True)
    assert out.sum() == 65


def test_a_false_assertion_is_harmless():
    out = torch.zeros(65, 16, dtype=torch.int32)
    with npulab.options(faults="tolerate"), pytest.warns(match="not fine"):
        mark[1](out, False)
    assert out[0, 0] == 1
