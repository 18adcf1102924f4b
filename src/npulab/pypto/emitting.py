"""How a call on tiles becomes a statement: it holds their mutexes, and finds their slots."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal

from npulab.diagnostics.errors import OutOfBoundsError
from npulab.ir.hardware import Pipe
from npulab.ir.program import Expr, Op, Region, Sync
from npulab.pypto.builder import builder
from npulab.pypto.destinations import Use
from npulab.pypto.numbers import Value
from npulab.pypto.tiles import TileValue
from npulab.runtime.unroll import Unroller


@contextmanager
def guarded(pipe: Pipe, operands: Sequence[Any]) -> Iterator[None]:
    """Under `auto_mutex`, hold the mutexes of the tiles among `operands`."""
    build, ids = builder(), dict[object, Expr]()
    for tile in operands:
        if build.auto_mutex and not build.in_registers and isinstance(tile, TileValue):
            for column in zip(*(slot.mutexes for slot in tile.slots), strict=False):
                key = column[0] if len(column) == 1 else (tile.which, column)
                ids[key] = tile.choose(column)
    build.emit(*(mutex("lock", pipe, each) for each in ids.values()))
    yield
    build.emit(*(mutex("unlock", pipe, each) for each in ids.values()))


def mutex(kind: Literal["lock", "unlock"], pipe: Pipe, number: Expr) -> Sync:
    return Sync(kind, pipe, None, number, builder().site, automatic=True)


def note_use(name: str, writes: Sequence[TileValue], reads: Sequence[TileValue]) -> None:
    slots = ([tile.slots for tile in tiles] for tiles in (writes, reads))
    builder().uses.append(Use(f"pl.{name}", builder().site, *slots))


def emit_op(
    name: str, pipe: Pipe, lower: Callable[..., None], *operands: Any, n_written: int | None = None
) -> None:
    """`lower(core, *operands)` gets each tile as a core `Tile`, whose extent is its valid shape.

    It writes the first `n_written` tiles and reads the rest. By default it may write any.
    """
    tiles = {index: each for index, each in enumerate(operands) if isinstance(each, TileValue)}
    given = list(tiles.values())
    count = len(given) if n_written is None else n_written
    note_use(name, given[:count], given[count:])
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
            raise OutOfBoundsError.of(
                "tile-outside-group",
                core.site,
                count=len(tile.slots),
                index=number - tile.slots[0].number,
            )
        operands[index] = operands[index]._replace(buffer=slot.buffer)
    lower(core, *operands)
