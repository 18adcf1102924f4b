"""The operations of `T.tile` that spread one value over many: broadcast, Brcb and row expansion."""

from functools import partial
from math import prod
from typing import Any

from npulab.a2.ops.calls import Call, bytes_in, describe
from npulab.a2.ops.elementwise import Operation, check_contiguous
from npulab.a2.traits import UNTRACKED_TMP
from npulab.diagnostics.catalogue import Text
from npulab.diagnostics.errors import OperandError, fault
from npulab.ir.chip import BLOCK_BYTES, BLOCKS_PER_REPEAT, REPEAT_BYTES
from npulab.ir.hardware import Pipe
from npulab.ir.steps import Instruction
from npulab.ir.tiles import Tile
from npulab.isa import arithmetic, moves
from npulab.isa.types import FLOATS
from npulab.runtime.naming import named
from npulab.runtime.unroll import Unroller

#: Repeat counts and repeat strides are 8-bit fields.
_FIELD = 256


def broadcast(dst: Any, src: Any, axis: int | None = None) -> Any:
    """Repeat (M, 1) along its rows, or (1, N) down its columns, to fill (M, N).

    A 1-D source is matched against the columns first; `axis=1` makes it one value a row.
    """
    call = Call("T.tile.broadcast")
    out, source = call.ub(dst, "destination"), call.ub(src, "source")
    call.same_dtype(out, source)
    call.choice(axis, (None, 0, 1), "axis")
    if out.fixed_extent is None or source.fixed_extent is None:
        call.refuse("broadcast-size-not-fixed")
    full, part = out.fixed_extent[-2:], source.fixed_extent[-2:]
    if len(part) < len(full):
        by_column = axis == 0 or (axis is None and full[1] == part[0])
        part = (1, part[0]) if by_column else (part[0], 1)
    grown = [n for n, length in zip(part, full, strict=False) if n != length]
    if len(part) != len(full) or grown not in ([], [1]):
        call.refuse("broadcast-shapes", source=describe(source), out=describe(out))
    # The fork rounds this down, but has a scratch buffer all the same.
    return call.emit(spread, out, source, full, part, scratch=max(bytes_in(out) // 4, 1))


def spread(
    core: Unroller, out: Tile, source: Tile, full: tuple[int, ...], part: tuple[int, ...]
) -> None:
    check_contiguous(core, out)
    check_contiguous(core, source)
    strides = tuple(prod(part[axis + 1 :]) if n > 1 else 0 for axis, n in enumerate(part))
    core.issue(
        moves.BROADCAST, out.view(full, (full[-1], 1)[-len(full) :]), source.view(full, strides)
    )


def brcb_experiment(
    dst: Any, src: Any, repeat_times: Any, dst_blk_stride: Any, dst_repeat_stride: Any
) -> Any:
    """Brcb: each repeat reads 8 values, and fills one 32-byte block with each.

    The strides count blocks; 1 and 8 put the blocks side by side.
    """
    call = Call("T.tile.brcb_experiment")
    out, source = call.ub(dst, "destination"), call.ub(src, "source")
    call.same_dtype(out, source)
    numbers = [call.count(n) for n in (repeat_times, dst_blk_stride, dst_repeat_stride)]
    if isinstance(numbers[0], int) and (source.size or 0) < 8 * numbers[0]:
        call.refuse("brcb-source-too-short", repeats=numbers[0], source=describe(source))
    return call.emit(_brcb, out, source, *numbers)


def _brcb(core: Unroller, out: Tile, source: Tile, *numbers: Any) -> None:
    repeats, block_stride, repeat_stride = map(core.uniform, numbers)
    repeats = _eight_bits(core, repeats, "too-many-repeats")
    if out.buffer is source.buffer or block_stride <= 0:
        fault(OperandError.of("brcb-operands", core.site))
    lanes = BLOCK_BYTES // out.itemsize
    shape = (repeats, 8, lanes)
    blocks = out.view(shape, (repeat_stride * lanes, block_stride * lanes, 1))
    core.issue(moves.BRCB, blocks, source.view(shape, (8, 1, 0)))


def brcb(dst: Any, src: Any, repeat_times: Any, dst_blk_stride: Any, dst_repeat_stride: Any) -> Any:
    """Reported as a fault: the vendor's compiler emits nothing for it."""
    return Call("T.tile.brcb").emit(_emit_nothing)


def _emit_nothing(core: Unroller) -> None:
    fault(OperandError.of("brcb-emits-nothing", core.site))


def _row_expansion(name: str, instruction: Instruction, sign: str) -> Operation:
    def operation(dst: Any, src0: Any, src1: Any, tmp: Any = None) -> Any:
        call = Call(f"T.tile.{name}")
        call.misread.clear()  # the fork turns these back into slices
        regions = [call.ub(dst, "destination"), call.ub(src0, "source"), call.ub(src1, "source")]
        regions += [] if tmp is None else [call.ub(tmp, "tmp")]
        call.same_dtype(*regions, among=FLOATS)
        out, wide, per_row = regions[:3]
        call.same_size(out, wide)
        lanes = REPEAT_BYTES // out.buffer.itemsize
        rows = (out.size or 0) // lanes
        if out.extent[-1] != lanes or rows == 0 or rows % 8:
            call.refuse("row-expansion-shape", lanes=lanes, out=describe(out))
        if rows not in (per_row.size, per_row.extent[0]):
            call.refuse("row-expansion-blocks", rows=rows, given=describe(per_row))
        traits = [] if tmp is None else [UNTRACKED_TMP]
        return call.emit(partial(_expand_rows, instruction), *regions, traits=traits)

    doc = (
        f"dst[i, j] = src0[i, j] {sign} src1[i], on one 256-byte column slice of 8n rows.\n\n"
        "`src1` is Brcb's output; or it has one value a row, and `tmp` takes the blocks."
    )
    return named(operation, name, doc)


def _expand_rows(
    instruction: Instruction,
    core: Unroller,
    out: Tile,
    wide: Tile,
    blocks: Tile,
    tmp: Tile | None = None,
) -> None:
    lanes = BLOCK_BYTES // out.itemsize
    rows = out.size * out.itemsize // REPEAT_BYTES
    if tmp is not None:
        _brcb(core, tmp, blocks, rows // 8, 1, 8)
        core.barrier(Pipe.V)
        blocks = tmp
    if wide.shape[-1] != out.shape[-1] or out.shape[-1] % lanes:
        fault(
            OperandError.of(
                "row-expansion-pitch",
                core.site,
                out=out.buffer.name,
                out_columns=out.shape[-1],
                source=wide.buffer.name,
                source_columns=wide.shape[-1],
                lanes=lanes,
            )
        )
    widest = (_FIELD - 1) // BLOCKS_PER_REPEAT * BLOCKS_PER_REPEAT * lanes
    pitch = _eight_bits(core, out.shape[-1] // lanes, "row-pitch-too-wide", widest=widest)
    rows = _eight_bits(core, rows, "too-many-rows")
    shape, strides = (rows, BLOCKS_PER_REPEAT, lanes), (pitch * lanes, lanes, 1)
    operands = (out.view(shape, strides), wide.view(shape, strides))
    core.issue(instruction, *operands, blocks.view(shape, (lanes, 0, 1)))


def _eight_bits(core: Unroller, value: int, code: str, **fields: Any) -> int:
    if not 0 <= value < _FIELD:
        wrap = Text("eight-bits", value=value, last=_FIELD - 1, wrapped=value % _FIELD)
        fault(OperandError.of(code, core.site, wrap=wrap, **fields))
    return value % _FIELD


row_expand_sub_experiment = _row_expansion("row_expand_sub_experiment", arithmetic.SUB, "-")
row_expand_mul_experiment = _row_expansion("row_expand_mul_experiment", arithmetic.MUL, "*")
row_expand_div_experiment = _row_expansion("row_expand_div_experiment", arithmetic.DIV, "/")


def row_expand_mul(dst: Any, src0: Any, src1: Any, tmp: Any = None) -> Any:
    """dst[i, j] = src0[i, j] * src1[i], on whole rows. The fork has it for target "pto" alone."""
    call = Call("T.tile.row_expand_mul")
    regions = [call.ub(dst, "destination"), call.ub(src0, "source"), call.ub(src1, "source")]
    call.same_dtype(*regions, among=FLOATS)
    out, wide, per_row = regions
    call.same_size(out, wide)
    if out.fixed_extent is None or per_row.size != prod(out.fixed_extent[:-1]):
        call.refuse("row-scales", out=describe(out), given=describe(per_row))
    return call.emit(_scale_rows, *regions)


def _scale_rows(core: Unroller, out: Tile, wide: Tile, per_row: Tile) -> None:
    shape = (per_row.size, out.extent[-1])
    tiles = [tile.view(shape, (tile.shape[-1], 1)) for tile in (out, wide)]
    core.issue(arithmetic.MUL, *tiles, per_row.view(shape, (1, 0)))
