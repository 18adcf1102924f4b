"""A region whose start and extent have values, and the byte patterns made from it."""

from dataclasses import replace
from math import prod
from typing import NamedTuple

from npulab.ir.dtypes import DTYPES, Array
from npulab.ir.program import Buffer
from npulab.ir.steps import PerCore, View


class Tile(NamedTuple):
    buffer: Buffer
    #: The whole buffer's shape, with any symbolic length filled in.
    shape: tuple[int, ...]
    start: tuple[PerCore, ...]
    extent: tuple[int, ...]

    @property
    def size(self) -> int:
        return prod(self.extent)

    @property
    def itemsize(self) -> int:
        return self.buffer.itemsize

    def view(self, shape: tuple[int, ...], strides: tuple[int, ...], skip: int = 0) -> View:
        """Elements from `skip` elements past the tile's start. The strides count elements."""
        offset: PerCore = 0
        for length, index in zip(self.shape, self.start, strict=True):
            offset = offset * length + index
        size = self.itemsize
        return View(
            self.buffer,
            (offset + skip) * size,
            shape,
            tuple(stride * size for stride in strides),
            DTYPES[self.buffer.dtype],
        )

    def flat(self, count: int | None = None) -> View:
        """Consecutive elements from the tile's start, as most vector instructions take them."""
        return self.view((self.size if count is None else count,), (1,))

    def flat_as(self, dtype: str, count: int) -> View:
        """The same bytes, read as `count` elements of another dtype."""
        kind = DTYPES[dtype]
        return replace(self.flat(count), dtype=kind, strides=(kind.itemsize,))

    def at(self, positions: Array) -> View:
        """The elements at these distances from the tile's start, in this order."""
        return replace(self.flat(int(positions.max(initial=-1)) + 1), picks=positions)

    def box(self) -> View:
        """Exactly the elements that the slice names."""
        strides = tuple(prod(self.shape[axis + 1 :]) for axis in range(len(self.shape)))
        return self.view(self.extent, strides)
