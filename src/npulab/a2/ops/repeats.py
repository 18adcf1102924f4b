"""The operations of `T.tile` that take Ascend C's own masks, repeats and strides.

A repeat has up to `mask` elements, in blocks of 32 bytes; a source's strides count blocks.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from npulab.a2.ops.calls import Call, bytes_in, constant
from npulab.a2.ops.compound import operands
from npulab.a2.ops.elementwise import Operation
from npulab.a2.traits import READS_SCRATCH
from npulab.diagnostics.errors import OperandError, UBOverflowError, fault
from npulab.ir.chip import BLOCK_BYTES, REPEAT_BYTES
from npulab.ir.dtypes import Array
from npulab.ir.steps import Instruction, View
from npulab.ir.tiles import Tile
from npulab.isa import moves
from npulab.isa.reductions import (
    BLOCK_REDUCTIONS,
    REDUCTIONS,
    sum_of_repeats,
    sum_of_rows,
    whole_reduce,
)
from npulab.runtime.naming import named
from npulab.runtime.unroll import Unroller

_MAX_REPEATS = 255
#: The bytes of UB that the fork does not claim. Source: tilelang-ascend, issue 1523.
_LEFT_FOR_SUM = 128
#: Every reduction takes the same dtypes as this one.
_SUM = REDUCTIONS["sum", -1]
_ORDERS = {
    "ORDER_VALUE_INDEX": ("value", "index"),
    "ORDER_INDEX_VALUE": ("index", "value"),
    "ORDER_ONLY_VALUE": ("value",),
    "ORDER_ONLY_INDEX": ("index",),
}


def lanes_of(tile: Tile, mask: int, repeats: int, block_stride: int, repeat_stride: int) -> Array:
    """The position of each element of each repeat: (repeats, mask)."""
    lanes = BLOCK_BYTES // tile.itemsize
    block, lane = np.divmod(np.arange(mask), lanes)
    blocks = np.arange(repeats)[:, None] * repeat_stride + block * block_stride
    return np.asarray(blocks * lanes + lane)


def _fields(core: Unroller, tile: Tile, *numbers: Any) -> list[int]:
    """The numbers' values. The first two are a mask and a count of repeats."""
    values = [core.uniform(number) for number in numbers]
    most = REPEAT_BYTES // tile.itemsize
    if not (0 < values[0] <= most and 0 <= values[1] <= _MAX_REPEATS):
        fault(
            OperandError.of(
                "mask-or-repeats-too-large",
                core.site,
                dtype=tile.buffer.dtype,
                most=most,
                max_repeats=_MAX_REPEATS,
                mask=values[0],
                repeats=values[1],
            )
        )
        values[:2] = min(max(values[0], 1), most), values[1] % (_MAX_REPEATS + 1)
    return values


def _reduce_rows(
    core: Unroller, make: Callable[..., Instruction], out: View, source: Tile, rows: Array
) -> None:
    """Reduce the elements at each row of positions into the same row of `out`."""
    if rows.size:
        core.issue(make(rows.shape), out, source.at(rows.ravel()))


def _whole_reduction(kind: str, fields: tuple[str, ...], dst: Any, src: Any, *numbers: Any) -> Any:
    call, regions = operands(f"wholereduce{kind}", _SUM, dst, src)
    counts = [call.count(number) for number in numbers]
    return call.emit(partial(_reduce_repeats, kind, fields), *regions, *counts)


def _reduce_repeats(
    kind: str, fields: tuple[str, ...], core: Unroller, out: Tile, source: Tile, *numbers: Any
) -> None:
    mask, repeats, out_stride, *strides = _fields(core, source, *numbers)
    results = out.view((repeats, len(fields)), (out_stride * len(fields), 1))
    rows = lanes_of(source, mask, repeats, *strides)
    _reduce_rows(core, partial(whole_reduce, kind, fields), results, source, rows)


def _whole_extreme(kind: str, adjective: str) -> Operation:
    def operation(
        dst: Any,
        src: Any,
        mask: Any,
        repeattimes: Any,
        dstrepstride: Any,
        srcblkstride: Any,
        srcrepstride: Any,
        ReduceOrder: str = "ORDER_VALUE_INDEX",
    ) -> Any:
        Call(f"T.tile.wholereduce{kind}").choice(ReduceOrder, _ORDERS, "order")
        numbers = (mask, repeattimes, dstrepstride, srcblkstride, srcrepstride)
        return _whole_reduction(kind, _ORDERS[ReduceOrder], dst, src, *numbers)

    doc = f"The {adjective} element of each repeat, its position, or both."
    return named(operation, f"wholereduce{kind}", doc)


wholereducemax = _whole_extreme("max", "largest")
wholereducemin = _whole_extreme("min", "smallest")


def wholereducesum(
    dst: Any,
    src: Any,
    mask: Any,
    repeattimes: Any,
    dstrepstride: Any,
    srcblkstride: Any,
    srcrepstride: Any,
) -> Any:
    """The sum of each repeat."""
    numbers = (mask, repeattimes, dstrepstride, srcblkstride, srcrepstride)
    return _whole_reduction("sum", ("value",), dst, src, *numbers)


