"""From a vector call's count, or its mask, repeats and strides, to its operands' bytes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from npulab.ascendc.issuer import Issuer
from npulab.ascendc.operands import Tensor
from npulab.diagnostics.errors import OperandError, fault
from npulab.ir.chip import REPEAT_BYTES
from npulab.ir.dtypes import DTYPES, Array
from npulab.ir.steps import Instruction, View

MAX_REPEATS = 255
#: The kinds of mask, as `core.h` numbers them.
_FIRST, _BITS, _COUNTER = range(3)
#: A count; or a mask, a number of repeats and strides.
Extent: TypeAlias = int | tuple[tuple[int, int, int], int, Any]


@dataclass(frozen=True)
class Repeats:
    """Consecutive repeats in which the same lanes take part."""

    first: int
    count: int
    lanes: Array

    def of(self, tensor: Tensor, block_stride: int, repeat_stride: int) -> Array:
        """The position of each lane of each repeat in a tensor whose strides count blocks."""
        block, lane = np.divmod(self.lanes, tensor.lanes)
        repeats = np.arange(self.first, self.first + self.count)[:, None]
        return np.asarray((repeats * repeat_stride + block * block_stride) * tensor.lanes + lane)

    def flat(self, tensor: Tensor, block_stride: int, repeat_stride: int) -> View:
        """The same elements, on one axis."""
        return span(tensor, self.of(tensor, block_stride, repeat_stride).ravel())


def span(tensor: Tensor, positions: Array) -> View:
    """The elements at these positions; as a plain run, which is quicker, if they make one."""
    first = int(positions[0]) if len(positions) else 0
    if first % tensor.lanes == 0 and (np.diff(positions) == 1).all():
        return tensor.skipping(first).flat(len(positions))
    return tensor.at(positions)


def counted_repeats(count: int, itemsize: int) -> list[Repeats]:
    width = REPEAT_BYTES // itemsize
    full, rest = divmod(max(count, 0), width)
    pieces = [Repeats(0, full, np.arange(width)), Repeats(full, 1, np.arange(rest))]
    return [each for each in pieces if each.count and len(each.lanes)]


def repeats_of(
    issuer: Issuer, extent: Any, itemsize: int, most: int = MAX_REPEATS
) -> list[Repeats]:
    """`itemsize` is that of the widest operand, which sets the lanes of a repeat."""
    (kind, low, high), count, _ = extent
    width = REPEAT_BYTES // itemsize
    if kind == _COUNTER:
        return counted_repeats(low, itemsize)
    count = checked_repeats(issuer, count, most)
    if kind == _FIRST and not 0 <= low <= width:
        fault(OperandError.of("mask-too-long", issuer.site, mask=low, most=width))
    bits = np.unpackbits(np.array([low, high], np.int64).view(np.uint8), bitorder="little")
    lanes = np.arange(min(low, width)) if kind == _FIRST else np.flatnonzero(bits[:width])
    return [Repeats(0, count, lanes)] if count and len(lanes) else []


def is_counter(extent: Any) -> bool:
    return bool(extent[0][0] == _COUNTER)


def checked_repeats(issuer: Issuer, count: int, most: int = MAX_REPEATS) -> int:
    """As many as a chip would make."""
    if not 0 <= count <= most:
        fault(OperandError.of("repeat-count", issuer.site, count=count, most=most))
    return count % (most + 1)


def tensor_at(issuer: Issuer, address: int, dtype: str) -> Tensor:
    """What a number from GetPhyAddr stands for. Of buffers that share it, the longest lasting."""
    holders = [each for each in issuer.facts.placements if each.address <= address < each.end]
    if not holders:
        raise OperandError.of("address-outside-buffers", issuer.site, address=address)
    holder = max(holders, key=lambda each: (not each.buffer.hidden, each.end))
    return Tensor(holder.buffer, address - holder.address, DTYPES[dtype])


def forgiven(error: OperandError) -> None:
    """Report what a chip carries out in its own way, which a kernel may have allowed for."""
    error.harmless = True
    fault(error)


def issue_lanewise(
    issuer: Issuer, instruction: Instruction, extent: Extent, out: Tensor, *sources: Any
) -> None:
    """The sources are tensors and constants. If `out` is among them, it keeps its strides."""
    tensors = [out, *(each for each in sources if isinstance(each, Tensor) and each is not out)]
    for views in views_of(issuer, extent, tensors):
        by_tensor = {id(tensor): view for tensor, view in zip(tensors, views, strict=True)}
        issuer.issue(instruction, views[0], *(by_tensor.get(id(each), each) for each in sources))


def views_of(issuer: Issuer, extent: Extent, tensors: Sequence[Tensor]) -> Iterator[list[View]]:
    """For each instruction that the call comes to, a view of each tensor. The first is written."""
    if isinstance(extent, int):
        views = [tensor.flat(extent) for tensor in tensors]
        _check_overlap(issuer, views)
        yield views
        return
    strides = extent[2]
    pairs = list(zip(strides[: len(strides) // 2], strides[len(strides) // 2 :], strict=True))
    for repeats in repeats_of(issuer, extent, max(tensor.itemsize for tensor in tensors)):
        views = _views(repeats, tensors, pairs)
        if repeats.count == 1 or not _repeats_depend(repeats, tensors, pairs, views):
            yield views
            continue
        # A repeat may read what the one before wrote, as when a stride of 0 adds up rows.
        for first in range(repeats.first, repeats.first + repeats.count):
            yield _views(Repeats(first, 1, repeats.lanes), tensors, pairs)


def _views(
    repeats: Repeats, tensors: Sequence[Tensor], strides: Sequence[tuple[int, int]]
) -> list[View]:
    n_lanes, lanes = len(repeats.lanes), tensors[0].lanes
    from_the_start = repeats.lanes[-1] == n_lanes - 1
    operands = [
        (tensor, tensor.skipping(repeats.first * repeat * tensor.lanes), block, repeat)
        for tensor, (block, repeat) in zip(tensors, strides, strict=False)
    ]
    if from_the_start and all(block == 1 or n_lanes <= t.lanes for t, _, block, _ in operands):
        shape = (repeats.count, n_lanes)
        return [t.view(shape, (repeat * t.lanes, 1)) for _, t, _, repeat in operands]
    if from_the_start and n_lanes % lanes == 0 and all(t.lanes == lanes for t in tensors):
        blocks = (repeats.count, n_lanes // lanes, lanes)
        return [t.view(blocks, (rep * lanes, block * lanes, 1)) for _, t, block, rep in operands]
    return [t.at(repeats.of(t, block, repeat).ravel()) for t, _, block, repeat in operands]


def _repeats_depend(
    repeats: Repeats,
    tensors: Sequence[Tensor],
    strides: Sequence[tuple[int, int]],
    views: list[View],
) -> bool:
    out = views[0]
    written = repeats.of(tensors[0], *strides[0])
    if len(np.unique(written)) < written.size:
        return True
    return any(view.key != out.key and _meet(out, view) for view in views[1:])


def _meet(a: View, b: View) -> bool:
    return a.buffer is b.buffer and a.first < b.first + b.reach and b.first < a.first + a.reach


def _check_overlap(issuer: Issuer, views: list[View]) -> None:
    """A repeat must not write what a later repeat of the same call reads."""
    out = views[0]
    for source in views[1:]:
        overtakes = out.first > source.first or out.reach > source.reach + source.first - out.first
        if overtakes and out.reach > REPEAT_BYTES and _meet(out, source):
            fault(
                OperandError.of("destination-overtakes-source", issuer.site, name=out.buffer.name)
            )
