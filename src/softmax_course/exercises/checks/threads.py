"""Lesson 07: PyPTO Pro threads."""

from collections.abc import Sequence

import torch

from npulab.ir.hardware import Space
from npulab.ir.steps import Step
from softmax_course import accuracy
from softmax_course.exercises.checks import goals
from softmax_course.exercises.checks.inputs import normal
from softmax_course.exercises.checks.kernel_check import Case, KernelCheck, Trial
from softmax_course.exercises.checks.softmaxes import softmax_cases

_MAX_BARRIERS = 5
#: Room for a loop over the warps' 32 slots, twice, but not for one over the row.
_MAX_ACCESSES_A_THREAD = 100


def _few_barriers(trials: Sequence[Trial]) -> str:
    """Counted on the first case, which has one row."""
    count = sum(
        step.instruction.name == "simt.syncthreads" for step, _ in goals.steps(trials[0].run)
    )
    if count > _MAX_BARRIERS:
        raise goals.missed(
            f"there are {count} barriers; the goal is {_MAX_BARRIERS}.",
            cause="one of them separates lines that share nothing, or that both only read.",
        )
    return f"{count} barriers"


def _goes_to_ub(step: Step) -> bool:
    in_ub = any(view.buffer.space is Space.UB for view in (step.out, *step.reads))
    return in_ub and step.instruction.name in ("simt.load", "simt.store")


def _work_is_shared(trials: Sequence[Trial]) -> str:
    """Counted on the last case, which has one row."""
    case, steps = trials[-1].case, goals.steps(trials[-1].run)
    accesses = sum(_goes_to_ub(step) for step, _ in steps)
    if accesses > _MAX_ACCESSES_A_THREAD:
        raise goals.missed(
            f"a thread goes to UB {accesses:,} times in a row of {case.n_cols:,}.",
            cause="it walks the row alone. Let each warp reduce its own 32 elements.",
        )
    return ""


_CHANGED = "the arithmetic has changed. Only barriers are to be added."
barriers = KernelCheck(
    lambda x: torch.nn.functional.layer_norm(x, x.shape[1:], eps=1e-5),
    [
        Case(1, 64, normal(1), "one row", _CHANGED),
        Case(3, 100, normal(1), "a warp that is not full", _CHANGED),
        Case(66, 1024, normal(1), "more rows than cores", _CHANGED),
    ],
    goals=[_few_barriers],
    term_size=lambda x: 1.0,
)

_SLOTS = "a warp's result is left out, or counted twice. Lanes with no slot must add 0."
no_atomics = KernelCheck(
    accuracy.reference,
    [
        Case(1, 32, normal(), "one warp", f"the sum is not that of the whole warp, or {_SLOTS}"),
        *softmax_cases(96, cause=_SLOTS),
        Case(66, 64, normal(), "more rows than cores", "something is kept from the row before."),
        Case(1, 1024, normal(), "32 warps", _SLOTS),
    ],
    goals=[
        goals.without(
            lambda step: step.instruction.name.startswith("simt.atomic"),
            "float atomic",
            "two warps still update the same slot.",
        ),
        _work_is_shared,
    ],
    multiples=(1, 32),
)
