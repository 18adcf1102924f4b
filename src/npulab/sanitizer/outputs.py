"""Across cores: elements of a tensor that two cores write, and elements that none writes."""

from collections.abc import Sequence
from math import prod

import numpy as np

from npulab.diagnostics.catalogue import Text
from npulab.diagnostics.errors import OutputClashError, UnwrittenOutputError, fault
from npulab.diagnostics.places import Site
from npulab.ir.dtypes import Array
from npulab.ir.hardware import Space
from npulab.ir.program import TWINS, Buffer, Program
from npulab.ir.steps import Step, View

# A run of consecutive elements is one row of an array with these columns.
_START, _END, _CORE, _SITE = range(4)
#: The owner of a run that several cores wrote, side by side.
_SEVERAL = -1
_MAX_UNCHECKED = 500_000


class OutputCheck:
    def __init__(
        self, program: Program, shapes: dict[Buffer, tuple[int, ...]], outputs: Sequence[Buffer]
    ) -> None:
        self._program, self._shapes, self._outputs = program, shapes, outputs
        self._runs: dict[Buffer, list[Array]] = {}
        self._added_to: set[Buffer] = set()
        self._sites: dict[Site, int] = {}
        self._unchecked = 0
        self._writers: object = None
        self._twins = TWINS in program.traits
        self._read: set[Buffer] = set()
        self._written_twice: dict[Buffer, Site] = {}

    def see(self, step: Step, cores: Array) -> None:
        view = step.out
        if self._twins:
            self._read.update(each.buffer for each in step.reads if each.buffer.space == Space.GM)
        if view.buffer.space != Space.GM:
            return
        if cores is not self._writers:
            # Only between groups, as merging forgets which of them wrote a run.
            self._writers = cores
            if self._unchecked > _MAX_UNCHECKED:
                self.check_clashes()
        if step.instruction.atomic:
            self._added_to.add(view.buffer)
            return
        starts, length = _runs_of(view)
        if self._twins:
            # Each pair is reported on its own, and then counts as one writer.
            self._written_twice.setdefault(view.buffer, step.site)
            cores = cores // 2 * 2
        firsts = np.broadcast_to(view.offset // view.dtype.itemsize, cores.shape)
        runs = np.empty((len(cores), len(starts), 4), np.int64)
        runs[..., _START] = firsts[:, None] + starts
        runs[..., _END] = runs[..., _START] + length
        runs[..., _CORE] = cores[:, None]
        runs[..., _SITE] = self._sites.setdefault(step.site, len(self._sites))
        self._runs.setdefault(view.buffer, []).append(runs.reshape(-1, 4))
        self._unchecked += len(cores) * len(starts)

    def check_clashes(self) -> None:
        """Check the writes of the cores that have finished, and merge those that touch."""
        self._unchecked = 0
        for tensor, pieces in self._runs.items():
            runs = np.concatenate(pieces)
            runs = runs[np.argsort(runs[:, _START], kind="stable")]
            reach = np.maximum.accumulate(runs[:, _END])
            # Overlapping runs form chains, and a chain must have a single writer.
            overlapping = runs[1:, _START] < reach[:-1]
            clashes = np.flatnonzero(overlapping & (runs[1:, _CORE] != runs[:-1, _CORE]))
            if len(clashes):
                later = clashes[0] + 1
                fault(self._clash(tensor, runs[np.argmax(runs[:later, _END])], runs[later]))
            firsts = np.flatnonzero(np.r_[True, runs[1:, _START] > reach[:-1]])
            merged = runs[firsts]
            merged[:, _END] = reach[np.r_[firsts[1:], len(runs)] - 1]
            merged[:, _CORE] = _SEVERAL
            self._runs[tensor] = [merged]
        for tensor, site in self._written_twice.items():
            fault(self._twin_clash(tensor, site))

    def check_complete(self, n_cores: int) -> None:
        """Call it after `check_clashes`."""
        for tensor in self._outputs:
            size = prod(self._shapes[tensor])
            runs = self._runs.get(tensor, [np.empty((0, 4), np.int64)])[0]
            missing = size - int((runs[:, _END] - runs[:, _START]).sum())
            if missing and tensor not in self._added_to:
                first = runs[0, _END] if len(runs) and runs[0, _START] == 0 else 0
                last = runs[-1, _START] if len(runs) and runs[-1, _END] == size else size
                stores = [list(self._sites)[runs[0, _SITE]]] if len(runs) else []
                error = UnwrittenOutputError.of(
                    "output-partly-unwritten" if stores else "output-unwritten",
                    self._program.site,
                    *stores,
                    name=tensor.name,
                    size=size,
                    shape=self._shapes[tensor],
                    missing=missing,
                    first=self._element(tensor, first),
                    last=self._element(tensor, last - 1),
                    cores=n_cores,
                    cure=Text("cover-the-output"),
                )
                fault(error)

    def _element(self, tensor: Buffer, position: int) -> str:
        index = np.unravel_index(position, self._shapes[tensor])
        return f"{tensor.name}[{', '.join(map(str, index))}]"

    def _twin_clash(self, tensor: Buffer, site: Site) -> OutputClashError:
        harmless = tensor not in self._read
        code = "vid-unused" if harmless else "vid-unused-and-read"
        error = OutputClashError.of(code, site, name=tensor.name)
        error.harmless = harmless
        return error

    def _clash(self, tensor: Buffer, first: Array, second: Array) -> OutputClashError:
        sites = list(self._sites)
        one, other = (
            Text("earlier-core") if core == _SEVERAL else Text("vector-core", number=int(core))
            for core in (first[_CORE], second[_CORE])
        )
        return OutputClashError.of(
            "cores-clash",
            sites[first[_SITE]],
            sites[second[_SITE]],
            name=tensor.name,
            one=one,
            other=other,
            element=self._element(tensor, second[_START]),
            cure=Text("own-part"),
        )


def _runs_of(view: View) -> tuple[Array, int]:
    """Where a view's runs of consecutive elements start, and their length."""
    if view.picks is not None:
        return view.picks, 1
    axes = [
        (length, stride // view.dtype.itemsize)
        for length, stride in zip(view.shape, view.strides, strict=True)
        if length > 1
    ]
    run = 1
    while axes and axes[-1][1] == run:
        run *= axes.pop()[0]
    starts = np.zeros(1, np.int64)
    for length, stride in axes:
        starts = (starts[:, None] + np.arange(length) * stride).ravel()
    return starts, run
