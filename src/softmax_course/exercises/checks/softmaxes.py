"""Lessons 02 to 04: softmax on a whole row, and its relatives."""

import torch

from softmax_course import accuracy
from softmax_course.exercises.checks import goals
from softmax_course.exercises.checks.inputs import (
    Values,
    at_the_ends,
    constant,
    extremes_outermost,
    normal,
    one_peak,
    rows_apart,
    uniform,
)
from softmax_course.exercises.checks.kernel_check import Case, KernelCheck
from softmax_course.exercises.checks.mistakes import STAND_INS, WIDTHS, Mistake, among, padded

NO_SHIFT = "the row's own max is not subtracted before exp."
PADDING = "padding takes part in a reduction. A clipped load pads with 0 unless it has a pad_value."
ENDS = "rows of the lowest and of the highest float32"
TOO_HIGH = "the max starts from a number that a score can lie below."
_LOWEST = torch.finfo(torch.float32).min


def softmax_cases(n_cols: int) -> list[Case]:
    """What any softmax must get right, at one shape."""
    return [
        Case(2, n_cols, normal(), "random values"),
        Case(2, n_cols, rows_apart, "rows near 1,000 and -1,000"),
        Case(2, n_cols, one_peak, "one value far above the rest"),
        Case(2, n_cols, at_the_ends(), ENDS),
    ]


def _row_sum(x: torch.Tensor) -> torch.Tensor:
    return x.sum(-1, keepdim=True)


def _row_mean(x: torch.Tensor) -> torch.Tensor:
    return x.mean(-1, keepdim=True)


def _row_max(x: torch.Tensor) -> torch.Tensor:
    return x.amax(-1, keepdim=True)


def _shifted(x: torch.Tensor) -> torch.Tensor:
    return x - _row_max(x)


def _unshifted_softmax(x: torch.Tensor) -> torch.Tensor:
    return x.exp() / _row_sum(x.exp())


SOFTMAX_MISTAKES = [
    Mistake(NO_SHIFT, _unshifted_softmax),
    Mistake("the exponentials are not divided by their sum.", lambda x: _shifted(x).exp()),
    Mistake("x is subtracted from the max, not the max from x.", lambda x: (-x).softmax(-1)),
    Mistake("the sum is divided by the exponentials.", lambda x: 1 / x.softmax(-1)),
    Mistake("exp is missing.", lambda x: _shifted(x) / _row_sum(_shifted(x))),
    *among(
        TOO_HIGH,
        lambda start, x: _unshifted_softmax(x - _row_max(x).clamp(min=-start)),
        (0.0, *STAND_INS),
    ),
    *among(PADDING, lambda width, x: padded(x, width).softmax(-1)[:, : x.shape[1]], WIDTHS),
]

half_ub = KernelCheck(
    accuracy.reference,
    [
        *softmax_cases(8),
        Case(3, 130, normal(-20), "a ragged row of negative values"),
        Case(3, 130, at_the_ends(), f"ragged {ENDS}"),
        Case(17, 1024, normal(), "random values"),
        Case(1, 1, normal(), "a single value"),
    ],
    goals=[goals.ub_at_most(12_320, (17, 1024))],
    mistakes=[
        *SOFTMAX_MISTAKES,
        Mistake("the exponentials are written over while they are still needed.", torch.ones_like),
    ],
)


def _variance(x: torch.Tensor) -> torch.Tensor:
    return x.var(-1, correction=0, keepdim=True)


variance = KernelCheck(
    _variance,
    [
        Case(2, 8, normal(1), "random values"),
        Case(2, 64, normal(1000, 1), "values near 1,000"),
        Case(3, 130, normal(5), "a ragged row"),
        Case(3, 4096, normal(100, 150), "large values in float16", "float16"),
        Case(3, 1000, normal(30), "bfloat16", "bfloat16"),
        Case(2, 4096, normal(1000, 1), "the longest rows, near 1,000"),
        Case(1, 1, normal(), "a single value"),
    ],
    mistakes=[
        Mistake("the squares' sum is not divided by n_cols.", lambda x: _variance(x) * x.shape[1]),
        Mistake(
            "the squares' sum is divided by n_cols - 1, not by n_cols.",
            lambda x: _variance(x) * x.shape[1] / torch.tensor(x.shape[1] - 1.0),
        ),
        Mistake("the mean is not subtracted.", lambda x: _row_mean(x * x)),
        Mistake(
            "the sum is subtracted, not the mean.", lambda x: _row_mean((x - _row_sum(x)) ** 2)
        ),
        Mistake(
            "two large numbers are subtracted, and what is left is mostly their rounding error.",
            _variance,
            noise=lambda x: 4 * torch.finfo(torch.float32).eps * _row_mean(x * x),
        ),
    ],
)


