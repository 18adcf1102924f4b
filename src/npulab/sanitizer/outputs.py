"""Across cores: elements of a tensor that two cores write, and elements that none writes."""

from collections.abc import Sequence
from math import prod

import numpy as np

from npulab.core.steps import Step, View
from npulab.errors import OutputClashError, Site, UnwrittenOutputError
from npulab.numerics import Array
from npulab.program import TWINS, Buffer, Program
from npulab.settings import fault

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
            self._read.update(each.buffer for each in step.reads if each.buffer.space == "gm")
        if view.buffer.space != "gm":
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
                fault(
                    UnwrittenOutputError(
                        f"{'part of ' if stores else ''}{tensor.name} is never written.",
                        [self._program.site, *stores],
                        f"Of its {size:,} elements, shape {self._shapes[tensor]}, {missing:,} "
                        f"are left: the first is {self._element(tensor, first)}, the last "
                        f"{self._element(tensor, last - 1)}. The launch had {n_cores:,} vector "
                        "cores. On a chip those elements keep whatever the memory held.",
                        "round the number of blocks and tiles up, with T.ceildiv, and check that "
                        "each core stores its own part; T.copy clips at the tensor's edge.",
                    )
                )

    def _element(self, tensor: Buffer, position: int) -> str:
        index = np.unravel_index(position, self._shapes[tensor])
        return f"{tensor.name}[{', '.join(map(str, index))}]"

    def _twin_clash(self, tensor: Buffer, site: Site) -> OutputClashError:
        harmless = tensor not in self._read
        outcome = (
            "They store the same bytes, so a chip only does the work twice."
            if harmless
            else f"They also read {tensor.name}, and one may find what the other has written."
        )
        error = OutputClashError(
            f"two cores write the same element of {tensor.name}.",
            [site],
            f"The kernel never uses vid, so both vector cores of each AI core run this line on "
            f"the same elements: vector core 0 and vector core 1, for a start. {outcome}",
            "give each core its own part. On A2 the index must depend on both cid and vid.",
        )
        error.harmless = harmless
        return error

    def _clash(self, tensor: Buffer, first: Array, second: Array) -> OutputClashError:
        sites = list(self._sites)
        writers = " and ".join(
            "an earlier core" if run[_CORE] == _SEVERAL else f"vector core {run[_CORE]}"
            for run in (first, second)
        )
        return OutputClashError(
            f"two cores write the same element of {tensor.name}.",
            list(dict.fromkeys([sites[first[_SITE]], sites[second[_SITE]]])),
            f"Both {writers} write {self._element(tensor, second[_START])}. "
            "Cores do not wait for each other, so on a chip either value may stay.",
            "give each core its own part. On A2 the index must depend on both cid and vid.",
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
