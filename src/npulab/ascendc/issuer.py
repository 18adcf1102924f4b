"""What a call uses to issue its instructions, and the table of all the calls."""

from collections.abc import Callable
from math import prod
from typing import Any, TypeVar

from npulab.ascendc.facts import Facts
from npulab.ascendc.operands import Tensor
from npulab.diagnostics.errors import KernelSourceError, OutOfBoundsError, fault
from npulab.ir.hardware import Pipe, Space
from npulab.ir.program import Sync
from npulab.ir.steps import Instruction, Issued, Step, View
from npulab.isa.chips import A2
from npulab.runtime.unroll import Unroller
from npulab.sanitizer import bounds

_Lower = TypeVar("_Lower", bound=Callable[..., Any])
#: By the name in its record: `lower(issuer, *operands)`. If the program waits for an answer, it
#: returns the register that holds it. Equal records must give equal instructions.
CALLS: dict[str, Callable[..., View | None]] = {}


def lowers(name: str) -> Callable[[_Lower], _Lower]:
    def enlist(lower: _Lower) -> _Lower:
        CALLS[name] = lower
        return lower

    return enlist


class Issuer:
    """Collects the instructions of one call."""

    def __init__(self, core: Unroller, facts: Facts, name: str) -> None:
        self.core, self.facts, self.name, self.site = core, facts, name, core.site
        self.issued: list[Issued] = []

    def issue(self, instruction: Instruction, out: View, *sources: Any) -> None:
        """Issue an instruction, unless it has no elements or leaves the memory altogether."""
        step = Step(instruction, out, sources, self.site)
        if 0 in out.shape:
            return
        inside = [self.is_inside(view) for view in (out, *step.reads)]
        if all(inside) and bounds.check_step(step, self.core):
            self.issued.append(step)

    def barrier(self, pipe: Pipe | None = Pipe.V) -> None:
        """Between two instructions of one call. Those between calls are added for it."""
        self.issued.append(Sync("barrier", pipe, None, 0, self.site, automatic=True))

    def require_type(self, instruction: Instruction, tensor: Tensor) -> None:
        dtype, known = tensor.dtype.name, instruction.types_on(A2)
        if dtype not in known:
            fields = {"call": self.name, "dtype": dtype, "known": ", ".join(known)}
            raise KernelSourceError.of("ascendc-dtype-unsupported", self.site, **fields)

    def room_in(self, tensor: Tensor) -> int:
        """The elements from its start to the end of its buffer."""
        return int(self.core.bytes_of(tensor.buffer) - tensor.offset) // tensor.itemsize

    def is_inside(self, view: View) -> bool:
        """Reports it if it is not."""
        buffer = view.buffer
        if buffer.space is not Space.UB:
            return True
        size, end = self.core.bytes_of(buffer), view.first + view.reach
        if view.first >= 0 and end <= size:
            return True
        itemsize, sites = view.dtype.itemsize, (self.site, buffer.site)
        fields = {"call": self.name, "name": buffer.name, "size": size, "room": size // itemsize}
        in_bytes = "InitBuffer" in buffer.site.text and "sizeof" not in buffer.site.text
        # It would fit exactly if the number given to InitBuffer counted elements.
        if in_bytes and itemsize > 1 and abs(size - prod(view.shape)) < 32:
            fault(OutOfBoundsError.of("init-buffer-takes-bytes", *sites, end=end, **fields))
        else:
            span = {"first": view.first // itemsize, "last": end // itemsize - 1}
            fault(OutOfBoundsError.of("count-past-tensor", *sites, **span, **fields))
        return False
