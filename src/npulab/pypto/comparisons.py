"""Comparing tiles, and choosing by the result. A mask has a row of bits for each row."""

from typing import Any

from npulab.diagnostics.catalogue import Text
from npulab.ir.hardware import Pipe
from npulab.ir.tiles import Tile
from npulab.isa import masks
from npulab.pypto.builder import refuse
from npulab.pypto.declarations import DataType
from npulab.pypto.emitting import emit_op
from npulab.pypto.numbers import convert, describe
from npulab.pypto.slots import row_of
from npulab.pypto.tile_ops import Operation, scalar_operand, tiles_of
from npulab.pypto.tiles import TileValue, as_tile
from npulab.runtime.naming import named
from npulab.runtime.unroll import Unroller

_BITS = 8


def _mask_for(name: str, given: Any, tile: TileValue) -> TileValue:
    mask, (rows, columns) = as_tile(given, Text("what.argument-of", name=name)), tile.shape
    fits = mask.shape[0] >= rows and mask.shape[1] * _BITS >= columns and columns % _BITS == 0
    if mask.dtype != DataType.UINT8 or not fits:
        refuse("mask-tile", name=name, mask=describe(mask), tile=describe(tile))
    return mask


def _second(name: str, tile: TileValue, rhs: Any) -> Any:
    if isinstance(rhs, TileValue):
        return tiles_of(name, tile, rhs)[1]
    return convert(rhs, str(tile.dtype))


def _row(source: Any, like: Tile, row: int, count: int) -> Any:
    if isinstance(source, Tile):
        return row_of(source, row, count)
    return scalar_operand(source, like, rank=1)


def _comparison(name: str) -> Operation:
    def lower(core: Unroller, mask: Tile, left: Tile, right: Any) -> None:
        rows, columns = left.extent
        n_bytes = -(-columns // _BITS)
        for row in range(rows):
            sources = (_row(each, left, row, n_bytes * _BITS) for each in (left, right))
            core.issue(masks.COMPARISONS[name.upper()], row_of(mask, row, n_bytes), *sources)

    def operation(out: Any, lhs: Any, rhs: Any) -> None:
        (lhs,) = tiles_of(name, lhs)
        emit_op(name, Pipe.V, lower, _mask_for(name, out, lhs), lhs, _second(name, lhs, rhs))

    return named(operation, name, "Compare with a tile or a number, into a uint8 tile of bits.")


def select(out: Any, mask: Any, lhs: Any, rhs: Any, tmp: Any) -> None:
    """`lhs` where the mask is set, and elsewhere `rhs`, a tile or a number. `tmp` is not used."""
    out, lhs = tiles_of("select", out, lhs)
    as_tile(tmp, Text("what.scratch", name="select"))

    def lower(core: Unroller, result: Tile, bits: Tile, *options: Any) -> None:
        rows, columns = result.extent
        for row in range(rows):
            sources = (_row(each, result, row, columns) for each in options)
            chosen = row_of(bits, row, -(-columns // _BITS))
            core.issue(masks.SELECT, row_of(result, row, columns), chosen, *sources)

    operands = (_mask_for("select", mask, out), lhs, _second("select", lhs, rhs))
    emit_op("select", Pipe.V, lower, out, *operands)


OPERATIONS: dict[str, Operation] = {
    **{how.lower(): _comparison(how.lower()) for how in masks.COMPARISONS},
    "select": select,
}
