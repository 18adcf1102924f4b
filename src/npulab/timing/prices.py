"""How long one instruction occupies its pipe, and how many bytes of global memory it moves."""

from dataclasses import dataclass
from math import prod

from npulab.chips import REPEAT_BYTES, Costs, whole_blocks
from npulab.core.steps import Instruction, Step, View
from npulab.program import Pipe

_WARP_THREADS = 32


@dataclass(frozen=True, eq=False)
class Composite(Instruction):
    """A vector instruction that stands for several of the chip's, or for none."""

    #: Kinds of work, each with how many passes it makes over the operands.
    parts: tuple[tuple[str, float], ...] = ()


def pipe_cycles(step: Step, costs: Costs) -> float:
    """The least time before the step's pipe can start another instruction."""
    instruction = step.instruction
    if instruction.pipe == Pipe.MTE2:
        return costs.load_interval
    if instruction.pipe == Pipe.MTE3:
        return costs.store_interval
    if instruction.pipe == Pipe.S:
        spaces = {view.buffer.space for view in (step.out, *step.reads)}
        if "gm" in spaces:
            return costs.get_value + costs.load_latency
        return costs.get_value if "ub" in spaces else costs.issue
    if instruction.work.startswith("thread"):
        return _thread_cycles(instruction, costs)
    parts = instruction.parts if isinstance(instruction, Composite) else ((instruction.work, 1),)
    return sum(passes * _vector_cycles(work, step, costs) for work, passes in parts)


def memory_bytes(step: Step) -> int:
    """A transfer moves each row in whole blocks; any other access moves just its elements."""
    total = 0
    for view in (step.out, *step.reads):
        if view.buffer.space != "gm":
            continue
        if step.instruction.work == "dma":
            *outer, columns = view.shape
            total += prod(outer) * whole_blocks(columns * view.dtype.itemsize)
        else:
            total += _bytes(view)
    return total


def _thread_cycles(instruction: Instruction, costs: Costs) -> float:
    each_warp = {
        "thread": costs.warp_arithmetic,
        "thread_special": _WARP_THREADS / costs.special_rate,
        "thread_warp": costs.warp_exchange,
    }.get(instruction.work, costs.warp_access)
    start = costs.thread_launch if instruction.work == "thread_launch" else 0
    return start + instruction.warps * each_warp


def _vector_cycles(work: str, step: Step, costs: Costs) -> float:
    """The largest operand sets the number of repeats, and a part of one costs as much as all."""
    largest = max((step.out, *step.reads), key=_bytes)
    if work == "reduce" and step.out.shape[-1:] == (1,) and largest.shape:
        *outer, columns = largest.shape
        return prod(outer) * _repeats(columns * largest.dtype.itemsize) * costs.reduce_repeat
    repeats = _repeats(_bytes(largest))
    if work in ("special", "cast"):
        rate = costs.special_rate if work == "special" else costs.cast_rate
        return repeats * (REPEAT_BYTES // largest.dtype.itemsize) / rate
    # A reduction down the columns lands here: it combines whole repeats, lane by lane.
    return repeats * (costs.brcb_repeat if work == "brcb" else costs.simple_repeat)


def _bytes(view: View) -> int:
    return view.size * view.dtype.itemsize


def _repeats(n_bytes: int) -> int:
    return -(-n_bytes // REPEAT_BYTES)
