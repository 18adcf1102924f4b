"""Tensors, and access to single elements of tensors and tiles."""

from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from npulab.diagnostics.catalogue import Text
from npulab.diagnostics.errors import UnsupportedError
from npulab.ir.hardware import Pipe, Space
from npulab.ir.program import Buffer, Expr, Load, Store
from npulab.pypto.builder import INDEX, builder, outside_registers, outside_threads, refuse
from npulab.pypto.declarations import DataType
from npulab.pypto.emitting import guarded, note_use
from npulab.pypto.numbers import Value, apply, as_operand, convert, describe, integer, settled
from npulab.pypto.slots import Slot
from npulab.pypto.tiles import TileValue


@dataclass(frozen=True, eq=False)
class Memory:
    """A tensor; inside a SIMT function, a tile too."""

    buffer: Buffer
    valid_shape: tuple[Value, ...] = ()
    #: From `make_tensor`: the lengths and strides that it gives to a buffer of one axis.
    lengths: tuple[Any, ...] = ()
    strides: tuple[Any, ...] = ()

    def in_buffer(self, index: tuple[Expr, ...]) -> tuple[Expr, ...]:
        """The buffer's own index for an element."""
        if not self.strides:
            return index
        pairs = zip(index, self.strides, strict=True)
        terms = (apply("Mul", Value(each, INDEX), stride, dtype=INDEX) for each, stride in pairs)
        return (reduce(partial(apply, "Add"), terms).expr,)

    @property
    def shape(self) -> tuple[Any, ...]:
        if self.lengths:
            return self.lengths
        return tuple(n if isinstance(n, int) else Value(n, INDEX) for n in self.buffer.shape)

    @property
    def dtype(self) -> DataType:
        return DataType(self.buffer.dtype)

    @property
    def description(self) -> Text:
        code = "value.named-tensor" if self.buffer.space == Space.GM else "value.named-tile"
        return Text(code, name=self.buffer.name)


@dataclass(frozen=True, eq=False)
class Pointer:
    """The start of a tensor whose shape the kernel is not told."""

    buffer: Buffer

    description = Text("value.pointer")


def make_tensor(ptr: Any, shape: Any, stride: Any = None) -> Memory:
    """Give a pointer a shape. The strides count elements, and by default leave no gaps."""
    outside_threads("make_tensor")
    if not isinstance(ptr, Pointer):
        refuse("pointer-expected", value=describe(ptr))
    if not isinstance(shape, list | tuple) or not shape or len(stride or shape) != len(shape):
        refuse("tensor-shape-form")
    for each in (*shape, *(stride or ())):
        integer(each, Text("what.argument-of", name="make_tensor"))
    if not stride:
        stride = [1]
        for length in reversed(shape[1:]):
            stride.insert(0, apply("Mul", stride[0], length, dtype=INDEX))
    return Memory(ptr.buffer, (), settled(tuple(shape), "length"), settled(tuple(stride), "stride"))


@dataclass(frozen=True, eq=False)
class Element:
    """`container[index]`, not yet read."""

    container: Memory | TileValue
    index: tuple[Expr, ...]

    @classmethod
    def at(cls, container: Memory | TileValue, index: Any) -> "Element":
        outside_registers("getval")
        index = index if isinstance(index, tuple) else (index,)
        if any(isinstance(each, slice) for each in index):
            refuse("slice-unsupported", UnsupportedError)
        rank = len(container.shape)
        if len(index) != rank:
            refuse("index-count", container=describe(container), rank=rank, given=len(index))
        index = tuple(integer(each, Text("what.index")) for each in index)
        return cls(container, container.in_buffer(index) if type(container) is Memory else index)

    def read(self, name: str = "") -> Any:
        container, dtype = self.container, str(self.container.dtype)
        if isinstance(container, Memory):
            return settled(Value(Load(container.buffer, self.index), dtype), name)
        build = builder()
        register = build.register("element", dtype)
        note_use("getval", writes=[], reads=[container])

        def emit(slot: Slot) -> None:
            build.emit(Store(register, (0,), Load(slot.buffer, self._index_in(slot)), build.site))

        with guarded(Pipe.S, [container]):
            container.for_its_slot(emit)
        return settled(Value(Load(register, (0,)), dtype), name)

    def write(self, value: Any) -> None:
        build, container = builder(), self.container
        number = as_operand(convert(value, str(container.dtype), Text("what.new-element")))
        if isinstance(container, Memory):
            build.emit(Store(container.buffer, self.index, number, build.site))
            return
        note_use("setval", writes=[container], reads=[])
        with guarded(Pipe.S, [container]):
            container.for_its_slot(
                lambda slot: build.emit(
                    Store(slot.buffer, self._index_in(slot), number, build.site)
                )
            )

    def _index_in(self, slot: Slot) -> tuple[Expr, ...]:
        """The scalar unit counts along rows, so a tile stored by columns needs other indices."""
        if not slot.buffer.by_columns or slot.type.shape[1] == 1:
            return self.index
        row, column = (Value(each, INDEX) for each in self.index)
        position = apply("Add", row, apply("Mul", column, slot.type.shape[0]))
        return _from_position(self.container, position).index


def getval(container: Any, offset: Any) -> Any:
    """The element of a tile or tensor at a position counted from its start."""
    return _from_position(container, offset).read()


def setval(container: Any, offset: Any, value: Any) -> None:
    """Write the element of a tile or tensor at a position counted from its start."""
    _from_position(container, offset).write(value)


def _from_position(container: Any, position: Any) -> Element:
    if not isinstance(container, Memory | TileValue):
        refuse("no-elements", value=describe(container))
    index = []
    for length in reversed(container.shape[1:]):
        index.append(apply("FloorMod", position, length))
        position = apply("FloorDiv", position, length)
    return Element.at(container, (position, *reversed(index)))
