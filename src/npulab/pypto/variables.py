"""Names whose value depends on the path taken at run time."""

from types import SimpleNamespace
from typing import Any

from npulab.diagnostics.catalogue import Text
from npulab.ir.program import Buffer, Load, Store
from npulab.pypto.builder import INDEX, builder, refuse
from npulab.pypto.numbers import (
    Value,
    common_type,
    convert,
    describe,
    is_float,
    is_number,
    settled,
    typed,
)
from npulab.pypto.registers import Register
from npulab.pypto.slots import Slot
from npulab.pypto.structs import Array, Struct
from npulab.pypto.tiles import TileValue


class NamedTuple(SimpleNamespace):
    """What `pl.make_tuple` gives."""

    description = Text("value.named-tuple")


class Variable:
    """A register. It holds a number, or says which tile or struct is meant.

    Its first value sets its type. A tuple takes a variable for each of its parts.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self._register: Buffer | None = None
        self._slots: tuple[Slot, ...] = ()
        self._structs: list[Struct] = []
        self._vector: Register | None = None
        self._parts: list[Variable] = []
        self._part_names: list[str] = []

    @property
    def dtype(self) -> str:
        return typed(self.read()).dtype

    def read(self) -> Any:
        if self._vector:
            return Register(self._vector.dtype).take(self._vector)
        if self._part_names:
            pairs = zip(self._part_names, self._parts, strict=True)
            return NamedTuple(**{name: settled(part.read(), name) for name, part in pairs})
        if self._parts:
            return tuple(part.read() for part in self._parts)
        if self._register is None:
            refuse("variable-unset", name=self.name)
        value = Value(Load(self._register, (0,)), self._register.dtype)
        if self._structs:
            return Array(tuple(self._structs)).at(value)
        return TileValue(self._slots, settled(value, "slot").expr) if self._slots else value

    def write(self, value: Any) -> None:
        build = builder()
        if self._vector or isinstance(value, Register):
            self._write_vector(value)
            return
        if isinstance(value, NamedTuple) and self._register is None:
            self._part_names = self._part_names or list(vars(value))
            if self._part_names != list(vars(value)):
                refuse("variable-kind-changes", name=self.name, value=describe(value))
            value = tuple(vars(value).values())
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
        elif isinstance(value, Struct) and self._takes(value):
            self._structs.append(value)
            value = len(self._structs) - 1
        elif self._slots or self._structs or self._parts or not is_number(value):
            refuse("variable-kind-changes", name=self.name, value=describe(value))
        dtype = typed(value).dtype
        self._register = self._register or build.register(self.name, dtype)
        held = self._register.dtype
        if (is_float(dtype) and not is_float(held)) or (held == "bool" != dtype):
            refuse("variable-type-changes", name=self.name, value=describe(value))
        build.emit(Store(self._register, (0,), convert(value, held).expr, build.site))

    def _write_vector(self, value: Any) -> None:
        if not isinstance(value, Register) or self._register or self._parts:
            refuse("variable-kind-changes", name=self.name, value=describe(value))
        self._vector = self._vector or Register(value.dtype)
        if self._vector.dtype != value.dtype:
            refuse("variable-type-changes", name=self.name, value=describe(value))
        self._vector.take(value)

    def _takes(self, struct: Struct) -> bool:
        if self._structs:
            return self._structs[0].fields.keys() == struct.fields.keys()
        return self._register is None and not self._parts


def new_struct(fields: dict[str, Any]) -> Struct:
    """Registers for named numbers, and lists of numbers, that a branch or a loop may change."""
    return Struct({name: _new_place(name, value) for name, value in fields.items()})


def _new_place(name: str, value: Any) -> Variable | Array:
    if isinstance(value, list | tuple) and value and all(map(is_number, value)):
        dtype = common_type(*value)
        return Array([_new_place(name, convert(each, dtype)) for each in value])
    variable = Variable(name)
    variable.write(value)
    return variable
