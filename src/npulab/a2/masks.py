"""`T.tile.compare` and `T.tile.select`. A mask has one bit an element, lowest bit first."""

from functools import partial
from typing import Any

import numpy as np

from npulab.a2.calls import FLOATS, Call, bytes_in, constant, describe
from npulab.a2.elementwise import check_contiguous, element_region, read_element
from npulab.chips import REPEAT_BYTES
from npulab.core.steps import Instruction
from npulab.core.tiles import Tile
from npulab.core.unroll import Unroller
from npulab.numerics import Array, widen
from npulab.program import Expr, Load, Pipe, Region

_ONE_REPEAT, _SCALAR, _TILE = (
    "VSEL_CMPMASK_SPR",
    "VSEL_TENSOR_SCALAR_MODE",
    "VSEL_TENSOR_TENSOR_MODE",
)


def unpacked(mask: Array, count: int) -> Array:
    """`count` truth values from a mask's bytes. A short mask is used again and again."""
    bits = np.unpackbits(mask, axis=-1, bitorder="little").view(bool)
    return np.tile(bits, -(-count // bits.shape[-1]))[..., :count]


def _comparison(test: np.ufunc) -> Instruction:
    def compute(out: Array, left: Array, right: Any) -> None:
        out[...] = np.packbits(test(widen(left), widen(right)), axis=-1, bitorder="little")

    def spread(marks: list[Any], values: list[Any]) -> Any:
        # A byte that real elements share with padding must stay usable.
        lanes = np.maximum(*marks)
        return lanes.reshape(len(lanes), -1, 8).min(-1)

    return Instruction("Compare", Pipe.V, compute, "simple", spread)


_COMPARISONS = {
    "EQ": _comparison(np.equal),
    "NE": _comparison(np.not_equal),
    "GT": _comparison(np.greater),
    "GE": _comparison(np.greater_equal),
    "LT": _comparison(np.less),
    "LE": _comparison(np.less_equal),
}


def _choose(out: Array, mask: Array, ones: Array, zeros: Any) -> None:
    np.copyto(out, np.where(unpacked(mask, out.shape[-1]), ones, zeros), casting="unsafe")


def _spread_chosen(marks: list[Any], values: list[Any]) -> Any:
    """What a select leaves behind does not matter: that is how a kernel drops a tail."""
    count = marks[1].shape[-1]
    of_mask = np.repeat(marks[0], 8, -1)
    of_mask = np.tile(of_mask, -(-count // of_mask.shape[-1]))[..., :count]
    return np.maximum(of_mask, np.where(unpacked(values[0], count), marks[1], marks[2]))


_SELECT = Instruction("Select", Pipe.V, _choose, "simple", _spread_chosen, steered=True)


def _second_source(call: Call, first: Region, value: Any) -> tuple[Region | Expr, bool]:
    """The operand, and whether it is one element, which the scalar unit must fetch."""
    second = call.operand(value)
    if isinstance(second, Load) and second.buffer.space != "register":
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
    """
    call = Call("T.tile.compare")
    call.choice(mode, _COMPARISONS, "mode")
    mask, left = call.ub(dst, "destination"), call.ub(src0, "source")
    call.same_dtype(left, among=(*FLOATS, "int32"))
    if left.size is None or bytes_in(left) % REPEAT_BYTES:
        call.refuse(
            f"takes whole repeats of {REPEAT_BYTES} bytes, but got {describe(left)}.",
            f"pad it to a multiple of {REPEAT_BYTES // left.buffer.itemsize} elements.",
        )
    right, is_element = _second_source(call, left, src1)
    return call.emit(partial(_compare, _COMPARISONS[mode], is_element), mask, left, right)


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
    call.same_dtype(out, ones, among=(*FLOATS, "int16", "uint16", "int32", "uint32"))
    call.same_size(out, ones)
    zeros, is_element = _second_source(call, ones, src1)
    modes = (_TILE, _ONE_REPEAT) if isinstance(zeros, Region) else (_SCALAR,)
    if selMode not in modes:
        kind = "a buffer" if isinstance(zeros, Region) else "a number"
        call.refuse(f"has no mode {selMode!r} for {kind}.", f"use {' or '.join(map(repr, modes))}.")
    return call.emit(partial(_select, selMode, is_element), out, mask, ones, zeros)


def _select(
    mode: str, is_element: bool, core: Unroller, out: Tile, mask: Tile, ones: Tile, zeros: Any
) -> None:
    check_contiguous(core, out)
    bits = min(out.size, REPEAT_BYTES // out.itemsize) if mode == _ONE_REPEAT else out.size
    value = _value_of(core, ones, zeros, is_element)
    core.issue(_SELECT, out.flat(), mask.flat_as("uint8", -(-bits // 8)), ones.flat(), value)
