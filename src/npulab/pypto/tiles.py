"""Tiles at fixed addresses, and the groups that rotate them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

from npulab.diagnostics.catalogue import Text
from npulab.diagnostics.errors import MisalignedError, OutOfBoundsError, UnsupportedError
from npulab.ir.chip import BLOCK_BYTES
from npulab.ir.dtypes import DTYPES
from npulab.ir.hardware import Space
from npulab.ir.program import Apply, Expr, If, Load, Store
from npulab.pypto.builder import INDEX, builder, outside_threads, refuse
from npulab.pypto.declarations import DataType, MemorySpace, TensorLayout, TileType
from npulab.pypto.numbers import Value, apply, describe, integer, settled
from npulab.pypto.slots import Slot, TileBuffer

MUTEX_IDS = 32


@dataclass(frozen=True, eq=False)
class TileValue:
    """The slot among `slots` whose number is `which`."""

    slots: tuple[Slot, ...]
    which: Expr
    #: Inside a register function: the valid shape when it was called.
    valid_on_entry: tuple[Value, ...] = ()

    @property
    def type(self) -> TileType:
        return self.slots[0].type

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.type.shape)

    @property
    def dtype(self) -> DataType:
        return self.type.dtype

    @property
    def valid_shape(self) -> tuple[Value, ...]:
        return self.valid_on_entry or tuple(
            Value(self.choose([Load(slot.valid[axis], (0,)) for slot in self.slots]), INDEX)
            for axis in range(2)
        )

    @property
    def description(self) -> Text:
        return Text("value.tile", rows=self.shape[0], columns=self.shape[1], dtype=self.dtype)

    def choose(self, options: Sequence[Expr]) -> Expr:
        """Of one expression for each slot, the present slot's."""
        chosen = options[-1]
        for slot, option in zip(self.slots[:-1], options, strict=False):
            chosen = Apply("Select", (self._is(slot), option, chosen), INDEX)
        return chosen

    def for_its_slot(self, emit: Callable[[Slot], None]) -> None:
        """Emit statements that have to name the slot itself."""
        if len(self.slots) == 1:
            emit(self.slots[0])
            return
        for slot in self.slots:
            with builder().block() as body:
                emit(slot)
            builder().emit(If(self._is(slot), tuple(body), (), builder().site))

    def _is(self, slot: Slot) -> Expr:
        return Apply("EQ", (self.which, slot.number), "bool")


class TileGroup:
    """Tiles of one type that take turns. The cursor starts on the last, so `next` gives tile 0."""

    description = Text("value.group")

    def __init__(self, slots: tuple[Slot, ...]) -> None:
        self.slots = slots
        self._cursor = builder().register("cursor")
        builder().emit(Store(self._cursor, (0,), len(slots) - 1, builder().site))

    def next(self) -> TileValue:
        if len(self.slots) > 1:
            outside_threads("make_tile_group").emit(
                Store(self._cursor, (0,), self._ahead(1).expr, builder().site)
            )
        return self.current()

    def current(self) -> TileValue:
        return self[Value(Load(self._cursor, (0,)), INDEX)]

    def previous(self) -> TileValue:
        return self[self._ahead(-1)]

    def __getitem__(self, index: Any) -> TileValue:
        position, depth = integer(index, Text("what.group-index")), len(self.slots)
        if isinstance(position, int) and not 0 <= position < depth:
            refuse("no-such-tile", OutOfBoundsError, position=position, last=depth - 1)
        if isinstance(position, int) or depth == 1:
            slot = self.slots[position if isinstance(position, int) else 0]
            return TileValue((slot,), slot.number)
        number = apply("Add", index, self.slots[0].number)
        return TileValue(self.slots, settled(number, "slot").expr)

    def _ahead(self, steps: int) -> Value:
        moved = apply("Add", Value(Load(self._cursor, (0,)), INDEX), steps)
        return apply("FloorMod", moved, len(self.slots))


def make_tile(tile_type: TileType, *, addr: int, size: int | None = None) -> TileValue:
    """One tile at a byte address in UB. It has no mutex, so its pipes need flags."""
    slot = _place(outside_threads("make_tile").target, tile_type, addr, (), size)
    return TileValue((slot,), slot.number)


