"""Rows that a copy or a reduction lays out one way, and a flat operation reads another way."""

from collections.abc import Iterator
from math import prod

from npulab.chips import BLOCK_BYTES, whole_blocks
from npulab.errors import OperandError
from npulab.program import Op, Program, Region, walk

#: Trait of an op that steps through its last UB operand by that slice's width, in whole blocks.
PACKS_ROWS = "packs rows"


def faults(program: Program) -> Iterator[OperandError]:
    ops = [stmt for stmt, _ in walk(program.body) if isinstance(stmt, Op)]
    flat_user = {
        region.buffer: op
        for op in reversed(ops)
        for region in op.regions
        if region.buffer.space == "ub" and region is not _packed(op)
    }
    for op in ops:
        region = _packed(op)
        if region is None or region.fixed_extent is None or region.buffer not in flat_user:
            continue
        # A transfer has as many rows as its slice of the tensor, and one row has no pitch.
        if any(r.buffer.space == "gm" and set(r.extent[:-1]) <= {1} for r in op.regions):
            continue
        buffer, (*outer, columns) = region.buffer, region.fixed_extent
        actual = whole_blocks(columns * buffer.itemsize)
        declared = buffer.fixed_shape[-1] * buffer.itemsize
        if prod(outer) > 1 and actual != declared:
            yield OperandError(
                f"two lines disagree on where the rows of {buffer.name} start.",
                [op.site, flat_user[buffer].site],
                f"The first takes them to be {actual:,} bytes apart: {columns:,} elements, rounded "
                f"up to whole blocks. The second goes by the buffer's shape, {declared:,} bytes.",
                f"make the rows of {buffer.name} a multiple of {BLOCK_BYTES // buffer.itemsize} "
                "elements long, and pass it whole; T.copy pads and clips at the tensor's edge.",
            )


def _packed(op: Op) -> Region | None:
    if PACKS_ROWS not in op.traits:
        return None
    return [region for region in op.regions if region.buffer.space == "ub"][-1]
