"""Cast, and the calls that compute and convert at once."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from npulab.ascendc.calls.extents import Extent, issue_lanewise, repeats_of
from npulab.ascendc.issuer import CALLS, Issuer, lowers
from npulab.ascendc.operands import Tensor
from npulab.diagnostics.errors import KernelSourceError, OperandError, fault
from npulab.ir.steps import Instruction
from npulab.isa import arithmetic, casts

#: As `vector.h` numbers them.
_ROUND_MODES = ("NONE", "RINT", "FLOOR", "CEIL", "ROUND", "TRUNC", "ODD")
_SCALED = ("int32", "float16")
#: The source's and the destination's types. Source: asc-devkit, each call's page.
_AFTER_RELU = {("float16", "int8"), ("float32", "float16"), ("int16", "int8")}
_CONVERSIONS = {
    arithmetic.ADD_RELU_CAST: _AFTER_RELU,
    arithmetic.SUB_RELU_CAST: _AFTER_RELU,
    arithmetic.MUL_CAST: {("float16", "int8"), ("float16", "uint8")},
    arithmetic.ADD_DEQ_RELU: {_SCALED},
}


@lowers("Cast")
def _cast(
    issuer: Issuer,
    extent: Extent,
    out: Tensor,
    source: Tensor,
    number: int,
    scale: int,
    to_int4: int,
    from_int4: int,
) -> None:
    old, new, mode = source.dtype.name, out.dtype.name, f"CAST_{_ROUND_MODES[number]}"
    if to_int4 or from_int4:
        _cast_int4(issuer, extent, out, source, mode, bool(to_int4))
        return
    if not (modes := casts.a2_modes(old, new)):
        raise _missing(issuer, out, source)
    if mode not in modes:
        fields = {"source": old, "out": new, "mode": mode, "usual": modes[0]}
        error = OperandError.of("cast-mode-missing", issuer.site, **fields)
        if old == new:
            error = OperandError.of("cast-does-not-copy", issuer.site)
            error.harmless = (out.buffer, out.offset) == (source.buffer, source.offset)
        fault(error)
    elif (old, new) == _SCALED:
        issue_lanewise(issuer, arithmetic.DEQUANTISE, extent, out, source, _scale(issuer, scale))
    else:
        issue_lanewise(issuer, arithmetic.CAST, extent, out, source, mode)


def _cast_int4(
    issuer: Issuer, extent: Extent, out: Tensor, source: Tensor, mode: str, packs: bool
) -> None:
    halves, pairs = (source, out) if packs else (out, source)
    if halves.dtype.name != "float16":
        types = (halves.dtype.name, "int4")[:: 1 if packs else -1]
        raise KernelSourceError.of(
            "ascendc-cast-missing", issuer.site, call="Cast", source=types[0], out=types[1]
        )
    if isinstance(extent, int):
        operands = [(halves.flat(extent // 2 * 2), pairs.flat(extent // 2))]
    else:
        of_out, of_source = extent[2][::2], extent[2][1::2]
        wide, narrow = (of_source, of_out) if packs else (of_out, of_source)
        operands = [
            (
                each.flat(halves, *wide),
                replace(each, lanes=each.lanes[::2] // 2).flat(pairs, *narrow),
            )
            for each in repeats_of(issuer, extent, halves.itemsize)
        ]
    for values, packed in operands:
        if packs:
            issuer.issue(arithmetic.TO_INT4, packed, values, mode)
        else:
            issuer.issue(arithmetic.FROM_INT4, values, packed)


def _converting(
    instruction: Instruction,
    issuer: Issuer,
    extent: Extent,
    out: Tensor,
    left: Tensor,
    right: Tensor,
    *scale: int,
) -> None:
    if (left.dtype.name, out.dtype.name) not in _CONVERSIONS[instruction]:
        raise _missing(issuer, out, left)
    scales = (_scale(issuer, each) for each in scale)
    issue_lanewise(issuer, instruction, extent, out, left, right, *scales)


CALLS.update({each.name: partial(_converting, each) for each in _CONVERSIONS})


def _scale(issuer: Issuer, bits: int) -> Any:
    if bits < 0:
        fault(OperandError.of("deq-scale-unset", issuer.site))
        return np.float16(1)
    return np.uint16(bits).view(np.float16)


def _missing(issuer: Issuer, out: Tensor, source: Tensor) -> KernelSourceError:
    fields = {"call": issuer.name, "source": source.dtype.name, "out": out.dtype.name}
    return KernelSourceError.of("ascendc-cast-missing", issuer.site, **fields)
