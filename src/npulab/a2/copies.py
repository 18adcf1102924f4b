"""`T.copy`: loads, stores, and copies inside UB."""

from dataclasses import replace
from functools import partial
from math import prod
from typing import Any

import numpy as np

from npulab.a2.calls import NUMBERS, Call, constant, describe
from npulab.a2.pitches import PACKS_ROWS
from npulab.chips import BLOCK_BYTES, whole_blocks
from npulab.core.instructions import CAST, COPY, DUPLICATE, LOAD, STORE, atomic_store
from npulab.core.steps import Instruction, View
from npulab.core.tiles import Tile
from npulab.core.unroll import Unroller
from npulab.errors import OperandError, OutOfBoundsError, Site
from npulab.frontend import Parser
from npulab.program import Expr, Load, Op, Pipe, Region
from npulab.sanitizer import bounds
from npulab.settings import fault

_ATOMIC_STORE = replace(atomic_store(np.add), name="AtomicAdd")


def copy(
    src: Any, dst: Any, enable_relu: bool = False, transpose: bool = False, pad_value: Any = None
) -> Any:
    """Copy, source first. A load or a store is clipped at the tensor's edge.

    A load that is clipped fills the rest of its destination with `pad_value`, or with zeros.
    `enable_relu` and `transpose` concern the cube's memories, and do nothing to these copies.
    """
    call = Call("T.copy")
    source, out = regions_of(call, src, dst)
    route = (source.buffer.space, out.buffer.space)
    if route == ("gm", "gm"):
        call.refuse("cannot go from one tensor straight to another.", "copy through a UB buffer.")
    if "gm" in route:
        call.same_dtype(source, out)
    pad = call.number(0 if pad_value is None else pad_value, "pad_value")
    return Parser.active().emit(copying(out, source, pad, call.site))


def copying(out: Region, source: Region, pad: Expr, site: Site) -> Op:
    packs = frozenset([PACKS_ROWS])
    if source.buffer.space == "gm":
        return Op("T.copy", Pipe.MTE2, _load, (out, source, pad), site, traits=packs)
    if out.buffer.space == "gm":
        return Op("T.copy", Pipe.MTE3, partial(_store, STORE), (out, source), site, traits=packs)
    return Op("T.copy", Pipe.V, _within_ub, (out, source), site)


def atomic_add(dst: Any, src: Any) -> Any:
    """Add a UB buffer to a tensor, destination first. Several cores may add to the same place."""
    call = Call("T.tile.atomic_add")
    call.misread.clear()  # the fork takes such a slice for its first element, which serves here
    source, out = regions_of(call, src, dst)
    if (source.buffer.space, out.buffer.space) != ("ub", "gm"):
        call.refuse("adds a UB buffer to a tensor.", "pass the tensor first, then the buffer.")
    call.same_dtype(source, out, among=(*NUMBERS, "bfloat16", "int8"))
    lower = partial(_store, _ATOMIC_STORE)
    return call.emit(lower, out, source, pipe=Pipe.MTE3, traits=[PACKS_ROWS])


def regions_of(call: Call, src: Any, dst: Any) -> tuple[Region, Region]:
    """Both sides as regions. A side given by its first element takes the other's extent."""
    sides = [call.operand(src), call.operand(dst)]
    sized = [side for side in sides if isinstance(side, Region)]
    if not sized or not all(isinstance(side, Region | Load) for side in sides):
        call.refuse("cannot tell how much to copy.", "pass a buffer or a slice on one side.")
    whole = [side for side in sized if side.extent is side.buffer.shape]
    if len(whole) == 2 and whole[0].fixed_extent != whole[1].fixed_extent:
        call.refuse(
            f"got whole buffers of different shapes: {' and '.join(map(describe, whole))}.",
            "slice the larger one, or allocate them alike.",
        )

    def region(side: Any) -> Region:
        if isinstance(side, Region):
            return side
        rank = len(side.index)
        return Region(side.buffer, side.index, ((1,) * rank + sized[0].extent)[-rank:])

    return region(sides[0]), region(sides[1])


