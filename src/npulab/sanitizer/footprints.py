"""What some cores touch in global memory, kept as they issued it until a check needs the bytes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from npulab.diagnostics.places import Site
from npulab.ir.dtypes import Array
from npulab.ir.program import Buffer
from npulab.ir.steps import View
from npulab.sanitizer import stretches
from npulab.sanitizer.stretches import CORE, SITE

#: Runs of bytes to work on at a time.
_MAX_RUNS = 200_000
#: What a pattern takes to keep, as a number of offsets.
_PATTERN_WEIGHT = 100


class Use(Enum):
    READ = auto()
    WRITE = auto()
    ATOMIC = auto()
    SCALAR_WRITE = auto()
    #: The rest of a cache line that a scalar store goes to.
    WRITE_BACK = auto()


class Source(NamedTuple):
    """A line of the kernel, and the tensor that it names."""

    site: Site
    tensor: Buffer


@dataclass
class _Pattern:
    """The accesses of one line that differ only in where they start."""

    use: Use
    source: int
    view: View
    offsets: list[Any] = field(default_factory=list)

    @cached_property
    def runs(self) -> Array:
        return stretches.of_view(self.view)

    def table(self, cores: Array, chosen: slice) -> Array:
        cores, pieces = cores[chosen], []
        at_once = max(_MAX_RUNS // (len(cores) * len(self.runs)), 1)
        for first in range(0, len(self.offsets), at_once):
            some = self.offsets[first : first + at_once]
            if isinstance(some[0], np.ndarray):
                some = [each[chosen] for each in some]
            runs: Array = np.empty((len(cores), len(some), len(self.runs), 4), np.int64)
            runs[..., :CORE] = np.array(some).T[..., None, None] + self.runs[:, :CORE]
            runs[..., CORE] = cores[:, None, None]
            runs[..., SITE] = self.source
            runs = runs.reshape(-1, 4)
            pieces.append(stretches.union(runs, apart=CORE) if len(some) > 1 else runs)
        return np.concatenate(pieces)


class Footprint:
    """The accesses to one memory, by cores that issue the same instructions."""

    def __init__(self, cores: Array) -> None:
        self._cores = cores
        self._patterns: dict[object, _Pattern] = {}
        self.only_reads = True
        #: About how many numbers it keeps.
        self.weight = 0

    def add(self, use: Use, source: int, view: View, address: int | Array) -> None:
        key = (use, source, isinstance(address, np.ndarray), view.key[2:])
        pattern = self._patterns.get(key)
        if pattern is None:
            pattern = self._patterns[key] = _Pattern(use, source, view)
            self.only_reads &= use is Use.READ
            self.weight += _PATTERN_WEIGHT + (0 if view.picks is None else 2 * view.size)
        pattern.offsets.append(address)
        self.weight += len(self._cores)

    def tables(self) -> Iterator[dict[Use, Array]]:
        """The bytes of each use, for a bounded number of cores at a time."""
        per_core = sum(len(each.offsets) * len(each.runs) for each in self._patterns.values())
        at_once = max(_MAX_RUNS // per_core, 1)
        for first in range(0, len(self._cores), at_once):
            pieces: dict[Use, list[Array]] = {}
            for pattern in self._patterns.values():
                runs = pattern.table(self._cores, slice(first, first + at_once))
                pieces.setdefault(pattern.use, []).append(runs)
            yield {use: np.concatenate(tables) for use, tables in pieces.items()}
