"""Tile operations that the vendor's library builds from several instructions."""

from typing import Any

from npulab.diagnostics.catalogue import Text
from npulab.diagnostics.errors import KernelSourceError
from npulab.ir.hardware import Pipe
from npulab.ir.tiles import Tile
from npulab.isa import moves
from npulab.pypto import tile_ops
from npulab.pypto.builder import refuse
from npulab.pypto.declarations import DataType, RoundMode
from npulab.pypto.emitting import emit_op
from npulab.pypto.numbers import describe
from npulab.pypto.slots import window
from npulab.pypto.tile_ops import BINARY, Operation, tiles_of
from npulab.pypto.tiles import as_tile
from npulab.runtime.naming import named
from npulab.runtime.unroll import Unroller

_PLAIN = tile_ops.OPERATIONS


def _then_cast(first: str) -> Operation:
    name = f"{first}_cast"

    def operation(
        out: Any, lhs: Any, rhs: Any, *, target_type: DataType, mode: Any = RoundMode.CAST_ROUND
    ) -> None:
        if as_tile(out, Text("what.first-argument")).dtype != target_type:
            refuse("cast-target-differs", name=name, out=describe(out), dtype=str(target_type))
        _PLAIN[first](lhs, lhs, rhs)
        tile_ops.cast(out, lhs, mode=mode)

    return named(operation, name, f"`{first}`, then `cast`. It overwrites `lhs` on the way.")


def fused_mul_add_relu(out: Any, a: Any, b: Any) -> None:
    """`out = relu(out * a + b)`."""
    _PLAIN["fused_mul_add"](out, a, b)
    _PLAIN["relu"](out, out)


def _partial(kind: str) -> Operation:
    name = f"part{kind}"

    def lower(core: Unroller, out: Tile, a: Tile, b: Tile) -> None:
        whole, part = (a, b) if a.extent == out.extent else (b, a)
        if whole.extent != out.extent or any(map(int.__gt__, part.extent, out.extent)):
            raise KernelSourceError.of("partial-shapes", core.site, name=name)
        if part.extent != out.extent:
            core.issue(moves.COPY, window(out), window(whole))
        core.issue(BINARY[kind], *(window(each, part.extent) for each in (out, a, b)))

    def operation(out: Any, src0: Any, src1: Any) -> None:
        emit_op(name, Pipe.V, lower, *tiles_of(name, out, src0, src1))

    return named(
        operation, name, f"`{kind}` where both tiles are valid; elsewhere, the one that is."
    )


OPERATIONS: dict[str, Operation] = {
    **{f"{first}_cast": _then_cast(first) for first in ("add_relu", "sub_relu", "mul")},
    **{f"part{kind}": _partial(kind) for kind in ("add", "mul", "max", "min")},
    "fused_mul_add_relu": fused_mul_add_relu,
}
