"""Masks: making them, combining them, and confining an instruction to their lanes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from npulab.ir.chip import REPEAT_BYTES
from npulab.ir.dtypes import Array
from npulab.ir.steps import Instruction, View, spread_lanewise
from npulab.isa import masks, scalars
from npulab.isa.numerics import lanewise, widen
from npulab.isa.registers.forms import instruction

COMPARISONS = {how.lower(): scalars.FUNCTIONS[how] for how in masks.COMPARISONS}
#: Instructions on whole masks.
LOGIC: dict[str, Callable[..., Array]] = {
    "pand": lambda a, b, mask: a & b & mask,
    "por": lambda a, b, mask: (a | b) & mask,  # codespell:ignore
    "pxor": lambda a, b, mask: (a ^ b) & mask,
    "pnot": lambda a, mask: ~a & mask,
    "psel": lambda a, b, mask: a & mask | b & ~mask,
}
PATTERNS: dict[str, Callable[[Array], Array]] = {
    "PAT_ALL": lambda lanes: lanes >= 0,
    "PAT_ALLF": lambda lanes: lanes < 0,
    "PAT_H": lambda lanes: lanes < len(lanes) // 2,
    "PAT_Q": lambda lanes: lanes < len(lanes) // 4,
    "PAT_M3": lambda lanes: lanes % 3 == 0,
    "PAT_M4": lambda lanes: lanes % 4 == 0,
    **{f"PAT_VL{n}": partial(np.greater, n) for n in (1, 2, 3, 4, 8, 16, 32, 64, 128)},
}


@dataclass(frozen=True, eq=False)
class KnownMask:
    """A mask that no data went into: one bit for each byte of a register."""

    bits: Array


class Gate:
    """A mask, as lanes of one width see it. One made from data is the step's last source."""

    def __init__(self, mask: KnownMask | View, lane_bytes: int) -> None:
        self.known: Array | None = None
        self.sources: tuple[View, ...] = ()
        if isinstance(mask, KnownMask):
            self.known = mask.bits[::lane_bytes]
        else:
            shape = (*mask.shape[:-1], REPEAT_BYTES // lane_bytes)
            self.sources = (replace(mask, shape=shape, strides=(*mask.strides[:-1], lane_bytes)),)
        self.is_open = self.known is not None and bool(self.known.all())

    def apply(self, inner: Instruction) -> Instruction:
        """`inner` takes the active lanes as its last operand, in `compute` and in `spread`."""
        known = self.known
        if known is not None:
            return replace(
                inner,
                compute=lambda out, *sources: inner.compute(out, *sources, known),
                spread=lambda marks, values: inner.spread([*marks, known], values),
            )

        def spread(marks: list[Any], values: list[Any]) -> Any:
            result, own = inner.spread([*marks[:-1], values[-1]], values), marks[-1]
            in_line = np.shape(result)[-1:] == own.shape[-1:]
            return np.maximum(result, own if in_line else own.max(-1, keepdims=True))

        return replace(inner, spread=spread, steered=True)


def masked(plain: Instruction, gate: Gate) -> Instruction:
    """The instruction with one more source, which its inactive lanes take."""

    def compute(out: Array, *operands: Any) -> None:
        *own, other, active = operands
        plain.compute(out, *own)
        np.copyto(out, other, where=~active)

    def spread(marks: list[Any], values: list[Any]) -> Any:
        *own, other, active = marks
        return np.where(active, plain.spread(own, values), other)

    return gate.apply(replace(plain, compute=compute, spread=spread))


def of_lanes(width: int, choose: Callable[[Array], Array]) -> KnownMask:
    """The mask of the chosen lanes, each `width` bits wide."""
    bits = np.zeros(REPEAT_BYTES, bool)
    bits[:: width // 8] = choose(np.arange(REPEAT_BYTES * 8 // width))
    return KnownMask(bits)


def lanes_opened(count: Any, width: int) -> Array:
    """By `update_mask`. The chip takes the count as unsigned, so a negative one opens them all."""
    return np.asarray(np.minimum(np.asarray(count, np.int64) % 2**32, REPEAT_BYTES * 8 // width))


def logic(name: str) -> Instruction:
    return instruction(name, lanewise(LOGIC[name]))


def compare(name: str, how: str, size: int, gate: Gate) -> Instruction:
    """Makes a mask of lanes that have `size` bytes."""

    def compute(out: Array, a: Array, b: Any, active: Array) -> None:
        out[...] = False
        out[..., ::size] = COMPARISONS[how](widen(a), widen(b)) & active

    def spread(marks: list[Any], values: list[Any]) -> Any:
        return np.where(marks[2], spread_lanewise(marks[:2], values), 0).repeat(size, -1)

    return gate.apply(instruction(f"{name}_{how}", compute, spread))
