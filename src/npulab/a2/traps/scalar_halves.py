"""The A2's scalar unit moves 16-bit floats and converts float16, but computes with neither.

Source: tilelang-ascend, issues 471, 1504 and 1762, and `reduce_scalar_max_safe` in `common.h`.
"""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from npulab.diagnostics.errors import KernelSourceError
from npulab.ir.program import Apply, Load, Program, Region, Var, walk

_HALVES = {"float16", "bfloat16"}
_MOVES = ("Select", "reinterpret")


def check(program: Program) -> None:
    """Refuse what the C++ compiler would. `T.Parallel` must have become vector code by now."""
    for stmt, _ in walk(program.body):
        for node in _functions(tuple(getattr(stmt, each.name) for each in fields(stmt))):
            dtypes = {node.dtype, *map(_dtype, node.args)}
            if node.function in _MOVES or not dtypes & _HALVES:
                continue
            if "bfloat16" in dtypes:
                raise KernelSourceError.of("scalar-bfloat16", stmt.site)
            if node.function != "Cast":
                raise KernelSourceError.of("scalar-float16", stmt.site)


def _functions(node: Any) -> Iterator[Apply]:
    match node:
        case tuple():
            for each in node:
                yield from _functions(each)
        case Apply():
            yield node
            yield from _functions(node.args)
        case Load():
            yield from _functions(node.index)
        case Region():
            yield from _functions((node.start, node.extent))


def _dtype(value: Any) -> str | None:
    if isinstance(value, Load):
        return value.buffer.dtype
    return value.dtype if isinstance(value, Var | Apply) else None
