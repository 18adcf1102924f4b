"""Lessons 02 to 04: softmax on a whole row, and its relatives."""

import torch

from softmax_course import accuracy
from softmax_course.exercises.checks import goals
from softmax_course.exercises.checks.inputs import Values, normal, one_peak, rows_apart, uniform
from softmax_course.exercises.checks.kernel_check import Case, KernelCheck

NO_SHIFT = "the row's own max is not subtracted before exp."
PADDING = "padding takes part in a reduction. A clipped load pads with 0 unless it has a pad_value."
PARTS = "some rows or columns are left out, or get another row's statistic."


def softmax_cases(n_cols: int, n_rows: int = 2, cause: str = "") -> list[Case]:
    """What any softmax must get right, at one shape."""
    cause = cause or "a step is missing, or has the wrong operation or operands."
    return [
        Case(n_rows, n_cols, normal(), "random values", cause),
        Case(n_rows, n_cols, rows_apart, "rows near 1,000 and -1,000", NO_SHIFT),
        Case(n_rows, n_cols, one_peak, "one value far above the rest", NO_SHIFT),
    ]


half_ub = KernelCheck(
    accuracy.reference,
    [
        *softmax_cases(
            8, cause="a buffer is written over while its old contents are still needed."
        ),
        Case(3, 130, normal(-20), "a ragged row of negative values", PADDING),
        Case(17, 1024, normal(), "random values", PARTS),
    ],
    goals=[goals.ub_at_most(12_320, (17, 1024))],
)

_TOO_NARROW = "part of the arithmetic is done in 16 bits."
variance = KernelCheck(
    lambda x: x.var(-1, correction=0, keepdim=True),
    [
        Case(2, 8, normal(1), "random values", "each of the two means divides by n_cols."),
        Case(
            2,
            64,
            normal(1000, 1),
            "values near 1,000",
            "two large numbers are subtracted, and what is left is mostly their rounding error.",
        ),
        Case(3, 130, normal(5), "a ragged row", PADDING),
        Case(3, 4096, normal(100, 150), "large values in float16", _TOO_NARROW, "float16"),
        Case(3, 1000, normal(30), "bfloat16", _TOO_NARROW, "bfloat16"),
    ],
)

_UNDERFLOW = "the max is not subtracted, or ln is taken of a probability that has rounded to 0."
log_softmax = KernelCheck(
    lambda x: x.log_softmax(-1),
    [
        Case(2, 8, normal(), "random values", "the result should be (x - max) - ln(sum)."),
        Case(2, 8, one_peak, "one value far above the rest", _UNDERFLOW),
        Case(2, 8, rows_apart, "rows near 1,000 and -1,000", NO_SHIFT),
        Case(2, 8, normal(30_000), "values near 30,000", "max + ln(sum) is rounded as one number."),
        Case(3, 130, normal(-20), "a ragged row of negative values", PADDING),
        Case(3, 4096, normal(), "long rows in float16", _TOO_NARROW, "float16"),
        Case(3, 1000, normal(), "bfloat16", _TOO_NARROW, "bfloat16"),
    ],
    term_size=lambda x: 1.0,
)

l2_norm = KernelCheck(
    lambda x: x / x.norm(dim=-1, keepdim=True),
    [
        Case(
            16, 64, normal(), "whole tiles", "the root is missing, or Brcb's strides are not 1, 8."
        ),
        Case(32, 192, normal(), "several slices and cores", PARTS),
        Case(19, 130, normal(), "a ragged shape", "the padding must add 0 to the sum of squares."),
        Case(3, 1984, normal(), "the longest rows", PARTS),
    ],
    goals=[
        goals.without(
            lambda step: step.instruction.name == "GetValue",
            "GetValue",
            "one element, such as length[0, 0], is used as an operand.",
        ),
        goals.without(
            lambda step: step.instruction.name == "Broadcast" and step.out.shape[-1] > 8,
            "full-width broadcast",
            "it writes a whole row to hold one number. Brcb writes one block.",
        ),
    ],
)


def _keep(generator: torch.Generator, n_rows: int, n_cols: int) -> torch.Tensor:
    return (torch.arange(n_cols) + torch.arange(n_rows)[:, None]) % min(n_cols, 3) != 1


def _scores(allowed: Values, forbidden: Values) -> tuple[Values, Values]:
    def draw(generator: torch.Generator, n_rows: int, n_cols: int) -> torch.Tensor:
        args = (generator, n_rows, n_cols)
        return torch.where(_keep(*args), allowed(*args), forbidden(*args))

    return draw, _keep


_LATE_MASK = "a forbidden score still takes part in the max, or is lowered by too small a number."
masked_softmax = KernelCheck(
    lambda x, keep, temperature: accuracy.reference(x.where(keep > 0, -torch.inf) / temperature),
    [
        Case(
            16,
            64,
            (normal(), _keep),
            "a third of them forbidden",
            "a forbidden position must add 0 to the sum. Beware of 0 * inf.",
            extra=(1.0,),
        ),
        Case(
            16,
            64,
            (normal(), _keep),
            "at temperature 0.7",
            "the scores are to be divided by the temperature, before exp.",
            extra=(0.7,),
        ),
        # Dividing by a power of two is exact, so it may come before the shift or after it.
        Case(16, 64, (rows_apart, _keep), "rows near 1,000 and -1,000", NO_SHIFT, extra=(0.5,)),
        Case(16, 64, (one_peak, _keep), "one value far above the rest", _LATE_MASK, extra=(0.5,)),
        Case(
            16,
            64,
            _scores(normal(-300), uniform(1e5, 1e6)),
            "forbidden scores far above the allowed ones",
            _LATE_MASK,
            extra=(0.5,),
        ),
        Case(19, 130, (normal(-20), _keep), "a ragged shape", PADDING, extra=(2.0,)),
        Case(3, 1024, (normal(), _keep), "the longest rows", PARTS, extra=(2.0,)),
    ],
    goals=[goals.no_scalar_waits],
    inputs=("x", "keep"),
)


def _probabilities(generator: torch.Generator, n_rows: int, n_cols: int) -> torch.Tensor:
    return normal()(generator, n_rows, n_cols).softmax(-1)


_GRADIENT = (_probabilities, normal(1))
backward = KernelCheck(
    lambda y, dy: y * (dy - (y * dy).sum(-1, keepdim=True)),
    [
        Case(16, 64, _GRADIENT, "whole tiles", "y or dy is written over before its second use."),
        Case(32, 192, _GRADIENT, "several slices and cores", PARTS),
        Case(19, 130, _GRADIENT, "a ragged shape", "the padding must add 0 to sum(y * dy)."),
        Case(3, 1024, _GRADIENT, "the longest rows", PARTS),
    ],
    goals=[goals.no_scalar_waits, goals.reads_once(2)],
    inputs=("y", "dy"),
    outputs=("dx",),
    term_size=lambda y, dy: y * (dy.abs() + (y * dy).abs().sum(-1, keepdim=True)),
)
