"""Builds a learner's C++ into a program that records its calls. Builds are cached by content."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import platformdirs

from npulab.ascendc.compile_errors import explained
from npulab.ascendc.rewriting import Sources
from npulab.diagnostics.errors import KernelSourceError
from npulab.isa.chips import A2
from npulab.tir.cache_folder import can_write
from npulab.toolchain import ToolchainError

_HERE = Path(__file__).parent
_INCLUDE, _LINKED = _HERE / "include", _HERE / "linked"
#: What GetLibApiWorkSpaceSize asks for. An assumption.
SYSTEM_WORKSPACE = 16 * 2**20
# The program only records, so it is compiled for the speed of compiling.
_FLAGS = (
    *("-std=c++17", "-O0", "-g1", "-fPIE", "-w", "-Wno-narrowing", f"-I{_INCLUDE}"),
    f"-DNPULAB_VECTOR_CORES={A2.costs.vector_cores}",
    f"-DNPULAB_UB_CAPACITY={A2.ub_capacity}",
    f"-DNPULAB_SYSTEM_WORKSPACE={SYSTEM_WORKSPACE}",
)
#: Generous, since zig builds its C++ library on first use.
_MAX_SECONDS = 600
_MAX_CACHED = 200


def find_compiler() -> list[str]:
    """The command: what CXX names, else the system's compiler, else the `ziglang` package."""
    chosen = os.environ.get("CXX")
    for name in [chosen] if chosen else ["g++", "clang++", "c++"]:
        if found := shutil.which(name):
            return [found]
    if not chosen and find_spec("ziglang"):
        return [sys.executable, "-m", "ziglang", "c++", "-fno-sanitize=undefined"]
    cause = f"CXX is {chosen!r}, which is not a program" if chosen else "none is on PATH"
    raise ToolchainError(
        f"Ascend C needs a C++ compiler, and {cause}. Install g++, or run `pip install ziglang`."
    )


def build(sources: Sources, before: str = "", after: str = "") -> Path:
    """The program made of the sources' root files, with C++ of our own before and after them."""
    compiler = find_compiler()
    texts = {str(path): file.text for path, file in sources.files.items()}
    folders = list(map(str, sources.folders))
    key = _digest(compiler, _own_files(), texts, folders, before, after)

    def make(program: Path) -> None:
        copies = program.parent / "sources"
        for path, file in sources.files.items():
            (copy := _copy_of(path, copies)).parent.mkdir(parents=True, exist_ok=True)
            name = json.dumps(str(path), ensure_ascii=False)
            copy.write_text(f"#line 1 {name}\n{file.rewritten()}\n", encoding="utf-8")
        roots = [f'#include "{_copy_of(each.path, copies)}"' for each in sources.roots]
        unit = program.with_name("unit.cpp")
        parts = ['#include "npulab/launch.h"', before, *roots, after]
        unit.write_text("\n".join(parts), encoding="utf-8")
        search = [f"-I{_copy_of(folder, copies)}" for folder in sources.folders]
        with ThreadPoolExecutor(1) as pool:
            linked = pool.submit(_linked_code, compiler)
            _run(compiler, sources, "-c", unit, *search, "-o", unit.with_suffix(".o"))
        _run(compiler, sources, unit.with_suffix(".o"), linked.result(), "-pie", "-o", program)

    return _cached(f"program-{key}", make)


def warm_up() -> None:
    """Build now what every program shares. It raises `ToolchainError` if there is no compiler."""
    build(Sources([]), after="int main() {}")


def _linked_code(compiler: list[str]) -> Path:
    """The part of every program that is ours."""

    def make(result: Path) -> None:
        unit = result.with_name("linked.cpp")
        files = sorted(_LINKED.glob("*.cpp"))
        unit.write_text("".join(f'#include "{file}"\n' for file in files), encoding="utf-8")
        _run(compiler, Sources([]), "-c", unit, "-o", result)

    return _cached(f"linked-{_digest(compiler, _own_files())}.o", make)


def _run(compiler: Sequence[str], sources: Sources, *arguments: str | Path) -> None:
    try:
        done = subprocess.run(
            [*compiler, *_FLAGS, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env={**os.environ, "LC_ALL": "C", "ZIG_GLOBAL_CACHE_DIR": str(_cache_folder() / "zig")},
            timeout=_MAX_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise KernelSourceError.of("compile-too-slow", seconds=_MAX_SECONDS) from None
    if done.returncode:
        raise explained(done.stderr, sources)


def _cached(name: str, make: Callable[[Path], None]) -> Path:
    entry = _cache_folder() / name
    if entry.exists():
        entry.touch()
        return entry
    with _scratch(entry.parent) as scratch:
        make(scratch / name)
        (scratch / name).replace(entry)
    return entry


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """Room for one build. The entries that have gone unused the longest make way for it."""
    folder.mkdir(parents=True, exist_ok=True)
    entries = sorted(os.scandir(folder), key=_last_used)
    for entry in entries[:-_MAX_CACHED]:
        if entry.is_file():
            Path(entry).unlink(missing_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        yield Path(scratch)


def _last_used(entry: os.DirEntry[str]) -> float:
    try:
        return entry.stat().st_mtime
    except FileNotFoundError:  # another process has just removed it
        return 0


@cache
def _cache_folder() -> Path:
    usual = platformdirs.user_cache_path("softmax-course") / "ascendc"
    return usual if can_write(str(usual)) else Path(_temporary_cache().name)


@cache
def _temporary_cache() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="npulab-")


def _copy_of(path: Path, copies: Path) -> Path:
    """The copies lie as the files do, so that their includes find each other."""
    return copies / path.relative_to(path.anchor)


@cache
def _own_files() -> str:
    files = sorted([*_INCLUDE.rglob("*.h"), *_LINKED.glob("*.cpp")])
    return _digest(_FLAGS, [file.read_text(encoding="utf-8") for file in files])


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]
