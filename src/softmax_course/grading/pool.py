"""Checks many files at once. One server process imports TileLang, then forks for each file.

The server is a new interpreter because a fork is safe only where no threads have been started,
and so that nothing in the instructor's working folder can be imported.
"""

import gc
import json
import os
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Generator, Sequence
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

from npulab.toolchain import ToolchainError
from softmax_course.exercises import Result, identify, warm_up
from softmax_course.grading.collection import readable
from softmax_course.grading.trial import (
    Limits,
    ScratchError,
    Trial,
    adopt_orphans,
    end_strays,
    end_with_parent,
    require_room,
)
from softmax_course.processes import describe_exit

_POLL_SECONDS = 0.005
_THREAD_VARIABLES = ("OMP", "OPENBLAS", "MKL", "TVM")


class PoolError(RuntimeError):
    """The server stopped before every file had its result."""


def check_all(
    files: Sequence[Path], limits: Limits, jobs: int
) -> Generator[tuple[Path, Result], None, None]:
    """Each file with its result, as they finish. Closing this ends every process."""
    if not files:
        return
    request = {"files": [str(f.absolute()) for f in files], "limits": asdict(limits), "jobs": jobs}
    environment = os.environ | {f"{name}_NUM_THREADS": "1" for name in _THREAD_VARIABLES}
    environment |= {"PYTHONHASHSEED": "0", "TORCH_DEVICE_BACKEND_AUTOLOAD": "0"}
    with _file_in_memory() as stdin, _file_in_memory() as log:
        stdin.write(json.dumps(request).encode())
        stdin.seek(0)
        with subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=log,
            cwd="/",
            env=environment,
            start_new_session=True,  # Ctrl-C comes to us alone, and we pass it on.
        ) as server:
            assert server.stdout
            try:
                for line in server.stdout:
                    index, status, reason = json.loads(line)
                    yield files[index], Result(files[index].name, status, reason)
                server.wait()
            finally:
                server.terminate()
                server.wait()
        if server.returncode:
            log.seek(0)
            last_words = log.read().decode(errors="replace").strip().rpartition("\n")[2]
            if server.returncode == os.EX_IOERR:
                raise PoolError(last_words)
            ending = f"The checker {describe_exit(server.returncode)}. {last_words}".strip()
            raise PoolError(f"{ending}\n`softmax-course doctor` checks the install.")


def _file_in_memory() -> BinaryIO:
    """It must work when the disk is full, to say so."""
    return os.fdopen(os.memfd_create("grade"), "w+b")


def _serve() -> None:
    end_with_parent(signal.SIGTERM)
    request = json.load(sys.stdin)
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Libraries print as they are imported.
    require_room()
    warm_up()
    if any(
        (task := identify(readable(Path(file).name))) and task.endings for file in request["files"]
    ):
        import_module("npulab.ascendc.compiler").warm_up()  # without a compiler, no verdict is fair
    import_module("softmax_kernels")  # Once it is imported, no learner's file can stand in for it.
    gc.freeze()  # or each child's collector would touch, and so copy, every page
    adopt_orphans()

    # Stopping waits for the end of a round, so that it never leaves a process unaccounted for.
    stops: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: stops.append(number))
    waiting, limits = deque(enumerate(request["files"])), Limits(**request["limits"])
    running: dict[int, Trial] = {}
    try:
        while (waiting or running) and not stops:
            while waiting and len(running) < request["jobs"]:
                index, file = waiting.popleft()
                running[index] = Trial(Path(file), limits)
            time.sleep(_POLL_SECONDS)
            for index in [index for index, trial in running.items() if trial.is_over()]:
                verdict = running[index].stop()
                trial = running.pop(index)
                end_strays(spare={other.pid for other in running.values()})
                trial.clean_up()
                if verdict[0] == "failed":
                    require_room()
                print(json.dumps([index, *verdict]), file=answers, flush=True)
    finally:
        end_strays(spare=set())
        for trial in running.values():
            trial.clean_up()
    if stops:
        sys.exit("It was told to stop.")


if __name__ == "__main__":
    try:
        _serve()
    except (ScratchError, ToolchainError) as error:
        print(error, file=sys.stderr)
        sys.exit(os.EX_IOERR)
