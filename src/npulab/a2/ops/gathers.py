"""The operations of `T.tile` that rearrange a buffer: the gathers, and transpose."""

from functools import partial
from typing import Any

import numpy as np

from npulab.a2.ops.calls import Call, bytes_in
from npulab.a2.ops.repeats import lanes_of
from npulab.diagnostics.errors import OperandError, fault
from npulab.ir.chip import BLOCK_BYTES, BLOCKS_PER_REPEAT, REPEAT_BYTES
from npulab.ir.hardware import Pipe
from npulab.ir.program import Region
from npulab.ir.tiles import Tile
from npulab.isa import arithmetic, gathers, moves
from npulab.isa.chips import A2
from npulab.isa.masks import unpacked
from npulab.isa.types import INDICES
from npulab.runtime.unroll import Unroller

#: For each pattern, the first element that it keeps, and the step to the next.
_PATTERNS = {
    **{"P0101": (0, 2), "P1010": (1, 2), "P1111": (0, 1)},
    **{"P0001": (0, 4), "P0010": (1, 4), "P0100": (2, 4), "P1000": (3, 4)},
}
_TRANSPOSED = 16


def _tiles(name: str, dst: Any, src: Any) -> tuple[Call, Region, Region]:
    call = Call(f"T.tile.{name}")
    out, source = call.ub(dst, "destination"), call.ub(src, "source")
    call.same_dtype(out, source)
    return call, out, source


def _offsets(call: Call, value: Any) -> Region:
    offsets = call.ub(value, "offsets")
    call.same_dtype(offsets, among=INDICES)
    return offsets


def gather(dst: Any, src: Any, src_offset: Any, src_base_addr: Any) -> Any:
    """dst[i] = the element of src at byte src_base_addr + src_offset[i]."""
    call, out, source = _tiles("gather", dst, src)
    base = call.count(src_base_addr, "base address")
    return call.emit(_gather, out, source, _offsets(call, src_offset), base)


def _gather(core: Unroller, out: Tile, source: Tile, offsets: Tile, base: Any) -> None:
    count, table = min(out.size, offsets.size), source.flat()
    instruction = gathers.Gather(table, 1, core.site).instruction("Gather")
    at = offsets.flat_as("uint32", count)
    core.issue(instruction, out.flat(count), table, at, core.uniform(base))


def gatherb(
    dst: Any, src0: Any, offset: Any, repeat_time: Any, dst_blk_stride: Any, dst_rep_stride: Any
) -> Any:
    """Each repeat fetches eight 32-byte blocks, at the next eight byte offsets."""
    call, out, source = _tiles("gatherb", dst, src0)
    numbers = [call.count(n) for n in (repeat_time, dst_blk_stride, dst_rep_stride)]
    return call.emit(_gather_blocks, out, source, _offsets(call, offset), *numbers)


def _gather_blocks(core: Unroller, out: Tile, source: Tile, offsets: Tile, *numbers: Any) -> None:
    repeats, block_stride, repeat_stride = map(core.uniform, numbers)
    lanes, table = BLOCK_BYTES // out.itemsize, source.flat()
    blocks = out.view(
        (repeats, BLOCKS_PER_REPEAT, lanes), (repeat_stride * lanes, block_stride * lanes, 1)
    )
    at = offsets.flat_as("uint32", 1).reshaped((repeats, BLOCKS_PER_REPEAT), (BLOCKS_PER_REPEAT, 1))
    core.issue(gathers.Gather(table, lanes, core.site).instruction("Gatherb"), blocks, table, at, 0)
    core.barrier(Pipe.V)


def gather_mask(dst: Any, src: Any, src1Pattern: Any) -> Any:
    """Keep the elements that a pattern marks, read from the right: "P0101" keeps the even ones.

    A uint32 buffer gives element indices instead, and is left holding them as byte offsets.
    """
    call, out, source = _tiles("gather_mask", dst, src)
    if isinstance(src1Pattern, str):
        call.choice(src1Pattern, _PATTERNS, "pattern")
        return call.emit(partial(_keep_pattern, *_PATTERNS[src1Pattern]), out, source)
    return call.emit(_gather_indices, out, source, _offsets(call, src1Pattern))


def _keep_pattern(first: int, step: int, core: Unroller, out: Tile, source: Tile) -> None:
    kept = np.arange(first, source.size, step)
    core.issue(moves.GATHER_MASK, out.flat(len(kept)), source.at(kept))
    core.barrier(Pipe.V)


def _gather_indices(core: Unroller, out: Tile, source: Tile, indices: Tile) -> None:
    offsets = indices.flat()
    core.issue(
        arithmetic.with_scalar(arithmetic.MUL),
        offsets,
        offsets,
        offsets.dtype.type(source.itemsize),
    )
    core.barrier(Pipe.V)
    _gather(core, out._replace(extent=indices.extent), source, indices, 0)


