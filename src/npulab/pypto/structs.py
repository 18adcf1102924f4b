"""Structs and arrays of numbers, which the scalar unit keeps in its registers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from npulab.diagnostics.catalogue import Text
from npulab.diagnostics.errors import OutOfBoundsError
from npulab.ir.hardware import Pipe
from npulab.ir.program import If, Load, Op, Store
from npulab.pypto.builder import builder, outside_threads, refuse
from npulab.pypto.numbers import Value, apply, convert, describe, integer, settled
from npulab.runtime.unroll import Unroller


@dataclass(frozen=True, eq=False)
class Struct:
    """Named places, each for a number or an `Array`. A second name for it shares the places."""

    fields: dict[str, Any]

    description = Text("value.struct")


@dataclass(frozen=True, eq=False)
class Array:
    """Places for numbers, or structs."""

    items: Sequence[Any]

    description = Text("value.array")

    def __len__(self) -> int:
        return len(self.items)

    def at(self, index: Any) -> Any:
        position, last = integer(index, Text("what.index")), len(self) - 1
        if isinstance(position, int):
            if not 0 <= position <= last:
                refuse("array-index-outside", OutOfBoundsError, index=position, last=last)
            return self.items[position]

        def fail(core: Unroller, value: Any) -> None:
            given = core.uniform(value)
            raise OutOfBoundsError.of("array-index-outside", core.site, index=given, last=last)

        build, index = outside_threads("struct_array"), settled(index, "index")
        inside = apply("And", apply("GE", index, 0), apply("LE", index, last))
        failure = Op("pl.index", Pipe.S, fail, (index.expr,), build.site)
        build.emit(If(inside.expr, (), (failure,), build.site))
        return _one_of(self.items, index)


def content(place: Any) -> Any:
    """What an expression gets from a field or an item."""
    return place if isinstance(place, Struct | Array) else place.read()


def fill(place: Any, value: Any) -> None:
    """Assign to a field or an item. Arrays and structs are copied, number by number."""
    if isinstance(place, Array):
        values = [content(each) for each in value.items] if isinstance(value, Array) else value
        if not isinstance(values, list | tuple) or len(values) != len(place):
            refuse("array-length", length=len(place), value=describe(value))
        for item, each in zip(place.items, settled(values, "item"), strict=True):
            fill(item, each)
    elif isinstance(place, Struct):
        if not isinstance(value, Struct) or value.fields.keys() != place.fields.keys():
            refuse("struct-fields", names=", ".join(place.fields), value=describe(value))
        for name, field in place.fields.items():
            fill(field, content(value.fields[name]))
    else:
        place.write(value)


def _one_of(places: Sequence[Any], index: Value) -> Any:
    first = places[0]
    if isinstance(first, Struct):
        columns = {name: [each.fields[name] for each in places] for name in first.fields}
        return Struct({name: _one_of(column, index) for name, column in columns.items()})
    if isinstance(first, Array):
        rows = (each.items for each in places)
        return Array([_one_of(column, index) for column in zip(*rows, strict=True)])
    return _Chosen(places, index)


@dataclass(frozen=True, eq=False)
class _Chosen:
    """One of several places. Registers have no addresses, so branches find it."""

    places: Sequence[Any]
    index: Value

    @property
    def dtype(self) -> str:
        return str(self.places[0].dtype)

    def read(self) -> Value:
        build = builder()
        result = build.register("item", self.dtype)

        def copy(place: Any) -> None:
            build.emit(Store(result, (0,), convert(place.read(), self.dtype).expr, build.site))

        self._search(copy, 0, len(self.places))
        return Value(Load(result, (0,)), self.dtype)

    def write(self, value: Any) -> None:
        number = settled(value, "item")
        self._search(lambda place: place.write(number), 0, len(self.places))

    def _search(self, act: Callable[[Any], None], start: int, stop: int) -> None:
        if stop - start == 1:
            act(self.places[start])
            return
        build, middle = builder(), (start + stop) // 2
        with build.block() as lower:
            self._search(act, start, middle)
        with build.block() as upper:
            self._search(act, middle, stop)
        test = apply("LT", self.index, middle)
        build.emit(If(test.expr, tuple(lower), tuple(upper), build.site))
