"""How many bytes of global memory an instruction moves."""

from math import prod

from npulab.ir.chip import whole_blocks
from npulab.ir.hardware import TRANSFER_PIPES, Space
from npulab.ir.steps import Step


def memory_bytes(step: Step) -> int:
    """A transfer moves each row in whole blocks; any other access moves just its elements."""
    total = 0
    for view in (step.out, *step.reads):
        if view.buffer.space != Space.GM:
            continue
        if step.instruction.pipe in TRANSFER_PIPES:
            *outer, columns = view.shape
            total += prod(outer) * whole_blocks(columns * view.dtype.itemsize)
        else:
            total += view.n_bytes
    return total
