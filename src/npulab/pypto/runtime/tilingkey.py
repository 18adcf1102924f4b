"""Tiling keys: constants that a launch chooses, and for which the kernel is compiled."""

from collections.abc import Iterable
from typing import Any

from npulab.diagnostics.errors import KernelArgumentError, KernelSourceError
from npulab.diagnostics.places import Site

__all__ = ["TilingKeyField"]
#: Source: pypto, `runtime/tilingkey.py`.
_KEY_BITS = 64


class TilingKeyField:
    """One constant, with the values that it may take. Its bits must be able to number them."""

    def __init__(self, *, bits: int, values: Iterable[int]) -> None:
        self.bits, self.values = bits, tuple(values)


class _Schema:
    """The class that is given as `pl.jit(tiling_key=)`."""

    def __init__(self, kind: Any, site: Site) -> None:
        members = vars(kind) if isinstance(kind, type) else {}
        self._kind, self._site = kind, site
        self._fields = {name: f for name, f in members.items() if isinstance(f, TilingKeyField)}
        for name, field in self._fields.items():
            distinct = {each for each in field.values if type(each) is int}
            if field.bits < 1 or not 0 < len(distinct) == len(field.values) <= 2**field.bits:
                raise KernelSourceError.of(
                    "tiling-key-field", site, name=name, bits=field.bits, values=str(field.values)
                )
        bits = sum(field.bits for field in self._fields.values())
        if not 0 < bits <= _KEY_BITS:
            raise KernelSourceError.of("tiling-key-bits", site, bits=bits, limit=_KEY_BITS)

    def checked(self, key: Any) -> dict[str, int]:
        if not isinstance(key, dict) or key.keys() != self._fields.keys():
            example = {name: field.values[0] for name, field in self._fields.items()}
            raise KernelArgumentError.of("tiling-key-missing", self._site, example=str(example))
        for name, field in self._fields.items():
            if key[name] not in field.values:
                raise KernelArgumentError.of(
                    "tiling-key-value",
                    self._site,
                    name=name,
                    given=repr(key[name]),
                    values=str(list(field.values)),
                )
        is_valid = getattr(object.__new__(self._kind), "is_valid", None)
        if is_valid and not is_valid(tuple(key[name] for name in self._fields)):
            raise KernelArgumentError.of("tiling-key-invalid", self._site, key=str(key))
        return dict(key)
