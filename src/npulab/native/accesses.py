"""A vector function's loads and stores: where they may go, and what orders them.

Inside a vector function, loads and stores run in queues of their own. Only a `mem_bar`, or a value
that flows from a load to a store, makes one wait for another (asc-devkit, `asc_mem_bar.md`).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from npulab.diagnostics.errors import MisalignedError, OutOfBoundsError, RaceError, fault
from npulab.diagnostics.places import Site
from npulab.ir.dtypes import Array
from npulab.ir.layout import Placement
from npulab.ir.steps import View

#: The queues, as `mem_bar` names them: vector and scalar loads and stores.
QUEUES = ("VLD", "VST", "LD", "ST")
_GROUPS = {"V": QUEUES[:2], "S": QUEUES[2:]}
#: For each kind of barrier, the queues that it waits for, and those that it holds.
BARRIERS: dict[str, tuple[Sequence[str], Sequence[str]]] = {
    **{f"{a}_{b}": ([a], [b]) for a in QUEUES for b in QUEUES if "ST" in a + b},
    **{f"{a}{b}_ALL": (_GROUPS[a], _GROUPS[b]) for a in _GROUPS for b in _GROUPS},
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
    buffer, size = access.placement.buffer, access.view.dtype.itemsize
    verb = "write" if access.writes else "read"
    versions = access.placement.size // pitch
    start -= min(max(start // pitch, 0), versions - 1) * pitch
    return OutOfBoundsError(
        f"a {verb} runs outside {buffer.name}.",
        [access.site],
        f"{'Each version of ' if versions > 1 else ''}{buffer.name} has room for "
        f"{pitch // size:,} elements, but this line would {verb} from element {start // size:,} "
        f"to element {(start + access.length) // size - 1:,}.",
        "check the index and the loop's bounds. A plain vld takes a whole register of 256 bytes, "
        f"and so does a vsts with no mask: pad {buffer.name} to match.",
    )


def _misaligned(access: Access, start: int) -> MisalignedError:
    name, size = access.placement.name, access.view.dtype.itemsize
    return MisalignedError(
        f"a register's {'store to' if access.writes else 'load from'} {name} is misaligned.",
        [access.site],
        f"It starts at element {start // size:,}, but this mode needs an address that is a "
        f"multiple of {access.alignment} bytes.",
        f"start at a multiple of {access.alignment // size} elements, padding the rows of {name} "
        'if need be. For one element, load with "BRC_B32" and store with "ONEPT_B32".',
    )


def _race(first: Access, second: Access) -> RaceError:
    name = second.placement.name
    verbs = ["writes" if each.writes else "reads" for each in (first, second)]
    details = (
        f"The first line {verbs[0]} {first.placement.name}, and the second {verbs[1]} the same "
        "bytes. Inside a vector function, loads and stores do not wait for each other, and the "
        "compiler adds no barrier."
    )
    if first.site.file == second.site.file and first.site.line >= second.site.line:
        details += " The first of them ran in an earlier pass of the loop, or an earlier call."
    return RaceError(
        f"{name} is {'overwritten' if second.writes else 'read'} while it may still be being "
        f"{'written' if first.writes else 'read'}.",
        [first.site, second.site],
        details,
        f'put T.simd.mem_bar("{first.queue}_{second.queue}") between them.',
    )
