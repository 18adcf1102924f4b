"""The prices that instructions have: how long each occupies its pipe, in modelled cycles."""

from math import prod

from npulab.ir.chip import REPEAT_BYTES, Costs
from npulab.ir.hardware import Space
from npulab.ir.steps import Price, Step, View

WARP_THREADS = 32


def load(step: Step, costs: Costs) -> float:
    return costs.load_interval


def store(step: Step, costs: Costs) -> float:
    return costs.store_interval


def scalar(step: Step, costs: Costs) -> float:
    spaces = {view.buffer.space for view in (step.out, *step.reads)}
    if Space.GM in spaces:
        return costs.get_value + costs.load_latency
    return costs.get_value if Space.UB in spaces else costs.issue


# The vector unit. The largest operand sets the number of repeats; part of one costs as much as all.


def simple(step: Step, costs: Costs) -> float:
    return _repeats(_largest(step).n_bytes) * costs.simple_repeat


def brcb(step: Step, costs: Costs) -> float:
    return _repeats(_largest(step).n_bytes) * costs.brcb_repeat


def special(step: Step, costs: Costs) -> float:
    return _lanes(step) / costs.special_rate


def cast(step: Step, costs: Costs) -> float:
    return _lanes(step) / costs.cast_rate


def reduce(step: Step, costs: Costs) -> float:
    largest = _largest(step)
    if step.out.shape[-1:] != (1,) or not largest.shape:
        return simple(step, costs)  # down the columns, it combines whole repeats lane by lane
    *outer, columns = largest.shape
    return prod(outer) * _repeats(columns * largest.dtype.itemsize) * costs.reduce_repeat


def reduce_groups(step: Step, costs: Costs) -> float:
    return _repeats(_largest(step).n_bytes) * costs.reduce_repeat


def passes(n_simple: float, n_special: float = 0) -> Price:
    """Of an instruction that stands for several of the chip's, or for none."""
    return lambda step, costs: n_simple * simple(step, costs) + n_special * special(step, costs)


def _largest(step: Step) -> View:
    return max((step.out, *step.reads), key=lambda view: view.n_bytes)


def _repeats(n_bytes: int) -> int:
    return -(-n_bytes // REPEAT_BYTES)


def _lanes(step: Step) -> int:
    largest = _largest(step)
    return _repeats(largest.n_bytes) * (REPEAT_BYTES // largest.dtype.itemsize)


# SIMT code pays for each warp that issues the instruction.


def thread_arithmetic(step: Step, costs: Costs) -> float:
    return step.instruction.warps * costs.warp_arithmetic


def thread_special(step: Step, costs: Costs) -> float:
    return step.instruction.warps * WARP_THREADS / costs.special_rate


def thread_exchange(step: Step, costs: Costs) -> float:
    return step.instruction.warps * costs.warp_exchange


def thread_access(step: Step, costs: Costs) -> float:
    """A load, a store, an atomic or a barrier."""
    return step.instruction.warps * costs.warp_access


def thread_launch(step: Step, costs: Costs) -> float:
    return costs.thread_launch + thread_access(step, costs)
