"""The arithmetic of `T.simd`, and the table of all its calls.

Each entry is called with the issuer, the result's dtype and the lowered call's arguments.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from npulab.diagnostics.catalogue import Text
from npulab.ir.dtypes import DTYPES
from npulab.ir.steps import View
from npulab.isa.registers import arithmetic
from npulab.isa.registers.masks import Gate
from npulab.native import masks, moves
from npulab.native.issuer import Issuer

_ROUNDINGS = {
    "ROUND_R": "CAST_RINT",
    "ROUND_A": "CAST_ROUND",
    "ROUND_F": "CAST_FLOOR",
    "ROUND_C": "CAST_CEIL",
    "ROUND_Z": "CAST_TRUNC",
    "ROUND_O": "CAST_ODD",
}
_PARTS = {"PART_EVEN": 0, "PART_ODD": 1, **{f"PART_P{part}": part for part in range(4)}}


def _lanewise(name: str, issuer: Issuer, dtype: Any, *args: Any) -> View:
    """A merging call has the register that it updates as its first argument."""
    count, _ = arithmetic.LANEWISE[name]
    options = [arg for arg in args if isinstance(arg, str)]
    *operands, mask = (arg for arg in args if not isinstance(arg, str))
    dtype = operands[0].dtype if dtype is None else dtype
    kept = operands[0] if "MODE_MERGING" in options else None
    sources = [issuer.operand(each, dtype) for each in operands[-count:]]

    precision = next((each for each in options if each in ("exact", "ftz_false")), "ftz_true")
    plain = arithmetic.by_lane(name, dtype, precision)
    return issuer.issue_masked(plain, dtype, sources, mask, kept)


def _vsel(issuer: Issuer, dtype: np.dtype[Any], a: View, b: View, mask: Any) -> View:
    return issuer.issue_masked(arithmetic.SELECT, dtype, [a], mask, b)


def _vci(issuer: Issuer, dtype: np.dtype[Any], first: Any, order: str) -> View:
    count = arithmetic.ramp(dtype, 1 if order == "INC_ORDER" else -1)
    return issuer.issue(count, dtype, issuer.operand(first, dtype))


def _vcvt(issuer: Issuer, dtype: Any, source: View, mask: Any, *options: Any) -> View:
    if dtype is None:
        raise issuer.unsupported(Text("simd.merging", name="vcvt"))
    if "ROUND_H" in options:
        raise issuer.unsupported(Text("simd.rounding", rounding="ROUND_H"), _ROUNDINGS)
    rounding = next((_ROUNDINGS[each] for each in options if each in _ROUNDINGS), "CAST_NONE")
    part = next((_PARTS[each] for each in options if each in _PARTS), 0)
    gate = Gate(mask, max(dtype.itemsize, source.dtype.itemsize))
    convert = arithmetic.convert(source.dtype, dtype, gate, part, rounding, "RS_ENABLE" in options)
    return issuer.issue(convert, dtype, source, *gate.sources)


def _reduce(name: str, issuer: Issuer, dtype: Any, source: View, mask: Any, *_: Any) -> View:
    if dtype is None:
        raise issuer.unsupported(Text("simd.merging", name=name))
    gate = Gate(mask, source.dtype.itemsize)
    reduce = arithmetic.reduce(name, source.shape[-1], source.dtype, dtype, gate)
    return issuer.issue(reduce, dtype, source, *gate.sources)


def on_scalars(issuer: Issuer, function: str, dtype: str, args: list[Any]) -> View:
    """Scalar arithmetic on values that were read from memory."""
    sources = [issuer.operand(a, a.dtype) if isinstance(a, np.ndarray) else a for a in args]
    calculate = arithmetic.scalar(function, dtype)
    return moves.first_lane(issuer.issue(calculate, DTYPES[dtype], *sources))


#: These issue one step whose lanes do not mix, so a loop can carry a register through them.
ACCUMULATING = {*arithmetic.LANEWISE, "vsel"}
INSTRUCTIONS: dict[str, Callable[..., Any]] = {
    **{name: partial(_lanewise, name) for name in arithmetic.LANEWISE},
    **{name: partial(_reduce, name) for name in arithmetic.REDUCTIONS},
    "vsel": _vsel,
    "vci": _vci,
    "vcvt": _vcvt,
    **masks.INSTRUCTIONS,
    **moves.INSTRUCTIONS,
}
