"""Names whose value depends on the path taken at run time, and how the parser finds them."""

import ast
from collections.abc import Sequence
from typing import Any

from npulab.ir.program import Buffer, Load, Store
from npulab.pypto.builder import INDEX, builder, refuse
from npulab.pypto.numbers import Value, convert, describe, is_float, is_number, settled, typed
from npulab.pypto.tiles import Slot, TileValue


class Variable:
    """A register. It holds a number, or says which tile is meant; its first value sets its type.

    A tuple takes a variable for each of its parts.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self._register: Buffer | None = None
        self._slots: tuple[Slot, ...] = ()
        self._parts: list[Variable] = []

    def read(self) -> Any:
        if self._parts:
            return tuple(part.read() for part in self._parts)
        if self._register is None:
            refuse(f"{self.name} has no value yet.", "assign to it before the branch or loop.")
        value = Value(Load(self._register, (0,)), self._register.dtype)
        return TileValue(self._slots, settled(value, "slot").expr) if self._slots else value

    def write(self, value: Any) -> None:
        build = builder()
        if isinstance(value, list | tuple) and self._register is None:
            self._parts = self._parts or [Variable(self.name) for _ in value]
            for part, each in zip(self._parts, settled(value, self.name), strict=True):
                part.write(each)
            return
        if isinstance(value, TileValue):
            if self._register is None:
                kind = (value.type, len(value.slots[0].mutexes))
                self._slots = tuple(s for s in build.slots if (s.type, len(s.mutexes)) == kind)
            if not set(value.slots) <= set(self._slots):
                self._refuse(value, "make all its tiles first, alike in type and in mutexes.")
            value = Value(value.which, INDEX)
        elif self._slots or self._parts or not is_number(value):
            self._refuse(value, "a branch or a loop can change a number, or choose a tile.")
        dtype = typed(value).dtype
        self._register = self._register or build.register(self.name, dtype)
        held = self._register.dtype
        if (is_float(dtype) and not is_float(held)) or (held == "bool" != dtype):
            self._refuse(value, f"start {self.name} with a value of that type, such as 0.0.")
        build.emit(Store(self._register, (0,), convert(value, held).expr, build.site))

    def _refuse(self, value: Any, advice: str) -> None:
        refuse(f"{self.name} cannot become {describe(value)} at run time.", advice)


class Struct:
    """Named numbers that a branch or a loop may change."""

    description = "a struct"

    def __init__(self, fields: dict[str, Any]) -> None:
        self.fields = {name: Variable(name) for name in fields}
        for name, value in fields.items():
            self.fields[name].write(value)


def assigned_in(node: ast.AST) -> list[str]:
    names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
    return list(dict.fromkeys(each.id for each in names if isinstance(each.ctx, ast.Store)))


def is_needed(name: str, statements: Sequence[ast.stmt]) -> bool | None:
    """True if the name may be read before it is assigned; False if it is assigned first."""
    for stmt in statements:
        match stmt:
            case ast.If() | ast.While():
                header: ast.AST = stmt.test
            case ast.For():
                header = stmt.iter
            case ast.With():
                header = stmt.items[0]
            case ast.AugAssign(target=ast.Name(id=changed)) if changed == name:
                return True
            case _:
                header = stmt
        names = (each for each in ast.walk(header) if isinstance(each, ast.Name))
        if any(each.id == name and isinstance(each.ctx, ast.Load) for each in names):
            return True
        if header is stmt:
            if name in assigned_in(stmt):
                return False
        elif not (isinstance(stmt, ast.For) and name in assigned_in(stmt.target)):
            paths = [is_needed(name, getattr(stmt, part, ())) for part in ("body", "orelse")]
            if any(paths):
                return True
            if paths[0] is False and (isinstance(stmt, ast.With) or paths[1] is False):
                return False
    return None
