"""The values of register (`vf.`) code: vector registers, masks, and places in tiles."""

from dataclasses import dataclass
from typing import Any

from npulab.diagnostics.catalogue import Text
from npulab.ir.dtypes import DTYPES
from npulab.ir.hardware import Pipe, Space
from npulab.ir.program import Buffer, Op
from npulab.ir.steps import View
from npulab.isa.registers.forms import lanes_of
from npulab.isa.registers.moves import RENAME
from npulab.pypto.builder import builder
from npulab.pypto.tiles import TileValue
from npulab.runtime.unroll import Unroller


class Register:
    """256 bytes, in lanes of one dtype."""

    def __init__(self, dtype: str) -> None:
        build, kind = builder(), DTYPES[dtype]
        shape = (lanes_of(kind),)
        buffer = Buffer(build.target, shape, dtype, Space.REGISTER, build.site, hidden=True)
        self.dtype, self.view = dtype, View(buffer, 0, shape, (kind.itemsize,), kind)
        self.description = Text("value.register", dtype=dtype)

    def take(self, source: "Register") -> "Register":
        """Copy another's lanes. A compiler would only rename it, so this costs nothing."""

        def lower(core: Unroller) -> None:
            core.issue(RENAME, self.view, source.view)

        builder().emit(Op("vf.move", Pipe.V, lower, (), builder().site))
        return self


@dataclass(frozen=True, eq=False)
class Mask:
    """Lanes of `width` bits: those of a pattern, or else the first `count`."""

    width: int
    pattern: str = ""
    count: Any = 0

    description = Text("value.mask")


@dataclass(frozen=True, eq=False)
class Address:
    """`tile + offset`, which counts elements."""

    tile: TileValue
    offset: Any

    description = Text("value.address")
