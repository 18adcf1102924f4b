"""What a script gets from `import pypto`, the package that PyPTO Pro is part of."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from softmax_course.running.stand_ins.namespaces import missing


@contextmanager
def options(**_: Any) -> Iterator[None]:
    """Options for the vendor's compiler passes, as a decorator or a `with`. None applies here."""
    yield


def __getattr__(name: str) -> Any:
    raise missing(f"pypto.{name}")
