"""Tiles at fixed addresses, the groups that rotate them, and the mutexes that guard them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any, Literal

from npulab.diagnostics.errors import MisalignedError, OutOfBoundsError, UnsupportedError
from npulab.ir.chip import BLOCK_BYTES
from npulab.ir.dtypes import DTYPES
from npulab.ir.hardware import Pipe, Space
from npulab.ir.program import Apply, Buffer, Expr, If, Load, Op, Region, Store, Sync
from npulab.ir.steps import View
from npulab.ir.tiles import Tile
from npulab.pypto.builder import INDEX, builder, outside_threads, refuse
from npulab.pypto.declarations import DataType, MemorySpace, TensorLayout, TileType
from npulab.pypto.numbers import Value, apply, describe, integer, settled
from npulab.runtime.unroll import Unroller
from npulab.sanitizer.overlaps import FixedTile

MUTEX_IDS = 32


class TileBuffer(FixedTile):
    #: Whether a column's elements are neighbours in memory, rather than a row's.
    by_columns = False


@dataclass(frozen=True, eq=False)
class Slot:
    """One tile in UB, with the registers that hold its valid rows and columns."""

    number: int
    type: TileType
    buffer: TileBuffer
    size: int
    mutexes: tuple[int, ...]
    valid: tuple[Buffer, ...]


@dataclass(frozen=True, eq=False)
class TileValue:
    """The slot among `slots` whose number is `which`."""

    slots: tuple[Slot, ...]
    which: Expr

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
        return tuple(
            Value(self.choose([Load(slot.valid[axis], (0,)) for slot in self.slots]), INDEX)
            for axis in range(2)
        )

    @property
    def description(self) -> str:
        return f"a {self.shape[0]:,} x {self.shape[1]:,} {self.dtype} tile"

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

    description = "a tile group, not one of its tiles"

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
        position, depth = integer(index, "a group's index"), len(self.slots)
        if isinstance(position, int) and not 0 <= position < depth:
            advice = f"use an index from 0 to {depth - 1}."
            refuse(f"this group has no tile {position}.", advice, kind=OutOfBoundsError)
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
        refuse(f"mutex_ids is {describe(mutex_ids)}.", "pass a list, with one id for each tile.")
    count = len(mutex_ids or ()) or depth
    if not isinstance(count, int) or count < 1 or depth not in (None, count):
        refuse("cannot tell how many tiles this group has.", "give it mutex_ids, or a depth.")
    size = _size_of(type)
    if not isinstance(addrs, list | tuple):
        addrs = [_address(addrs) + index * size for index in range(count)]
    if len(addrs) != count:
        refuse(f"{count} tiles were given {len(addrs)} addresses.", "give each tile one address.")
    names = [f"{name}[{index}]" for index in range(count)] if count > 1 else [name]
    mutexes = [_mutexes(ids) for ids in mutex_ids or [()] * count]
    return TileGroup(tuple(map(_place, names, [type] * count, addrs, mutexes)))


def set_validshape(tile: Any, shape: Any) -> None:
    """Limit loads, stores and tile operations to the first rows and columns of a tile or group."""
    build = outside_threads("set_validshape")
    if not isinstance(shape, list | tuple) or len(shape) != 2:
        refuse(f"the valid shape is {describe(shape)}.", "pass [rows, columns].")
    lengths = [integer(length, "a valid length") for length in settled(shape, "valid")]

    def emit(slot: Slot) -> None:
        for register, length, most in zip(slot.valid, lengths, slot.type.shape, strict=True):
            if isinstance(length, int) and not 0 <= length <= most:
                summary = f"a valid length of {length:,} does not fit an axis of {most:,}."
                refuse(summary, "keep it within the tile's shape.", kind=OutOfBoundsError)
            build.emit(Store(register, (0,), length, build.site))

    if isinstance(tile, TileGroup):
        for slot in tile.slots:
            emit(slot)
    else:
        as_tile(tile, "the first argument").for_its_slot(emit)


def as_tile(value: Any, what: str) -> TileValue:
    if not isinstance(value, TileValue):
        refuse(
            f"{what} must be a tile, but is {describe(value)}.",
            "the destination comes first. A group gives its tiles with .current() or .next().",
        )
    return value


@contextmanager
def guarded(pipe: Pipe, operands: Sequence[Any]) -> Iterator[None]:
    """Under `auto_mutex`, hold the mutexes of the tiles among `operands`."""
    build, ids = builder(), dict[object, Expr]()
    for tile in operands:
        if build.auto_mutex and isinstance(tile, TileValue):
            for column in zip(*(slot.mutexes for slot in tile.slots), strict=False):
                key = column[0] if len(column) == 1 else (tile.which, column)
                ids[key] = tile.choose(column)
    build.emit(*(mutex("lock", pipe, each) for each in ids.values()))
    yield
    build.emit(*(mutex("unlock", pipe, each) for each in ids.values()))


def mutex(kind: Literal["lock", "unlock"], pipe: Pipe, number: Expr) -> Sync:
    return Sync(kind, pipe, None, number, builder().site, automatic=True)


def emit_op(name: str, pipe: Pipe, lower: Callable[..., None], *operands: Any) -> None:
    """`lower(core, *operands)` gets each tile as a core `Tile`, whose extent is its valid shape."""
    tiles = {index: each for index, each in enumerate(operands) if isinstance(each, TileValue)}
    lowered = [each.expr if isinstance(each, Value) else each for each in operands]
    for index, tile in tiles.items():
        valid = tuple(length.expr for length in tile.valid_shape)
        lowered[index] = Region(tile.slots[0].buffer, (0, 0), valid)
    # As an extent, a slot's number is settled, the same on every core, before `lower` is called.
    choices = [Region(tile.slots[0].valid[0], (0,), (tile.which,)) for tile in tiles.values()]
    resolve = partial(_resolve, lower, tiles)
    with guarded(pipe, operands):
        builder().emit(Op(f"pl.{name}", pipe, resolve, (*lowered, *choices), builder().site))


def _resolve(
    lower: Callable[..., None], tiles: dict[int, TileValue], core: Unroller, *values: Any
) -> None:
    count = len(values) - len(tiles)
    operands = list(values[:count])
    for (index, tile), which in zip(tiles.items(), values[count:], strict=True):
        (number,) = which.extent
        slot = next((slot for slot in tile.slots if slot.number == number), None)
        if slot is None:
            raise OutOfBoundsError(
                "a tile was taken from outside its group.",
                [core.site],
                f"The group has {len(tile.slots)} tiles, and the index was "
                f"{number - tile.slots[0].number}.",
                f"take the index % {len(tile.slots)}.",
            )
        operands[index] = operands[index]._replace(buffer=slot.buffer)
    lower(core, *operands)


def strides_of(buffer: Buffer, shape: tuple[int, ...]) -> tuple[int, ...]:
    if isinstance(buffer, TileBuffer) and buffer.by_columns:
        return (1, shape[0])
    return tuple(prod(shape[axis + 1 :]) for axis in range(len(shape)))


def window(tile: Tile, extent: tuple[int, ...] | None = None) -> View:
    """A tile's first rows and columns; the valid ones, unless `extent` says otherwise."""
    return tile.view(extent or tile.extent, strides_of(tile.buffer, tile.shape))


