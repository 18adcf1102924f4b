"""The learner's side of the contract: functions that the checks call by name."""

import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from softmax_course.exercises.catalog import identify
from softmax_course.exercises.guard import time_limit
from softmax_course.exercises.result import Rejected


@dataclass(frozen=True)
class Submission:
    names: Mapping[str, Any]
    #: The name that the checked file was compiled under; None for functions from a cell.
    file: str | None = None

    def call(self, name: str, *args: Any) -> Any:
        function = self.names.get(name)
        if not callable(function):
            raise Rejected(
                f"There is no function `{name}`.",
                "The checker calls it by that name. Keep the `def` line as it was handed out.",
            )
        with time_limit():
            return function(*args)

    def call_own(self, name: str, *args: Any) -> Any:
        """As `call`, for plain Python: no code of the course's kernels or solutions may run."""
        files: set[str] = set()
        profiler: Callable[..., Any] | None = sys.getprofile()
        sys.setprofile(lambda frame, *_: files.add(frame.f_code.co_filename))
        try:
            answer = self.call(name, *args)
        finally:
            sys.setprofile(profiler)
        self.refuse_borrowed(files)
        return answer

    def refuse_borrowed(self, files: Iterable[str], lent: Iterable[str] = ()) -> None:
        """Reject code from the course's kernels, other than the files `lent`, or its solutions."""
        spec = find_spec("softmax_kernels")
        kernels = Path(spec.origin).resolve().parent if spec and spec.origin else None
        for file in sorted(set(files) - {self.file}):
            path = Path(file).resolve()
            from_kernels = path.parent == kernels and path.name not in lent
            if from_kernels or (
                identify(path) and path.parent.name != "exercises" and path.exists()
            ):
                raise Rejected(
                    f"The work is done by the course's own {path.name}.",
                    "Read it as much as you like, then write the code in your own file.",
                )