def _log_sum(x: torch.Tensor) -> torch.Tensor:
    return _row_sum(x.exp()).log()


log_softmax = KernelCheck(
    lambda x: _shifted(x).log_softmax(-1),
    [
        Case(2, 8, normal(), "random values"),
        Case(2, 8, one_peak, "one value far above the rest"),
        Case(2, 8, rows_apart, "rows near 1,000 and -1,000"),
        Case(2, 8, normal(30_000), "values near 30,000"),
        Case(3, 130, normal(-20), "a ragged row of negative values"),
        Case(3, 130, at_the_ends(), f"ragged {ENDS}"),
        Case(3, 4096, normal(), "long rows in float16", "float16"),
        Case(3, 130, at_the_ends(torch.float16), "the ends of float16's range", "float16"),
        Case(3, 1000, normal(), "bfloat16", "bfloat16"),
        Case(2, 4096, extremes_outermost, "the longest rows"),
        Case(1, 1, normal(), "a single value"),
    ],
    mistakes=[
        Mistake(NO_SHIFT, lambda x: x - _log_sum(x)),
        Mistake(
            "ln is taken of a probability that has rounded to 0.", lambda x: x.softmax(-1).log()
        ),
        Mistake("the max is subtracted in the sum alone.", lambda x: x - _log_sum(_shifted(x))),
        Mistake(
            "the sum is subtracted, and not its logarithm.",
            lambda x: _shifted(x) - _row_sum(_shifted(x).exp()),
        ),
        Mistake(
            "max + ln(sum) is rounded as one number. Subtract the two in turn.",
            lambda x: x - (_row_max(x) + _log_sum(_shifted(x))),
        ),
        *among(PADDING, lambda width, x: padded(x, width).log_softmax(-1)[:, : x.shape[1]], WIDTHS),
    ],
    term_size=lambda x: 1.0,
)


def _length(x: torch.Tensor) -> torch.Tensor:
    return _row_sum(x * x).sqrt()


