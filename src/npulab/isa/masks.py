"""Compare and Select. A mask has one bit an element, lowest bit first."""

from dataclasses import replace
from typing import Any

import numpy as np

from npulab.ir.dtypes import Array
from npulab.ir.hardware import Pipe
from npulab.ir.steps import Instruction
from npulab.isa import prices
from npulab.isa.numerics import widen
from npulab.isa.types import FLOATS, WIDE_INTEGERS, on_a2


def unpacked(mask: Array, count: int) -> Array:
    """`count` truth values from a mask's bytes. A short mask is used again and again."""
    bits = np.unpackbits(mask, axis=-1, bitorder="little").view(bool)
    return np.tile(bits, -(-count // bits.shape[-1]))[..., :count]


def _comparison(test: np.ufunc, *integers: str) -> Instruction:
    def compute(out: Array, left: Array, right: Any) -> None:
        out[...] = np.packbits(test(widen(left), widen(right)), axis=-1, bitorder="little")

    def spread(marks: list[Any], values: list[Any]) -> Any:
        # A byte that real elements share with padding must stay usable.
        lanes = np.maximum(*marks)
        return lanes.reshape(len(lanes), -1, 8).min(-1)

    return Instruction(
        "Compare", Pipe.V, compute, prices.simple, spread, types=on_a2(*FLOATS, *integers)
    )


COMPARISONS = {
    "EQ": _comparison(np.equal, "int32"),  # the only one for integers: asc-devkit, `Compare.md`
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


SELECT = Instruction(
    "Select",
    Pipe.V,
    _choose,
    prices.simple,
    _spread_chosen,
    steered=True,
    types=on_a2(*FLOATS, *WIDE_INTEGERS),
)


def select_by(bits: Array) -> Instruction:
    """A Select in which each element has its own one of the mask's bits."""

    def chosen(mask: Array) -> Array:
        return unpacked(mask, 8 * mask.shape[-1])[..., bits]

    def compute(out: Array, mask: Array, ones: Array, zeros: Any) -> None:
        np.copyto(out, np.where(chosen(mask), ones, zeros), casting="unsafe")

    def spread(marks: list[Any], values: list[Any]) -> Any:
        return np.maximum(marks[0][..., bits // 8], np.where(chosen(values[0]), *marks[1:]))

    return replace(SELECT, compute=compute, spread=spread)
