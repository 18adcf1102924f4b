"""The sorts of `T.tile`. Each gives (value, index) pairs, largest value first."""

from functools import partial
from typing import Any

import numpy as np

from npulab.a2.ops.calls import Call, bytes_in, constant
from npulab.a2.ops.compound import operands
from npulab.a2.traits import SORT_SCRATCH, TOPK_SCRATCH
from npulab.diagnostics.errors import OperandError, fault
from npulab.ir.chip import whole_blocks
from npulab.ir.hardware import Pipe
from npulab.ir.steps import Instruction, View
from npulab.ir.tiles import Tile
from npulab.isa import moves, sorts
from npulab.isa.types import INDICES
from npulab.runtime.unroll import Unroller

_EMPTY_RECORD = np.uint64(0xFFFFFFFF_FF800000)
_WORDS_PER_REPEAT = 64


def _records(tile: Tile, count: int) -> View:
    return tile.flat_as("uint64", count)


def _sort(core: Unroller, out: Tile, source: Tile, count: Any, padded: Any, kept: Any) -> None:
    count, padded, kept = map(core.uniform, (count, padded, kept))
    if padded > source.size:
        fault(
            OperandError.of(
                "sort-pads-past-end",
                core.site,
                name=source.buffer.name,
                padded=padded,
                run=sorts.RUN,
                size=source.size,
            )
        )
    if padded > count:
        lowest = constant(-np.inf, source.buffer.dtype)
        core.issue(moves.DUPLICATE, source.at(np.arange(count, padded)), lowest)
        core.barrier(Pipe.V)
    written = min(whole_blocks(2 * kept * out.itemsize) // out.itemsize, 2 * padded)
    core.issue(sorts.SORT, out.flat(written), source.flat(padded))


def sort(dst: Any, src: Any, actual_num: Any) -> Any:
    """Sort `actual_num` elements, padded with -inf to a multiple of 32. Indices are floats."""
    call, (out, source) = operands("sort", sorts.SORT, dst, src)
    count = call.count(actual_num)
    padded = call.count((actual_num + sorts.RUN - 1) // sorts.RUN * sorts.RUN)
    scratch = 8 * bytes_in(source)
    return call.emit(
        _sort, out, source, count, padded, padded, scratch=scratch, traits=[SORT_SCRATCH]
    )


def topk(dst: Any, src: Any, K: Any, actual_num: Any) -> Any:
    """The first K pairs of `sort`."""
    call, (out, source) = operands("topk", sorts.SORT, dst, src)
    # The fork adds up the axes, where one would expect their product.
    padded = -(-sum(source.buffer.fixed_shape) // sorts.RUN) * sorts.RUN
    numbers = (call.count(actual_num), padded, call.count(K, "K"))
    scratch = 4 * bytes_in(source)
    return call.emit(_sort, out, source, *numbers, scratch=scratch, traits=[TOPK_SCRATCH])


def sort32(dst: Any, src0: Any, src1: Any) -> Any:
    """Sort each run of 32 values into 8-byte records, with the uint32 indices in src1."""
    call, regions = operands("sort32", sorts.SORT, dst, src0)
    indices = call.ub(src1, "indices")
    call.same_dtype(indices, among=INDICES)
    return call.emit(_sort32, *regions, indices)


def _sort32(core: Unroller, out: Tile, values: Tile, indices: Tile) -> None:
    count = values.size // sorts.RUN * sorts.RUN
    core.issue(
        sorts.SORT32, _records(out, count), values.flat(count), indices.flat_as("uint32", count)
    )


def merge_sort(dst: Any, src0: Any, src1: Any, src2: Any = None, src3: Any = None) -> Any:
    """Merge two to four sorted lists of 8-byte records."""
    lists = [each for each in (src0, src1, src2, src3) if each is not None]
    call, regions = operands("merge_sort", sorts.SORT, dst, *lists)
    instruction = sorts.merge_sort(regions[0].buffer.dtype)
    return call.emit(partial(_merge_sort, instruction), *regions, scratch=bytes_in(regions[0]))


def _merge_sort(instruction: Instruction, core: Unroller, out: Tile, *lists: Tile) -> None:
    views = [_records(each, each.size // 2) for each in lists]
    core.issue(instruction, _records(out, sum(view.size for view in views)), *views)
    core.barrier(Pipe.V)


def init_sort_buf(buffer: Any, num: Any, rsv: Any) -> Any:
    """Fill `num` 4-byte words, rounded down to a multiple of 64, with the record (-inf, -1)."""
    call = Call("T.tile.init_sort_buf")
    return call.emit(_empty_records, call.ub(buffer, "destination"), call.count(num))


def _empty_records(core: Unroller, out: Tile, words: Any) -> None:
    count = core.uniform(words) // _WORDS_PER_REPEAT * _WORDS_PER_REPEAT * 4 // sorts.RECORD_BYTES
    core.issue(moves.DUPLICATE, _records(out, count), _EMPTY_RECORD)
    core.barrier(Pipe.V)
