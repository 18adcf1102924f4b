"""The routines of Ascend C's library, each as one instruction. Their prices are assumptions."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import torch

from npulab.ir.dtypes import Array
from npulab.ir.hardware import Pipe
from npulab.ir.steps import Instruction, Price, spread_along, spread_lanewise
from npulab.isa import arithmetic, numerics, prices
from npulab.isa.numerics import lanewise, narrow, widen
from npulab.isa.types import A2_FLOATS, A2_NUMBERS, ALL_FLOATS, FLOATS, WIDE_INTEGERS, on_a2


def _routine(
    name: str, compute: Callable[..., None], price: Price, types: Any = A2_FLOATS
) -> Instruction:
    return Instruction(name, Pipe.V, compute, price, types=types)


def _over_one_plus_exp(out: Array, numerator: Any, source: Array) -> None:
    """The library rounds each step to the dtype, so a half's exponential can overflow."""
    denominator = np.empty_like(source)
    numerics.exp(denominator, -source)
    narrow(denominator, widen(denominator) + 1)
    narrow(out, numerator / widen(denominator))


def _count_up(out: Array, first: Any, step: Any) -> None:
    narrow(out, widen(first) + np.arange(out.shape[-1]) * widen(step))


def _power(base: Array, exponent: Array) -> Array:
    if base.dtype.kind == "f":
        return np.power(base, exponent)
    # A negative power of an integer is cut to 0, unless the base is 1 or -1.
    return np.where((exponent < 0) & (np.abs(base) != 1), 0, np.power(base, np.abs(exponent)))


def _clamp(values: Array, low: Any, high: Any) -> Any:
    return np.minimum(np.maximum(values, low), high)


def _from_torch(function: Callable[..., torch.Tensor]) -> Callable[[Array], Array]:
    return lambda values: function(torch.from_numpy(values.astype(np.float64))).numpy()


def _swish(values: Array, beta: Any) -> Any:
    return values / (1 + np.exp(-beta * values))


# The next three are the formulas on the reference's pages, which only come near to GELU.
def _gelu(x: Array) -> Any:
    return _swish(x, 1.5957691216057308 * (1 + 0.044715 * x * x))


def _faster_gelu(x: Array) -> Any:
    return _swish(x, 1.702)


def _faster_gelu_v2(x: Array) -> Any:
    bend = -0.1444 * (np.minimum(np.abs(0.7071 * x), 1.769) - 1.769) ** 2 + 0.5
    return x * (np.sign(x + 1e-12) * bend + 0.5)


SIGMOID = _routine("Sigmoid", lambda out, x: _over_one_plus_exp(out, 1, x), prices.passes(3, 2))
SILU = _routine("Silu", lambda out, x: _over_one_plus_exp(out, widen(x), x), prices.passes(2, 2))
SIN = _routine("Sin", lanewise(np.sin), prices.passes(30))
COS = _routine("Cos", lanewise(np.cos), prices.passes(30))
POWER = _routine("Power", lanewise(_power), prices.passes(20, 2), on_a2(*FLOATS, "int32"))
ROUND = _routine("Round", lanewise(np.rint), prices.cast)
CLAMP = _routine("Clamp", lanewise(_clamp), prices.passes(2))
PROGRESSION = _routine("ArithProgression", _count_up, prices.simple, A2_NUMBERS)
# The library makes it of And, Or, Not and And.
XOR = _routine("Xor", lanewise(np.bitwise_xor), prices.passes(4), on_a2(*WIDE_INTEGERS))

#: By name: what it computes, and its simple and special passes over the data.
_FORMULAS: dict[str, tuple[Callable[..., Any], int, int]] = {
    "Tanh": (np.tanh, 5, 2),
    "Sinh": (np.sinh, 4, 2),
    "Cosh": (np.cosh, 4, 2),
    "Tan": (np.tan, 30, 1),
    "Asin": (np.arcsin, 30, 1),
    "Acos": (np.arccos, 32, 1),
    "Atan": (np.arctan, 40, 3),
    "Asinh": (np.arcsinh, 15, 2),
    "Acosh": (np.arccosh, 10, 2),
    "Atanh": (np.arctanh, 4, 2),
    "Erf": (_from_torch(torch.erf), 24, 1),
    "Erfc": (_from_torch(torch.erfc), 36, 3),
    "Lgamma": (_from_torch(torch.lgamma), 60, 6),
    "Digamma": (_from_torch(torch.digamma), 60, 6),
    "Log": (np.log, 0, 1),
    "Log2": (np.log2, 1, 1),
    "Log10": (np.log10, 1, 1),
    "Sign": (np.sign, 6, 0),
    "Floor": (np.floor, 1, 0),
    "Ceil": (np.ceil, 1, 0),
    "Trunc": (np.trunc, 1, 0),
    "Frac": (lambda x: x - np.trunc(x), 2, 0),
    "Fmod": (np.fmod, 8, 1),
    "ClampMax": (np.minimum, 3, 0),
    "ClampMin": (np.maximum, 3, 0),
    "Gelu": (_gelu, 8, 3),
    "FasterGelu": (_faster_gelu, 3, 2),
    "FasterGeluV2": (_faster_gelu_v2, 12, 1),
    "Swish": (_swish, 2, 2),
    "GeGLU": (lambda x, gate: x * _gelu(gate), 6, 2),
    "SwiGLU": (lambda x, gate, beta: x * _swish(gate, beta), 3, 2),
}
#: The routines whose every result comes from one lane of each source, by their names in C++.
LANEWISE = {
    **{
        name: _routine(name, lanewise(formula), prices.passes(*passes))
        for name, (formula, *passes) in _FORMULAS.items()
    },
    **{each.name: each for each in (SIGMOID, SILU, SIN, COS, POWER, ROUND, XOR, PROGRESSION)},
    "Rint": ROUND,
    "Arange": PROGRESSION,
    "Exp": arithmetic.EXP,
    "ReGlu": _routine(
        "ReGlu",
        lanewise(lambda x, gate: x * np.maximum(gate, 0)),
        prices.passes(2),
        on_a2(*ALL_FLOATS),
    ),
}


