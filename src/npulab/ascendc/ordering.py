"""The barriers and flags that the Ascend C compiler adds under --cce-auto-sync, its default.

It orders dependent vector calls, and the scalar unit against the other pipes. It does nothing
between the vector pipe and the transfers: that is what the queues are for.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from npulab.diagnostics.places import Site
from npulab.ir.hardware import Pipe, Space
from npulab.ir.layout import Layout
from npulab.ir.program import Sync
from npulab.ir.steps import Issued, Step

#: Past this many accesses with no barrier between them, we stop comparing, and add one.
_MAX_REMEMBERED = 64


class Access(NamedTuple):
    pipe: Pipe
    writes: bool
    #: Addresses in UB.
    start: int
    stop: int


def accesses(issued: Sequence[Issued], layout: Layout) -> list[Access]:
    """What one call does to UB."""
    found: dict[Access, None] = {}
    for step in issued:
        for view in (step.out, *step.reads) if isinstance(step, Step) else ():
            if view.buffer.space is Space.UB and isinstance(step, Step):
                start = layout.of[view.buffer].address + view.first
                access = Access(step.instruction.pipe, view is step.out, start, start + view.reach)
                found[access] = None
    return list(found)


class Orderer:
    def __init__(self) -> None:
        #: By the pipe that may have to wait, the accesses that it has not waited for.
        self._open: dict[Pipe, dict[Access, None]] = {Pipe.V: {}, Pipe.S: {}}

    def before(self, call: Sequence[Access], site: Site) -> Iterator[Sync]:
        """What a call with these accesses must wait for."""
        for pipe, earlier in self._open.items():
            own = [each for each in call if each.pipe == pipe]
            for source in sorted(_conflicts(earlier, own) if own else ()):
                if source == pipe:
                    yield self.see(Sync("barrier", pipe, None, 0, site, automatic=True))
                    continue
                yield Sync("set", source, pipe, 0, site, automatic=True)
                yield self.see(Sync("wait", source, pipe, 0, site, automatic=True))
        for access in call:
            if access.pipe != Pipe.S:
                self._open[Pipe.S][access] = None
            if access.pipe == Pipe.V:
                self._open[Pipe.V][access] = None

    def see(self, sync: Sync) -> Sync:
        """Note a flag or a barrier, whoever placed it."""
        waiting = {"barrier": sync.source, "wait": sync.target}.get(sync.kind, Pipe.MTE2)
        for pipe, earlier in self._open.items():
            if sync.source is None:
                earlier.clear()
            elif waiting in (pipe, Pipe.S):
                self._open[pipe] = {each: None for each in earlier if each.pipe != sync.source}
        return sync


def _conflicts(earlier: dict[Access, None], own: Sequence[Access]) -> set[Pipe]:
    if len(earlier) > _MAX_REMEMBERED:
        return {each.pipe for each in earlier}
    return {
        a.pipe
        for a in earlier
        for b in own
        if (a.writes or b.writes) and a.start < b.stop and b.start < a.stop
    }
