"""Lesson 02's planned operator: a kernel, and a plan that is held to that kernel."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from npulab.ir.program import Op, walk
from softmax_course.exercises.checks.formulas import number
from softmax_course.exercises.checks.inputs import Values, constant, normal
from softmax_course.exercises.checks.kernel_check import Case, KernelCheck, Trial
from softmax_course.exercises.checks.mistakes import Mistake
from softmax_course.exercises.result import Rejected
from softmax_course.exercises.submission import Submission

_EPSILON = 1e-6
_KEYS = ("steps", "ub_bytes", "blocks", "tests")
_MAX_COLUMNS, _MAX_TESTS, _MAX_TESTED_ROWS = 4096, 12, 129


def _with_weights(x: Values) -> tuple[Values, Values]:
    return x, lambda generator, _, n_cols: normal(1, 0.5)(generator, 1, n_cols)


def _rms_norm(x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.rms_norm(x, x.shape[1:], w[0], eps=_EPSILON)


def _mean_square(x: torch.Tensor) -> torch.Tensor:
    return (x * x).mean(-1, keepdim=True)


def _predicted(trials: Sequence[Trial]) -> str:
    for trial in trials:
        case, run = trial.case, trial.run
        call = f"plan({case.n_rows}, {case.n_cols})"
        plan = _plan(trial.submission, case.n_rows, case.n_cols)
        ops = {stmt.name for stmt, _ in walk(run.program.body) if isinstance(stmt, Op)}
        made, planned = _short(ops), _short({name for _, name in _pairs(plan, "steps", str)})
        if made != planned:
            raise Rejected(
                f'The kernel is right, but the "steps" of {call} name other calls.',
                f"  the kernel's  {', '.join(made)}\n  the plan's    {', '.join(planned)}",
            )
        scratch = sum(each.size for each in run.layout.placements if each.buffer.hidden)
        ub_slips = {run.ub_bytes - scratch: "the hidden scratch is not counted."}
        block_slips = {
            run.n_cores: "vector cores are counted, and a block is two of them.",
            case.n_rows // 2: "the division rounds down, which leaves the last row out.",
        }
        for key, actual, evidence, slips in (
            ("ub_bytes", run.ub_bytes, str(run.layout), ub_slips),
            ("blocks", run.n_cores // 2, "", block_slips),
        ):
            if (said := number(plan[key], f'"{key}" of {call}')) != actual:
                raise Rejected(
                    f'The kernel is right, but "{key}" of {call} is {said:,.7g}, not {actual:,}.',
                    evidence,
                    cause=next((cause for slip, cause in slips.items() if slip == said), ""),
                )
    return "the plan predicts the kernel"


def _plan(submission: Submission, n_rows: int, n_cols: int) -> Mapping[str, Any]:
    plan = submission.calculate("plan", n_rows, n_cols)
    if not isinstance(plan, Mapping) or not set(_KEYS) <= set(plan):
        raise Rejected(f"`plan` must return a dict with the keys {', '.join(map(repr, _KEYS))}.")
    return plan


def _pairs(plan: Mapping[str, Any], key: str, kind: type) -> list[tuple[Any, Any]]:
    items = plan[key]
    if not isinstance(items, list | tuple) or not all(
        isinstance(item, list | tuple) and [type(part) for part in item] == [kind, kind]
        for item in items
    ):
        raise Rejected(f'The plan\'s "{key}" must be a list of pairs of {kind.__name__}.')
    return [tuple(item) for item in items]


def _short(calls: set[str]) -> list[str]:
    """`T.tile.mul(a, b, c)` and `mul` are the same call. Copies go without saying."""
    return sorted({call.partition("(")[0].rpartition(".")[2].strip() for call in calls} - {"copy"})


def _own_tests(submission: Submission) -> list[Case]:
    shapes = _pairs(_plan(submission, 2, 32), "tests", int)
    if not all(n_rows > 0 and 0 < n_cols <= _MAX_COLUMNS for n_rows, n_cols in shapes):
        raise Rejected(
            f'The plan\'s "tests" need at least 1 row, and 1 to {_MAX_COLUMNS:,} columns.'
        )
    if not (any(n_rows % 2 for n_rows, _ in shapes) and any(n_cols % 8 for _, n_cols in shapes)):
        raise Rejected(
            'The plan\'s "tests" miss a boundary.',
            "A kernel that lost the last of its rows, or a row's last few elements, must fail one.",
        )
    return [
        Case(
            min(n_rows, _MAX_TESTED_ROWS), n_cols, _with_weights(normal()), "a shape from your plan"
        )
        for n_rows, n_cols in shapes[:_MAX_TESTS]
    ]


_KERNEL = KernelCheck(
    _rms_norm,
    [
        Case(2, 8, _with_weights(normal()), "random values"),
        Case(2, 8, _with_weights(normal(0, 1e-3)), "values near 0.001"),
        Case(5, 100, _with_weights(normal()), "a ragged shape"),
        Case(18, 4096, _with_weights(normal(3)), "the longest rows"),
        Case(2, 8, _with_weights(constant(0)), "rows of zeros"),
        Case(1, 1, _with_weights(normal()), "a single value"),
    ],
    goals=[_predicted],
    mistakes=[
        Mistake("the weights are not used.", lambda x, w: _rms_norm(x, torch.ones_like(w))),
        Mistake("the root is missing.", lambda x, w: x / (_mean_square(x) + _EPSILON) * w),
        Mistake("EPSILON is missing.", lambda x, w: x / _mean_square(x).sqrt() * w),
        Mistake(
            "EPSILON is added after the root, not before it.",
            lambda x, w: x / (_mean_square(x).sqrt() + _EPSILON) * w,
        ),
        Mistake(
            "EPSILON is added to the sum, not to the mean.",
            lambda x, w: x / (_mean_square(x) + _EPSILON / x.shape[1]).sqrt() * w,
        ),
        Mistake(
            "the sum of the squares is not divided by n_cols.",
            lambda x, w: x / (_mean_square(x) * x.shape[1] + _EPSILON).sqrt() * w,
        ),
    ],
    inputs=("x", "w"),
)


class PlanCheck:
    functions = ("build", "plan")
    kernel = _KERNEL

    def __call__(self, submission: Submission) -> str:
        return replace(self.kernel, cases=[*self.kernel.cases, *_own_tests(submission)])(submission)
