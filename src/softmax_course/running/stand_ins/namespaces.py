"""Small stand-ins for the vendors' sub-modules."""

from types import ModuleType
from typing import Any

from npulab import UnsupportedError


def nothing(*_: Any, **__: Any) -> None:
    """Stands in for a call that has no work to do here, such as clearing the kernel cache."""


def missing(name: str) -> Exception:
    if name.rpartition(".")[2].startswith("__"):
        return AttributeError(name)
    return UnsupportedError.of("script-call-unsupported", name=name)


def namespace(name: str, /, **members: Any) -> ModuleType:
    """A module with these members, which refuses any other by name."""

    def refuse(attribute: str) -> Any:
        raise missing(f"{name}.{attribute}")

    module = ModuleType(name)
    vars(module).update(members, __getattr__=refuse)
    return module


def refusal(code: str, name: str) -> Any:
    """A function that may be imported, but not called."""

    def refuse(*_: Any, **__: Any) -> Any:
        raise UnsupportedError.of(code, name=name)

    return refuse
