"""Lesson 09: cycle targets."""

import torch

from softmax_course.exercises.checks import goals
from softmax_course.exercises.checks.inputs import normal, uniform
from softmax_course.exercises.checks.kernel_check import Case, KernelCheck
from softmax_course.exercises.checks.mistakes import Mistake

_SCORES = (normal(), lambda generator, n_rows, _: uniform(10, 15)(generator, n_rows, 1))
few_rows = KernelCheck(
    lambda x, lse: torch.exp(x - lse),
    [
        Case(2, 8, _SCORES, "a tiny shape"),
        Case(5, 20_001, _SCORES, "rows that do not divide the cores"),
        Case(51, 9000, _SCORES, "more rows than cores"),
        Case(1, 1, _SCORES, "a single value"),
        Case(49, 8193, _SCORES, "one row more than there are cores"),
        Case(4, 196_609, _SCORES, "one column more than the goal's shape"),
        Case(4, 196_608, _SCORES, "the shape of the goal"),
    ],
    goals=[
        goals.cycles_at_most(
            9800, (4, 196_608), "keep all 48 vector cores busy, and on large tiles."
        )
    ],
    mistakes=[
        Mistake("lse is not subtracted.", lambda x, lse: x.exp()),
        Mistake("every row takes the first row's lse.", lambda x, lse: (x - lse[:1]).exp()),
    ],
    inputs=("x", "lse"),
)

_WEIGHTS = uniform(0.01, 1)
overlap = KernelCheck(
    lambda x: x / x.sum(-1, keepdim=True),
    [
        Case(2, 8, _WEIGHTS, "a tiny shape"),
        Case(12_288, 8, _WEIGHTS, "more than one tile a core"),
        Case(13_001, 32, _WEIGHTS, "wider rows, and a last tile that is not full"),
        Case(1, 24, _WEIGHTS, "a single row"),
        Case(6145, 16, _WEIGHTS, "one row more than whole tiles"),
        Case(49_152, 8, _WEIGHTS, "the shape of the goal"),
    ],
    goals=[
        goals.cycles_at_most(
            9500, (49_152, 8), "see in the timeline what the vector pipe still waits for."
        )
    ],
    mistakes=[Mistake("the loaded tile is stored, and not the result.", lambda x: x)],
    multiples=(1, 8),
)
