"""How soon Ascend C gives a result."""

import multiprocessing
import os
import statistics
import tempfile
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.resources import files
from pathlib import Path
from shutil import copytree

import torch

import npulab.ascendc as ac
import softmax_kernels as sk
from npulab.ascendc.compiler import find_compiler
from npulab.toolchain import ToolchainError
from softmax_course.bench import Figure, best_times, check, tensors, threads

_KERNELS = Path(str(files(sk))) / "ascendc"


def ascend_c() -> Iterator[Figure]:
    try:
        find_compiler()
    except ToolchainError:
        yield Figure("Ascend C", "not measured: no C++ compiler; see `softmax-course doctor`")
        return
    seconds = statistics.median([_run_edited() for _ in range(4)][1:])
    measure = "Ascend C online, newly edited, 256×1024: call to result"
    yield Figure(measure, f"{seconds:.2f} s", "≤ 1", seconds <= 1)

    with (
        tempfile.TemporaryDirectory() as cache,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh,
    ):
        seconds = fresh.submit(_run_operator, cache).result()
    measure = "Ascend C operator project, from cold: call to result"
    yield Figure(measure, f"{seconds:.2f} s", "≤ 2", seconds <= 2)

    x, y = tensors(8192, 4096)
    runs = [partial(sk.softmax, x, kernel=name, out=y) for name in ("online", "ascendc")]
    with threads(1):
        tilelang, cpp = best_times(*runs, rounds=3)
    check(y[::64], x[::64], "ascendc")
    yield Figure(
        "virtual core, ascendc, 8192×4096, all checks on",
        f"{cpp / tilelang:.1f} × online's time ({1e3 * cpp:.0f} ms, {1e3 * tilelang:.0f} ms)",
        "≤ 3",
        cpp <= 3 * tilelang,
    )


def _run_edited() -> float:
    """Seconds from a file that no cache has seen to its result."""
    x, y = tensors(256, 1024)
    with tempfile.TemporaryDirectory() as scratch:
        file = copytree(_KERNELS, Path(scratch, "ascendc")) / "online.cpp"
        edited = f"#define DTYPE_X float  // {uuid.uuid4()}\n{file.read_text(encoding='utf-8')}"
        file.write_text(edited, encoding="utf-8")
        start = time.perf_counter()
        ac.load(file).softmax[8](x, y, *x.shape, x.shape[1])
        seconds = time.perf_counter() - start
    check(y, x, "ascendc")
    return seconds


def _run_operator(cache: str) -> float:
    os.environ["XDG_CACHE_HOME"] = cache
    pairs, _ = tensors(16_384, 2)
    a, b = pairs.T.contiguous()
    start = time.perf_counter()
    y = ac.load(_KERNELS / "PairSoftmax")(a, b)
    seconds = time.perf_counter() - start
    torch.testing.assert_close(y, torch.softmax(pairs, -1)[:, 0])
    return seconds
