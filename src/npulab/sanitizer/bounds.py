"""Accesses that leave a buffer or tensor, or that start off a 32-byte block."""

from math import prod
from typing import TYPE_CHECKING

import numpy as np

from npulab.chips import BLOCK_BYTES
from npulab.core.steps import Step, View
from npulab.core.tiles import Tile
from npulab.errors import KernelArgumentError, MisalignedError, OutOfBoundsError, Site
from npulab.program import Pipe
from npulab.settings import fault

if TYPE_CHECKING:
    from npulab.core.unroll import Unroller


def check_slice(tile: Tile, site: Site) -> None:
    """Every index of the slice must lie inside its own axis."""
    if 0 in tile.extent:
        return
    axes = zip(tile.start, tile.extent, tile.shape, strict=True)
    for axis, (start, extent, length) in enumerate(axes):
        low, high = (start.min(), start.max()) if isinstance(start, np.ndarray) else (start, start)
        if low < 0 or extent < 0 or high + extent > length:
            first = low if low < 0 else high
            asked = f"index {first:,}" if extent == 1 else f"{first:,}:{first + extent:,}"
            fault(
                OutOfBoundsError(
                    f"an index lies outside {tile.buffer.name}.",
                    [site],
                    f"{tile.buffer.name} has shape {tile.shape}, so axis {axis} runs from 0 to "
                    f"{length - 1:,}, but this line asks for {asked}.",
                    "check the index arithmetic and the loop's bounds, above all on the last pass.",
                )
            )


def check_step(step: Step, core: "Unroller") -> bool:
    """Check a step's operands. False if it leaves memory altogether, and cannot be executed."""
    if (count := min(step.out.shape, default=0)) < 0:
        fault(
            OutOfBoundsError(
                f"{step.instruction.name} is given a negative count, {count:,}.",
                [step.site],
                next_step="check the count on the last pass and the last core; "
                "skip the operation where nothing is left.",
            )
        )
        return False
    executable = True
    for view in (step.out, *step.reads):
        buffer, offset = view.buffer, view.offset
        if buffer.space == "register":
            continue
        low, high = (
            (offset.min(), offset.max()) if isinstance(offset, np.ndarray) else (offset,) * 2
        )
        if low < 0 or high + view.reach > core.bytes_of(buffer):
            _check_tensor_size(step, view, core)
            fault(_outside(step, view, int(low if low < 0 else high), core))
            executable &= buffer.space == "ub" and _inside_ub(view, core)
        # The scalar unit and threads address single elements.
        if buffer.space == "ub" and step.instruction.pipe != Pipe.S and not step.instruction.warps:
            _check_alignment(step, view, core.layout.of[buffer].address)
    return executable


def _check_tensor_size(step: Step, view: View, core: "Unroller") -> None:
    tensor, shape = view.buffer, core.shape_of(view.buffer)
    given = core.bytes_of(tensor) // tensor.itemsize
    if tensor.space == "gm" and given < prod(shape):
        raise KernelArgumentError(
            f"{tensor.name} has {given:,} elements, but the kernel was built for {shape}.",
            [step.site],
            "This line reaches past the end of the tensor that was passed.",
            "build the kernel for this shape.",
        )


def _inside_ub(view: View, core: "Unroller") -> bool:
    address = core.layout.of[view.buffer].address + view.first
    return address >= 0 and address + view.reach <= core.layout.capacity


def _outside(step: Step, view: View, offset: int, core: "Unroller") -> OutOfBoundsError:
    name, size = view.buffer.name, view.dtype.itemsize
    shape = core.shape_of(view.buffer)
    verb = "write" if view is step.out else "read"
    return OutOfBoundsError(
        f"a {verb} runs outside {name}.",
        [step.site],
        f"{name} has shape {shape}, which is {np.prod(shape):,} elements, but "
        f"{step.instruction.name} would {verb} from element {offset // size:,} "
        f"to element {(offset + view.reach) // size - 1:,}.",
        f"make the operands the same size, or allocate {name} large enough.",
    )


def _check_alignment(step: Step, view: View, address: int) -> None:
    past = (address + view.first) % BLOCK_BYTES
    # A reduction writes single elements, which need no block of their own.
    if past == 0 or (view is step.out and step.instruction.work == "reduce"):
        return
    name, size = view.buffer.name, view.dtype.itemsize
    fault(
        MisalignedError(
            f"an operand in {name} does not start on a 32-byte block.",
            [step.site],
            f"It starts at element {view.first // size:,}, which is {past} bytes into a block. "
            f"{step.instruction.name} can address UB only in whole blocks.",
            f"start at a multiple of {BLOCK_BYTES // size} elements; "
            f"pad the rows of {name} to such a length if need be.",
        )
    )
