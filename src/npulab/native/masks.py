"""The calls of `T.simd` that make masks."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from npulab.diagnostics.catalogue import Text
from npulab.ir.dtypes import DTYPES
from npulab.ir.steps import View
from npulab.isa.registers import masks
from npulab.isa.registers.forms import no_effect
from npulab.isa.registers.masks import Gate, KnownMask
from npulab.native.issuer import Issuer

BOOL = DTYPES["bool"]


def _known(issuer: Issuer, name: str, mask: KnownMask) -> KnownMask:
    """Making a mask takes its cycle, though the instructions that use it have it already."""
    issuer.issue(no_effect(name), BOOL)
    return mask


def _pattern(name: str, issuer: Issuer, _: Any, width: int, pattern: str) -> KnownMask:
    if pattern not in masks.PATTERNS:
        raise issuer.unsupported(Text("simd.mask-pattern", pattern=pattern), masks.PATTERNS)
    return _known(issuer, name, masks.of_lanes(width, masks.PATTERNS[pattern]))


def _update_mask(issuer: Issuer, _: Any, count: Any, width: int) -> KnownMask:
    opened = issuer.uniform(count if isinstance(count, View) else masks.lanes_opened(count, width))
    return _known(issuer, "update_mask", masks.of_lanes(width, partial(np.greater, opened)))


def _logic(name: str, issuer: Issuer, _: Any, *given: Any) -> Any:
    if all(isinstance(mask, KnownMask) for mask in given):
        return _known(issuer, name, KnownMask(masks.LOGIC[name](*(mask.bits for mask in given))))
    return issuer.issue(masks.logic(name), BOOL, *(issuer.operand(mask, BOOL) for mask in given))


def _compare(name: str, issuer: Issuer, _: Any, a: View, b: Any, mask: Any, how: str) -> View:
    if how not in masks.COMPARISONS:
        raise issuer.unsupported(Text("simd.comparison", how=how), masks.COMPARISONS)
    size = a.dtype.itemsize
    gate = Gate(mask, size)
    compare = masks.compare(name, how, size, gate)
    return issuer.issue(compare, BOOL, a, issuer.operand(b, a.dtype), *gate.sources)


INSTRUCTIONS: dict[str, Callable[..., Any]] = {
    "pset": partial(_pattern, "pset"),
    "pge": partial(_pattern, "pge"),
    "update_mask": _update_mask,
    **{name: partial(_logic, name) for name in masks.LOGIC},
    "vcmp": partial(_compare, "vcmp"),
    "vcmps": partial(_compare, "vcmps"),
}
