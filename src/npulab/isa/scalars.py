"""The scalar unit: its arithmetic, on one number or on one for each core, and its instructions."""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from npulab.ir.dtypes import DTYPES, Array, is_float
from npulab.ir.hardware import Pipe
from npulab.ir.program import Apply, Expr
from npulab.ir.steps import Instruction
from npulab.isa import prices
from npulab.isa.numerics import move, widen

GET_VALUE = Instruction("GetValue", Pipe.S, move, prices.scalar)
SET_VALUE = Instruction("SetValue", Pipe.S, move, prices.scalar)


def _divide(a: Any, b: Any) -> Any:
    """As in C: integers round towards zero."""
    if is_float(np.result_type(a, b)):
        return np.divide(a, b)
    return (a - np.fmod(a, b)) // b


#: By the name of TileLang's node or intrinsic. "reinterpret" is handled by `calculate`.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": _divide,
    "Mod": np.fmod,
    "FloorDiv": operator.floordiv,
    "FloorMod": operator.mod,
    "Min": np.minimum,
    "Max": np.maximum,
    "EQ": operator.eq,
    "NE": operator.ne,
    "LT": operator.lt,
    "LE": operator.le,
    "GT": operator.gt,
    "GE": operator.ge,
    "And": np.logical_and,
    "Or": np.logical_or,
    "Not": np.logical_not,
    "Select": np.where,
    "Cast": lambda value: value,
    "reinterpret": lambda value, dtype: np.asarray(value).astype(DTYPES[dtype]),
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "bitwise_not": operator.invert,
    "shift_left": operator.lshift,
    "shift_right": operator.rshift,
    "fabs": np.abs,
    "pow": np.power,
    "round": np.rint,
    "rsqrt": lambda value: 1 / np.sqrt(value),
    "sigmoid": lambda value: 1 / (1 + np.exp(-value)),
    "erf": np.vectorize(math.erf, otypes=[float]),
    **{
        name: getattr(np, name)
        for name in (
            *("exp", "exp2", "log", "log2", "log10", "log1p", "sqrt", "sin", "cos", "tan", "tanh"),
            *("floor", "ceil", "trunc", "isnan", "isinf", "isfinite"),
        )
    },
}


def calculate(function: str, dtype: str, *args: Any) -> Any:
    """Apply a function, and round or wrap the result to its dtype."""
    result = FUNCTIONS[function](*args)
    if type(result) is int and dtype == "int32" and -(2**31) <= result < 2**31:
        return result
    array = np.asarray(result)
    convert = array.view if function == "reinterpret" else array.astype
    array = convert(DTYPES[dtype])
    if array.ndim == 0:
        return widen(array).item()
    # Offsets are counted in bytes later on, which could leave 32 bits.
    return array.astype(np.int64) if array.dtype.kind in "iu" else widen(array)


def apply(function: str, dtype: str, *args: Any) -> Expr:
    """An expression, worked out now if its arguments are known."""
    if function == "Select" and isinstance(args[0], int):
        chosen: Expr = args[1] if args[0] else args[2]
        return chosen
    if all(isinstance(arg, int | float | str) for arg in args):
        with np.errstate(all="ignore"):
            known: Expr = calculate(function, dtype, *args)
        return known
    return Apply(function, args, dtype)


@cache
def instruction(function: str, dtype: str) -> Instruction:
    """The same function as an instruction, for values that were read from memory."""

    def compute(out: Array, *sources: Any) -> None:
        values = [widen(each) if isinstance(each, np.ndarray) else each for each in sources]
        np.copyto(out, calculate(function, dtype, *values), casting="unsafe")

    return Instruction(function, Pipe.S, compute, prices.scalar)


def output(name: str, show: Callable[..., None]) -> Instruction:
    """Hands its sources to `show`, which prints them. Unwritten values may be printed."""
    return Instruction(
        name,
        Pipe.S,
        lambda out, *values: show(*values),
        prices.scalar,
        lambda marks, values: 0,
        prints=True,
    )


def output_of_each_core(name: str, show: Callable[..., None]) -> Instruction:
    """The same for cores that stay in lock step: `show` gets each core's numbers in turn."""

    def compute(out: Array, *sources: Any) -> None:
        columns = [np.broadcast_to(each, out.shape).ravel().tolist() for each in sources]
        for core in range(len(out)):
            show(*(each[core] for each in columns))

    return replace(output(name, show), compute=compute)
