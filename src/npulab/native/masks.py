"""Masks: making them, combining them, and confining an instruction to their lanes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from npulab.ir.chip import REPEAT_BYTES
from npulab.ir.dtypes import DTYPES, Array
from npulab.ir.steps import Instruction, View, spread_lanewise
from npulab.isa.numerics import lanewise, widen
from npulab.native.issuer import Issuer, KnownMask, instruction

BOOL = DTYPES["bool"]
_COMPARISONS = {
    "eq": np.equal,
    "ne": np.not_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "lt": np.less,
    "le": np.less_equal,
}
_PATTERNS: dict[str, Callable[[Array], Array]] = {
    "PAT_ALL": lambda lanes: lanes >= 0,
    "PAT_ALLF": lambda lanes: lanes < 0,
    "PAT_H": lambda lanes: lanes < len(lanes) // 2,
    "PAT_Q": lambda lanes: lanes < len(lanes) // 4,
    "PAT_M3": lambda lanes: lanes % 3 == 0,
    "PAT_M4": lambda lanes: lanes % 4 == 0,
    **{f"PAT_VL{n}": partial(np.greater, n) for n in (1, 2, 3, 4, 8, 16, 32, 64, 128)},
}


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


def issue_masked(
    issuer: Issuer,
    plain: Instruction,
    dtype: np.dtype[Any],
    sources: Any,
    mask: Any,
    kept: View | None = None,
) -> View:
    """Issue an instruction whose inactive lanes become zero, or take the lanes of `kept`."""
    gate = Gate(mask, dtype.itemsize)
    if gate.is_open:
        return issuer.issue(plain, dtype, *sources)

    def compute(out: Array, *operands: Any) -> None:
        *own, other, active = operands
        plain.compute(out, *own)
        np.copyto(out, other, where=~active)

    def spread(marks: list[Any], values: list[Any]) -> Any:
        *own, other, active = marks
        return np.where(active, plain.spread(own, values), other)

    masked = gate.apply(replace(plain, compute=compute, spread=spread))
    return issuer.issue(masked, dtype, *sources, kept or dtype.type(0), *gate.sources)


def _known(issuer: Issuer, name: str, bits: Array) -> KnownMask:
    """Making a mask takes its cycle, though the instructions that use it have it already."""
    issuer.issue(instruction(name, lambda out: None), BOOL)
    return KnownMask(bits)


def _of_lanes(width: int, choose: Callable[[Array], Array]) -> Array:
    bits = np.zeros(REPEAT_BYTES, bool)
    bits[:: width // 8] = choose(np.arange(REPEAT_BYTES * 8 // width))
    return bits


def _pattern(name: str, issuer: Issuer, _: Any, width: int, pattern: str) -> KnownMask:
    if pattern not in _PATTERNS:
        raise issuer.unsupported(f"the mask pattern {pattern!r}", _PATTERNS)
    return _known(issuer, name, _of_lanes(width, _PATTERNS[pattern]))


def _update_mask(issuer: Issuer, _: Any, count: Any, width: int) -> KnownMask:
    if not isinstance(count, View):
        # The chip takes the count as unsigned, so a negative one opens every lane.
        count = np.asarray(
            np.minimum(np.asarray(count, np.int64) % 2**32, REPEAT_BYTES * 8 // width)
        )
    return _known(
        issuer, "update_mask", _of_lanes(width, partial(np.greater, issuer.uniform(count)))
    )


def _logic(name: str, function: Callable[..., Array], issuer: Issuer, _: Any, *masks: Any) -> Any:
    if all(isinstance(mask, KnownMask) for mask in masks):
        return _known(issuer, name, function(*(mask.bits for mask in masks)))
    sources = [issuer.operand(mask, BOOL) for mask in masks]
    return issuer.issue(instruction(name, lanewise(function)), BOOL, *sources)


def _compare(name: str, issuer: Issuer, _: Any, a: View, b: Any, mask: Any, how: str) -> View:
    if how not in _COMPARISONS:
        raise issuer.unsupported(f"the comparison {how!r}", _COMPARISONS)
    size = a.dtype.itemsize
    gate = Gate(mask, size)

    def compute(out: Array, a: Array, b: Any, active: Array) -> None:
        out[...] = False
        out[..., ::size] = _COMPARISONS[how](widen(a), widen(b)) & active

    def spread(marks: list[Any], values: list[Any]) -> Any:
        return np.where(marks[2], spread_lanewise(marks[:2], values), 0).repeat(size, -1)

    compare = gate.apply(instruction(f"{name}_{how}", compute, spread))
    return issuer.issue(compare, BOOL, a, issuer.operand(b, a.dtype), *gate.sources)


INSTRUCTIONS: dict[str, Callable[..., Any]] = {
    "pset": partial(_pattern, "pset"),
    "pge": partial(_pattern, "pge"),
    "update_mask": _update_mask,
    "pand": partial(_logic, "pand", lambda a, b, mask: a & b & mask),
    "por": partial(_logic, "por", lambda a, b, mask: (a | b) & mask),  # codespell:ignore
    "pxor": partial(_logic, "pxor", lambda a, b, mask: (a ^ b) & mask),
    "pnot": partial(_logic, "pnot", lambda a, mask: ~a & mask),
    "psel": partial(_logic, "psel", lambda a, b, mask: a & mask | b & ~mask),
    "vcmp": partial(_compare, "vcmp"),
    "vcmps": partial(_compare, "vcmps"),
}