def gathermask_experiment(
    dst: Any,
    src0: Any,
    src1Pattern: Any,
    reduceMode: bool,
    mask: Any,
    GatherMaskParams: Any,
    rsvdCnt: Any,
) -> Any:
    """Pack the elements whose bit is 1. A repeat has 256 bytes, or with `reduceMode`, `mask`
    elements.

    The parameters are the source's block stride, the repeats, and both repeat strides.
    """
    call, out, source = _tiles("gathermask_experiment", dst, src0)
    if len(GatherMaskParams) != 4:
        call.refuse("gather-mask-parameters")
    count = mask if reduceMode else REPEAT_BYTES // source.buffer.itemsize
    numbers = [call.count(n) for n in (count, *GatherMaskParams)]
    return call.emit(_keep_marked, out, source, call.ub(src1Pattern, "pattern"), *numbers)


def _keep_marked(core: Unroller, out: Tile, source: Tile, pattern: Tile, *numbers: Any) -> None:
    count, block_stride, repeats, source_stride, pattern_stride = map(core.uniform, numbers)
    if not repeats * count:
        return
    shape = (repeats, -(-count // 8))
    bits = pattern.flat_as("uint8", 1).reshaped(shape, (pattern_stride * BLOCK_BYTES, 1))
    marked = unpacked(np.asarray(core.uniform(bits), np.uint8).reshape(shape), count)
    kept = lanes_of(source, count, repeats, block_stride, source_stride)[marked]
    if len(kept):
        core.issue(moves.GATHER_MASK, out.flat(len(kept)), source.at(kept), bits)


def bilinear_interpolation(
    dst: Any,
    src0: Any,
    src0_offset: Any,
    src1: Any,
    mask: Any,
    h_repeat: Any,
    repeat_mode: bool,
    dst_blk_stride: Any,
    v_r_offset: Any,
    v_repeat: Any,
) -> Any:
    """Gather blocks, scale them by src1, and add `h_repeat` repeats together; `v_repeat` times.

    With `repeat_mode`, each block has its own weight; without, each repeat.
    """
    call, out, source = _tiles("bilinear_interpolation", dst, src0)
    weights = call.ub(src1, "weights")
    call.same_dtype(out, weights, among=gathers.INTERPOLATED_TYPES[A2.name])
    counts = (mask, h_repeat, dst_blk_stride, v_r_offset, v_repeat)
    operands = (source, _offsets(call, src0_offset), weights)
    lower = partial(_interpolate, BLOCKS_PER_REPEAT if repeat_mode else 1)
    numbers = [call.count(n) for n in counts]
    return call.emit(lower, out, *operands, *numbers, scratch=bytes_in(source))


def _interpolate(
    per_repeat: int, core: Unroller, out: Tile, src: Tile, offsets: Tile, weights: Tile, *n: Any
) -> None:
    mask, terms, block_stride, row_stride, rows = map(core.uniform, n)
    lanes, table = BLOCK_BYTES // out.itemsize, src.flat()
    places = lanes_of(out, mask, 1, block_stride, 0) + np.arange(rows)[:, None] * row_stride
    core.issue(
        gathers.bilinear_interpolation(
            gathers.Gather(table, lanes, core.site), rows, terms, per_repeat, mask
        ),
        out.at(places.ravel()),
        table,
        offsets.flat_as("uint32", rows * terms * BLOCKS_PER_REPEAT),
        weights.flat(rows * terms * per_repeat),
    )


def transpose(dst: Any, src: Any) -> Any:
    """dst[j, i] = src[i, j], on whole buffers whose sides are multiples of 16."""
    call, out, source = _tiles("transpose", dst, src)
    shape = source.buffer.fixed_shape
    rows, columns = shape[:2] if len(shape) > 1 else (_TRANSPOSED, _TRANSPOSED)
    if rows % _TRANSPOSED or columns % _TRANSPOSED:
        call.refuse("transpose-shape", rows=rows, columns=columns)
    return call.emit(_transpose, out, source, rows, columns)


def _transpose(core: Unroller, out: Tile, source: Tile, rows: int, columns: int) -> None:
    one_instruction = (rows, columns, out.itemsize) == (_TRANSPOSED, _TRANSPOSED, 2)
    if (out.buffer, out.start) == (source.buffer, source.start) and not one_instruction:
        fault(OperandError.of("transpose-in-place", core.site, name=out.buffer.name))
    shape = (columns, rows)
    core.issue(moves.TRANSPOSE, out.view(shape, (rows, 1)), source.view(shape, (1, columns)))
