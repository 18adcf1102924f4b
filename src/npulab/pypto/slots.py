"""The places of tiles in UB, and how their elements lie there."""

from dataclasses import dataclass
from math import prod

from npulab.ir.program import Buffer
from npulab.ir.steps import View
from npulab.ir.tiles import Tile
from npulab.pypto.declarations import TileType
from npulab.sanitizer.overlaps import FixedTile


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

    def overlaps(self, other: "Slot") -> bool:
        return (
            -other.size < (other.buffer.pinned_at or 0) - (self.buffer.pinned_at or 0) < self.size
        )


def strides_of(buffer: Buffer, shape: tuple[int, ...]) -> tuple[int, ...]:
    if isinstance(buffer, TileBuffer) and buffer.by_columns:
        return (1, shape[0])
    return tuple(prod(shape[axis + 1 :]) for axis in range(len(shape)))


def window(tile: Tile, extent: tuple[int, ...] | None = None) -> View:
    """A tile's first rows and columns; the valid ones, unless `extent` says otherwise."""
    return tile.view(extent or tile.extent, strides_of(tile.buffer, tile.shape))


def row_of(tile: Tile, row: int, count: int) -> View:
    down, across = strides_of(tile.buffer, tile.shape)
    return tile.view((count,), (across,), row * down)
