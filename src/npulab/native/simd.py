"""The arithmetic of `T.simd`, and the table of all its instructions.

Each entry is called with the issuer, the result's dtype and the lowered call's arguments. The cycle
counts are from asc-devkit's `reg_vector_compute_interface_theoretical_perf_summary.md`, and, for
the precise forms, the instructions in TileLang's `tl_templates/ascend/simd_inst.h`.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import torch

from npulab.ir.chip import BLOCK_BYTES
from npulab.ir.dtypes import DTYPES, FLOAT32, Array, is_float
from npulab.ir.steps import View
from npulab.isa import numerics, scalars
from npulab.isa.numerics import lanewise, narrow, widen
from npulab.native import masks, moves
from npulab.native.issuer import Issuer, instruction
from npulab.native.masks import Gate, issue_masked

_Compute = Callable[..., None]


def _on_bits(function: Callable[..., Array]) -> _Compute:
    def compute(out: Array, *sources: Any) -> None:
        bits = f"u{out.itemsize}"
        out.view(bits)[...] = function(*(source.view(bits) for source in sources))

    return compute


def _fused(out: Array, a: Array, b: Any, c: Array) -> None:
    """a * b + c, rounded once."""
    wide = np.float64 if is_float(out.dtype) else np.int64
    narrow(out, a.astype(wide) * b.astype(wide) + c.astype(wide))


def _expdif(out: Array, a: Array, b: Array) -> None:
    np.exp(np.subtract(a, b, out=out), out=out)


@cache
def _limits(dtype: np.dtype[Any]) -> torch.finfo:
    return torch.finfo(getattr(torch, dtype.name))


def _flushed(values: Array) -> Any:
    """The values with their subnormals as zeros; the same array if it has none."""
    if not is_float(values.dtype):
        return values
    wide, tiny = widen(values), _limits(values.dtype).tiny
    if wide.min() >= tiny:
        return values
    return np.where(np.abs(wide) < tiny, wide * 0, wide).astype(values.dtype, copy=False)


def _flushing(compute: _Compute, sources_too: bool) -> _Compute:
    """The special-function unit has no subnormals."""

    def flushing(out: Array, *sources: Any) -> None:
        compute(out, *(map(_flushed, sources) if sources_too else sources))
        if (result := _flushed(out)) is not out:
            out[...] = result

    return flushing


_WITH_SCALAR_FORM: dict[str, _Compute] = {
    "vadd": numerics.add,
    "vmul": lanewise(np.multiply),
    "vmax": lanewise(np.maximum),
    "vmin": lanewise(np.minimum),
    "vshl": lanewise(np.left_shift),
    "vshr": lanewise(np.right_shift),
}
_LEAKY_RELU = lanewise(lambda x, slope: np.where(x >= 0, x, x * slope))
#: By name: how many sources it takes, and what it computes.
_LANEWISE: dict[str, tuple[int, _Compute]] = {
    **{name + s: (2, compute) for name, compute in _WITH_SCALAR_FORM.items() for s in ("", "s")},
    "vsub": (2, lanewise(np.subtract)),
    "vabsdif": (2, lanewise(lambda a, b: np.abs(a - b))),
    "vand": (2, _on_bits(np.bitwise_and)),
    "vor": (2, _on_bits(np.bitwise_or)),
    "vxor": (2, _on_bits(np.bitwise_xor)),
    "vnot": (1, _on_bits(np.invert)),
    "vabs": (1, lanewise(np.abs)),
    "vneg": (1, lanewise(np.negative)),
    "vrelu": (1, lanewise(lambda x: np.maximum(x, 0))),
    "vlrelu": (2, _LEAKY_RELU),
    "vprelu": (2, _LEAKY_RELU),
    "vdup": (1, numerics.move),
    "vmula": (3, lambda out, own, a, b: _fused(out, a, b, own)),
    "vaxpy": (3, lambda out, own, a, b: _fused(out, a, b, own)),
    "vmadd": (3, _fused),
    "vdiv": (2, lanewise(np.divide)),
    "vexp": (1, numerics.exp),
    "vexpdif": (2, _expdif),
    "vln": (1, lanewise(np.log)),
    "vsqrt": (1, lanewise(np.sqrt)),
}
_SPECIAL = ("vdiv", "vexp", "vexpdif", "vln", "vsqrt")
#: The simple and the special instructions that a precise float32 form is made of.
_PRECISE = {"vdiv": (20, 1), "vexp": (4, 2), "vln": (6, 2), "vsqrt": (20, 2)}
_HALF_RATE_ON_INTEGERS = ("vadd", "vadds", "vsub", "vmul", "vmuls", "vmula", "vabs", "vneg")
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
    count, compute = _LANEWISE[name]
    options = [arg for arg in args if isinstance(arg, str)]
    *operands, mask = (arg for arg in args if not isinstance(arg, str))
    dtype = operands[0].dtype if dtype is None else dtype
    kept = operands[0] if "MODE_MERGING" in options else None
    sources = [issuer.operand(each, dtype) for each in operands[-count:]]

    cycles = (2 if name in _HALF_RATE_ON_INTEGERS and not is_float(dtype) else 1, 0)
    if name in _SPECIAL:
        precise = dtype == FLOAT32 and ("exact" in options or "ftz_false" in options)
        cycles = _PRECISE[name] if precise else (0, 1)
        if "ftz_false" not in options:
            compute = _flushing(compute, sources_too=not name.startswith("vexp"))
    plain = instruction(name, compute, simple=cycles[0], special=cycles[1])
    return issue_masked(issuer, plain, dtype, sources, mask, kept)


def _vsel(issuer: Issuer, dtype: np.dtype[Any], a: View, b: View, mask: Any) -> View:
    return issue_masked(issuer, instruction("vsel", np.copyto), dtype, [a], mask, b)


def _vci(issuer: Issuer, dtype: np.dtype[Any], first: Any, order: str) -> View:
    ramp = np.arange(moves.lanes_of(dtype)) * (1 if order == "INC_ORDER" else -1)
    count = instruction("vci", lanewise(lambda first: first + ramp))
    return issuer.issue(count, dtype, issuer.operand(first, dtype))


def _vcvt(issuer: Issuer, dtype: Any, source: View, mask: Any, *options: Any) -> View:
    """The narrower side uses one part of each wide lane, and the mask counts wide lanes."""
    if dtype is None:
        raise issuer.unsupported("vcvt with MODE_MERGING")
    if "ROUND_H" in options:
        raise issuer.unsupported("the rounding ROUND_H", _ROUNDINGS)
    rounding = next((_ROUNDINGS[each] for each in options if each in _ROUNDINGS), "CAST_NONE")
    part = next((_PARTS[each] for each in options if each in _PARTS), 0)
    wide = max(dtype.itemsize, source.dtype.itemsize)
    taken, filled = (
        slice(None) if each.itemsize == wide else slice(part, None, wide // each.itemsize)
        for each in (source.dtype, dtype)
    )
    gate = Gate(mask, wide)
    saturating = "RS_ENABLE" in options
    wrapping = not saturating and not is_float(dtype) and not is_float(source.dtype)

    def compute(out: Array, values: Array, active: Array) -> None:
        values = widen(values[..., taken])
        if saturating and is_float(dtype):
            largest = _limits(dtype).max
            values = np.nan_to_num(np.clip(values, -largest, largest))
        if not gate.is_open:
            values = np.where(active, values, 0)
        if dtype.itemsize < wide:
            out.view(np.uint8)[...] = 0
        if wrapping or values.dtype == dtype:
            out[..., filled] = values
        else:
            numerics.cast(out[..., filled], values, rounding)

    def spread(marks: list[Any], _: list[Any]) -> Array:
        out = np.zeros((*marks[0].shape[:-1], moves.lanes_of(dtype)), np.uint8)
        out[..., filled] = np.where(marks[1], marks[0][..., taken], 0)
        return out

    simple = 1 if is_float(dtype) and is_float(source.dtype) and wide == 4 else 2
    convert = gate.apply(instruction("vcvt", compute, spread, simple))
    return issuer.issue(convert, dtype, source, *gate.sources)


def _reduce(name: str, issuer: Issuer, dtype: Any, source: View, mask: Any, *_: Any) -> View:
    """Results fill the low lanes, and the rest are zero. vcmax and vcmin add the lane's number."""
    if dtype is None:
        raise issuer.unsupported(f"{name} with MODE_MERGING")
    lanes, kind = source.shape[-1], name[-3:]
    group = {"vcg": BLOCK_BYTES // source.dtype.itemsize, "vcp": 2}.get(name[:3], lanes)
    ends = (-np.inf, np.inf) if is_float(dtype) else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    neutral = source.dtype.type({"add": 0, "max": ends[0], "min": ends[1]}[kind])
    n_results, indexed = lanes // group, name in ("vcmax", "vcmin")
    gate = Gate(mask, source.dtype.itemsize)

    def grouped(values: Array) -> Array:
        return values.reshape(*values.shape[:-1], n_results, group)

    def compute(out: Array, values: Array, active: Array) -> None:
        values = grouped(np.where(active, values, neutral).astype(dtype, copy=False))
        out[...] = 0
        if kind == "add":
            out[..., :n_results] = numerics.tree_sum(values)[..., 0]
            return
        out[..., :n_results] = getattr(widen(values), kind)(-1)
        if indexed:
            out.view(f"u{dtype.itemsize}")[..., 1:2] = getattr(widen(values), f"arg{kind}")(-1)

    def spread(marks: list[Any], _: list[Any]) -> Array:
        out = np.zeros((*marks[0].shape[:-1], moves.lanes_of(dtype)), np.uint8)
        out[..., : n_results + indexed] = grouped(np.where(marks[1], marks[0], 0)).max(-1)
        return out

    reduce = gate.apply(instruction(name, compute, spread))
    return issuer.issue(reduce, dtype, source, *gate.sources)


def on_scalars(issuer: Issuer, function: str, dtype: str, args: list[Any]) -> View:
    """Scalar arithmetic on values that were read from memory."""
    sources = [issuer.operand(a, a.dtype) if isinstance(a, np.ndarray) else a for a in args]
    calculate = instruction(function, scalars.instruction(function, dtype).compute)
    return moves.first_lane(issuer.issue(calculate, DTYPES[dtype], *sources))


_REDUCTIONS = ("vcadd", "vcmax", "vcmin", "vcgadd", "vcgmax", "vcgmin", "vcpadd")
#: These issue one step whose lanes do not mix, so a loop can carry a register through them.
ACCUMULATING = {*_LANEWISE, "vsel"}
INSTRUCTIONS: dict[str, Callable[..., Any]] = {
    **{name: partial(_lanewise, name) for name in _LANEWISE},
    **{name: partial(_reduce, name) for name in _REDUCTIONS},
    "vsel": _vsel,
    "vci": _vci,
    "vcvt": _vcvt,
    **masks.INSTRUCTIONS,
    **moves.INSTRUCTIONS,
}
