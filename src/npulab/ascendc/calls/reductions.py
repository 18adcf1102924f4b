"""The reductions: of all the elements, of each repeat, and of each block."""

from typing import Any

import numpy as np

from npulab.ascendc.calls.extents import Extent, repeats_of
from npulab.ascendc.issuer import Issuer, lowers
from npulab.ascendc.operands import Tensor
from npulab.ir.chip import BLOCKS_PER_REPEAT, REPEAT_BYTES
from npulab.isa import reductions

#: As `reductions.h` numbers them.
_ORDERS = (("value", "index"), ("index", "value"), ("value",), ("index",))


@lowers("Reduce")
def _reduce(
    issuer: Issuer,
    kind: str,
    out: Tensor,
    source: Tensor,
    work: Tensor,
    indexed: int,
    extent: Extent,
) -> None:
    issuer.name = f"Reduce{kind.title()}"
    issuer.require_type(reductions.REDUCTIONS[kind, -1], source)
    lanes = REPEAT_BYTES // source.itemsize
    if isinstance(extent, int):
        values = source.flat(extent)
    else:
        pieces = repeats_of(issuer, extent, source.itemsize, most=2**31)
        positions = [each.of(source, 1, extent[2]).ravel() for each in pieces]
        values = source.at(np.concatenate([np.zeros(0, np.int64), *positions]))
        lanes = len(pieces[0].lanes) if pieces else lanes
    if values.size <= 0:
        return
    shape = (1, values.size)
    if kind == "sum":
        instruction, n_results = reductions.sum_of_repeats(lanes, isinstance(extent, int), shape), 1
    else:
        fields = ("value", "index")[: 1 + indexed]
        instruction, n_results = reductions.extreme_of_all(kind, fields, shape), len(fields)
    issuer.issue(instruction, out.view((1, n_results), (1, 1)), values)


@lowers("WholeReduce")
def _whole_reduce(
    issuer: Issuer, kind: str, out: Tensor, source: Tensor, order: int, extent: Any
) -> None:
    issuer.name = f"WholeReduce{kind.title()}"
    issuer.require_type(reductions.REDUCTIONS[kind, -1], source)
    (out_stride, *strides), fields = extent[2], _ORDERS[order]
    pitch = out_stride * len(fields)
    for repeats in repeats_of(issuer, extent, source.itemsize):
        rows = repeats.of(source, *strides)
        results = out.skipping(repeats.first * pitch).view((repeats.count, len(fields)), (pitch, 1))
        instruction = reductions.whole_reduce(kind, fields, rows.shape)
        issuer.issue(instruction, results, source.at(rows.ravel()))


@lowers("BlockReduce")
def _block_reduce(issuer: Issuer, kind: str, out: Tensor, source: Tensor, extent: Any) -> None:
    instruction = reductions.BLOCK_REDUCTIONS[kind]
    issuer.name = instruction.name
    issuer.require_type(instruction, source)
    (out_stride, block_stride, repeat_stride), lanes = extent[2], source.lanes
    pitch, strides = (
        out_stride * BLOCKS_PER_REPEAT,
        (repeat_stride * lanes, block_stride * lanes, 1),
    )
    for repeats in repeats_of(issuer, extent, source.itemsize):
        first, count = repeats.first, repeats.count
        full, rest = divmod(len(repeats.lanes), lanes)
        for block, blocks, width in ((0, full, lanes), (full, int(rest > 0), rest)):
            results = out.skipping(first * pitch + block).view((count, blocks, 1), (pitch, 1, 1))
            values = source.skipping(first * strides[0] + block * strides[1])
            issuer.issue(instruction, results, values.view((count, blocks, width), strides))