l2_norm = KernelCheck(
    lambda x: x / _length(x),
    [
        Case(16, 64, normal(), "whole tiles"),
        Case(32, 192, normal(), "several slices and cores"),
        Case(19, 130, normal(), "a ragged shape"),
        Case(3, 1984, normal(), "the longest rows"),
        Case(17, 65, normal(), "one row and one column more than whole tiles"),
        Case(1, 1, normal(), "a single value"),
    ],
    goals=[
        goals.without(
            lambda step: step.instruction.name == "GetValue",
            "GetValue",
            "use no single element, such as length[0, 0], as an operand.",
        ),
        goals.without(
            lambda step: step.instruction.name == "Broadcast" and step.out.shape[-1] > 8,
            "full-width broadcast",
            "use Brcb, which writes one block, and not a whole row, to hold one number.",
        ),
    ],
    mistakes=[
        Mistake("the root is missing.", lambda x: x / _row_sum(x * x)),
        Mistake("x is multiplied by its length.", lambda x: x * _length(x)),
        Mistake(
            "only the first 64 columns are divided: one repeat covers no more.",
            lambda x: x.where(torch.arange(x.shape[1]) >= 64, x / _length(x)),
        ),
        *among(
            "the padding must add 0 to the sum of squares.",
            lambda value, x: x / _length(padded(x, 64, value)),
            (1.0, torch.inf),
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


def _keep_one(generator: torch.Generator, n_rows: int, n_cols: int) -> torch.Tensor:
    """The last position, or the first."""
    return torch.arange(n_cols) == (torch.arange(n_rows)[:, None] + 1) % 2 * (n_cols - 1)


def _masked(x: torch.Tensor, keep: torch.Tensor, temperature: float) -> torch.Tensor:
    return (_shifted(x.where(keep > 0, -torch.inf)) / temperature).softmax(-1)


def _masked_after_exp(x: torch.Tensor, keep: torch.Tensor, temperature: float) -> torch.Tensor:
    terms = (_shifted(x) / temperature).exp() * keep
    return terms / _row_sum(terms)


masked_softmax = KernelCheck(
    _masked,
    [
        Case(16, 64, (normal(), _keep), "a third of them forbidden", extra=(1.0,)),
        Case(16, 64, (normal(), _keep), "at temperature 0.7", extra=(0.7,)),
        # Dividing by a power of two is exact, so it may come before the shift or after it.
        Case(16, 64, (rows_apart, _keep), "rows near 1,000 and -1,000", extra=(0.5,)),
        Case(16, 64, (one_peak, _keep), "one value far above the rest", extra=(0.5,)),
        Case(
            16,
            64,
            _scores(normal(-300), uniform(1e5, 1e6)),
            "forbidden scores far above the allowed ones",
            extra=(0.5,),
        ),
        Case(
            16,
            64,
            _scores(normal(-300), at_the_ends()),
            "forbidden scores at the ends of float32's range",
            extra=(0.5,),
        ),
        Case(19, 130, (normal(-20), _keep), "a ragged shape", extra=(2.0,)),
        Case(
            19,
            130,
            _scores(constant(_LOWEST), normal()),
            "allowed scores that are the lowest float32",
            extra=(1.0,),
        ),
        Case(3, 1024, (normal(), _keep), "the longest rows", extra=(2.0,)),
        Case(17, 65, (normal(), _keep_one), "one allowed position a row", extra=(1.0,)),
        Case(1, 1, (normal(), _keep_one), "a single value", extra=(1.0,)),
    ],
    goals=[goals.no_scalar_waits],
    mistakes=[
        Mistake("`keep` is not used.", lambda x, keep, t: (x / t).softmax(-1)),
        Mistake("the temperature is not used.", lambda x, keep, t: _masked(x, keep, 1.0)),
        Mistake("x is multiplied by the temperature.", lambda x, keep, t: _masked(x, keep, 1 / t)),
        Mistake(
            "a forbidden score becomes 0, and exp(0) is 1.",
            lambda x, keep, t: (x * keep / t).softmax(-1),
        ),
        Mistake(
            "the sum still counts the forbidden positions.",
            lambda x, keep, t: (x / t).softmax(-1) * keep,
        ),
        Mistake(
            "a forbidden score overflows when it is divided, and inf - inf is NaN. Mask it first.",
            lambda x, keep, t: (x / t + keep.log()).softmax(-1),
        ),
        Mistake("a forbidden score still takes part in the max.", _masked_after_exp),
        Mistake(NO_SHIFT, lambda x, keep, t: _unshifted_softmax(x.where(keep > 0, -torch.inf) / t)),
        *among(
            "a forbidden score is lowered by too small a number. Only infinity is enough.",
            lambda size, x, keep, t: (_shifted(x + (keep - 1) * size) / t).softmax(-1),
            (*STAND_INS, -_LOWEST),
        ),
        *among(
            "a forbidden score is replaced by a finite number, which an allowed one need not beat.",
            lambda size, x, keep, t: (_shifted(x.where(keep > 0, -size)) / t).softmax(-1),
            (*STAND_INS, -_LOWEST),
        ),
    ],
    inputs=("x", "keep"),
)


def _probabilities(generator: torch.Generator, n_rows: int, n_cols: int) -> torch.Tensor:
    return normal()(generator, n_rows, n_cols).softmax(-1)


_GRADIENT = (_probabilities, normal(1))
backward = KernelCheck(
    lambda y, dy: y * (dy - (y * dy).sum(-1, keepdim=True)),
    [
        Case(16, 64, _GRADIENT, "whole tiles"),
        Case(32, 192, _GRADIENT, "several slices and cores"),
        Case(19, 130, _GRADIENT, "a ragged shape"),
        Case(3, 1024, _GRADIENT, "the longest rows"),
        Case(17, 65, _GRADIENT, "one row and one column more than whole tiles"),
        Case(1, 1, _GRADIENT, "a single value"),
    ],
    goals=[goals.no_scalar_waits, goals.reads_once(2)],
    mistakes=[
        Mistake("the difference is not multiplied by y.", lambda y, dy: dy - _row_sum(y * dy)),
        Mistake("the sum is that of dy, not of y * dy.", lambda y, dy: y * (dy - _row_sum(dy))),
        Mistake("the sum is not subtracted.", lambda y, dy: y * dy),
        Mistake("dy is subtracted from the sum.", lambda y, dy: y * (_row_sum(y * dy) - dy)),
        Mistake(
            "y * dy is written over y, which is needed again.",
            lambda y, dy: y * dy * (dy - _row_sum(y * dy)),
        ),
        Mistake(
            "y * dy is written over dy, which is needed again.",
            lambda y, dy: y * (y * dy - _row_sum(y * dy)),
        ),
    ],
    inputs=("y", "dy"),
    outputs=("dx",),
    term_size=lambda y, dy: y * (dy.abs() + (y * dy).abs().sum(-1, keepdim=True)),
)
