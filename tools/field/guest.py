"""Runs under the emulator: compiles each call in a JSON file with the vendor's compiler."""

import ast
import importlib
import json
import os
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import MagicMock

from tools.vendor.guest import lower


def definitions(path: Path) -> dict[str, Any]:
    """A script's globals, without its loops and calls, which need a real torch."""
    module = sys.modules["_script"] = ModuleType("_script")
    module.__file__ = str(path)
    sys.path.insert(0, str(path.parent))
    sys.modules.update({name: MagicMock() for name in ("torch.nn", "torch.nn.functional")})
    kept = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef, ast.Assign, ast.AnnAssign)
    vars(sys.modules["tilelang"])["jit"] = _jit_without_compiling
    for statement in ast.parse(path.read_bytes()).body:
        if isinstance(statement, kept):
            with suppress(Exception, SystemExit):
                exec(compile(ast.Module([statement], []), path, "exec"), vars(module))
    return vars(module)


def _jit_without_compiling(factory: Any = None, **options: Any) -> Any:
    if factory is None:
        return partial(_jit_without_compiling, **options)
    built = MagicMock()
    built.__jit_impl__ = MagicMock(func=factory, target="ascendc")
    built.__jit_impl__.pass_configs = options.get("pass_configs")
    return built


def main(folder: Path) -> None:
    importlib.import_module("tilelang")
    del sys.argv[1:]
    for number, call in enumerate(json.loads((folder / "calls.json").read_text())):
        # A crash of the compiler costs its own call alone.
        if os.fork() == 0:
            try:
                factory = definitions(Path(call["file"]))[call["factory"]]
                settings = factory.__jit_impl__
                settings.func = partial(settings.func, **call["kwargs"])
                (folder / f"{number}.cpp").write_text(lower(factory, *call["args"]))
            except Exception as error:
                print(call["factory"], repr(error)[-400:], file=sys.stderr, flush=True)
            os._exit(0)
        os.wait()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
