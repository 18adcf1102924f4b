"""A copy of a kernel with a few words changed, so that a lesson can break it or mend it."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from npulab import source


def edited(build: Callable[..., Any], changes: Mapping[str, str]) -> Callable[..., Any]:
    """`build`, compiled again after each key, which must occur once, is replaced by its value."""
    original = inspect.unwrap(build)
    lines, first = inspect.getsourcelines(original)
    text = "".join(lines)
    for old, new in changes.items():
        if text.count(old) != 1:
            raise ValueError(
                f"{old!r} occurs {text.count(old)} times in {original.__name__}. "
                "Quote a piece of its source that occurs exactly once."
            )
        text = text.replace(old, new)

    # TileLang reads the source again by file name. Reports keep that name and the line numbers.
    text = "\n" * (first - 1) + text
    file = source.register(text, original.__code__.co_filename.lstrip("/"))
    namespace = dict(original.__globals__)
    source.execute(text, file, namespace)
    result: Callable[..., Any] = namespace[original.__name__]
    return result
