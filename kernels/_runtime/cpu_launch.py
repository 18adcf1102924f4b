"""Compiles the `cpu` kernel on first use, keeps it on disk, and runs it on torch's threads.

TileLang is imported only to compile, so a process that finds the kernel on disk starts at once.
"""

import contextlib
import ctypes
import functools
import hashlib
import importlib
import importlib.metadata
import os
import platform
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch

_HOW_TO_INSTALL = (
    "Install g++ with `sudo apt install g++` (Debian, Ubuntu, WSL2), `sudo dnf install gcc-c++` "
    "(Fedora, openEuler) or `conda install -c conda-forge cxx-compiler`, or set CXX to the path "
    "of a C++ compiler that has OpenMP."
)

_KERNEL_MODULES = ("cpu_vector", "cpu")  # in the order of their imports

# Never -ffast-math: the kernel relies on infinities, NaN and the order of its additions.
_FLAGS = (
    "-std=c++17",
    "-O3",
    "-fopenmp",
    "-fPIC",
    "-fvisibility=hidden",
    "-fno-trapping-math",  # lets a select become a vector mask
    "-fno-strict-aliasing",  # T.reinterpret is printed as a pointer cast
    "--param=max-completely-peel-times=8",  # or GCC unrolls reduce_lanes into scalar code
    *(
        ("-march=native", "-mprefer-vector-width=512")
        if platform.machine() == "x86_64"
        else ("-mcpu=native",)
    ),
)

# TileLang's own `tl.cpu_parallel` leaves a grid serial if it prefetches, or stores to a tensor in
# two places. OpenMP here is the runtime that torch has loaded, so the two share their threads.
_ENTRY_POINT = """
extern "C" inline __attribute__((always_inline)) int32_t prefetch_line(ELEMENT* address) {
  __builtin_prefetch(address);
  return 0;
}

extern "C" __attribute__((visibility("default")))
void launch(ELEMENT* x, ELEMENT* y, int64_t n_rows, int64_t n_cols, int64_t threads) {
  #pragma omp parallel for num_threads(threads) if (n_rows > 1)
  for (int64_t thread = 0; thread < threads; ++thread) {
    int64_t first = n_rows * thread / threads, end = n_rows * (thread + 1) / threads;
    softmax_kernel(x + first * n_cols, y + first * n_cols, n_cols, end - first);
  }
}
"""

_Launch = Callable[[int, int, int, int, int], None]


def cpu_compiler() -> str | None:
    """The path of the C++ compiler: the one that CXX names if it is set, else one on PATH."""
    chosen = os.environ.get("CXX")
    names = [chosen] if chosen else ["g++", "clang++", "c++"]
    return next(filter(None, map(shutil.which, names)), None)


def run(x: torch.Tensor, out: torch.Tensor) -> None:
    """Write the softmax of each row of `x` to `out`, which may be `x`.

    The caller ensures that both are contiguous, non-empty 2-D CPU tensors of one shape and dtype:
    float32, float16 or bfloat16.
    """
    launch = _load(str(x.dtype).removeprefix("torch."))
    n_rows, n_cols = x.shape
    launch(x.data_ptr(), out.data_ptr(), n_rows, n_cols, torch.get_num_threads())


@functools.cache
def _load(dtype: str) -> _Launch:
    compiler = cpu_compiler()
    if compiler is None:
        chosen = os.environ.get("CXX")
        cause = f"CXX is {chosen!r}, which is not a program" if chosen else "none is on PATH"
        raise RuntimeError(f"The cpu kernel needs a C++ compiler, and {cause}. {_HOW_TO_INSTALL}")

    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser().absolute()
    entry = cache / "softmax-course" / f"cpu-{dtype}-{_fingerprint(compiler)}.so"
    with contextlib.suppress(OSError):  # a missing or unloadable entry is compiled again
        if _is_intact(entry):
            return _open(entry)

    with _build_directory(entry.parent) as directory:
        library = Path(directory) / entry.name
        _compile(compiler, dtype, library)
        _seal(library)
        launch = _open(library)
        with contextlib.suppress(OSError):  # with a read-only cache, each process compiles
            library.replace(entry)  # atomic, so another process sees all of the file or none
    return launch


def _fingerprint(compiler: str) -> str:
    """A digest of everything that the machine code depends on."""
    here = Path(__file__)
    files = [here, *(here.parents[1] / f"{name}.py" for name in _KERNEL_MODULES)]
    # The predefined macros name the compiler's version and each instruction set of this CPU.
    macros = sorted(_call_compiler(compiler, "", "-E", "-dM").splitlines())
    parts = (importlib.metadata.version("tilelang"), macros, [f.read_bytes() for f in files])
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def _seal(library: Path) -> None:
    """Append a checksum, which the loader ignores. Loading a damaged library can crash Python."""
    code = library.read_bytes()
    library.write_bytes(code + hashlib.sha256(code).digest())


def _is_intact(library: Path) -> bool:
    content, size = library.read_bytes(), hashlib.sha256().digest_size
    return hashlib.sha256(content[:-size]).digest() == content[-size:]


def _build_directory(cache: Path) -> tempfile.TemporaryDirectory[str]:
    try:
        cache.mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(dir=cache)
    except OSError:
        return tempfile.TemporaryDirectory()


def _open(library: Path) -> _Launch:
    launch = ctypes.CDLL(str(library)).launch
    launch.argtypes = [ctypes.c_void_p] * 2 + [ctypes.c_int64] * 3
    launch.restype = None
    return launch


def _compile(compiler: str, dtype: str, library: Path) -> None:
    from tilelang.env import TILELANG_TEMPLATE_PATH

    element = "float" if dtype == "float32" else "uint16_t"
    source = cpu_source(dtype) + _ENTRY_POINT.replace("ELEMENT", element)
    _call_compiler(compiler, source, f"-I{TILELANG_TEMPLATE_PATH}", "-shared", "-o", str(library))


def cpu_source(dtype: str) -> str:
    """The C++ that TileLang writes for the kernel, for "float32", "float16" or "bfloat16"."""
    import tilelang
    from tilelang.backend.target import determine_target

    # The cache is keyed by the files, which may have been edited since they were imported.
    *_, kernel = (
        importlib.reload(importlib.import_module(f"softmax_kernels.{name}"))
        for name in _KERNEL_MODULES
    )
    config = {
        "tl.disable_safe_memory_legalize": True,  # the loops keep in bounds; a prefetch need not
        "tirx.disable_vectorize": True,  # left to the C++ compiler, which knows this CPU
    }
    target = determine_target("c", return_object=True)
    with tilelang.transform.PassContext(opt_level=3, config=config), target:
        return str(tilelang.lower(kernel.build(dtype), target="c", target_host="c").kernel_source)


def _call_compiler(compiler: str, source: str, *arguments: str) -> str:
    command = [compiler, *_FLAGS, "-x", "c++", "-", *arguments]
    done = subprocess.run(command, input=source, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        raise RuntimeError(
            f"{compiler} could not compile the cpu kernel:\n{done.stderr[:2000].strip()}\n"
            f"If the compiler is at fault: {_HOW_TO_INSTALL}"
        )
    return done.stdout
