"""DataCopy and DataCopyPad. Each burst of a transfer starts on a block in UB."""

from math import prod
from typing import Any

import numpy as np

from npulab.ascendc.issuer import Issuer, lowers
from npulab.ascendc.operands import Tensor
from npulab.diagnostics.errors import OperandError, fault
from npulab.ir.chip import BLOCK_BYTES, whole_blocks
from npulab.ir.hardware import Space
from npulab.ir.steps import Instruction, View
from npulab.isa import moves, transfers

#: Source: asc-devkit, the pages on DataCopy and DataCopyPad.
_MAX_BURSTS, _MAX_PADDING_BYTES = 4095, 32
_Slice = tuple[int, int, int, int, int]
_Params = tuple[int, int, int, int]


@lowers("DataCopy")
def _data_copy(
    issuer: Issuer, out: Tensor, source: Tensor, amount: int | _Params, atomic: str = "none"
) -> None:
    if isinstance(amount, int):
        if dropped := amount % out.lanes:
            fields = {"count": amount, "dropped": dropped, "lanes": out.lanes}
            size = amount * out.itemsize
            fault(OperandError.of("copy-not-whole-blocks", issuer.site, size=size, **fields))
        amount = (1, amount // out.lanes, 0, 0)
    count, blocks, source_gap, out_gap = amount
    shape = _bursts(issuer, count, blocks * out.lanes)
    written = out.view(shape, ((blocks + out_gap) * out.lanes, 1))
    read = source.view(shape, ((blocks + source_gap) * out.lanes, 1))
    if out.buffer.space is Space.GM:
        _store(issuer, transfers.ATOMIC_STORES.get(atomic, transfers.BLOCK_STORE), written, read)
    else:
        is_load = source.buffer.space is Space.GM
        issuer.issue(transfers.BLOCK_LOAD if is_load else moves.COPY, written, read)


@lowers("PaddedLoad")
def _padded_load(
    issuer: Issuer, out: Tensor, source: Tensor, params: _Params, padding: tuple[int, int, Any]
) -> None:
    (count, n_bytes, source_gap, out_gap), (left, right, value) = params, padding
    if max(left, right) * out.itemsize > _MAX_PADDING_BYTES:
        fault(
            OperandError.of("padding-too-long", issuer.site, most=out.lanes, left=left, right=right)
        )
    size, shape = out.itemsize, _bursts(issuer, count, n_bytes // out.itemsize)
    read = View(source.buffer, source.offset, shape, (n_bytes + source_gap, size), out.dtype)
    padded = whole_blocks(n_bytes + (left + right) * size) // size
    strides = (padded + out_gap * out.lanes, 1)
    if left or right:
        # The padding's value comes as its bits, and also fills the rest of the last block.
        pad = np.frombuffer(value.tobytes().ljust(size, b"\0"), out.dtype, 1)[0]
        issuer.issue(transfers.padded_load(left), out.view((count, padded), strides), read, pad)
    else:
        issuer.issue(transfers.LOAD, out.view(shape, strides), read)


@lowers("PaddedStore")
def _padded_store(
    issuer: Issuer, out: Tensor, source: Tensor, params: _Params, atomic: str
) -> None:
    count, n_bytes, source_gap, out_gap = params
    size, shape = out.itemsize, _bursts(issuer, count, n_bytes // out.itemsize)
    written = View(out.buffer, out.offset, shape, (n_bytes + out_gap, size), out.dtype)
    read = source.view(shape, ((whole_blocks(n_bytes) + source_gap * BLOCK_BYTES) // size, 1))
    _store(issuer, transfers.ATOMIC_STORES.get(atomic, transfers.STORE), written, read)


@lowers("CopySlices")
def _copy_slices(issuer: Issuer, out: Tensor, source: Tensor, *axes: tuple[_Slice, _Slice]) -> None:
    length = axes[0][0][3] * out.lanes
    targets, origins = (_burst_starts(each, length) for each in zip(*axes, strict=True))
    if len(targets) != len(origins):
        counts = {"written": len(targets), "read": len(origins)}
        raise OperandError.of("slices-differ", issuer.site, **counts)
    for target, origin in zip(targets, origins, strict=True):
        _data_copy(issuer, out.skipping(target), source.skipping(origin), length)


def _burst_starts(axes: tuple[_Slice, ...], length: int) -> list[int]:
    starts, pitch = [0], 1
    for first, last, gap, _, size in axes:
        along = range(first, last + 1, max(length + gap, 1))
        starts = [index * pitch + start for index in along for start in starts]
        pitch, length = pitch * size, 1
    return starts


def _bursts(issuer: Issuer, count: int, length: int) -> tuple[int, int]:
    if count > _MAX_BURSTS:
        fault(OperandError.of("too-many-bursts", issuer.site, count=count, most=_MAX_BURSTS))
    return count, length


def _store(issuer: Issuer, instruction: Instruction, out: View, source: View) -> None:
    """An allocation ends on a whole block, so a last burst may run that far. That part is lost."""
    end = prod(out.buffer.fixed_shape) * out.buffer.itemsize
    past = np.maximum(np.asarray(out.offset) + out.reach - end, 0)
    past = issuer.core.uniform(np.where(past <= whole_blocks(end) - end, past, 0))
    count, length = out.shape
    if not past or past > length * out.dtype.itemsize:
        issuer.issue(instruction, out, source)
        return
    for first, shape in (
        (0, (count - 1, length)),
        (count - 1, (1, length - past // out.dtype.itemsize)),
    ):
        parts = (
            View(
                each.buffer, each.offset + first * each.strides[0], shape, each.strides, each.dtype
            )
            for each in (out, source)
        )
        issuer.issue(instruction, *parts)
