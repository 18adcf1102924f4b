"""What a script for mainline's Ascend 950 dialect gets from `import tilelang`."""

import importlib
from typing import Any

import tilelang

from softmax_course.scripts import fork
from softmax_course.scripts.namespaces import namespace

_native = importlib.import_module("npulab.native")
language = importlib.import_module("npulab.native.language")
ascend = namespace("tilelang.ascend", language=language)
profiler = fork.profiler


def __getattr__(name: str) -> Any:
    """Whatever the virtual core does not replace is mainline's own."""
    return getattr(_native if name in _native.__all__ else tilelang, name)
