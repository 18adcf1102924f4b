"""The exercises that are answered in plain Python."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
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


@dataclass(frozen=True)
class Slip:
    """A known mistake in one function, as the answers that it gives."""

    function: str
    cause: str
    gives: Callable[..., float]


@dataclass(frozen=True)
class FormulaCheck:
    questions: Sequence[Question]
    slips: Sequence[Slip] = ()
    tolerance: float = 0.0

    @property
    def functions(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(question.function for question in self.questions))

    def __call__(self, submission: Submission) -> str:
        answers: list[tuple[Question, float]] = []
        for question in self.questions:
            call = f"{question.function}({', '.join(map(repr, question.args))})".replace("'", '"')
            got = number(submission.calculate(question.function, *question.args), call)
            answers.append((question, got))
            if not abs(got - question.answer) <= self.tolerance:
                raise Rejected(
                    f"Wrong answer from {call}.",
                    f"  expected  {question.answer:,.7g}\n  got       {got:,.7g}",
                    cause=self._cause(question.function, answers),
                )
        return f"{len(self.questions)} cases are right."

    def _cause(self, function: str, answers: Sequence[tuple[Question, float]]) -> str:
        """The slips that give every answer of this function so far."""
        given = [(asked.args, got) for asked, got in answers if asked.function == function]
        return " Or: ".join(
            slip.cause
            for slip in self.slips
            if slip.function == function
            and all(abs(slip.gives(*args) - got) <= self.tolerance for args, got in given)
        )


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


def _ask(name: str, answer: Callable[..., float], *calls: tuple[Any, ...]) -> list[Question]:
    return [Question(name, args, answer(*args)) for args in calls]


def _limit(n_cols: int, dtype: str) -> float:
    return math.log(torch.finfo(getattr(torch, dtype)).max) - math.log(n_cols)


_LIMIT = "largest_safe_score"
safe_limit = FormulaCheck(
    _ask(
        _LIMIT,
        _limit,
        (1, "float16"),
        (2, "float16"),
        (1024, "float16"),
        (1, "float32"),
        (50_257, "float32"),
        (131_072, "float16"),
        (2**30, "float32"),
    ),
    [
        Slip(_LIMIT, cause, gives)
        for cause, gives in {
            "every term may be as large as the largest, and their sum must fit too.": (
                lambda n, dtype: _limit(1, dtype)
            ),
            "the limit of one term is divided by n_cols. Divide before the logarithm.": (
                lambda n, dtype: _limit(1, dtype) / n
            ),
            "the logarithm is to base 2.": lambda n, dtype: _limit(n, dtype) / math.log(2),
            "the logarithm is to base 10.": lambda n, dtype: _limit(n, dtype) / math.log(10),
            "the logarithm is missing.": lambda n, dtype: math.exp(_limit(n, dtype)),
            "float32 has another largest number.": lambda n, dtype: _limit(n, "float16"),
            "on a long enough row the limit is below 0.": lambda n, dtype: max(_limit(n, dtype), 0),
        }.items()
    ],
    tolerance=0.01,
)


def _budget(
    rows: int,
    n_cols: int,
    *,
    scratches: int = 1,
    io_size: int = 2,
    wide: Callable[[int], int] = whole_blocks,
    narrow: Callable[[int], int] = whole_blocks,
) -> int:
    tile = rows * n_cols
    return wide(io_size * tile) + (5 + scratches) * wide(4 * tile) + 2 * narrow(4 * rows)


def _most_rows(n_cols: int) -> int:
    return next(rows for rows in count() if _budget(rows + 1, n_cols) > A2.ub_capacity)


ub_budget = FormulaCheck(
    [
        *_ask(
            "ub_bytes", _budget, (8, 16), (1, 1024), (1, 100), (12, 64), (1, 1), (1, 17), (9, 16)
        ),
        *_ask("most_rows", _most_rows, *((n,) for n in (1024, 16, 48, 10_000, 7536, 7544, 7545))),
    ],
    [
        Slip("ub_bytes", "the hidden scratch is not counted.", partial(_budget, scratches=0)),
        Slip("ub_bytes", "the reductions share one scratch.", partial(_budget, scratches=2)),
        Slip("ub_bytes", "a float16 takes 2 bytes, not 4.", partial(_budget, io_size=4)),
        Slip("ub_bytes", "a single float takes a whole block.", partial(_budget, narrow=int)),
        Slip("ub_bytes", "the wide buffers are rounded up too.", partial(_budget, wide=int)),
        Slip(
            "ub_bytes",
            "a (rows, 1) buffer is rounded up as a whole, not row by row.",
            partial(_budget, narrow=lambda size: 8 * size),
        ),
        Slip("most_rows", "it is the first count that does not fit.", lambda n: _most_rows(n) + 1),
        Slip("most_rows", "it stops one row early.", lambda n: _most_rows(n) - 1),
        Slip("most_rows", "it must be 0 if no row fits.", lambda n: max(_most_rows(n), 1)),
    ],
)
