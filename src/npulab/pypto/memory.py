"""Tensors, the transfers between them and tiles, and access to single elements."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from npulab.diagnostics.errors import OutOfBoundsError, UnsupportedError
from npulab.ir.hardware import Pipe
from npulab.ir.program import Buffer, Expr, Load, Region, Store
from npulab.ir.steps import Instruction, View
from npulab.ir.tiles import Tile
from npulab.isa.transfers import ATOMIC_STORES, LOAD, STORE
from npulab.pypto.builder import INDEX, builder, outside_threads, refuse
from npulab.pypto.declarations import AtomicType, DataType
from npulab.pypto.numbers import Value, apply, as_operand, convert, describe, integer, settled
from npulab.pypto.tiles import Slot, TileValue, as_tile, emit_op, guarded, strides_of, window
from npulab.runtime.unroll import Unroller
from npulab.sanitizer import bounds

_STORE_ADDING = ATOMIC_STORES["add"]


@dataclass(frozen=True, eq=False)
class Memory:
    """A tensor; inside a SIMT function, a tile too."""

    buffer: Buffer
    valid_shape: tuple[Value, ...] = ()

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(n if isinstance(n, int) else Value(n, INDEX) for n in self.buffer.shape)

    @property
    def dtype(self) -> DataType:
        return DataType(self.buffer.dtype)

    @property
    def description(self) -> str:
        return f"the {'tensor' if self.buffer.space == 'gm' else 'tile'} {self.buffer.name}"


@dataclass(frozen=True, eq=False)
class Element:
    """`container[index]`, not yet read."""

    container: Memory | TileValue
    index: tuple[Expr, ...]

    @classmethod
    def at(cls, container: Memory | TileValue, index: Any) -> "Element":
        index = index if isinstance(index, tuple) else (index,)
        if any(isinstance(each, slice) for each in index):
            refuse(
                "slices of tiles and tensors are not supported.",
                "index one element, or narrow the tile with pl.set_validshape.",
                kind=UnsupportedError,
            )
        rank = len(container.shape)
        if len(index) != rank:
            summary = f"{describe(container)} has {rank} axes, but was given {len(index)} indices."
            refuse(summary, "give one index for each axis, as in tile[0, column].")
        return cls(container, tuple(integer(each, "an index") for each in index))

    def read(self, name: str = "") -> Any:
        container, dtype = self.container, str(self.container.dtype)
        if isinstance(container, Memory):
            return settled(Value(Load(container.buffer, self.index), dtype), name)
        build = builder()
        register = build.register("element", dtype)

        def emit(slot: Slot) -> None:
            build.emit(Store(register, (0,), Load(slot.buffer, self._index_in(slot)), build.site))

        with guarded(Pipe.S, [container]):
            container.for_its_slot(emit)
        return settled(Value(Load(register, (0,)), dtype), name)

    def write(self, value: Any) -> None:
        build, container = builder(), self.container
        number = as_operand(convert(value, str(container.dtype), "an element's new value"))
        if isinstance(container, Memory):
            build.emit(Store(container.buffer, self.index, number, build.site))
            return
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
        refuse(f"{describe(container)} has no elements.", "pass a tile or a tensor first.")
    index = []
    for length in reversed(container.shape[1:]):
        index.append(apply("FloorMod", position, length))
        position = apply("FloorDiv", position, length)
    return Element.at(container, (position, *reversed(index)))


def load(dst_tile: Any, src_tensor: Any, offsets: Any, *, order: Any = None) -> None:
    """Copy a tile's valid shape from a tensor, starting at the element `offsets`.

    `order` names the tensor's axes that become the tile's rows and columns: by default, the last.
    """
    _transfer("load", LOAD, dst_tile, src_tensor, offsets, order)


def store(
    dst_tensor: Any, src_tile: Any, offsets: Any, *, order: Any = None, atomic: Any = None
) -> None:
    """Copy a tile's valid shape into a tensor, or add it with `pl.AtomicType.AtomicAdd`."""
    _transfer("store", _store(atomic), src_tile, dst_tensor, offsets, order)


def load_tile(dst_tile: Any, src_tensor: Any, tile_offsets: Any, *, order: Any = None) -> None:
    """`load`, with the offsets counted in tiles."""
    _transfer("load_tile", LOAD, dst_tile, src_tensor, tile_offsets, order)


def store_tile(
    dst_tensor: Any, src_tile: Any, tile_offsets: Any, *, order: Any = None, atomic: Any = None
) -> None:
    """`store`, with the offsets counted in tiles."""
    _transfer("store_tile", _store(atomic), src_tile, dst_tensor, tile_offsets, order)


def _store(atomic: Any) -> Instruction:
    return _STORE_ADDING if atomic == AtomicType.AtomicAdd else STORE


def _transfer(
    name: str, instruction: Instruction, tile: Any, tensor: Any, offsets: Any, order: Any
) -> None:
    outside_threads(name)
    tile = as_tile(tile, f"pl.{name}'s {'first' if instruction is LOAD else 'second'} argument")
    if not isinstance(tensor, Memory):
        refuse(f"pl.{name} needs a tensor, not {describe(tensor)}.", "pass a kernel parameter.")
    if tensor.buffer.itemsize != tile.slots[0].buffer.itemsize or (
        tensor.dtype != tile.dtype and "float" in f"{tensor.dtype}{tile.dtype}"
    ):
        refuse(
            f"pl.{name} cannot convert between {tensor.dtype} and {tile.dtype}.",
            f"transfer with a {tensor.dtype} tile, and convert in UB with pl.cast.",
        )
    rank = len(tensor.shape)
    if not isinstance(offsets, list | tuple) or len(offsets) != rank:
        summary = f"{tensor.buffer.name} has {rank} axes, and needs an offset for each."
        refuse(summary, f"pass a list such as {[0] * rank}.")
    axes = list(range(rank))[-2:] if order is None else order
    if not isinstance(axes, list | tuple) or len(set(axes) & set(range(rank))) != min(rank, 2):
        refuse(f"order is {describe(order)}.", f"name two different axes from 0 to {rank - 1}.")
    if rank == 1:
        axes = [0, None] if tile.shape[1] == 1 else [None, 0]
    start = [Value(integer(offset, "an offset"), INDEX) for offset in offsets]
    for axis, length in zip(axes, tile.shape, strict=True):
        if name.endswith("_tile") and axis is not None:
            start[axis] = apply("Mul", start[axis], length)
    corner = Region(tensor.buffer, tuple(each.expr for each in start), (1,) * rank)
    emit_op(name, instruction.pipe, partial(_lower, instruction, tuple(axes)), tile, corner)


def _lower(
    instruction: Instruction, axes: tuple[int | None, ...], core: Unroller, tile: Tile, corner: Tile
) -> None:
    extent, strides = list(corner.extent), strides_of(corner.buffer, corner.shape)
    for axis, length in zip(axes, tile.extent, strict=True):
        if axis is not None:
            extent[axis] = length
        elif length > 1:
            summary = f"{corner.buffer.name} has one axis, but the tile has {length:,} valid rows."
            raise OutOfBoundsError(summary, [core.site], next_step="use a tile with one row.")
    bounds.check_slice(corner._replace(extent=tuple(extent)), core.site)
    part: View = corner.view(tile.extent, tuple(0 if a is None else strides[a] for a in axes))
    views = (window(tile), part) if instruction is LOAD else (part, window(tile))
    core.issue(instruction, *views)
