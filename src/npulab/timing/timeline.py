"""A launch's blocks spread over the chip, and the timeline of one of its vector cores."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, get_args

import numpy as np

from npulab.diagnostics.places import Site
from npulab.ir.chip import Costs
from npulab.ir.dtypes import Array
from npulab.ir.hardware import Pipe
from npulab.ir.steps import Issued
from npulab.timing.pipes import Block, Cause, Span, Stall, time_block

_Event = TypeVar("_Event", Span, Stall)
#: Top to bottom, as the data flows.
PIPE_LABELS = {
    Pipe.MTE2: "MTE2 (loads)",
    Pipe.V: "vector",
    Pipe.MTE3: "MTE3 (stores)",
    Pipe.S: "scalar",
}


class Wait(NamedTuple):
    """All the stalls of one pipe that have one reason and one line."""

    cycles: float
    times: int
    pipe: Pipe
    cause: Cause
    reason: str
    site: Site


@dataclass(frozen=True, repr=False)
class Timeline:
    """The modelled life of one vector core: its blocks, one after another."""

    core: int
    blocks: tuple[Block, ...]
    costs: Costs
    #: The kernel's own file. Lines from any other are shown with their file's name.
    home: str | None = None

    @cached_property
    def cycles(self) -> int:
        return ceil(round(sum(block.cycles for block in self.blocks), 6))

    @cached_property
    def spans(self) -> list[Span]:
        return self._end_to_end([block.spans for block in self.blocks])

    @cached_property
    def stalls(self) -> list[Stall]:
        return self._end_to_end([block.stalls for block in self.blocks])

    def first(self, n_blocks: int = 1) -> "Timeline":
        """The beginning of this timeline."""
        if n_blocks < 1:
            raise ValueError(f"A timeline needs at least one block, not {n_blocks}.")
        return Timeline(self.core, self.blocks[:n_blocks], self.costs, self.home)

    def busy(self, pipe: Pipe | str) -> float:
        """The cycles in which a pipe ("MTE2", "V", "MTE3" or "S") executes instructions."""
        wanted = _pipe(pipe)
        return sum(span.end - span.start for span in self.spans if span.pipe == wanted)

    def stalled(self, pipe: Pipe | str, cause: Cause | None = None) -> float:
        """The cycles in which a pipe waits, for one cause or for any."""
        if cause is not None and cause not in get_args(Cause):
            raise ValueError(f"There is no cause {cause!r}. Choose from: {get_args(Cause)}.")
        return sum(wait.cycles for wait in self.waits(pipe) if cause in (None, wait.cause))

    def waits(self, pipe: Pipe | str) -> list[Wait]:
        """A pipe's stalls, added up by reason and source line, the longest first."""
        wanted = _pipe(pipe)
        cycles: dict[tuple[Cause, str, Site], float] = {}
        times: Counter[tuple[Cause, str, Site]] = Counter()
        for stall in self.stalls:
            if stall.pipe == wanted:
                key = (stall.cause, stall.reason, stall.site)
                cycles[key] = cycles.get(key, 0) + stall.end - stall.start
                times[key] += 1
        waits = [Wait(total, times[key], wanted, *key) for key, total in cycles.items()]
        return sorted(waits, key=lambda wait: -wait.cycles)

    def report(self, pipe: Pipe | str = "V", top: int = 5) -> str:
        """How busy each pipe is, then the lines at which `pipe` waits longest."""
        whole = max(self.cycles, 1)
        shares = [f"{name} {self.busy(each) / whole:.0%}" for each, name in PIPE_LABELS.items()]
        lines = [f"{self.cycles:,} modelled cycles. Busy: {', '.join(shares)}."]
        for wait in self.waits(pipe)[:top]:
            lines += [
                f"{wait.cycles:>9,.0f} cycles: {wait.pipe.name} {wait.reason} ({wait.times:,} x)",
                f"{'':>18}{wait.site.label(self.home)}: {wait.site.text.strip()}",
            ]
        return "\n".join(lines)

    def chrome_trace(self) -> dict[str, Any]:
        """The Trace Event format: a track for each pipe, and its stalls among its instructions."""
        title = f"vector core {self.core} (modelled, not measured)"
        events: list[dict[str, Any]] = [_metadata("process_name", 0, name=title)]
        tracks = {pipe: track for track, pipe in enumerate(PIPE_LABELS, 1)}
        for pipe, track in tracks.items():
            events.append(_metadata("thread_name", track, name=PIPE_LABELS[pipe]))
            events.append(_metadata("thread_sort_index", track, sort_index=track))
        timed: list[Span | Stall] = [*self.spans, *self.stalls]
        for each in sorted(timed, key=lambda each: each.start):
            # Perfetto counts whole nanoseconds; rounding both ends keeps neighbours apart.
            start, end = (round(t / self.costs.clock_hz * 1e9) for t in (each.start, each.end))
            events.append(
                {
                    "ph": "X",
                    "pid": 1,
                    "tid": tracks[each.pipe],
                    "cat": "instruction" if isinstance(each, Span) else "stall",
                    "name": each.name if isinstance(each, Span) else each.reason,
                    "ts": start / 1000,
                    "dur": (end - start) / 1000,
                    "args": {
                        "modelled cycles": round(each.end - each.start, 1),
                        "file": Path(each.site.file).name,
                        "line": each.site.line,
                        "source": each.site.text.strip(),
                    },
                }
            )
        return {"traceEvents": events, "displayTimeUnit": "ns"}

    def save(self, path: str | PathLike[str]) -> None:
        """Write the Chrome trace, which Perfetto and chrome://tracing open."""
        Path(path).expanduser().write_text(json.dumps(self.chrome_trace()), encoding="utf-8")

    def __repr__(self) -> str:
        return f"<Timeline of vector core {self.core}: {self.cycles:,} modelled cycles>"

    def _end_to_end(self, events: list[list[_Event]]) -> list[_Event]:
        joined, offset = [], 0.0
        for block, own in zip(self.blocks, events, strict=True):
            joined += [e._replace(start=e.start + offset, end=e.end + offset) for e in own]
            offset += block.cycles
        return sorted(joined, key=lambda event: event.start)


