"""The gathers, the transposes and the sorts."""

from dataclasses import replace

import numpy as np

from npulab.ascendc.calls.extents import Extent, checked_repeats, repeats_of, span, tensor_at
from npulab.ascendc.issuer import Issuer, lowers
from npulab.ascendc.operands import Tensor
from npulab.ir.chip import BLOCK_BYTES, BLOCKS_PER_REPEAT
from npulab.ir.steps import View
from npulab.isa import gathers, moves, scalars, sorts
from npulab.isa.types import on_a2

_SIDE = 16
_TRANSPOSE_BLOCK = replace(moves.TRANSPOSE, types=on_a2("float16", "int16", "uint16"))
_TRANS_DATA = replace(moves.TRANSPOSE, name="TransDataTo5HD")


@lowers("Gather")
def _gather(
    issuer: Issuer, extent: Extent, out: Tensor, source: Tensor, offsets: Tensor, base: int
) -> None:
    table = _to_the_end(issuer, source)
    instruction = gathers.Gather(table, 1, issuer.site).instruction("Gather")
    if isinstance(extent, int):
        issuer.issue(instruction, out.flat(extent), table, offsets.flat(extent), base)
        return
    for repeats in repeats_of(issuer, extent, out.itemsize):
        at = span(offsets, repeats.of(out, 1, BLOCKS_PER_REPEAT).ravel())
        issuer.issue(instruction, repeats.flat(out, 1, extent[2]), table, at, base)


@lowers("Gatherb")
def _gather_blocks(
    issuer: Issuer,
    out: Tensor,
    source: Tensor,
    offsets: Tensor,
    repeats: int,
    strides: tuple[int, int],
) -> None:
    table, lanes = _to_the_end(issuer, source), out.lanes
    shape = (checked_repeats(issuer, repeats), BLOCKS_PER_REPEAT)
    blocks = out.view((*shape, lanes), (strides[1] * lanes, (strides[0] or 1) * lanes, 1))
    instruction = gathers.Gather(table, lanes, issuer.site).instruction("Gatherb")
    issuer.issue(instruction, blocks, table, offsets.view(shape, (BLOCKS_PER_REPEAT, 1)), 0)


def _to_the_end(issuer: Issuer, source: Tensor) -> View:
    """What an offset may reach."""
    return source.flat(issuer.room_in(source))


@lowers("TransposeBlock")
def _transpose_block(issuer: Issuer, out: Tensor, source: Tensor) -> None:
    issuer.name = "Transpose"
    issuer.require_type(_TRANSPOSE_BLOCK, out)
    _transpose(issuer, out, source, 1, _SIDE, _SIDE)


@lowers("TransposeMatrices")
def _transpose(
    issuer: Issuer, out: Tensor, source: Tensor, count: int, rows: int, columns: int
) -> None:
    issuer.name, shape, size = "Transpose", (count, columns, rows), rows * columns
    written, read = out.view(shape, (size, rows, 1)), source.view(shape, (size, 1, columns))
    issuer.issue(moves.TRANSPOSE, written, read)


@lowers("TransDataTo5HD")
def _trans_data(issuer: Issuer, dtype: str, params: tuple[int, ...], *blocks: Tensor | int) -> None:
    """Each repeat transposes 16 blocks into 16 others, wherever each of them lies."""
    out_high, source_high, count, out_stride, source_stride = params
    tensors = [b if isinstance(b, Tensor) else tensor_at(issuer, b, dtype) for b in blocks]
    lanes, size = tensors[0].lanes, tensors[0].itemsize
    # For each element that moves: its source's block and lane, and its destination's.
    source, source_lane = np.indices((_SIDE, min(lanes, _SIDE))).reshape(2, -1)
    out, out_lane = np.divmod(source_lane * _SIDE + source, min(lanes, _SIDE))
    if size == 1:
        out_lane, source_lane = out_lane + _SIDE * out_high, source_lane + _SIDE * source_high
    source = source + _SIDE
    # A single repeat is moved by the strides too.
    repeats = np.arange(count)[:, None] + (count == 1)
    starts = np.array([each.offset // size for each in tensors])
    written = starts[out] + out_lane + repeats * out_stride * lanes
    read = starts[source] + source_lane + repeats * source_stride * lanes
    buffers = [each.buffer for each in tensors]
    owners = np.array([buffers.index(each) for each in buffers])
    for to, origin in np.unique(np.stack([owners[out], owners[source]], 1), axis=0):
        moved = (owners[out] == to) & (owners[source] == origin)
        views = (
            tensors[owner]._replace(offset=0).at(positions[:, moved].ravel())
            for owner, positions in ((to, written), (origin, read))
        )
        issuer.issue(_TRANS_DATA, *views)


@lowers("Sort32")
def _sort32(issuer: Issuer, out: Tensor, values: Tensor, indices: Tensor, repeats: int) -> None:
    issuer.require_type(sorts.SORT32, values)
    count = checked_repeats(issuer, repeats) * sorts.RUN
    issuer.issue(sorts.SORT32, _records(out, count), values.flat(count), indices.flat(count))


@lowers("MrgSort")
def _merge(issuer: Issuer, out: Tensor, repeats: int, *lists: tuple[Tensor, int]) -> None:
    instruction, total = sorts.merge_sort(out.dtype.name), sum(length for _, length in lists)
    issuer.require_type(instruction, out)
    for skipped in range(0, checked_repeats(issuer, repeats) * total, max(total, 1)):
        sources = (_records(each, length, skipped) for each, length in lists if length)
        issuer.issue(instruction, _records(out, total, skipped), *sources)


@lowers("MrgSortUntilExhausted")
def _merge_until_exhausted(
    issuer: Issuer, out: Tensor, repeats: int, *lists: tuple[Tensor, int]
) -> View:
    """The answer has, in 16 bits each, how many records it took from each list."""
    issuer.name, taken = "MrgSort", np.zeros(4, np.uint16)
    sources = [_records(each, length) for each, length in lists]
    if repeats and all(each.size and issuer.is_inside(each) for each in sources):
        values = (np.array(issuer.core.uniform(each), np.uint64, ndmin=1) for each in sources)
        order = sorts.merged_order(out.dtype, *values)
        ends = np.cumsum([each.size for each in sources])
        order = order[: np.isin(order, ends - 1).argmax() + 1]
        taken[:] = np.bincount(np.searchsorted(ends, order, "right"), minlength=len(taken))
        issuer.issue(sorts.merge_sort(out.dtype.name), _records(out, len(order)), *sources)
    register = issuer.core.register("MrgSort", "uint64")
    issuer.issue(scalars.SET_VALUE, register, taken.view(np.uint64)[0])
    return register


def _records(tensor: Tensor, count: int, first: int = 0) -> View:
    """A list of records need not start on a block."""
    records = tensor.read_as("uint64").skipping(first)
    past = int(records.offset) % BLOCK_BYTES // sorts.RECORD_BYTES
    return records.skipping(-past).at(past + np.arange(count)) if past else records.flat(count)
