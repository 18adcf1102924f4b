"""Reads the program's records, whose form `include/npulab/recorder.h` defines."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from npulab.ascendc.operands import Tensor
from npulab.ascendc.rewriting import Sources
from npulab.diagnostics.errors import KernelArgumentError, KernelSourceError, UnsupportedError
from npulab.diagnostics.places import Site
from npulab.ir.dtypes import DTYPES
from npulab.ir.program import Buffer
from npulab.ir.steps import PerCore

_INTEGER, _NUMBER, _TEXT, _FIELDS, _LOCAL, _GLOBAL, _SITE = range(7)
_IN_THE_CUBE = -2


class Call(NamedTuple):
    name: str
    site: Site
    #: Whole numbers, NumPy scalars, texts, sites, tensors, and tuples of these.
    operands: tuple[Any, ...]


def split(records: bytes) -> Iterator[bytes]:
    """Each record begins with its length, in words."""
    words, start = memoryview(records).cast("q"), 0
    while start < len(words):
        stop = start + words[start]
        yield records[8 * start : 8 * stop]
        start = stop


class Reader:
    def __init__(self, texts: Sequence[str], sources: Sources) -> None:
        self._texts, self._sources = texts, sources
        self._site = lru_cache(None)(self._site_of)
        #: The launch's buffers in UB, and its tensors, by the program's numbers for them.
        self.buffers: dict[int, Buffer] = {}
        self.tensors: dict[int, Buffer] = {}

    def call(self, record: bytes, offsets: Iterator[PerCore]) -> Call:
        """It takes one of `offsets` for each operand in global memory."""
        _, name, file, line, function, *rest = memoryview(record).cast("q").tolist()
        words, site = iter(rest), self._site(file, line, function)
        operands = tuple(self._operand(tag, words, offsets, site) for tag in words)
        return Call(self._texts[name], site, operands)

    def _site_of(self, file: int, line: int, function: int) -> Site:
        return self._sources.site(self._texts[file], line, self._texts[function])

    def _operand(
        self, tag: int, words: Iterator[int], offsets: Iterator[PerCore], site: Site
    ) -> Any:
        first = next(words)
        if tag == _INTEGER:
            return first
        if tag == _TEXT:
            return self._texts[first]
        if tag == _SITE:
            return self._site(first, next(words), next(words))
        if tag == _FIELDS:
            return tuple(self._operand(next(words), words, offsets, site) for _ in range(first))
        dtype, number = DTYPES[self._texts[first]], next(words)
        if tag == _NUMBER:
            return np.array([number], np.int64).view(dtype)[0]
        if tag == _GLOBAL:
            if number < 0:
                raise KernelArgumentError.of("global-tensor-unset", site)
            return Tensor(self.tensors[number], next(offsets), dtype)
        if number == _IN_THE_CUBE:
            raise UnsupportedError.of("cube-memory", site)
        if number < 0:
            raise KernelSourceError.of("local-tensor-unset", site)
        offset, size = next(words), next(words) // dtype.itemsize
        freed = self._operand(next(words), words, offsets, site) or None
        return Tensor(self.buffers[number], offset, dtype, size, freed)
