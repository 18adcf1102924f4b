"""Lesson 07: PyPTO Pro threads."""

from collections.abc import Sequence

import torch

from npulab.ir.hardware import Space
from npulab.ir.steps import Step
from softmax_course import accuracy
from softmax_course.exercises.checks import goals
from softmax_course.exercises.checks.inputs import extremes_outermost, normal
from softmax_course.exercises.checks.kernel_check import Case, KernelCheck, Trial
from softmax_course.exercises.checks.mistakes import Mistake
from softmax_course.exercises.checks.softmaxes import SOFTMAX_MISTAKES, softmax_cases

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
            advice="remove any between lines that share nothing, or that both only read.",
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
            advice="see that no thread walks the row alone. Let each warp reduce its 32 elements.",
        )
    return ""


barriers = KernelCheck(
    lambda x: torch.nn.functional.layer_norm(x, x.shape[1:], eps=1e-5),
    [
        Case(1, 64, normal(1), "one row"),
        Case(3, 100, normal(1), "a warp that is not full"),
        Case(66, 1024, normal(1), "more rows than cores"),
        Case(1, 1, normal(1), "a single thread"),
    ],
    goals=[_few_barriers],
    term_size=lambda x: 1.0,
)


def _last_far_above(generator: torch.Generator, n_rows: int, n_cols: int) -> torch.Tensor:
    return normal()(generator, n_rows, n_cols) + 200 * (torch.arange(n_cols) == n_cols - 1)


def _slots_repeated(x: torch.Tensor) -> torch.Tensor:
    y = x.softmax(-1)
    slots = y.reshape(len(y), -1, 32).sum(-1)
    return y / slots[:, torch.arange(32) % slots.shape[1]].sum(-1, keepdim=True)


no_atomics = KernelCheck(
    accuracy.reference,
    [
        Case(1, 32, normal(), "one warp"),
        *softmax_cases(96),
        Case(66, 64, normal(), "more rows than cores"),
        Case(2, 992, extremes_outermost, "31 warps"),
        Case(2, 1024, _last_far_above, "a last value far above the rest"),
        Case(1, 1024, normal(), "32 warps"),
    ],
    goals=[
        goals.without(
            lambda step: step.instruction.name.startswith("simt.atomic"),
            "float atomic",
            "give each warp a slot of its own.",
        ),
        _work_is_shared,
    ],
    mistakes=[
        *SOFTMAX_MISTAKES,
        Mistake(
            "each warp uses its own max and sum, and not the row's.",
            lambda x: x.unflatten(1, (-1, 32)).softmax(-1).flatten(1),
        ),
        Mistake("lanes with no slot of their own add another's. They must add 0.", _slots_repeated),
    ],
    multiples=(1, 32),
)
