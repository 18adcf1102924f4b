"""What the program tells of a launch: its cores, its tensors and its UB map, by their names."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from npulab.ascendc.child import Child
from npulab.ascendc.records import Call, Reader, split
from npulab.ascendc.rewriting import Sources
from npulab.ir.chip import whole_blocks
from npulab.ir.dtypes import DTYPES, Array
from npulab.ir.hardware import Space
from npulab.ir.layout import Layout, Placement
from npulab.ir.program import Buffer

#: TPipe may hand out all of it. Source: asc-devkit, `Vector_logical_arch.md`.
UB_BYTES = 192 * 1024
#: How the line that makes a buffer names it.
_NAMINGS = (
    re.compile(r"InitBuffer\s*\(\s*(?:\w+(?:->|\.))*([^,\s]+)"),
    re.compile(r"PopStackBuffer\b[^(]*\(\s*(\w+)"),
    re.compile(r"LocalTensor\s*<[^;=]*>\s+(\w+)\s*[({]"),
    re.compile(r"(\w+)\s*=[^;]*(?:Alloc|LocalTensor)\b"),
)


@dataclass(frozen=True)
class GrowingLayout(Layout):
    """Of a core that may ask for more buffers after its first instructions have been executed."""

    @cached_property
    def spans(self) -> dict[Buffer, tuple[int, int]]:
        return dict.fromkeys(self.of, (0, self.capacity))

    def add(self, placement: Placement) -> None:
        self.of[placement.buffer] = placement
        self.spans[placement.buffer] = (0, self.capacity)


@dataclass
class Facts:
    child: Child
    sources: Sources
    #: By their offsets in global memory, the shapes and dtypes of the tensors that we put there.
    given: dict[int, tuple[tuple[int, ...], str]]
    #: Each buffer's place, and the first core that has it.
    placements: dict[Placement, int] = field(default_factory=dict)
    #: Each tensor's bytes. Like the chip's allocator, we leave room to the end of a block.
    memory: dict[Buffer, Array] = field(default_factory=dict)
    offsets: dict[Buffer, int] = field(default_factory=dict)
    growing: GrowingLayout | None = None

    def __post_init__(self) -> None:
        self.reader = Reader(self.child.texts, self.sources)

    def learn(self, records: bytes) -> None:
        for record in split(records):
            call = self.reader.call(record, iter(()))
            learn: dict[str, Any] = {
                "Launch": self._launch,
                "Tensor": self._tensor,
                "Buffer": self._buffer,
            }
            learn[call.name](call, *call.operands)

    def layout(self, core: int | None = None) -> Layout:
        """Of all the cores together, or of the first core that has any buffer."""
        chosen = [each for each, first in self.placements.items() if core in (None, first)]
        return Layout(tuple(chosen), UB_BYTES)

    def _launch(self, call: Call, name: str, n_cores: int) -> None:
        definition = self.sources.kernel(name)
        self.name, self.n_cores = name, n_cores
        self.site = definition.site if definition else call.site
        self._parameters = dict(enumerate(definition.parameters if definition else ()))

    def _tensor(
        self, call: Call, number: int, offset: int, n_bytes: int, dtype: str, position: int
    ) -> None:
        name = self._parameters.get(position, f"allocation_{number}")
        shape, dtype = self.given.get(offset, ((-(-n_bytes // DTYPES[dtype].itemsize),), dtype))
        tensor = self.reader.tensors[number] = Buffer(name, shape, dtype, Space.GM, self.site)
        self.memory[tensor] = self.child.memory[offset : offset + whole_blocks(n_bytes)]
        self.offsets[tensor] = offset

    def _buffer(
        self, call: Call, number: int, address: int, size: int, dtype: str, slot: int, core: int
    ) -> None:
        named = next(filter(None, (each.search(call.site.text) for each in _NAMINGS)), None)
        name = (named[1] if named else "scratch") + (f"[{slot}]" if slot >= 0 else "")
        shape = (size // DTYPES[dtype].itemsize,)
        buffer = Buffer(name, shape, dtype, Space.UB, call.site, address, hidden=not named)
        self.reader.buffers[number] = buffer
        self.placements[placement := Placement(buffer, address, size)] = core
        if self.growing:
            self.growing.add(placement)