def make_tile_group(
    *, type: TileType, addrs: Any, mutex_ids: Any = None, depth: int | None = None
) -> TileGroup:
    """Tiles that take turns, from one base address or one address each, with their mutex ids."""
    name = outside_threads("make_tile_group").target
    if not isinstance(mutex_ids, list | tuple | None):
        refuse("mutex-ids-not-a-list", value=describe(mutex_ids))
    count = len(mutex_ids or ()) or depth
    if not isinstance(count, int) or count < 1 or depth not in (None, count):
        refuse("group-size-unknown")
    size = _size_of(type)
    if not isinstance(addrs, list | tuple):
        addrs = [_address(addrs) + index * size for index in range(count)]
    if len(addrs) != count:
        refuse("group-address-count", count=count, given=len(addrs))
    names = [f"{name}[{index}]" for index in range(count)] if count > 1 else [name]
    mutexes = [_mutexes(ids) for ids in mutex_ids or [()] * count]
    return TileGroup(tuple(map(_place, names, [type] * count, addrs, mutexes)))


def set_validshape(tile: Any, shape: Any) -> None:
    """Limit loads, stores and tile operations to the first rows and columns of a tile or group."""
    build = outside_threads("set_validshape")
    if not isinstance(shape, list | tuple) or len(shape) != 2:
        refuse("valid-shape-form", value=describe(shape))
    lengths = [integer(length, Text("what.valid-length")) for length in settled(shape, "valid")]

    def emit(slot: Slot) -> None:
        for register, length, most in zip(slot.valid, lengths, slot.type.shape, strict=True):
            if isinstance(length, int) and not 0 <= length <= most:
                refuse("valid-length-outside", OutOfBoundsError, length=length, most=most)
            build.emit(Store(register, (0,), length, build.site))

    if isinstance(tile, TileGroup):
        for slot in tile.slots:
            emit(slot)
    else:
        as_tile(tile, Text("what.first-argument")).for_its_slot(emit)


def as_tile(value: Any, what: Text) -> TileValue:
    if not isinstance(value, TileValue):
        refuse("tile-expected", what=what, value=describe(value))
    return value


def _size_of(tile_type: Any) -> int:
    if not isinstance(tile_type, TileType):
        refuse("not-a-tile-type", value=describe(tile_type))
    shape, layouts = tile_type.shape, (None, TensorLayout.ND, TensorLayout.DN)
    if tile_type.target_memory != MemorySpace.Vec or tile_type.layout not in layouts:
        refuse("tile-needs-cube", UnsupportedError)
    if not (
        isinstance(shape, list | tuple)
        and [isinstance(length, int) and length > 0 for length in shape] == [True, True]
    ):
        refuse("tile-shape-not-fixed")
    if not isinstance(tile_type.dtype, DataType):
        refuse("tile-dtype", value=describe(tile_type.dtype))
    return prod(shape) * DTYPES[tile_type.dtype].itemsize


def _address(address: Any) -> int:
    if not isinstance(address, int) or address < 0:
        refuse("tile-address", value=describe(address))
    if address % BLOCK_BYTES:
        refuse(
            "tile-misaligned",
            MisalignedError,
            address=address,
            aligned=address + -address % BLOCK_BYTES,
        )
    return address


def _mutexes(ids: Any) -> tuple[int, ...]:
    numbers = tuple(ids) if isinstance(ids, list | tuple) else (ids,)
    for number in numbers:
        if not isinstance(number, int) or not 0 <= number < MUTEX_IDS:
            refuse("no-such-mutex", value=describe(number), last=MUTEX_IDS - 1)
    return numbers


def _place(
    name: str, tile_type: TileType, address: Any, mutexes: tuple[int, ...], size: Any = None
) -> Slot:
    build, needed = builder(), _size_of(tile_type)
    if size is not None and (not isinstance(size, int) or size < needed):
        refuse("tile-size-too-small", size=str(size), name=name, needed=needed)
    shape = tuple(tile_type.shape)
    buffer = TileBuffer(name, shape, str(tile_type.dtype), Space.UB, build.site, _address(address))
    buffer.by_columns = tile_type.layout == TensorLayout.DN or shape[1] == 1
    length = shape[0] if buffer.by_columns else shape[1]
    if length * buffer.itemsize % BLOCK_BYTES:
        refuse(
            "tile-column-not-whole-blocks" if buffer.by_columns else "tile-row-not-whole-blocks",
            MisalignedError,
            name=name,
            size=length * buffer.itemsize,
            padded=length + -length % (BLOCK_BYTES // buffer.itemsize),
        )
    valid = (build.register("rows"), build.register("columns"))
    slot = Slot(len(build.slots), replace(tile_type, shape=shape), buffer, needed, mutexes, valid)
    build.slots.append(slot)
    wanted = zip(tile_type.valid_shape or shape, shape, strict=False)
    set_validshape(TileValue((slot,), slot.number), [most if n == -1 else n for n, most in wanted])
    return slot
