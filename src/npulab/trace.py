"""The record of a launch: what each core issued, and what follows from that."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from npulab.core.steps import Issued, Step
from npulab.layout import Layout
from npulab.listing import listing
from npulab.numerics import Array
from npulab.program import Pipe, Program


@dataclass(frozen=True)
class Group:
    """Vector cores that issued the same instructions, up to their places in global memory."""

    cores: Array
    issued: tuple[Issued, ...]

    @property
    def steps(self) -> Iterator[Step]:
        return (each for each in self.issued if isinstance(each, Step))

    @cached_property
    def scalar_waits(self) -> int:
        """How often one of these cores stops its scalar unit until vector work has finished."""
        waits, vector_busy = 0, False
        for each in self.issued:
            if isinstance(each, Step):
                vector_busy |= each.instruction.pipe == Pipe.V
            elif each.source is None or (
                each.kind == "wait" and (each.source, each.target) == (Pipe.V, Pipe.S)
            ):
                waits += vector_busy
                vector_busy = False
        return waits


@dataclass(frozen=True, repr=False)
class Run:
    """A finished launch."""

    program: Program
    #: The UB map.
    layout: Layout
    groups: tuple[Group, ...]
    #: What the call returned: a tensor, a list of them, or None.
    output: Any

    @property
    def chip(self) -> str:
        return self.program.chip.name

    @property
    def ub_bytes(self) -> int:
        """One vector core's highest address in use."""
        return self.layout.ub_bytes

    @property
    def ub_capacity(self) -> int:
        return self.layout.capacity

    @property
    def n_cores(self) -> int:
        """How many times the kernel's body ran, each time on one vector core."""
        return sum(len(group.cores) for group in self.groups)

    @property
    def scalar_waits(self) -> int:
        """How often a scalar unit waited for its vector pipe, summed over the launch."""
        return sum(len(group.cores) * group.scalar_waits for group in self.groups)

    @property
    def bytes_loaded(self) -> int:
        """From global memory to UB, summed over the launch."""
        return self._bytes_moved(Pipe.MTE2)

    @property
    def bytes_stored(self) -> int:
        """From UB to global memory, summed over the launch."""
        return self._bytes_moved(Pipe.MTE3)

    @cached_property
    def listing(self) -> str:
        """The first core's instructions as executed, with their flags and addresses."""
        first = min(self.groups, key=lambda group: group.cores[0], default=None)
        return listing(first.issued if first else (), self.layout)

    def _bytes_moved(self, pipe: Pipe) -> int:
        return sum(
            len(group.cores) * step.out.size * step.out.dtype.itemsize
            for group in self.groups
            for step in group.steps
            if step.instruction.pipe == pipe
        )

    def __repr__(self) -> str:
        return (
            f"<Run on {self.chip}: {self.n_cores:,} vector cores, "
            f"{self.ub_bytes:,} of {self.ub_capacity:,} bytes of UB>"
        )
