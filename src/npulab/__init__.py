"""A virtual Ascend vector core: it executes kernels on the CPU, and reports their mistakes.

Kernels are written in a dialect, such as `npulab.a2`. Importing this package alone is quick.
"""

from npulab.errors import (
    EndlessLoopError,
    FlagError,
    KernelArgumentError,
    KernelError,
    KernelSourceError,
    KernelWarning,
    MisalignedError,
    OperandError,
    OutOfBoundsError,
    OutputClashError,
    RaceError,
    UBOverflowError,
    UninitializedError,
    UnsupportedError,
    UnwrittenOutputError,
)
from npulab.settings import options

__all__ = [
    "EndlessLoopError",
    "FlagError",
    "KernelArgumentError",
    "KernelError",
    "KernelSourceError",
    "KernelWarning",
    "MisalignedError",
    "OperandError",
    "OutOfBoundsError",
    "OutputClashError",
    "RaceError",
    "UBOverflowError",
    "UninitializedError",
    "UnsupportedError",
    "UnwrittenOutputError",
    "options",
]
