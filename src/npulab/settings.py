"""Options that apply to every kernel run inside a `with npulab.options(...)` block."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal

from npulab.errors import KernelError, KernelWarning

if TYPE_CHECKING:
    from npulab.trace import Run

_CHOICES = {"faults": ("raise", "warn", "tolerate"), "half_overflow": ("inf", "saturate")}


@dataclass(frozen=True)
class Options:
    #: "warn" reports each fault once and carries on, as far as a chip would.
    #: "tolerate" does so only for those that are harmless on a chip.
    faults: Literal["raise", "warn", "tolerate"] = "raise"
    #: "saturate" turns a float16 result's infinities into ±65,504, and its NaN into 0.
    half_overflow: Literal["inf", "saturate"] = "inf"
    #: Sets every order that hardware leaves open, such as that of float atomics.
    seed: int = 0
    #: Whether a long run shows a progress bar.
    progress: bool = True
    #: Called with the record of each finished launch.
    on_run: "Callable[[Run], None] | None" = None
    #: A dialect's chance to put a fault's advice in its own terms, before it is reported.
    reword: Callable[[KernelError], None] | None = field(default=None, repr=False)
    _warned: set[object] = field(default_factory=set, init=False, repr=False)


_DEFAULTS = Options()
_current: ContextVar[Options] = ContextVar("npulab_options", default=_DEFAULTS)
current = _current.get


@contextmanager
def options(**changes: Any) -> Iterator[None]:
    """Change `faults`, `half_overflow`, `seed`, `progress` or `on_run` for a block of code."""
    for name, accepted in _CHOICES.items():
        if name in changes and changes[name] not in accepted:
            raise ValueError(f"{name} must be one of {accepted}, not {changes[name]!r}.")
    seed = changes.get("seed", 0)
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise ValueError(f"seed must be a whole number, 0 or more, not {seed!r}.")
    chosen = replace(current(), **changes)
    if "faults" not in changes:
        object.__setattr__(chosen, "_warned", current()._warned)
    token = _current.set(chosen)
    try:
        yield
    finally:
        _current.reset(token)


def fault(error: KernelError) -> None:
    """Report a mistake that a chip would run past in silence."""
    chosen = current()
    if chosen.reword:
        chosen.reword(error)
    if chosen.faults == "raise" or (chosen.faults == "tolerate" and not error.harmless):
        raise error
    kind = (type(error), error.sites)
    if kind not in chosen._warned:
        chosen._warned.add(kind)
        warnings.warn(error.report, KernelWarning, stacklevel=2)
