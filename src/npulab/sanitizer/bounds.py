"""Accesses that leave a buffer or tensor, or that start off a 32-byte block."""

from math import prod
from typing import Protocol

import numpy as np

from npulab.diagnostics.errors import KernelArgumentError, MisalignedError, OutOfBoundsError, fault
from npulab.diagnostics.places import Site
from npulab.ir.chip import BLOCK_BYTES
from npulab.ir.hardware import Pipe, Space
from npulab.ir.layout import Layout
from npulab.ir.program import Buffer
from npulab.ir.steps import Step, View
from npulab.ir.tiles import Tile


class Memories(Protocol):
    """Where a launch's buffers lie, and how large they are."""

    layout: Layout

    def shape_of(self, buffer: Buffer) -> tuple[int, ...]: ...

    def bytes_of(self, buffer: Buffer) -> int: ...


def check_slice(tile: Tile, site: Site) -> None:
    """Every index of the slice must lie inside its own axis."""
    if 0 in tile.extent:
        return
    axes = zip(tile.start, tile.extent, tile.shape, strict=True)
    for axis, (start, extent, length) in enumerate(axes):
        low, high = (start.min(), start.max()) if isinstance(start, np.ndarray) else (start, start)
        if low < 0 or extent < 0 or high + extent > length:
            first = low if low < 0 else high
            where = {
                "name": tile.buffer.name,
                "shape": tile.shape,
                "axis": axis,
                "last": length - 1,
            }
            if extent == 1:
                fault(OutOfBoundsError.of("index-outside", site, index=int(first), **where))
            else:
                span = {"start": int(first), "stop": int(first) + extent}
                fault(OutOfBoundsError.of("slice-outside", site, **span, **where))


def check_step(step: Step, core: Memories) -> bool:
    """Check a step's operands. False if it leaves memory altogether, and cannot be executed."""
    if (count := min(step.out.shape, default=0)) < 0:
        fault(
            OutOfBoundsError.of(
                "negative-count", step.site, instruction=step.instruction.name, count=count
            )
        )
        return False
    executable = True
    for view in (step.out, *step.reads):
        buffer, offset = view.buffer, view.offset
        if buffer.space == Space.REGISTER:
            continue
        low, high = (
            (offset.min(), offset.max()) if isinstance(offset, np.ndarray) else (offset,) * 2
        )
        if low < 0 or high + view.reach > core.bytes_of(buffer):
            _check_tensor_size(step, view, core)
            fault(_outside(step, view, int(low if low < 0 else high), core))
            executable &= buffer.space == Space.UB and _inside_ub(view, core)
        # The scalar unit and threads address single elements.
        if (
            buffer.space == Space.UB
            and step.instruction.pipe != Pipe.S
            and not step.instruction.warps
        ):
            _check_alignment(step, view, core.layout.of[buffer].address)
    return executable


def _check_tensor_size(step: Step, view: View, core: Memories) -> None:
    tensor, shape = view.buffer, core.shape_of(view.buffer)
    given = core.bytes_of(tensor) // tensor.itemsize
    if tensor.space == Space.GM and given < prod(shape):
        raise KernelArgumentError.of(
            "tensor-too-small", step.site, name=tensor.name, given=given, shape=shape
        )


def _inside_ub(view: View, core: Memories) -> bool:
    address = core.layout.of[view.buffer].address + view.first
    return address >= 0 and address + view.reach <= core.layout.capacity


def _outside(step: Step, view: View, offset: int, core: Memories) -> OutOfBoundsError:
    shape, size = core.shape_of(view.buffer), view.dtype.itemsize
    return OutOfBoundsError.of(
        "write-outside" if view is step.out else "read-outside",
        step.site,
        name=view.buffer.name,
        shape=shape,
        elements=prod(shape),
        instruction=step.instruction.name,
        first=offset // size,
        last=(offset + view.reach) // size - 1,
    )


def _check_alignment(step: Step, view: View, address: int) -> None:
    past = (address + view.first) % BLOCK_BYTES
    instruction = step.instruction
    if past == 0 or (
        instruction.writes_elements if view is step.out else instruction.reads_elements
    ):
        return
    name, size = view.buffer.name, view.dtype.itemsize
    fault(
        MisalignedError.of(
            "misaligned-operand",
            step.site,
            name=name,
            element=view.first // size,
            past=past,
            instruction=step.instruction.name,
            multiple=BLOCK_BYTES // size,
        )
    )