def _along(name: str, axis: int, function: Callable[..., Any], price: Price) -> Instruction:
    compute = lanewise(partial(function, axis=axis))
    return Instruction(
        name, Pipe.V, compute, price, spread_along(axis), writes_elements=True, types=A2_FLOATS
    )


#: By axis.
PRODUCTS = {
    axis: _along("ReduceProd", axis, partial(np.prod, keepdims=True), prices.reduce)
    for axis in (-1, -2)
}


def _spread_onward(axis: int, marks: Sequence[Array], values: Sequence[Array]) -> Array:
    return np.maximum.accumulate(marks[0], axis)


RUNNING_SUMS = {
    axis: replace(
        _along("CumSum", axis, np.cumsum, prices.passes(passes)),
        spread=partial(_spread_onward, axis),
    )
    for axis, passes in ((-1, 3), (-2, 1))
}
#: Of halves, added up in float32.
WIDE_MEAN = _along("Mean", -1, partial(np.mean, keepdims=True), prices.reduce)
#: Writes single results, such as one mean for each row.
PLACE = Instruction("Copy", Pipe.V, numerics.move, prices.simple, writes_elements=True)
#: Reads them.
PICK = replace(PLACE, reads_elements=True)
#: What a routine leaves in its scratch: bytes that read as NaN. The routine has paid for it.
SPOIL = Instruction("Scratch", Pipe.V, lambda out: out.fill(0xFF), prices.passes(0))


def _quantise(out: Array, values: Array, scale: Any, offset: Any) -> None:
    """The reference has it computed in half, whatever the source."""
    scaled = values.astype(np.float16) * np.float16(scale) + np.float16(offset)
    numerics.cast(out, scaled, "CAST_RINT")


def _anti_quantise(out: Array, values: Array, offset: Any, scale: Any) -> None:
    """In half, the sum is rounded before it is scaled; bfloat16 is computed in float32."""
    working = np.float16 if out.dtype == np.float16 else np.float32
    shifted = (values.astype(np.float32) + np.asarray(offset, np.float32)).astype(working)
    lanewise(np.multiply)(out, shifted, scale)


def _spread_chosen(marks: list[Any], values: list[Any]) -> Any:
    return np.maximum(marks[0], np.where(values[0], marks[1], marks[2]))


#: The routines whose operands are strided matrices of several types, by their names in C++.
ON_MATRICES = {
    "Select": Instruction(
        "Select", Pipe.V, lanewise(np.where), prices.passes(3), _spread_chosen, steered=True
    ),
    **{name: replace(PLACE, name=name, price=prices.passes(3)) for name in ("Pad", "UnPad")},
    **{
        name: _routine(name, compute, prices.passes(4), {})
        for name, compute in (
            ("AscendQuant", _quantise),
            ("AscendDequant", lanewise(lambda x, scale: x.astype(np.float32) * scale)),
            ("AscendAntiQuant", _anti_quantise),
        )
    },
}


@cache
def top(largest: bool) -> tuple[Instruction, Instruction]:
    """TopK's values, and its indices: the positions, or else those that a second source gives."""

    def order(values: Array, k: int) -> Array:
        return np.argsort(-widen(values) if largest else widen(values), kind="stable")[..., :k]

    def of_values(out: Array, values: Array) -> None:
        out[...] = np.take_along_axis(values, order(values, out.shape[-1]), -1)

    def of_indices(out: Array, values: Array, names: Array | None = None) -> None:
        positions = order(values, out.shape[-1])
        out[...] = positions if names is None else np.take_along_axis(names, positions, -1)

    def spread(marks: list[Any], values: list[Any]) -> Any:
        return spread_lanewise(marks, values).max(-1, keepdims=True)

    first = Instruction("TopK", Pipe.V, of_values, prices.passes(20), spread, types=A2_FLOATS)
    return first, replace(first, compute=of_indices, price=prices.simple)
