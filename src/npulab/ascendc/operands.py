"""A call's tensors, and the patterns of bytes that an instruction takes from them."""

from typing import Any, NamedTuple, Self

import numpy as np

from npulab.diagnostics.places import Site
from npulab.ir.chip import BLOCK_BYTES
from npulab.ir.dtypes import DTYPES, Array
from npulab.ir.program import Buffer
from npulab.ir.steps import PerCore, View


class Tensor(NamedTuple):
    """A LocalTensor or a GlobalTensor: a place in a buffer, and the type that it is read as."""

    buffer: Buffer
    #: In bytes. In global memory it may differ between cores.
    offset: PerCore
    dtype: np.dtype[Any]
    #: What a LocalTensor's GetSize() gives.
    size: int = 0
    #: The line that gave it back to its queue, if one has.
    freed: Site | None = None

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def lanes(self) -> int:
        """Its elements in one 32-byte block."""
        return BLOCK_BYTES // self.itemsize

    def skipping(self, count: int) -> Self:
        return self._replace(offset=self.offset + count * self.itemsize, size=self.size - count)

    def read_as(self, dtype: str) -> Self:
        kind = DTYPES[dtype]
        return self._replace(dtype=kind, size=self.size * self.itemsize // kind.itemsize)

    def view(self, shape: tuple[int, ...], strides: tuple[int, ...]) -> View:
        """The strides count elements."""
        in_bytes = tuple(stride * self.itemsize for stride in strides)
        return View(self.buffer, self.offset, shape, in_bytes, self.dtype)

    def flat(self, count: int) -> View:
        return self.view((count,), (1,))

    def at(self, positions: Array) -> View:
        """The elements at these distances from its start, in this order."""
        shape = (int(positions.max(initial=-1)) + 1,)
        return View(self.buffer, self.offset, shape, (self.itemsize,), self.dtype, positions)
