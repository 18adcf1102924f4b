"""The loads and stores between tensors and tiles."""

from functools import partial
from typing import Any

from npulab.diagnostics.catalogue import Text
from npulab.diagnostics.errors import OutOfBoundsError
from npulab.ir.program import Region
from npulab.ir.steps import Instruction, View
from npulab.ir.tiles import Tile
from npulab.isa.transfers import ATOMIC_STORES, LOAD, STORE
from npulab.pypto.builder import INDEX, outside_threads, refuse
from npulab.pypto.declarations import AtomicType
from npulab.pypto.emitting import emit_op
from npulab.pypto.memory import Memory
from npulab.pypto.numbers import Value, apply, describe, integer
from npulab.pypto.slots import strides_of, window
from npulab.pypto.tiles import as_tile
from npulab.runtime.unroll import Unroller
from npulab.sanitizer import bounds


def load(dst_tile: Any, src_tensor: Any, offsets: Any, *, order: Any = None) -> None:
    """Copy a tile's valid shape from a tensor, starting at the element `offsets`.

    `order` names the tensor's axes that become the tile's rows and columns: by default, the last.
    """
    _transfer("load", LOAD, dst_tile, src_tensor, offsets, order)


def store(
    dst_tensor: Any, src_tile: Any, offsets: Any, *, order: Any = None, atomic: Any = None
) -> None:
    """Copy a tile's valid shape into a tensor, or add it with `pl.AtomicType.AtomicAdd`."""
    _transfer("store", _store(atomic), src_tile, dst_tensor, offsets, order)


def load_tile(dst_tile: Any, src_tensor: Any, tile_offsets: Any, *, order: Any = None) -> None:
    """`load`, with the offsets counted in tiles."""
    _transfer("load_tile", LOAD, dst_tile, src_tensor, tile_offsets, order)


def store_tile(
    dst_tensor: Any, src_tile: Any, tile_offsets: Any, *, order: Any = None, atomic: Any = None
) -> None:
    """`store`, with the offsets counted in tiles."""
    _transfer("store_tile", _store(atomic), src_tile, dst_tensor, tile_offsets, order)


def _store(atomic: Any) -> Instruction:
    return ATOMIC_STORES["add"] if atomic == AtomicType.AtomicAdd else STORE


def _transfer(
    name: str, instruction: Instruction, tile: Any, tensor: Any, offsets: Any, order: Any
) -> None:
    outside_threads(name)
    place = "what.first-argument-of" if instruction is LOAD else "what.second-argument-of"
    tile = as_tile(tile, Text(place, name=name))
    if not isinstance(tensor, Memory):
        refuse("tensor-expected", name=name, value=describe(tensor))
    if tensor.buffer.itemsize != tile.slots[0].buffer.itemsize or (
        tensor.dtype != tile.dtype and "float" in f"{tensor.dtype}{tile.dtype}"
    ):
        refuse("transfer-converts", name=name, tensor_dtype=tensor.dtype, tile_dtype=tile.dtype)
    rank = len(tensor.shape)
    if not isinstance(offsets, list | tuple) or len(offsets) != rank:
        refuse("offset-count", name=tensor.buffer.name, rank=rank, example=str([0] * rank))
    axes = list(range(rank))[-2:] if order is None else order
    if not isinstance(axes, list | tuple) or len(set(axes) & set(range(rank))) != min(rank, 2):
        refuse("transfer-order", order=describe(order), last=rank - 1)
    if rank == 1:
        axes = [0, None] if tile.shape[1] == 1 else [None, 0]
    start = [Value(integer(offset, Text("what.offset")), INDEX) for offset in offsets]
    for axis, length in zip(axes, tile.shape, strict=True):
        if name.endswith("_tile") and axis is not None:
            start[axis] = apply("Mul", start[axis], length)
    index = tensor.in_buffer(tuple(each.expr for each in start))
    corner = Region(tensor.buffer, index, (1,) * len(index))
    lower, strides = partial(_lower, instruction, tuple(axes)), []
    if tensor.strides:
        lower = partial(_lower_strided, instruction)
        strides = [0 if axis is None else tensor.strides[axis] for axis in axes]
    n_written = int(instruction is LOAD)
    emit_op(name, instruction.pipe, lower, tile, corner, *strides, n_written=n_written)


def _lower(
    instruction: Instruction, axes: tuple[int | None, ...], core: Unroller, tile: Tile, corner: Tile
) -> None:
    extent, strides = list(corner.extent), strides_of(corner.buffer, corner.shape)
    for axis, length in zip(axes, tile.extent, strict=True):
        if axis is not None:
            extent[axis] = length
        elif length > 1:
            raise OutOfBoundsError.of(
                "one-axis-several-rows", core.site, name=corner.buffer.name, length=length
            )
    bounds.check_slice(corner._replace(extent=tuple(extent)), core.site)
    _lower_strided(instruction, core, tile, corner, *(0 if a is None else strides[a] for a in axes))


def _lower_strided(
    instruction: Instruction, core: Unroller, tile: Tile, corner: Tile, *strides: Any
) -> None:
    part: View = corner.view(tile.extent, tuple(map(core.uniform, strides)))
    views = (window(tile), part) if instruction is LOAD else (part, window(tile))
    core.issue(instruction, *views)
