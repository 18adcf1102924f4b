"""Keeps the import paths of earlier releases working, after their modules have moved."""

import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def alias(moved: Mapping[str, str | Sequence[str]]) -> None:
    """Make each old name import its new module, or the parts that it was split into."""
    sys.meta_path.append(_Moved(moved))


class _Moved(MetaPathFinder, Loader):
    def __init__(self, moved: Mapping[str, str | Sequence[str]]) -> None:
        self._moved = moved

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in self._moved else None

    def exec_module(self, module: ModuleType) -> None:
        new = self._moved[module.__name__]
        if isinstance(new, str):
            sys.modules[module.__name__] = import_module(new)
            return
        for part in map(import_module, new):
            vars(module).update({n: v for n, v in vars(part).items() if not n.startswith("__")})
