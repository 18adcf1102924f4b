"""Names whose value depends on the path taken at run time."""

from typing import Any

from npulab.diagnostics.catalogue import Text
from npulab.ir.program import Buffer, Load, Store
from npulab.pypto.builder import INDEX, builder, refuse
from npulab.pypto.numbers import Value, convert, describe, is_float, is_number, settled, typed
from npulab.pypto.slots import Slot
from npulab.pypto.tiles import TileValue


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
            refuse("variable-unset", name=self.name)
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
                refuse("tile-choice-differs", name=self.name, value=describe(value))
            value = Value(value.which, INDEX)
        elif self._slots or self._parts or not is_number(value):
            refuse("variable-kind-changes", name=self.name, value=describe(value))
        dtype = typed(value).dtype
        self._register = self._register or build.register(self.name, dtype)
        held = self._register.dtype
        if (is_float(dtype) and not is_float(held)) or (held == "bool" != dtype):
            refuse("variable-type-changes", name=self.name, value=describe(value))
        build.emit(Store(self._register, (0,), convert(value, held).expr, build.site))


class Struct:
    """Named numbers that a branch or a loop may change."""

    description = Text("value.struct")

    def __init__(self, fields: dict[str, Any]) -> None:
        self.fields = {name: Variable(name) for name in fields}
        for name, value in fields.items():
            self.fields[name].write(value)
