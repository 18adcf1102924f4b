"""A vector function's loads and stores: where they may go, and what orders them.

Inside a vector function, loads and stores run in queues of their own. Only a `mem_bar`, or a value
that flows from a load to a store, makes one wait for another (asc-devkit, `asc_mem_bar.md`).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from npulab.diagnostics.catalogue import Text
from npulab.diagnostics.errors import MisalignedError, OutOfBoundsError, RaceError, fault
from npulab.diagnostics.places import Site
from npulab.ir.dtypes import Array
from npulab.ir.layout import Placement
from npulab.ir.steps import View

#: By whether the first access writes, and whether the second does.
_RACES = {
    (True, False): "register-read-after-write",
    (False, True): "register-write-after-read",
    (True, True): "register-write-after-write",
}


@dataclass(frozen=True, eq=False)
class Access:
    """One load or store, in every pass of the loops that run as one. Their axes come first."""

    queue: str
    view: View
    placement: Placement
    site: Site
    alignment: int
    #: One bit for each earlier access that is certain to have finished.
    after: int

    @property
    def writes(self) -> bool:
        return self.queue.endswith("ST")

    @property
    def length(self) -> int:
        return self.view.shape[-1] * self.view.dtype.itemsize

    @cached_property
    def starts(self) -> Array:
        """The UB address in each pass."""
        starts = np.array(self.placement.address + self.view.first)
        for count, stride in zip(self.view.shape[:-1], self.view.strides, strict=False):
            starts = starts[..., None] + np.arange(count) * stride
        return starts

    def passes(self, axis: int | None) -> Array:
        """For each start, the index of one loop."""
        if axis is None:
            return np.zeros(self.starts.size, np.int64)
        return np.ravel(np.indices(self.starts.shape)[axis])


def depend_across(accesses: Sequence[Access], axis: int) -> bool:
    """Whether one pass of a loop writes bytes that another pass reads or writes."""
    return any(
        _meet(first, second, axis)
        for number, second in enumerate(accesses)
        for first in (accesses[each] for each in _candidates(accesses, number, itself=True))
    )


def check_place(access: Access, pitch: int, capacity: int) -> bool:
    """Report an access that is misplaced. False if it leaves UB, and so cannot be executed."""
    starts = access.starts.ravel() - access.placement.address
    ends = starts + access.length
    astray = (
        (starts < 0) | (ends > access.placement.size) | (starts // pitch != (ends - 1) // pitch)
    )
    if astray.any():
        fault(_outside(access, int(starts[astray][0]), pitch))
    if (crooked := starts % access.alignment != 0).any():
        fault(_misaligned(access, int(starts[crooked][0]) % pitch))
    return bool(access.starts.min() >= 0 and access.starts.max() + access.length <= capacity)


def check_order(accesses: Sequence[Access]) -> None:
    for number, second in enumerate(accesses):
        for earlier in _candidates(accesses, number, itself=False):
            first = accesses[earlier]
            in_order = second.after >> earlier & 1 or "V" not in first.queue + second.queue
            if not in_order and _meet(first, second, None):
                fault(_race(first, second))


def _candidates(accesses: Sequence[Access], number: int, itself: bool) -> list[int]:
    """The accesses up to this one that come near it, where one of the two writes."""
    access = accesses[number]
    low = access.placement.address + access.view.first
    high = low + access.view.reach
    return [
        index
        for index, other in enumerate(accesses[: number + itself])
        if -other.view.reach < other.placement.address + other.view.first - low < high - low
        and (access.writes or other.writes)
    ]


def _meet(a: Access, b: Access, axis: int | None) -> bool:
    """Whether they share a byte: in different passes of one loop, if its axis is given."""
    order = np.argsort(a.starts, axis=None, kind="stable")
    starts, theirs = a.starts.ravel()[order], b.starts.ravel()
    low = np.searchsorted(starts, theirs - a.length, side="right")
    high = np.searchsorted(starts, theirs + b.length, side="left")
    met = low < high
    if axis is None or not met.any():
        return bool(met.any())
    passes, low, last = a.passes(axis)[order], low[met], high[met] - 1
    runs = np.cumsum(np.r_[0, np.diff(passes) != 0])
    return bool(((runs[low] != runs[last]) | (passes[low] != b.passes(axis)[met])).any())


def _outside(access: Access, start: int, pitch: int) -> OutOfBoundsError:
    name, size = access.placement.name, access.view.dtype.itemsize
    versions = access.placement.size // pitch
    start -= min(max(start // pitch, 0), versions - 1) * pitch
    return OutOfBoundsError.of(
        "register-write-outside" if access.writes else "register-read-outside",
        access.site,
        name=name,
        holder=Text("simd.each-version", name=name) if versions > 1 else name,
        room=pitch // size,
        first=start // size,
        last=(start + access.length) // size - 1,
    )


def _misaligned(access: Access, start: int) -> MisalignedError:
    size = access.view.dtype.itemsize
    return MisalignedError.of(
        "register-store-misaligned" if access.writes else "register-load-misaligned",
        access.site,
        name=access.placement.name,
        element=start // size,
        alignment=access.alignment,
        multiple=access.alignment // size,
    )


def _race(first: Access, second: Access) -> RaceError:
    wraps = first.site.file == second.site.file and first.site.line >= second.site.line
    return RaceError.of(
        _RACES[first.writes, second.writes],
        first.site,
        second.site,
        name=second.placement.name,
        other=first.placement.name,
        notes=[Text("race.earlier-pass")] if wraps else [],
        barrier=f"{first.queue}_{second.queue}",
    )
