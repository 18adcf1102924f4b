"""Numbers in a kernel. A Python number is known when it is compiled; a `Value` only as it runs."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from npulab.diagnostics.catalogue import Text
from npulab.ir.dtypes import DTYPES
from npulab.ir.dtypes import is_float as _is_float
from npulab.ir.program import Apply, Expr, Let, Load, Var
from npulab.pypto.builder import INDEX, builder, refuse

_TESTS = ("EQ", "NE", "LT", "LE", "GT", "GE")
_INTEGERS_ONLY = ("FloorDiv", "FloorMod", "bitwise", "shift")
_OPERAND = Text("what.operand")
#: What a report calls a value: by a name in the kernel, or by a term of the catalogue.
Term = str | Text


@dataclass(frozen=True, eq=False)
class Value:
    expr: Expr
    dtype: str

    def __bool__(self) -> bool:
        raise TypeError(str(Text("known-at-run-time")))


@dataclass(frozen=True)
class Dim3:
    """What `pl.simt.thread_idx()` and its like give."""

    x: Value
    y: Value
    z: Value

    description = Text("value.three-axes")


def is_float(dtype: str) -> bool:
    return _is_float(DTYPES[dtype])


def is_number(value: Any) -> bool:
    return isinstance(value, Value | int | float | np.integer | np.floating)


def describe(value: Any) -> Term:
    if isinstance(value, Value):
        return Text("value.run-time", dtype=value.dtype)
    if isinstance(value, list | tuple):
        return (
            f"[{', '.join(str(describe(each)) for each in value[:4])}{', ...' * (len(value) > 4)}]"
        )
    return getattr(value, "description", None) or repr(value)


def all_of(terms: Iterable[Term]) -> Term:
    return reduce(lambda a, b: Text("this-and-that", this=a, that=b), terms)


def typed(value: Any, what: Term = _OPERAND) -> Value:
    """Any number as a `Value`: a literal is an int64 or a float32."""
    if isinstance(value, Value):
        return value
    if isinstance(value, Dim3):
        refuse("axis-missing")
    if not is_number(value):
        refuse("not-a-number", what=what, value=describe(value))
    if isinstance(value, float | np.floating):
        return Value(float(value), "float32")
    return Value(int(value), "bool" if isinstance(value, bool) else INDEX)


def convert(value: Any, dtype: str, what: Term = _OPERAND) -> Value:
    """As C converts on assignment."""
    number = typed(value, what)
    if number.dtype == dtype:
        return number
    if not isinstance(value, Value) and (is_float(dtype) or number.dtype == INDEX):
        with np.errstate(all="ignore"):
            return Value(np.asarray(value).astype(DTYPES[dtype]).item(), dtype)
    return Value(Apply("Cast", (as_operand(number),), dtype), dtype)


def integer(value: Any, what: Term) -> Expr:
    number = typed(value, what)
    if is_float(number.dtype):
        refuse("not-an-integer", what=what, value=describe(value))
    return number.expr


def common_type(*values: Any) -> str:
    """The type that an operation works in. A float literal takes the other operand's."""
    types = [typed(value).dtype for value in values]
    floats = {each.dtype for each in values if isinstance(each, Value) and is_float(each.dtype)}
    if len(floats) == 1:
        return floats.pop()
    if any(map(is_float, types)):
        return "float32"
    return max(types, key=lambda name: (DTYPES[name].itemsize, name.startswith("u"), name))


def apply(function: str, *operands: Any, dtype: str | None = None) -> Value:
    """An operation on operands that are brought to one type first."""
    shared = dtype or common_type(*operands)
    if function in _TESTS and type(operands[1]) is int and 0 <= operands[1] < 128:
        shared = common_type(operands[0]).replace("bool", INDEX)  # every type holds this literal
    if function == "Div" and not is_float(shared):
        shared = "float32"
    if shared == "bool" and function in ("Add", "Sub", "Mul"):
        shared = INDEX
    if is_float(shared) and function.startswith(_INTEGERS_ONLY):
        refuse("integer-operator", dtype=shared)
    result = "bool" if function in _TESTS else shared
    args = tuple(as_operand(convert(operand, shared)) for operand in operands)
    return Value(Apply(function, args, result), result)


def truth(value: Any) -> Value:
    number = typed(value, Text("what.condition"))
    return number if number.dtype == "bool" else apply("NE", value, 0)


def select(condition: Value, yes: Any, no: Any) -> Value:
    dtype = common_type(yes, no)
    options = (as_operand(convert(each, dtype)) for each in (yes, no))
    return Value(Apply("Select", (condition.expr, *options), dtype), dtype)


def settled(value: Any, name: str) -> Any:
    """The same value, worked out now, so that later assignments cannot change it."""
    if type(value) in (list, tuple):
        return type(value)(settled(each, name) for each in value)
    if not isinstance(value, Value) or not isinstance(value.expr, Apply | Load):
        return value
    var = Var(name, value.dtype)
    builder().emit(Let(var, value.expr, builder().site))
    return Value(var, value.dtype)


def as_operand(number: Value) -> Any:
    """A constant keeps its type for the threads; the scalar unit needs none."""
    if builder().threads and isinstance(number.expr, int | float):
        return DTYPES[number.dtype].type(number.expr)
    return number.expr
