"""Runs a script as `python SCRIPT` would, and notes every mistake in its kernels."""

import builtins
import linecache
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType, TracebackType
from typing import Any
from unittest.mock import patch

import npulab
from npulab import KernelError, KernelWarning, source
from npulab.diagnostics.places import Site
from npulab.runtime.kernel import Kernel
from npulab.runtime.run import Run
from softmax_course.running import imports
from softmax_course.running.ownership import COURSE_PACKAGES, is_learners, package_of
from softmax_course.running.replacing import replaced
from softmax_course.running.stand_ins import device, profiler


@dataclass
class Outcome:
    status: int = 0
    #: The errors that reached the script, whether or not it caught them.
    errors: list[KernelError] = field(default_factory=list)
    #: The text of each warning about a kernel.
    warnings: list[str] = field(default_factory=list)
    #: The traceback, if the script stopped on an error of its own.
    crash: str = ""


def run_script(
    script: Path,
    args: Sequence[str] = (),
    faults: str = "raise",
    on_run: Callable[[Run], None] | None = None,
) -> Outcome:
    """Run it in this process, print what went wrong, and leave torch and `sys` as they were."""
    outcome, ending = Outcome(), None
    with (
        _as_main(script, args) as main,
        _plain_warnings(outcome.warnings),
        _errors_noted() as noted,
        npulab.options(faults=faults, on_run=on_run),
        device.virtual_npu(),
        imports.redirected(),
        patch.object(Kernel, "get_profiler", profiler.get_profiler, create=True),
    ):
        try:
            text = source.read(script)
            source.execute(text, source.register_in_place(text, script), main)
        except (Exception, SystemExit) as error:
            ending = error
    sys.stdout.flush()

    outcome.errors = [error for error in noted.values() if _learners_line(error)]
    for found in outcome.errors:
        found.sites = found.sites or _learners_line(found)
        print(found.report, file=sys.stderr)
    if isinstance(ending, SystemExit):
        outcome.status = _exit_status(ending.code)
    elif ending and not any(cause in outcome.errors for cause in _chain(ending)):
        for cause in _chain(ending):
            cause.__traceback__ = _without_our_frames(cause.__traceback__)
        outcome.status, outcome.crash = 1, "".join(traceback.format_exception(ending))
        print(outcome.crash, end="", file=sys.stderr)
    outcome.status = outcome.status or int(bool(outcome.errors))
    return outcome


@contextmanager
def _as_main(script: Path, args: Sequence[str]) -> Iterator[dict[str, Any]]:
    main = ModuleType("__main__")
    vars(main).update(__file__=str(script.absolute()), __builtins__=builtins)
    linecache.checkcache()
    earlier, sys.modules["__main__"] = sys.modules["__main__"], main
    try:
        with (
            replaced(sys, argv=[str(script), *args]),
            source.neighbours_importable(script, first=True, forget=is_learners),
        ):
            yield vars(main)
    finally:
        sys.modules["__main__"] = earlier


@contextmanager
def _plain_warnings(seen: list[str]) -> Iterator[None]:
    """Print each warning about a kernel once, without a line of ours, whatever the filters say."""
    warn = warnings.warn

    def report(message: Any, category: Any = None, stacklevel: int = 1, *a: Any, **k: Any) -> None:
        if category is not KernelWarning:
            warn(message, category, stacklevel + 1, *a, **k)
        elif message not in seen:
            seen.append(message)
            print(f"Warning: {message}", file=sys.stderr)

    with warnings.catch_warnings(), patch.object(warnings, "warn", report):
        yield


@contextmanager
def _errors_noted() -> Iterator[dict[object, KernelError]]:
    """Keep the errors that are made, so that an `except` in the script cannot hide one."""
    noted: dict[object, KernelError] = {}
    initialise = KernelError.__init__

    def note(error: KernelError, *args: Any, **kwargs: Any) -> None:
        initialise(error, *args, **kwargs)
        kind = (type(error), error.summary, error.sites)
        if kind not in noted or not _learners_line(noted[kind]):
            noted[kind] = error

    with patch.object(KernelError, "__init__", note):
        yield noted


def _learners_line(error: BaseException) -> tuple[Site, ...]:
    """The innermost line of the learner's that the error passed through, if any."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if is_learners(frame.f_globals):
            return (Site.at(frame.f_code.co_filename, line, frame.f_code.co_name),)
    return ()


def _chain(error: BaseException | None) -> list[BaseException]:
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


def _without_our_frames(entry: TracebackType | None) -> TracebackType | None:
    entries = []
    while entry is not None:
        entries.append(entry)
        entry = entry.tb_next
    for kept in reversed(entries):
        if package_of(kept.tb_frame.f_globals) not in COURSE_PACKAGES:
            entry = TracebackType(entry, kept.tb_frame, kept.tb_lasti, kept.tb_lineno)
    return entry


def _exit_status(code: object) -> int:
    if code is None or isinstance(code, int):
        return code or 0
    print(code, file=sys.stderr)
    return 1
