"""Tiling classes: dataclasses of numbers that the host works out, and passes as one argument."""

import dataclasses
import re
from collections.abc import Sized
from typing import Any, NoReturn

from npulab.diagnostics.errors import KernelArgumentError
from npulab.ir.program import Var
from npulab.pypto.builder import INDEX, builder, refuse
from npulab.pypto.numbers import Value
from npulab.pypto.structs import Array, Struct

PYTHON_TYPES = {"int": INDEX, "float": "float32", "bool": "bool"}
#: Source: pypto, `language/typing/_tiling.py`.
MAX_ARRAY = 2048
_FIELD_TYPE = re.compile(r"(int|float|bool)(?:\[(\d+)\])?")


@dataclasses.dataclass(frozen=True, eq=False)
class _Number:
    """One number of the argument, which the kernel can only read."""

    var: Var

    @property
    def dtype(self) -> str:
        return self.var.dtype

    def read(self) -> Value:
        return Value(self.var, self.dtype)

    def write(self, _: Any) -> NoReturn:
        refuse("tiling-is-read-only", name=self.var.name)


class Tiling:
    """A parameter of such a class. The program has a parameter for each number in it."""

    def __init__(self, name: str, kind: Any) -> None:
        self._name, self._kind, self._site = name, kind, builder().site
        self.params: list[Var] = []
        self.struct = Struct({each.name: self._field(each) for each in dataclasses.fields(kind)})

    def numbers_of(self, arg: Any) -> list[Any]:
        """An argument's numbers, in the order of `params`."""
        numbers: list[Any] = []
        for name, place in self.struct.fields.items():
            value = getattr(arg, name, None)
            length = len(place) if isinstance(place, Array) else None
            if value is None or length != (len(value) if isinstance(value, Sized) else None):
                raise KernelArgumentError.of(
                    "tiling-argument",
                    self._site,
                    name=self._name,
                    kind=self._kind.__name__,
                    field=name,
                    count=length or 1,
                )
            numbers += value if length else [value]
        return numbers

    def _field(self, field: dataclasses.Field[Any]) -> _Number | Array:
        name = f"{self._name}.{field.name}"
        found = _FIELD_TYPE.fullmatch(getattr(field.type, "__name__", str(field.type)))
        if not found or not 1 <= int(found[2] or 1) <= MAX_ARRAY:
            refuse("tiling-field-type", name=name, limit=MAX_ARRAY)
        dtype = PYTHON_TYPES[found[1]]
        if not found[2]:
            return self._number(name, dtype)
        return Array([self._number(f"{name}[{index}]", dtype) for index in range(int(found[2]))])

    def _number(self, name: str, dtype: str) -> _Number:
        self.params.append(Var(name, dtype))
        return _Number(self.params[-1])
