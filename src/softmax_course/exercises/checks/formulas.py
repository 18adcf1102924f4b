"""The exercises that are answered in plain Python."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import torch

from npulab.ir.chip import whole_blocks
from npulab.isa.chips import A2
from softmax_course.exercises.result import Rejected
from softmax_course.exercises.submission import Submission


@dataclass(frozen=True)
class Question:
    function: str
    args: tuple[Any, ...]
    answer: float
    cause: str


@dataclass(frozen=True)
class FormulaCheck:
    questions: Sequence[Question]
    tolerance: float = 0.0

    @property
    def functions(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(question.function for question in self.questions))

    def __call__(self, submission: Submission) -> str:
        for question in self.questions:
            call = f"{question.function}({', '.join(map(repr, question.args))})".replace("'", '"')
            got = number(submission.calculate(question.function, *question.args), call)
            if not abs(got - question.answer) <= self.tolerance:
                raise Rejected(
                    f"Wrong answer from {call}.",
                    f"  expected  {question.answer:,.7g}\n  got       {got:,.7g}",
                    cause=question.cause,
                )
        return f"{len(self.questions)} cases are right."


def number(value: Any, source: str) -> float:
    """A learner's answer as a float, whichever library it came from."""
    if isinstance(value, torch.Tensor) and value.numel() == 1:
        value = value.item()
    value = getattr(value, "value", value)  # T.ceildiv gives TileLang's own kind of integer
    if not isinstance(value, Real):
        what = "None" if value is None else f"a {type(value).__name__}"
        cause = "a `return` is missing." if value is None else ""
        raise Rejected(f"{source} gives {what}, not a number.", cause=cause)
    return float(value)


def _limit(n_cols: int, dtype: str, cause: str) -> Question:
    answer = math.log(torch.finfo(getattr(torch, dtype)).max) - math.log(n_cols)
    return Question("largest_safe_score", (n_cols, dtype), answer, cause)


_ALL_TERMS = "every term of the sum may be as large as the largest, and their sum must fit too."
safe_limit = FormulaCheck(
    [
        _limit(1, "float16", "with one column, only exp itself can overflow. Use the natural log."),
        _limit(2, "float16", _ALL_TERMS),
        _limit(1024, "float16", _ALL_TERMS),
        _limit(1, "float32", "float32 has another largest number."),
        _limit(50_257, "float32", _ALL_TERMS),
        _limit(131_072, "float16", "on a long enough row the limit is below 0."),
    ],
    tolerance=0.01,
)


def _budget(rows: int, n_cols: int) -> int:
    tile = rows * n_cols
    return whole_blocks(2 * tile) + 6 * whole_blocks(4 * tile) + 2 * whole_blocks(4 * rows)


def _most_rows(n_cols: int) -> int:
    return sum(_budget(rows, n_cols) <= A2.ub_capacity for rows in range(1, 1000))


def _ask(name: str, answer: Callable[..., int], *args: int, cause: str) -> Question:
    return Question(name, args, answer(*args), cause)


_FITS = "it must be the last number of rows for which ub_bytes is at most UB_CAPACITY."
ub_budget = FormulaCheck(
    [
        _ask(
            "ub_bytes",
            _budget,
            8,
            16,
            cause="no rounding is needed here, so a buffer is missing or has the wrong element "
            "size. Is the hidden scratch counted, once?",
        ),
        _ask("ub_bytes", _budget, 1, 1024, cause="a single float takes a whole block."),
        _ask("ub_bytes", _budget, 1, 100, cause="the wide buffers are rounded up too, each alone."),
        _ask("ub_bytes", _budget, 12, 64, cause="a (rows, 1) buffer is rounded up as a whole."),
        *(_ask("most_rows", _most_rows, n, cause=_FITS) for n in (1024, 16, 48, 7536, 7552)),
    ]
)
