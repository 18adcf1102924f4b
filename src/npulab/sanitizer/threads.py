"""Races between the threads of one block, found from the order that barriers impose.

Between two barriers nothing orders one thread against another, not even within a warp. So two
threads race if they touch the same element there, unless both read it or both use atomics.
Values play no part: a race is found even when the numbers come out right.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from npulab.diagnostics.catalogue import Text
from npulab.diagnostics.errors import RaceError, fault
from npulab.diagnostics.places import Site
from npulab.ir.dtypes import Array
from npulab.ir.hardware import Space
from npulab.ir.layout import Layout
from npulab.ir.program import Buffer


class Kind(IntEnum):
    READ = 0
    WRITE = 1
    ATOMIC = 2


_ACTS = {Kind.READ: "thread.reads", Kind.WRITE: "thread.writes", Kind.ATOMIC: "thread.updates"}


@dataclass(frozen=True)
class Access:
    """One line's access, by every thread that executes it."""

    kind: Kind
    site: Site
    buffer: Buffer
    #: What the line calls the buffer, and the shape and strides by which it indexes it.
    name: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    threads: Array
    #: For each of those threads, its element's position in the buffer.
    elements: Array

    def element(self, position: int) -> str:
        axes = zip(self.strides, self.shape, strict=True)
        return f"{self.name}[{', '.join(str(position // step % n) for step, n in axes)}]"


class ThreadCheck:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._since_barrier: dict[object, list[Access]] = {}

    def see(self, access: Access) -> None:
        memory = self._layout.spans.get(access.buffer, access.buffer)
        self._since_barrier.setdefault(memory, []).append(access)

    def barrier(self) -> None:
        """Check all that the threads did since the last barrier. A function's end is one too."""
        found = []
        for accesses in self._since_barrier.values():
            if {access.kind for access in accesses} not in ({Kind.READ}, {Kind.ATOMIC}):
                found += self._races(accesses)
        self._since_barrier.clear()
        for race in found:
            fault(race)

    def _races(self, accesses: list[Access]) -> list[RaceError]:
        # One entry for each thread and each unit of memory that it touches.
        unit = min(access.buffer.itemsize for access in accesses)
        units = [self._units(access, unit) for access in accesses]
        place = np.concatenate([each.ravel() for each in units])
        pairs = list(zip(accesses, units, strict=True))
        thread = np.concatenate([a.threads.repeat(each.shape[1]) for a, each in pairs])
        line = np.repeat(np.arange(len(accesses)), [each.size for each in units])
        order = np.argsort(place, kind="stable")
        place, thread, line = place[order], thread[order], line[order]
        kind = np.array([access.kind for access in accesses])[line]

        starts = np.flatnonzero(np.r_[True, np.diff(place) != 0])
        shared = np.minimum.reduceat(thread, starts) != np.maximum.reduceat(thread, starts)
        kinds = np.bitwise_or.reduceat(1 << kind, starts)
        racy = np.flatnonzero(shared & (kinds != 1 << Kind.READ) & (kinds != 1 << Kind.ATOMIC))
        if not len(racy):
            return []
        low, high = starts[racy[0]], np.r_[starts, len(place)][racy[0] + 1]
        first, second = _first_conflict(thread[low:high], kind[low:high])
        sides = [(accesses[line[low + i]], int(thread[low + i])) for i in (first, second)]
        return [_race(*sides[0], *sides[1], len(racy), *self._names(sides, place[low] * unit))]

    def _start(self, buffer: Buffer) -> int:
        return self._layout.of[buffer].address if buffer.space == Space.UB else 0

    def _units(self, access: Access, unit: int) -> Array:
        size = access.buffer.itemsize
        first: Array = (self._start(access.buffer) + access.elements * size) // unit
        return first[:, None] + np.arange(size // unit)

    def _names(self, sides: list[tuple[Access, int]], address: int) -> list[str]:
        return [
            access.element((address - self._start(access.buffer)) // access.buffer.itemsize)
            for access, _ in sides
        ]


def _first_conflict(thread: Array, kind: Array) -> tuple[int, int]:
    """Of one element's accesses in program order, the earliest that races, after its rival."""
    for second in range(1, len(thread)):
        clashes = (kind[:second] != kind[second]) | (kind[second] == Kind.WRITE)
        rivals = np.flatnonzero(clashes & (thread[:second] != thread[second]))
        if len(rivals):
            return int(rivals[0]), second
    raise AssertionError("these accesses do not race")


def _race(
    first: Access, one: int, second: Access, other: int, count: int, element: str, alias: str
) -> RaceError:
    if first is second:
        return RaceError.of(
            "threads-write-one-element", first.site, element=element, one=one, other=other
        )
    two_lines = first.site != second.site
    return RaceError.of(
        "thread-race" if two_lines else "thread-race-in-one-line",
        first.site,
        second.site,
        element=element,
        first=Text(_ACTS[first.kind], thread=one, element=element),
        second=Text(_ACTS[second.kind], thread=other, element=alias),
        notes=[Text("thread.more-elements", count=count - 1)] if count > 1 else [],
    )
