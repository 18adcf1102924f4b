"""Copies of an empty slice, which the compiler drops before a launch could see them."""

from collections.abc import Iterator
from typing import Any

from tilelang.ir import get_stmt_span
from tvm import tirx

from npulab.diagnostics.errors import KernelError
from npulab.diagnostics.places import Site
from npulab.sanitizer.empties import empty_slice
from npulab.tir.lines import is_copy
from npulab.tir.lowering import header_of, nodes
from npulab.tir.reader import simplified


def empty_copies(written: Any) -> Iterator[KernelError]:
    for node in filter(is_copy, nodes(written.body)):
        axes = [axis for side in node.value.args[:2] for axis in _empty_axes(side)]
        span = get_stmt_span(node)
        if axes and span and not any(is_remainder for *_, is_remainder in axes):
            site = Site.at(span.source_name.name, span.line, header_of(written).function)
            yield empty_slice(site, *axes[0][:2])


def _empty_axes(side: Any) -> Iterator[tuple[str, int, bool]]:
    """The buffer's name, the axis, and whether the slice starts at that axis's end."""
    if isinstance(side, tirx.Call):
        corner, _, *extents = side.args
        for axis, extent in enumerate(extents, len(corner.indices) - len(extents)):
            if _is_zero(extent):
                room = corner.buffer.shape[axis] - corner.indices[axis]
                yield corner.buffer.name, axis, _is_zero(room)


def _is_zero(expr: Any) -> bool:
    value = simplified(expr)
    return isinstance(value, tirx.IntImm) and value.value == 0