def _size_of(tile_type: Any) -> int:
    if not isinstance(tile_type, TileType):
        refuse(f"a tile's type is {describe(tile_type)}.", "make one with pl.TileType.")
    shape, layouts = tile_type.shape, (None, TensorLayout.ND, TensorLayout.DN)
    if tile_type.target_memory != MemorySpace.Vec or tile_type.layout not in layouts:
        refuse(
            "the virtual core is a vector core, with no cube unit.",
            "use target_memory=pl.MemorySpace.Vec, and the layout pl.ND or pl.DN.",
            kind=UnsupportedError,
        )
    if not (
        isinstance(shape, list | tuple)
        and [isinstance(length, int) and length > 0 for length in shape] == [True, True]
    ):
        refuse(
            "a tile's shape must be two positive integers, known when the kernel is compiled.",
            "give it the largest shape that it needs, and narrow it with pl.set_validshape.",
        )
    if not isinstance(tile_type.dtype, DataType):
        refuse(f"a tile's dtype is {describe(tile_type.dtype)}.", "use one such as pl.DT_FP32.")
    return prod(shape) * DTYPES[tile_type.dtype].itemsize


def _address(address: Any) -> int:
    if not isinstance(address, int) or address < 0:
        refuse(f"a tile's address is {describe(address)}.", "give a fixed byte address, from 0.")
    if address % BLOCK_BYTES:
        refuse(
            f"a tile at {address:#06x} does not start on a 32-byte block.",
            f"move it up to {address + -address % BLOCK_BYTES:#06x}.",
            kind=MisalignedError,
        )
    return address


def _mutexes(ids: Any) -> tuple[int, ...]:
    numbers = tuple(ids) if isinstance(ids, list | tuple) else (ids,)
    for number in numbers:
        if not isinstance(number, int) or not 0 <= number < MUTEX_IDS:
            refuse(f"there is no mutex {describe(number)}.", f"use ids 0 to {MUTEX_IDS - 1}.")
    return numbers


def _place(
    name: str, tile_type: TileType, address: Any, mutexes: tuple[int, ...], size: Any = None
) -> Slot:
    build, needed = builder(), _size_of(tile_type)
    if size is not None and (not isinstance(size, int) or size < needed):
        refuse(f"size={size} is too small for {name}.", f"leave it out, or make it {needed:,}.")
    shape = tuple(tile_type.shape)
    buffer = TileBuffer(name, shape, str(tile_type.dtype), Space.UB, build.site, _address(address))
    buffer.by_columns = tile_type.layout == TensorLayout.DN or shape[1] == 1
    line, length = ("column", shape[0]) if buffer.by_columns else ("row", shape[1])
    if length * buffer.itemsize % BLOCK_BYTES:
        refuse(
            f"a {line} of {name} is {length * buffer.itemsize:,} bytes, not whole 32-byte blocks.",
            f"pad it to {length + -length % (BLOCK_BYTES // buffer.itemsize):,} elements, and "
            "narrow it with pl.set_validshape.",
            kind=MisalignedError,
        )
    valid = (build.register("rows"), build.register("columns"))
    slot = Slot(len(build.slots), replace(tile_type, shape=shape), buffer, needed, mutexes, valid)
    build.slots.append(slot)
    wanted = zip(tile_type.valid_shape or shape, shape, strict=False)
    set_validshape(TileValue((slot,), slot.number), [most if n == -1 else n for n, most in wanted])
    return slot
