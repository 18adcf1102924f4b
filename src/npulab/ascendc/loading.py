"""`load`: a file of kernels, or an operator project."""

from os import PathLike
from pathlib import Path
from typing import Any

from npulab.ascendc import project, rewriting
from npulab.ascendc.library import Library
from npulab.ascendc.operator import Operator
from npulab.ascendc.rewriting import Sources


def load(path: str | PathLike[str], name: str | None = None) -> Any:
    """Compile Ascend C, as its files are now.

    A .cpp or .asc file gives a `Library`, with one attribute for each `__global__` function.
    A folder with op_host/ and op_kernel/ gives an `Operator`; `name` chooses among several.
    """
    path = Path(path).expanduser()
    if path.is_dir():
        return Operator(project.read(path, name))
    return Library(Sources([rewriting.read(path)]))
