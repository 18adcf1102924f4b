"""`T.tile`: the vector unit's operations. Each takes its destination first."""

from typing import Any

from npulab.a2.broadcasts import (
    brcb,
    brcb_experiment,
    broadcast,
    row_expand_div_experiment,
    row_expand_mul_experiment,
    row_expand_sub_experiment,
)
from npulab.a2.calls import unsupported as _unsupported
from npulab.a2.elementwise import (
    abs,
    add,
    cast,
    div,
    exp,
    fill,
    ln,
    max,
    min,
    mul,
    reciprocal,
    relu,
    rsqrt,
    sqrt,
    sub,
)

__all__ = [
    "abs",
    "add",
    "brcb",
    "brcb_experiment",
    "broadcast",
    "cast",
    "div",
    "exp",
    "fill",
    "ln",
    "max",
    "min",
    "mul",
    "reciprocal",
    "relu",
    "row_expand_div_experiment",
    "row_expand_mul_experiment",
    "row_expand_sub_experiment",
    "rsqrt",
    "sqrt",
    "sub",
]


def __getattr__(name: str) -> Any:
    raise _unsupported(f"T.tile.{name}", __all__)
