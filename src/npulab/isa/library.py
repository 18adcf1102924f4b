"""The routines of Ascend C's library, each as one instruction. Their prices are assumptions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from npulab.ir.dtypes import Array
from npulab.ir.hardware import Pipe
from npulab.ir.steps import Instruction, Price
from npulab.isa import numerics, prices
from npulab.isa.numerics import lanewise, narrow, widen
from npulab.isa.types import A2_FLOATS, A2_NUMBERS, FLOATS, WIDE_INTEGERS, on_a2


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