def _block_reduction(kind: str, result: str) -> Operation:
    def operation(
        dst: Any,
        src: Any,
        repeat: Any,
        mask: Any,
        dstPepStride: Any,
        srcBlkStride: Any,
        srcRepStride: Any,
    ) -> Any:
        call, regions = operands(f"block_reduce_{kind}", _SUM, dst, src)
        numbers = (mask, repeat, dstPepStride, srcBlkStride, srcRepStride)
        counts = [call.count(number) for number in numbers]
        return call.emit(partial(_reduce_blocks, BLOCK_REDUCTIONS[kind]), *regions, *counts)

    doc = f"The {result} of each 32-byte block: eight results a repeat."
    return named(operation, f"block_reduce_{kind}", doc)


def _reduce_blocks(
    instruction: Instruction, core: Unroller, out: Tile, source: Tile, *numbers: Any
) -> None:
    mask, repeats, out_stride, block_stride, repeat_stride = _fields(core, source, *numbers)
    lanes = BLOCK_BYTES // source.itemsize
    full, rest = divmod(mask, lanes)
    strides = (repeat_stride * lanes, block_stride * lanes, 1)
    for first, blocks, width in ((0, full, lanes), (full, int(rest > 0), rest)):
        results = out.view((repeats, blocks, 1), (out_stride * 8, 1, 1), skip=first)
        values = source.view((repeats, blocks, width), strides, skip=first * strides[1])
        core.issue(instruction, results, values)


block_reduce_max = _block_reduction("max", "largest element")
block_reduce_min = _block_reduction("min", "smallest element")
block_reduce_sum = _block_reduction("sum", "sum")


def _total(name: str, lower: Callable[..., None], dst: Any, src: Any, *numbers: Any) -> Any:
    call, (out, source) = operands(name, _SUM, dst, src)
    counts = [call.count(number) for number in numbers]
    return call.emit(lower, out, source, *counts, scratch=bytes_in(source), traits=[READS_SCRATCH])


def reduce_sum_experiment(dst: Any, src: Any, count: Any) -> Any:
    """dst[0] = the sum of `count` elements."""
    return _total("reduce_sum_experiment", _sum_count, dst, src, count)


def _sum_count(core: Unroller, out: Tile, source: Tile, count: Any) -> None:
    reduce = partial(sum_of_repeats, REPEAT_BYTES // source.itemsize, True)
    rows = np.arange(core.uniform(count))[None]
    _reduce_rows(core, reduce, out.view((1, 1), (1, 1)), source, rows)


def reduce_sum_mask_experiment(
    dst: Any, src: Any, mask: Any, repeatTime: Any, srcRepStride: Any
) -> Any:
    """dst[0] = the sum of the first `mask` elements of every repeat."""
    return _total("reduce_sum_mask_experiment", _sum_mask, dst, src, mask, repeatTime, srcRepStride)


def _sum_mask(core: Unroller, out: Tile, source: Tile, mask: Any, repeats: Any, step: Any) -> None:
    mask, _ = _fields(core, source, mask, 0)
    rows = lanes_of(source, mask, core.uniform(repeats), 1, core.uniform(step)).reshape(1, -1)
    reduce = partial(sum_of_repeats, mask, False)
    _reduce_rows(core, reduce, out.view((1, 1), (1, 1)), source, rows)


def sum_experiment(dst: Any, src: Any, sumParams: Any) -> Any:
    """With sumParams = [rows, pitch, n], dst[i] = the sum of the first n elements of row i."""
    call, regions = operands("sum_experiment", _SUM, dst, src)
    if len(sumParams) != 3:
        call.refuse("sum-parameters")
    return call.emit(_sum_rows, *regions, *(call.count(each) for each in sumParams))


def _sum_rows(core: Unroller, out: Tile, source: Tile, *numbers: Any) -> None:
    n_rows, pitch, count = map(core.uniform, numbers)
    # Sum keeps one partial result for each repeat.
    most = _LEFT_FOR_SUM // source.itemsize * (REPEAT_BYTES // source.itemsize)
    if count > most:
        fields = {"count": count, "most": most, "left": _LEFT_FOR_SUM}
        fault(UBOverflowError.of("sum-scratch-past-ub", core.site, **fields))
    rows = np.arange(n_rows)[:, None] * pitch + np.arange(count)
    _reduce_rows(core, sum_of_rows, out.view((n_rows, 1), (1, 1)), source, rows)


def fill_experiment(
    dst: Any, value: Any, mask: Any, repeatTimes: Any, dstBlockStride: Any, dstRepeatStride: Any
) -> Any:
    """In each repeat, set the elements whose bit is 1 in the 64-bit number mask[0]."""
    call = Call("T.tile.fill_experiment")
    numbers = (value, mask[0], repeatTimes, dstBlockStride, dstRepeatStride)
    out = call.ub(dst, "destination")
    return call.emit(_fill_masked, out, *(call.number(each, "value") for each in numbers))


def _fill_masked(core: Unroller, out: Tile, value: Any, *numbers: Any) -> None:
    bits, *fields = map(core.uniform, numbers)
    lanes = [lane for lane in range(min(64, REPEAT_BYTES // out.itemsize)) if bits >> lane & 1]
    places = lanes_of(out, 64, *fields)[:, lanes].ravel()
    if len(places):
        core.issue(moves.DUPLICATE, out.at(places), constant(value, out.buffer.dtype))
