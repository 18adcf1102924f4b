"""`T.tile.compare` and `T.tile.select`. A mask has one bit an element, lowest bit first."""

from functools import partial
from typing import Any

from npulab.a2.ops.calls import Call, bytes_in, constant, describe
from npulab.a2.ops.elementwise import check_contiguous, element_region, read_element
from npulab.ir.chip import REPEAT_BYTES
from npulab.ir.hardware import Space
from npulab.ir.program import Expr, Load, Region
from npulab.ir.steps import Instruction
from npulab.ir.tiles import Tile
from npulab.isa.chips import A2
from npulab.isa.masks import COMPARISONS, SELECT
from npulab.runtime.unroll import Unroller

_ONE_REPEAT, _SCALAR, _TILE = (
    "VSEL_CMPMASK_SPR",
    "VSEL_TENSOR_SCALAR_MODE",
    "VSEL_TENSOR_TENSOR_MODE",
)


def _second_source(call: Call, first: Region, value: Any) -> tuple[Region | Expr, bool]:
    """The operand, and whether it is one element, which the scalar unit must fetch."""
    second = call.operand(value)
    if isinstance(second, Load) and second.buffer.space != Space.REGISTER:
        return element_region(second), True
    if isinstance(second, Region):
        call.same_dtype(first, call.ub(value, "second source"))
    return second, False


def _value_of(core: Unroller, first: Tile, second: Any, is_element: bool) -> Any:
    check_contiguous(core, first)
    if is_element:
        return read_element(core, second)
    if isinstance(second, Tile):
        check_contiguous(core, second)
        return second.flat(first.size)
    return constant(second, first.buffer.dtype)


def compare(dst: Any, src0: Any, src1: Any, mode: str) -> Any:
    """One bit of dst for each element, by "EQ", "NE", "GT", "GE", "LT" or "LE".

    `src1` is a tile, a number, or one element of a buffer. `src0` is a multiple of 256 bytes.
    For int32 there is only "EQ".
    """
    call = Call("T.tile.compare")
    call.choice(mode, COMPARISONS, "mode")
    mask, left = call.ub(dst, "destination"), call.ub(src0, "source")
    if left.buffer.dtype == "int32" and mode != "EQ":
        call.refuse("compare-integers", mode=mode)
    call.same_dtype(left, among=COMPARISONS[mode].types_on(A2))
    if left.size is None or bytes_in(left) % REPEAT_BYTES:
        call.refuse(
            "compare-not-whole-repeats",
            repeat_bytes=REPEAT_BYTES,
            source=describe(left),
            multiple=REPEAT_BYTES // left.buffer.itemsize,
        )
    right, is_element = _second_source(call, left, src1)
    return call.emit(partial(_compare, COMPARISONS[mode], is_element), mask, left, right)


def _compare(
    instruction: Instruction, is_element: bool, core: Unroller, mask: Tile, left: Tile, right: Any
) -> None:
    value = _value_of(core, left, right, is_element)
    core.issue(instruction, mask.flat_as("uint8", left.size // 8), left.flat(), value)


def select(dst: Any, selMask: Any, src0: Any, src1: Any, selMode: str) -> Any:
    """dst = src0 where the mask's bit is 1, and src1 elsewhere.

    A number needs "VSEL_TENSOR_SCALAR_MODE", and a tile "VSEL_TENSOR_TENSOR_MODE". With
    "VSEL_CMPMASK_SPR", every 256 bytes of the tiles use the mask's first bits again.
    """
    call = Call("T.tile.select")
    out, mask, ones = call.ub(dst, "destination"), call.ub(selMask, "mask"), call.ub(src0, "source")
    call.same_dtype(out, ones, among=SELECT.types_on(A2))
    call.same_size(out, ones)
    zeros, is_element = _second_source(call, ones, src1)
    modes = (_TILE, _ONE_REPEAT) if isinstance(zeros, Region) else (_SCALAR,)
    if selMode not in modes:
        if isinstance(zeros, Region):
            call.refuse("select-mode-for-buffer", mode=selMode, one=_TILE, other=_ONE_REPEAT)
        call.refuse("select-mode-for-number", mode=selMode, wanted=_SCALAR)
    return call.emit(partial(_select, selMode, is_element), out, mask, ones, zeros)


def _select(
    mode: str, is_element: bool, core: Unroller, out: Tile, mask: Tile, ones: Tile, zeros: Any
) -> None:
    check_contiguous(core, out)
    bits = min(out.size, REPEAT_BYTES // out.itemsize) if mode == _ONE_REPEAT else out.size
    value = _value_of(core, ones, zeros, is_element)
    core.issue(SELECT, out.flat(), mask.flat_as("uint8", -(-bits // 8)), ones.flat(), value)
