"""One file's check, in a forked process with limits. This contains accidents; it is no sandbox."""

import ctypes
import errno
import json
import mmap
import os
import resource
import shutil
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import psutil

from softmax_course.exercises import check_file, identify, source
from softmax_course.grading.collection import files_under, readable
from softmax_course.processes import describe_exit

#: Waiting uses no CPU time, so the clock has a limit too: looser, as the machine may be busy.
CLOCK_FACTOR = 3
_MAX_NEIGHBOURS = 200
_MAX_WRITTEN_BYTES = 64 * 2**20
_MAX_REASON = 1000
_OUT_OF_MEMORY = ("MemoryError", "can't allocate memory", "bad_alloc")
_DISK_TROUBLE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO)
#: In place of a status: the disk failed before any of the learner's code ran.
_NO_SCRATCH = "no scratch"
_SPARE_BYTES = 2**20
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


@dataclass(frozen=True)
class Limits:
    #: Of CPU time.
    seconds: int
    #: On top of what torch and TileLang have taken.
    megabytes: int


class ScratchError(Exception):
    """The scratch disk cannot be written, so no verdict would be fair."""

    def __init__(self, why: str | None) -> None:
        super().__init__(
            f"Cannot write in the scratch folder {tempfile.tempdir or 'of this system'}: {why}. "
            "Free some room there, or set TMPDIR to a folder on another disk."
        )


@contextmanager
def _using_scratch() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ScratchError(error.strerror) from None


def require_room() -> None:
    """With a full disk, a right answer may fail in any way at all."""
    with _using_scratch(), tempfile.TemporaryFile() as probe:
        probe.write(bytes(_SPARE_BYTES))


class Trial:
    """Starts at once. Wait until it `is_over`, then `stop` it and `clean_up`."""

    def __init__(self, file: Path, limits: Limits) -> None:
        self._limits = limits
        self._deadline = time.monotonic() + CLOCK_FACTOR * limits.seconds
        with _using_scratch():
            self._scratch = tempfile.TemporaryDirectory(prefix="grade-", ignore_cleanup_errors=True)
        # Shared memory has no descriptor, so nothing that the learner prints can land in it.
        self._verdict = mmap.mmap(-1, 16 * _MAX_REASON)
        self.pid = os.fork()
        if self.pid == 0:
            try:
                self._run(file)
            finally:
                os._exit(1)
        self._verdict.madvise(mmap.MADV_DONTFORK)  # Later children get no part in it.

    def is_over(self) -> bool:
        # It stays a zombie until `stop`, so that its group's number cannot be given out again.
        ended = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        return ended is not None or time.monotonic() > self._deadline

    def stop(self) -> tuple[str, str]:
        """End the whole process group, and give the status and the reason."""
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        os.kill(self.pid, signal.SIGKILL)
        _, ending, usage = os.wait4(self.pid, 0)
        code = os.waitstatus_to_exitcode(ending)
        with suppress(ValueError):
            status, reason = json.loads(self._verdict[:].rstrip(b"\0"))
            if status == _NO_SCRATCH:
                raise ScratchError(reason)
            if status == "failed" and any(sign in reason for sign in _OUT_OF_MEMORY):
                reason = f"The code needs over {self._limits.megabytes:,} MB of memory. {reason}"
            return status, reason
        used, is_late = usage.ru_utime + usage.ru_stime, time.monotonic() > self._deadline
        return "failed", why_no_verdict(code, used, is_late, self._limits.seconds)

    def clean_up(self) -> None:
        self._verdict.close()
        self._scratch.cleanup()

    def _run(self, file: Path) -> None:
        os.setsid()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        end_with_parent(signal.SIGKILL)
        adopt_orphans()
        nothing = os.open(os.devnull, os.O_RDWR)
        # Every stream of the server's leads nowhere now. Closing would free numbers still in use.
        for descriptor in map(int, os.listdir("/proc/self/fd")):  # noqa: PTH208
            os.dup2(nothing, descriptor)

        pid, scratch = os.getpid(), Path(self._scratch.name)
        os.environ["HOME"] = os.environ["TMPDIR"] = tempfile.tempdir = str(scratch)
        copy = None
        try:
            copy = _copy_with_neighbours(file, scratch / "exercises")
            os.chdir(copy.parent)
            _impose(self._limits)
            result = check_file(copy)
            verdict: tuple[str, str] = result.status, result.reason[:_MAX_REASON]
        except BaseException as error:
            why = error.strerror if isinstance(error, OSError) else error
            reason = f"The check stopped. {type(error).__name__}: {why}".removesuffix(": ")
            verdict = "failed", reason[:_MAX_REASON]
            if copy is None and getattr(error, "errno", None) in _DISK_TROUBLE:
                verdict = _NO_SCRATCH, str(why)
        if os.getpid() == pid:  # The learner's code may have forked.
            self._verdict.write(json.dumps(verdict).encode())


def why_no_verdict(code: int, cpu_seconds: float, is_late: bool, limit: int) -> str:
    """The signal comes first: a crash is a crash, however long it took."""
    slow = "It may be right but slow: see --time-limit."
    if code == -signal.SIGXCPU or (code == -signal.SIGKILL and cpu_seconds >= limit):
        return f"The code had not finished after {limit} s of CPU time. {slow}"
    if code == -signal.SIGKILL and is_late:
        return f"The code had not finished after {CLOCK_FACTOR * limit} s. {slow}"
    return f"Python {describe_exit(code)} before the check was over."


def _copy_with_neighbours(file: Path, folder: Path) -> Path:
    """The file may import those near it, or write beside itself."""
    folder.mkdir()
    for path in islice(files_under(file.parent), _MAX_NEIGHBOURS):
        try:
            if path.stat().st_size <= source.MAX_BYTES:
                copy = folder / path.relative_to(file.parent)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)
        except OSError as error:
            if error.errno in _DISK_TROUBLE:
                raise
    task = identify(readable(file.name))
    copy = folder / (task.file if task else file.name)
    with file.open("rb") as original:
        copy.write_bytes(original.read(source.MAX_BYTES + 1))
    return copy


def _impose(limits: Limits) -> None:
    memory = psutil.Process().memory_info().vms + limits.megabytes * 2**20
    for kind, soft, hard in (
        (resource.RLIMIT_CPU, limits.seconds, limits.seconds + 1),
        (resource.RLIMIT_AS, memory, memory),
        (resource.RLIMIT_FSIZE, _MAX_WRITTEN_BYTES, _MAX_WRITTEN_BYTES),
        (resource.RLIMIT_CORE, 0, 0),
    ):
        with suppress(ValueError):  # The system's own limit is lower already.
            resource.setrlimit(kind, (soft, hard))


def end_with_parent(how: signal.Signals) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(how))


def adopt_orphans() -> None:
    """Become the parent of any descendant that loses its own, even one that left its group."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))


def end_strays(spare: set[int]) -> None:
    """End every child of this process but `spare`, and then the children that they leave to it."""
    while strays := {child.pid for child in psutil.Process().children()} - spare:
        for pid in strays:
            os.kill(pid, signal.SIGKILL)
        for pid in strays:
            os.waitpid(pid, 0)
