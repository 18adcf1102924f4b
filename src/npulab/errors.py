"""What a learner is told: the mistake, their own line, the numbers and the next step."""

import linecache
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

_NOTEBOOK_CELL = re.compile(r"ipykernel_\d+|<ipython-input")
_WIDTH = 100


@dataclass(frozen=True)
class Site:
    """One line of a kernel's source."""

    file: str
    line: int
    function: str
    text: str

    @classmethod
    def at(cls, file: str, line: int, function: str) -> Self:
        # The text is taken now, because the learner may edit the file before a fault shows.
        return cls(file, line, function, linecache.getline(file, line).strip())

    def __str__(self) -> str:
        place = "your cell" if _NOTEBOOK_CELL.search(self.file) else Path(self.file).name
        return f"line {self.line} of {place}"


class KernelError(Exception):
    """A mistake in a kernel, or in the way it was called."""

    #: Whether the vendor's toolchain or the chip is known to make up for this mistake.
    harmless = False

    def __init__(
        self, summary: str, sites: Sequence[Site] = (), details: str = "", next_step: str = ""
    ) -> None:
        super().__init__(summary)
        self.summary = summary
        self.sites = tuple(sites)
        self.details = details
        self.next_step = next_step

    def __str__(self) -> str:
        lines = [self.summary]
        for site in self.sites:
            lines += [f"  In {site.function}, {site}:", f"      {site.text}"]
        next_step = [f"Next: {self.next_step}"] if self.next_step else []
        for paragraph in [*self.details.splitlines(), *next_step]:
            lines += textwrap.wrap(paragraph, _WIDTH, initial_indent="  ", subsequent_indent="  ")
        return "\n".join(lines)

    @property
    def report(self) -> str:
        """The whole report, headed by the kind of mistake."""
        return f"{type(self).__name__}: {self}"

    def _render_traceback_(self) -> list[str]:
        """Jupyter shows this in place of a traceback through our own code."""
        return self.report.splitlines()


class KernelSourceError(KernelError):
    """The kernel could not be parsed, or one of its calls breaks a rule of the dialect."""


class UnsupportedError(KernelError, AttributeError):
    """The kernel uses something that the virtual core does not offer."""


class KernelArgumentError(KernelError, ValueError):
    """A tensor or number does not match what the kernel declares."""


class UBOverflowError(KernelError):
    """The buffers do not fit in the Unified Buffer."""


class MisalignedError(KernelError):
    """An operand does not start on a 32-byte block."""


class OutOfBoundsError(KernelError):
    """An access leaves its buffer or tensor."""


class UninitializedError(KernelError):
    """A value that nothing wrote reaches an output, an address or a branch."""


class RaceError(KernelError):
    """Two accesses to the same bytes, one of them a write, with nothing to order them."""


class OverlapError(KernelError):
    """Two tiles that are in use at once share addresses."""


class FlagError(KernelError):
    """A wait that nothing sets, or a flag that nothing waits for."""


class OutputClashError(KernelError):
    """Two cores write the same element of a tensor."""


class UnwrittenOutputError(KernelError):
    """Elements of an output were never written."""


class OperandError(KernelError):
    """The vendor's compiler accepts an operand, and makes wrong code of it."""


class EndlessLoopError(KernelError):
    """A loop does not end, or is too long to run."""


class KernelWarning(UserWarning):
    """A fault that was let pass, under `npulab.options(faults="warn")`."""
