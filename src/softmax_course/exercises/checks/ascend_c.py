"""Lessons 11 and 12. The checker launches the learner's C++ itself."""

from dataclasses import dataclass, replace
from typing import Any

import torch

from npulab.ascendc.operator import Operator
from npulab.ir.hardware import Space
from npulab.isa import arithmetic
from npulab.runtime.run import Run
from softmax_course import accuracy
from softmax_course.exercises.checks import goals
from softmax_course.exercises.checks.inputs import constant, normal, uniform
from softmax_course.exercises.checks.kernel_check import Case, KernelCheck
from softmax_course.exercises.checks.mistakes import Mistake
from softmax_course.exercises.result import Rejected
from softmax_course.exercises.submission import Submission

_BLOCKS = 8
_EXAM_TOLERANCE = 1e-3


class Input(Case):
    def __str__(self) -> str:
        return f"an input of {self.n_rows:,} x {self.n_cols:,}"


@dataclass(frozen=True)
class _Launch:
    compiled: Any
    #: The kernel's name, and whether it takes the rows and the columns or only their product.
    name: str
    by_rows: bool

    def profile(self, x: torch.Tensor) -> Run:
        if isinstance(self.compiled, Operator):
            return self.compiled.profile(x)
        y, sizes = torch.empty_like(x), x.shape if self.by_rows else [x.numel()]
        launcher = replace(getattr(self.compiled, self.name)[_BLOCKS], outputs=(1,), unwritten=(1,))
        run: Run = launcher.profile(x, y, *sizes)
        return replace(run, output=y)


@dataclass(frozen=True)
class AscendCCheck(KernelCheck):
    kernel_name: str = ""
    by_rows: bool = False

    functions = ()

    def _kernel(self, submission: Submission, case: Case) -> Any:
        return _Launch(submission.names["compiled"], self.kernel_name, self.by_rows)

    def _wrong_signature(self, case: Case, problem: str) -> Rejected:
        return Rejected(
            f"On {case}, the kernel does not fit the task: {problem}",
            advice="keep its parameters and their types as they were handed out.",
        )


_IN_THE_VECTOR_UNIT = goals.without(
    lambda step: (
        step.instruction.name == "SetValue" and step.out.buffer.space is not Space.REGISTER
    ),
    "SetValue",
    "let the vector calls compute, and DataCopy store.",
)
_WHOLE_TILES = [
    Input(8, 256, normal(), "one tile for each block"),
    Input(8, 1280, normal(), "five tiles for each block"),
    Input(16, 256, uniform(-1e18, 1e18), "large values"),
]

queues = AscendCCheck(
    torch.square,
    _WHOLE_TILES,
    [_IN_THE_VECTOR_UNIT],
    kernel_name="square",
    multiples=(8, 256),
)

three_slips = AscendCCheck(
    lambda x: x.abs().sqrt(),
    [*_WHOLE_TILES, Input(8, 256, constant(0), "zeros")],
    [_IN_THE_VECTOR_UNIT],
    kernel_name="root",
    multiples=(8, 256),
)

brcb = AscendCCheck(
    lambda x: x / x.sum(-1, keepdim=True),
    [
        Input(64, 64, uniform(0.1, 1), "eight rows for each block"),
        Input(192, 256, uniform(0.1, 1), "several repeats in a row"),
        Input(64, 1984, uniform(1e-3, 1e3), "the longest row"),
    ],
    [goals.no_scalar_waits, _IN_THE_VECTOR_UNIT],
    [
        Mistake(
            "all eight rows are divided by the first one's sum. Each needs its own block.",
            lambda x: x / x.sum(-1)[::8].repeat_interleave(8)[:, None],
        )
    ],
    kernel_name="normalise",
    by_rows=True,
    multiples=(64, 64),
)

tail = AscendCCheck(
    torch.relu,
    [
        Input(8, 256, normal(), "one whole tile for each block"),
        Input(1, 2056, normal(), "a length that the blocks share, but not in whole tiles"),
        Input(3, 3001, normal(), "a length that neither blocks nor tiles divide"),
        Input(1, 7, normal(), "fewer elements than blocks"),
        Input(1, 1, uniform(1, 2), "a single value"),
        Input(1, 2049, uniform(1, 2), "one element more than whole tiles"),
        Input(1, 2047, uniform(1, 2), "one element short of whole tiles"),
    ],
    [_IN_THE_VECTOR_UNIT],
    kernel_name="relu",
)

double_buffer = AscendCCheck(
    lambda x: (-x * x).exp(),
    [
        Input(8, 2048, uniform(-3, 3), "one tile for each block"),
        Input(128, 2048, uniform(-3, 3), "sixteen tiles for each block"),
    ],
    [
        goals.cycles_at_most(
            16_000,
            (128, 2048),
            "with one buffer, a load must wait until the work on the tile before has finished.",
        ),
        _IN_THE_VECTOR_UNIT,
    ],
    kernel_name="bell",
    multiples=(8, 2048),
)


def _softsign(x: torch.Tensor) -> torch.Tensor:
    return x / (1 + x.abs())


def _by_reciprocal(x: torch.Tensor) -> torch.Tensor:
    below = (1 + x.abs()).half().numpy()
    arithmetic.COARSE_RECIPROCAL.compute(below, below.copy())
    return x.half() * torch.from_numpy(below)


exam = AscendCCheck(
    _softsign,
    [
        Input(8, 2048, normal(), "the exam's input", "float16"),
        Input(1, 2048, uniform(-60_000, 60_000), "the smallest size, and large values", "float16"),
        Input(125, 2048, uniform(-20, 20), "more than UB holds", "float16"),
    ],
    [_IN_THE_VECTOR_UNIT],
    [
        Mistake("Reciprocal is too coarse for this tolerance. Div is not.", _by_reciprocal),
        Mistake("the absolute value is missing.", lambda x: x / (1 + x)),
    ],
    term_size=lambda x: _softsign(x).abs() * _EXAM_TOLERANCE / accuracy.FLOAT32_TOLERANCE,
    multiples=(1, 2048),
)
