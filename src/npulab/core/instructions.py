"""The instructions that the dialects share."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from npulab import numerics
from npulab.chips import REPEAT_BYTES
from npulab.core.steps import Instruction, spread_along
from npulab.numerics import Array, lanewise, move, narrow, widen
from npulab.program import Pipe

LOAD = Instruction("DataCopyPad", Pipe.MTE2, move, "dma")
STORE = Instruction("DataCopyPad", Pipe.MTE3, move, "dma")
GET_VALUE = Instruction("GetValue", Pipe.S, move, "scalar")
SET_VALUE = Instruction("SetValue", Pipe.S, move, "scalar")

COPY = Instruction("DataCopy", Pipe.V, move, "simple")
DUPLICATE = Instruction("Duplicate", Pipe.V, move, "simple")
BROADCAST = Instruction("Broadcast", Pipe.V, move, "simple")
BRCB = Instruction("Brcb", Pipe.V, move, "brcb")
CAST = Instruction("Cast", Pipe.V, numerics.cast, "cast")

ADD = Instruction("Add", Pipe.V, numerics.add, "simple")
SUB = Instruction("Sub", Pipe.V, lanewise(np.subtract), "simple")
MUL = Instruction("Mul", Pipe.V, lanewise(np.multiply), "simple")
DIV = Instruction("Div", Pipe.V, lanewise(np.divide), "special")
MAX = Instruction("Max", Pipe.V, lanewise(np.maximum), "simple")
MIN = Instruction("Min", Pipe.V, lanewise(np.minimum), "simple")

EXP = Instruction("Exp", Pipe.V, numerics.exp, "special")
LN = Instruction("Ln", Pipe.V, lanewise(np.log), "special")
SQRT = Instruction("Sqrt", Pipe.V, lanewise(np.sqrt), "special")
RSQRT = Instruction("Rsqrt", Pipe.V, lanewise(lambda x: 1 / np.sqrt(x)), "special")
RECIPROCAL = Instruction("Reciprocal", Pipe.V, lanewise(np.reciprocal), "special")
ABS = Instruction("Abs", Pipe.V, lanewise(np.abs), "simple")
RELU = Instruction("Relu", Pipe.V, lanewise(lambda x: np.maximum(x, 0)), "simple")


def atomic_store(function: np.ufunc) -> Instruction:
    """A store that combines its source with what the tensor holds."""
    combine = lanewise(function)
    return replace(STORE, compute=lambda out, source: combine(out, out, source), atomic=True)


@cache
def with_scalar(instruction: Instruction) -> Instruction:
    """The form of a two-source instruction whose second source is one number: Adds, for Add."""
    return replace(instruction, name=f"{instruction.name}s")


# The order of the sums follows asc-devkit's `reduce_sum_v220_impl.h`.
def _sum_each_row(values: Array) -> Array:
    longer_than_a_repeat = values.shape[-1] * values.itemsize > REPEAT_BYTES
    return numerics.tree_sum(numerics.fold(values) if longer_than_a_repeat else values)


def _sum_each_column(values: Array) -> Array:
    values = values.swapaxes(-1, -2)
    while values.shape[-1] > 1:
        values = numerics.fold(values)
    return values.swapaxes(-1, -2)


def _extreme(ufunc: np.ufunc, axis: int) -> Callable[[Array], Array]:
    return lambda values: ufunc.reduce(widen(values), axis, keepdims=True)


def _reduction(name: str, axis: int, reduce: Callable[[Array], Array], merge: Any) -> Instruction:
    def compute(out: Array, values: Array, earlier: Array | None = None) -> None:
        result = reduce(values)
        narrow(out, result if earlier is None else merge(widen(result), widen(earlier)))

    return Instruction(name, Pipe.V, compute, "reduce", spread_along(axis))


#: By kind and axis. The result keeps the reduced axis; a second source is merged into it.
REDUCTIONS = {
    ("sum", -1): _reduction("ReduceSum", -1, _sum_each_row, np.add),
    ("sum", -2): _reduction("ReduceSum", -2, _sum_each_column, np.add),
    **{
        (kind, axis): _reduction(f"Reduce{kind.title()}", axis, _extreme(ufunc, axis), ufunc)
        for kind, ufunc in (("max", np.maximum), ("min", np.minimum))
        for axis in (-1, -2)
    },
}
