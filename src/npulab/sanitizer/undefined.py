"""Values that nothing wrote, followed through the instructions to see whether they matter.

A second UB holds a mark for each byte: 0 if it is defined, or else the number of the read that
first took in unwritten bytes. Unused padding may stay marked; an output may not.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from npulab.diagnostics.catalogue import Text
from npulab.diagnostics.errors import UninitializedError, fault
from npulab.diagnostics.places import Site
from npulab.ir.dtypes import Array
from npulab.ir.hardware import Space
from npulab.ir.layout import Layout
from npulab.ir.memory import UNWRITTEN, OnChip, picked
from npulab.ir.program import Buffer
from npulab.ir.steps import Step, View
from npulab.sanitizer.overlaps import OverlapCheck


class UndefinedCheck:
    """If any step is steered, give it `values_of`, and call `see` before each step executes."""

    def __init__(
        self, layout: Layout, n_cores: int = 1, values_of: Callable[[Any], Any] | None = None
    ) -> None:
        self._layout, self._values_of = layout, values_of
        self._marks = OnChip(layout, n_cores)
        self._origins: dict[tuple[Site, Buffer], Text] = {}
        self._defined: set[object] = set()
        self._overlaps = OverlapCheck(layout)
        # A buffer that takes over another's addresses must not inherit its contents.
        self._successors = {
            placement.buffer
            for placement in layout.placements
            if placement.buffer.pinned_at is None
            and any(
                other is not placement and other.overlaps(placement) for other in layout.placements
            )
        }

    def see(self, step: Step) -> None:
        out = step.out
        if self._overlaps.tiles:
            self._overlaps.see(step)
        if self._successors:
            self._take_over(step)
        doubtful = [view for view in step.reads if not self._is_defined(view)]
        if not doubtful:
            if out.buffer.space != Space.GM and out.key not in self._defined:
                self._mark(out, np.uint8(0))
                self._defined.add(out.key)
            return

        marks = [self._read(source, step.site) for source in step.sources]
        values = []
        if step.instruction.steered and self._values_of:
            values = [self._values_of(source) for source in step.sources]
        result = np.asarray(step.instruction.spread(marks, values))
        if out.buffer.space == Space.GM:
            self._report(result, step.site, out.buffer)
        else:
            self._mark(out, result)
            self._defined.clear()

    def check_steering(self, register: View, site: Site) -> None:
        if not self._is_defined(register):
            self._report(self._read(register, site), site)

    def _take_over(self, step: Step) -> None:
        for view in (*step.reads, step.out):
            if view.buffer in self._successors:
                self._successors.remove(view.buffer)
                self._marks.bytes_of(view.buffer)[...] = UNWRITTEN
                self._defined.clear()

    def _raw(self, view: View) -> Array:
        return self._marks.array(view, np.dtype(f"u{view.dtype.itemsize}"))

    def _mark(self, view: View, marks: Any) -> None:
        raw = self._raw(view)
        in_every_byte = marks.astype(raw.dtype) * (np.iinfo(raw.dtype).max // UNWRITTEN)
        raw[... if view.picks is None else (slice(None), view.picks)] = in_every_byte

    def _is_defined(self, view: View) -> bool:
        if view.buffer.space == Space.GM or view.key in self._defined:
            return True
        if picked(view, self._raw(view)).any():
            return False
        self._defined.add(view.key)
        return True

    def _read(self, source: Any, site: Site) -> Any:
        """One mark for each element of a source."""
        if not isinstance(source, View) or source.buffer.space == Space.GM:
            return np.uint8(0)
        marks = picked(source, self._raw(source))[..., None].view(np.uint8).max(-1)
        unwritten = marks == UNWRITTEN
        if unwritten.any():
            origin = (site, source.buffer)
            if origin not in self._origins and len(self._origins) < UNWRITTEN - 1:
                self._origins[origin] = _describe(source, unwritten)
            known = list(self._origins)
            marks[unwritten] = known.index(origin) + 1 if origin in known else len(known)
        return marks

    def _report(self, marks: Array, site: Site, tensor: Buffer | None = None) -> None:
        if not marks.any():
            return
        (origin, buffer), elements = list(self._origins.items())[int(marks[marks > 0].min()) - 1]
        if tensor is None:
            route = Text("unwritten.steers-here" if origin == site else "unwritten.steers-later")
        else:
            code = "unwritten.stored-here" if origin == site else "unwritten.stored-later"
            route = Text(code, tensor=tensor.name)
        fields = {"name": buffer.name, "which": elements, "route": route}
        fault(UninitializedError.of("read-before-write", origin, site, **fields))


def _describe(view: View, unwritten: Array) -> Text:
    positions = np.argwhere(unwritten.any(0))
    if view.picks is not None:
        positions = view.picks[positions]
    elements = np.unique((view.first + positions @ view.strides) // view.dtype.itemsize)
    fields = {"name": view.buffer.name, "shape": view.buffer.shape, "first": int(elements[0])}
    if len(elements) == 1:
        return Text("unwritten.one", **fields)
    return Text("unwritten.several", count=len(elements), last=int(elements[-1]), **fields)
