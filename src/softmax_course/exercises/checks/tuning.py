"""Lesson 09: cycle targets."""

import torch

from softmax_course.exercises.checks import goals
from softmax_course.exercises.checks.inputs import normal, uniform
from softmax_course.exercises.checks.kernel_check import Case, KernelCheck

_SCORES = (normal(), lambda generator, n_rows, _: uniform(10, 15)(generator, n_rows, 1))
_SPLIT = "a core takes the lse of another row than its columns come from."
few_rows = KernelCheck(
    lambda x, lse: torch.exp(x - lse),
    [
        Case(2, 8, _SCORES, "a tiny shape", "the result should be exp(x - lse)."),
        Case(5, 20_001, _SCORES, "rows that do not divide the cores", _SPLIT),
        Case(51, 9000, _SCORES, "more rows than cores", _SPLIT),
        Case(4, 196_608, _SCORES, "the shape of the goal", _SPLIT),
    ],
    goals=[
        goals.cycles_at_most(
            9800, (4, 196_608), "some of the 48 vector cores are idle, or the tiles are small."
        )
    ],
    inputs=("x", "lse"),
)

_WEIGHTS = uniform(0.01, 1)
_SLOT = "a tile is computed or stored from the other slot, or loaded from the wrong rows."
overlap = KernelCheck(
    lambda x: x / x.sum(-1, keepdim=True),
    [
        Case(2, 8, _WEIGHTS, "a tiny shape", "the result should be x / sum(x)."),
        Case(12_288, 8, _WEIGHTS, "more than one tile a core", _SLOT),
        Case(13_001, 32, _WEIGHTS, "wider rows, and a last tile that is not full", _SLOT),
        Case(49_152, 8, _WEIGHTS, "the shape of the goal", _SLOT),
    ],
    goals=[
        goals.cycles_at_most(
            9500, (49_152, 8), "the vector pipe still waits for each load or each store."
        )
    ],
    multiples=(1, 8),
)
