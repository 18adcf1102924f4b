"""The sorts of `T.tile`. Each gives (value, index) pairs, largest value first."""

from functools import partial
from typing import Any

import numpy as np

from npulab.a2.addresses import SORT_SCRATCH, TOPK_SCRATCH
from npulab.a2.calls import FLOATS, Call, bytes_in, constant
from npulab.a2.compound import operands
from npulab.chips import whole_blocks
from npulab.core import instructions as isa
from npulab.core.steps import Instruction, View
from npulab.core.tiles import Tile
from npulab.core.unroll import Unroller
from npulab.errors import OperandError
from npulab.numerics import DTYPES, Array, narrow, widen
from npulab.program import Pipe
from npulab.settings import fault

#: The chip sorts runs of 32, into records of 8 bytes: a value, then a uint32 index.
_RUN, _RECORD_BYTES = 32, 8
_EMPTY_RECORD = np.uint64(0xFFFFFFFF_FF800000)
_WORDS_PER_REPEAT = 64


def _descending(values: Array) -> Array:
    return np.argsort(-widen(values), axis=-1, kind="stable")


def _spread_everywhere(marks: list[Any], values: list[Any]) -> Any:
    return np.max([mark.max(-1, keepdims=True) for mark in marks], 0)


def _sorter(name: str, compute: Any) -> Instruction:
    return Instruction(name, Pipe.V, compute, "special", _spread_everywhere)


def _sort_pairs(out: Array, values: Array) -> None:
    order = _descending(values)
    pairs = np.stack([widen(np.take_along_axis(values, order, -1)), order.astype(np.float32)], -1)
    narrow(out, pairs.reshape(len(out), -1)[:, : out.shape[-1]].copy())


def _sort_runs(out: Array, values: Array, indices: Array) -> None:
    bits = values.view(f"u{values.itemsize}").astype(np.uint64)
    records = (bits | indices.astype(np.uint64) << np.uint64(32)).reshape(len(out), -1, _RUN)
    order = _descending(values.reshape(records.shape))
    out[...] = np.take_along_axis(records, order, -1).reshape(out.shape)


def _merge(dtype: np.dtype[Any], out: Array, *lists: Array) -> None:
    """Take the largest head again and again, so that unsorted input stays unsorted."""
    keys = [
        np.minimum.accumulate(widen(each.astype(f"u{dtype.itemsize}").view(dtype)), -1)
        for each in lists
    ]
    order = _descending(np.concatenate(keys, -1))
    out[...] = np.take_along_axis(np.concatenate(lists, -1), order, -1)


_SORT, _SORT32 = _sorter("Sort", _sort_pairs), _sorter("Sort32", _sort_runs)


def _records(tile: Tile, count: int) -> View:
    return tile.flat_as("uint64", count)


def _sort(core: Unroller, out: Tile, source: Tile, count: Any, padded: Any, kept: Any) -> None:
    count, padded, kept = map(core.uniform, (count, padded, kept))
    if padded > source.size:
        fault(
            OperandError(
                f"the sort pads past the end of {source.buffer.name}.",
                [core.site],
                f"It sorts {padded:,} elements, a multiple of {_RUN}, and the buffer has "
                f"{source.size:,}. For T.tile.topk, the vendor's compiler adds up the axes.",
                f"give it a 1-D buffer whose length is a multiple of {_RUN}.",
            )
        )
    if padded > count:
        lowest = constant(-np.inf, source.buffer.dtype)
        core.issue(isa.DUPLICATE, source.at(np.arange(count, padded)), lowest)
        core.barrier(Pipe.V)
    written = min(whole_blocks(2 * kept * out.itemsize) // out.itemsize, 2 * padded)
    core.issue(_SORT, out.flat(written), source.flat(padded))


def sort(dst: Any, src: Any, actual_num: Any) -> Any:
    """Sort `actual_num` elements, padded with -inf to a multiple of 32. Indices are floats."""
    call, (out, source) = operands("sort", FLOATS, dst, src)
    count = call.count(actual_num)
    padded = call.count((actual_num + _RUN - 1) // _RUN * _RUN)
    scratch = 8 * bytes_in(source)
    return call.emit(
        _sort, out, source, count, padded, padded, scratch=scratch, traits=[SORT_SCRATCH]
    )


def topk(dst: Any, src: Any, K: Any, actual_num: Any) -> Any:
    """The first K pairs of `sort`."""
    call, (out, source) = operands("topk", FLOATS, dst, src)
    # The fork adds up the axes, where one would expect their product.
    padded = -(-sum(source.buffer.fixed_shape) // _RUN) * _RUN
    numbers = (call.count(actual_num), padded, call.count(K, "K"))
    scratch = 4 * bytes_in(source)
    return call.emit(_sort, out, source, *numbers, scratch=scratch, traits=[TOPK_SCRATCH])


def sort32(dst: Any, src0: Any, src1: Any) -> Any:
    """Sort each run of 32 values into 8-byte records, with the uint32 indices in src1."""
    call, regions = operands("sort32", FLOATS, dst, src0)
    indices = call.ub(src1, "indices")
    call.same_dtype(indices, among=("uint32", "int32"))
    return call.emit(_sort32, *regions, indices)


def _sort32(core: Unroller, out: Tile, values: Tile, indices: Tile) -> None:
    count = values.size // _RUN * _RUN
    core.issue(_SORT32, _records(out, count), values.flat(count), indices.flat_as("uint32", count))


def merge_sort(dst: Any, src0: Any, src1: Any, src2: Any = None, src3: Any = None) -> Any:
    """Merge two to four sorted lists of 8-byte records."""
    lists = [each for each in (src0, src1, src2, src3) if each is not None]
    call, regions = operands("merge_sort", FLOATS, dst, *lists)
    instruction = _sorter("MrgSort", partial(_merge, DTYPES[regions[0].buffer.dtype]))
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
    count = core.uniform(words) // _WORDS_PER_REPEAT * _WORDS_PER_REPEAT * 4 // _RECORD_BYTES
    core.issue(isa.DUPLICATE, _records(out, count), _EMPTY_RECORD)
    core.barrier(Pipe.V)
