"""Names for the operations that a dialect makes from a template."""

from collections.abc import Callable
from typing import Any, TypeVar

_Operation = TypeVar("_Operation", bound=Callable[..., Any])


def named(function: _Operation, name: str, doc: str) -> _Operation:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function
