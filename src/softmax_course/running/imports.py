"""Gives the learner's modules our dialects under the vendors' names.

`sys.modules` is left alone, so mainline TileLang, which parses the kernels, still finds itself.
"""

import ast
import builtins
import importlib
import importlib.util
import linecache
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from npulab import UnsupportedError
from softmax_course.running.ownership import is_learners
from softmax_course.running.replacing import replaced
from softmax_course.running.stand_ins import torch_npu

#: The module that stands in for each of the vendors' packages. Its attributes are its sub-modules.
STAND_INS = {
    "tilelang": "softmax_course.running.stand_ins.tilelang_fork",
    "pypto": "softmax_course.running.stand_ins.pypto",
    "pypto_pro": "npulab.pypto",
    "torch_npu": "softmax_course.running.stand_ins.torch_npu",
}
#: What `tilelang` means in a file that is written for mainline's own Ascend 950 dialect.
NATIVE = "softmax_course.running.stand_ins.tilelang_mainline"
_OUT_OF_SCOPE = {"shmem": "script-needs-shmem", "acl": "script-needs-acl"}


@contextmanager
def redirected() -> Iterator[None]:
    real_import, real_import_module = builtins.__import__, importlib.import_module

    def import_statement(
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> Any:
        importer = globals or sys._getframe(1).f_globals
        if level or not _is_redirected(name, importer):
            return real_import(name, globals, locals, fromlist, level)
        module = _stand_in(name, importer)
        for attribute in fromlist or ():
            if attribute != "*":
                _part_of(module, attribute, name)
        return module if fromlist else _stand_in(name.partition(".")[0], importer)

    def import_module(name: str, package: str | None = None) -> Any:
        importer = sys._getframe(1).f_globals
        if _is_redirected(name, importer):
            return _stand_in(name, importer)
        return real_import_module(name, package)

    with (
        replaced(builtins, __import__=import_statement),
        replaced(importlib, import_module=import_module),
        torch_npu.starting_as_a2(),
    ):
        yield


def _is_redirected(name: str, importer: Mapping[str, Any]) -> bool:
    package = name.partition(".")[0]
    return (package in STAND_INS or package in _OUT_OF_SCOPE) and is_learners(importer)


def _stand_in(name: str, importer: Mapping[str, Any]) -> Any:
    package, *parts = name.split(".")
    if package in _OUT_OF_SCOPE:
        raise UnsupportedError.of(_OUT_OF_SCOPE[package])
    native = package == "tilelang" and _is_native(importer.get("__file__", ""))
    if native or package == "pypto_pro":
        torch_npu.become_950()
    module = importlib.import_module(NATIVE if native else STAND_INS[package])
    for depth, part in enumerate(parts):
        module = _part_of(module, part, ".".join([package, *parts[:depth]]))
    return module


def _part_of(module: Any, part: str, name: str) -> Any:
    try:
        return getattr(module, part)
    except UnsupportedError:
        raise
    except AttributeError:
        if isinstance(module, ModuleType) and hasattr(module, "__path__"):
            child = f"{module.__name__}.{part}"
            if importlib.util.find_spec(child):
                return importlib.import_module(child)
        raise UnsupportedError.of("script-import-unsupported", name=name, part=part) from None


def _is_native(file: str) -> bool:
    """Whether the file imports `tilelang.ascend`, or passes `target="ascend"`."""
    for node in ast.walk(ast.parse("".join(linecache.getlines(file)))):
        match node:
            case ast.keyword("target", ast.Constant("ascend")):
                return True
            case ast.Import(names) | ast.ImportFrom(names=names):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                if any(f"{prefix}{each.name}.".startswith("tilelang.ascend.") for each in names):
                    return True
    return False
