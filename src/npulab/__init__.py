"""A virtual Ascend vector core: it executes kernels on the CPU, and reports their mistakes.

Kernels are written in a dialect, such as `npulab.a2`. Importing this package alone is quick.
"""

import warnings

from npulab import cache_folder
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
    OverlapError,
    RaceError,
    UBOverflowError,
    UninitializedError,
    UnsupportedError,
    UnwrittenOutputError,
)
from npulab.settings import options

cache_folder.replace_if_read_only()

# TileLang imports `tqdm.auto`, which complains in any notebook that has no widgets.
warnings.filterwarnings("ignore", message="IProgress not found")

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
    "OverlapError",
    "RaceError",
    "UBOverflowError",
    "UninitializedError",
    "UnsupportedError",
    "UnwrittenOutputError",
    "options",
]