def _load(core: Unroller, out: Tile, source: Tile, pad: Any) -> None:
    part = _inside_tensor(core, source)
    if part.shape != _rows_and_columns(out):
        core.handshake(Pipe.MTE2, Pipe.V)
        core.handshake(Pipe.MTE3, Pipe.V)
        filled = out.flat(prod(_rows_and_columns(out)))
        core.issue(DUPLICATE, filled, constant(pad, out.buffer.dtype))
        core.handshake(Pipe.V, Pipe.MTE2)
    core.issue(LOAD, _rows_in_ub(out, part), part)


def _store(instruction: Instruction, core: Unroller, out: Tile, source: Tile) -> None:
    part = _inside_tensor(core, out)
    core.issue(instruction, part, _rows_in_ub(source, part))


def _rows_and_columns(tile: Tile) -> tuple[int, ...]:
    return (1, *tile.extent)[-2:]


def _inside_tensor(core: Unroller, tile: Tile) -> View:
    """The rows and columns that one transfer moves: the slice, clipped to its tensor."""
    last = len(tile.extent) - 1
    long_axes = [axis for axis in range(last) if tile.extent[axis] != 1]
    if len(long_axes) > 1:
        fault(
            OperandError(
                "a copy moves only rows and columns.",
                [core.site],
                f"This slice of {tile.buffer.name} has extents {tile.extent}. The vendor's "
                "compiler copies its first plane, and silently drops the rest.",
                "loop over the outer axis, or view the tensor as 2-D.",
            )
        )
    row_axis = long_axes[-1] if long_axes else last - 1
    extent = [1] * len(tile.extent)
    for axis in {max(row_axis, 0), last}:
        room = tile.shape[axis] - tile.start[axis]
        if tile.extent[axis] < 0 and np.any(room > 0):
            fault(
                OutOfBoundsError(
                    f"a slice of {tile.buffer.name} ends before it starts.",
                    [core.site],
                    f"Its length along axis {axis} is {tile.extent[axis]:,}, and the vendor's "
                    "compiler hands that to the transfer. A negative bound does not count from "
                    "the end, as it does in Python.",
                    "write both bounds as positions from the start.",
                )
            )
        extent[axis] = core.uniform(np.maximum(np.minimum(room, tile.extent[axis]), 0))
    bounds.check_slice(tile._replace(extent=tuple(extent)), core.site)
    rows = extent[row_axis] if last else 1
    return tile.view((rows, extent[last]), (prod(tile.shape[row_axis + 1 :]), 1))


def _rows_in_ub(tile: Tile, part: View) -> View:
    """A transfer starts each row on a block. It knows the slice's width, not the buffer's."""
    row_bytes = part.shape[1] * tile.itemsize
    gap = max(tile.extent[-1] * tile.itemsize - row_bytes, 0) // BLOCK_BYTES * BLOCK_BYTES
    return tile.view(part.shape, ((whole_blocks(row_bytes) + gap) // tile.itemsize, 1))


def _within_ub(core: Unroller, out: Tile, source: Tile) -> None:
    if all(tile.extent[-1] == tile.shape[-1] for tile in (out, source)):
        views = [tile.flat(out.size) for tile in (out, source)]
        overruns = out.size > source.size
    else:
        moved = _rows_and_columns(source)
        views = [tile.view(moved, (tile.shape[-1], 1)) for tile in (out, source)]
        overruns = any(n > room for n, room in zip(moved, _rows_and_columns(out), strict=True))
    if overruns:
        fault(
            OperandError(
                "a copy inside UB got slices of different shapes.",
                [core.site],
                f"The source, in {source.buffer.name}, has extents {source.extent}, and the "
                f"destination, in {out.buffer.name}, has {out.extent}. The copy neither broadcasts "
                "nor reshapes: it would run past one of them.",
                "slice both alike; T.tile.broadcast repeats a row.",
            )
        )
    if out.buffer.dtype != source.buffer.dtype:
        core.issue(CAST, views[0], views[1], "CAST_RINT")
        return
    length = views[0].shape[-1] * out.itemsize
    if length % BLOCK_BYTES:
        fault(
            OperandError(
                "a copy inside UB moves only whole 32-byte blocks.",
                [core.site],
                f"This one is {length:,} bytes long, so a chip would drop the last "
                f"{length % BLOCK_BYTES}.",
                f"pad the buffers, or copy with T.tile.add({out.buffer.name}, "
                f"{source.buffer.name}, 0).",
            )
        )
    core.issue(COPY, *views)