class Schedule:
    """Deals the blocks to the chip's vector cores in turn. A core finishes one, then starts one."""

    def __init__(
        self,
        groups: Sequence[tuple[Array, Sequence[Issued]]],
        costs: Costs,
        home: str | None = None,
    ) -> None:
        self._costs, self._home = costs, home
        self._timed = [time_block(issued, costs) for _, issued in groups]
        self._group_of = np.zeros(sum(len(blocks) for blocks, _ in groups), np.int64)
        for index, (blocks, _) in enumerate(groups):
            self._group_of[blocks] = index

    def timeline(self, core: int | None = None) -> Timeline:
        """One core's timeline; by default, that of the first core to take the longest."""
        n_cores = self._costs.vector_cores
        if core is None:
            cycles = np.array([block.cycles for block in self._timed])[self._group_of]
            core = int(np.bincount(np.arange(len(cycles)) % n_cores, cycles, 1).argmax())
        if not 0 <= core < n_cores:
            raise ValueError(f"The chip has vector cores 0 to {n_cores - 1}, and no core {core}.")
        blocks = tuple(self._timed[group] for group in self._group_of[core::n_cores])
        return Timeline(core, blocks, self._costs, self._home)


def _pipe(pipe: Pipe | str) -> Pipe:
    if isinstance(pipe, Pipe):
        return pipe
    if str(pipe).upper() not in Pipe.__members__:
        raise ValueError(f"There is no pipe {pipe!r}. Choose from: {', '.join(Pipe.__members__)}.")
    return Pipe[pipe.upper()]


def _metadata(kind: str, track: int, **args: object) -> dict[str, Any]:
    return {"ph": "M", "pid": 1, "tid": track, "name": kind, "args": args}
