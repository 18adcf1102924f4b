"""Lessons 05, 06 and 08: rows that go through UB one tile at a time."""

from collections.abc import Sequence

import torch

from softmax_course.exercises.checks import goals
from softmax_course.exercises.checks.inputs import (
    Values,
    masked_prefix,
    normal,
    one_peak,
    ramp,
    rows_apart,
    uniform,
)
from softmax_course.exercises.checks.kernel_check import Case, KernelCheck, Trial
from softmax_course.exercises.checks.softmaxes import NO_SHIFT, PADDING, PARTS

_RESCALE = "what the earlier tiles gave is not multiplied by exp(old max - new max)."
_MASKED = "the max is still -inf when it is subtracted, and -inf - -inf is NaN."

logsumexp = KernelCheck(
    lambda x: x.logsumexp(-1, keepdim=True),
    [
        Case(2, 8, normal(), "one tile", "the sum must start at 0, and gain sum(exp(x - max))."),
        Case(2, 8, rows_apart, "rows near 1,000 and -1,000", f"{NO_SHIFT} Does it start too high?"),
        Case(2, 8, normal(-1e6), "values near minus a million", "the running max starts too high."),
        Case(2, 8192, ramp(0, 8), "values that rise along the row", _RESCALE),
        Case(
            2, 8192, ramp(0, -800), "values that fall along the row", "the running max falls too."
        ),
        Case(2, 8192, one_peak, "one value far above the rest", NO_SHIFT),
        Case(2, 16_384, masked_prefix, "the first three quarters masked", _MASKED),
        Case(3, 70_001, normal(-20), "a last tile that is not full", PADDING),
    ],
    goals=[goals.reads_once(1)],
    term_size=lambda x: 1.0,
)


def _merged(
    max_a: torch.Tensor, sum_a: torch.Tensor, max_b: torch.Tensor, sum_b: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    top = torch.maximum(max_a, max_b)
    log_total = torch.logaddexp(max_a + sum_a.log(), max_b + sum_b.log())
    return top, torch.where(top.isfinite(), (log_total - top).exp(), 0.0)


def _half(maxima: Values, masked: slice = slice(0)) -> tuple[Values, Values]:
    """One half's max and sum, wholly masked in some columns."""

    def with_mask(values: Values, blank: float) -> Values:
        def draw(generator: torch.Generator, n_rows: int, n_cols: int) -> torch.Tensor:
            drawn = values(generator, n_rows, n_cols)
            drawn[:, masked] = blank
            return drawn

        return draw

    return with_mask(maxima, -torch.inf), with_mask(uniform(1, 50), 0.0)


_EVEN, _ODD = slice(0, None, 2), slice(1, None, 2)
merge = KernelCheck(
    _merged,
    [
        Case(
            2, 8, 2 * _half(normal()), "random halves", "each sum needs its own exp(its max - max)."
        ),
        Case(
            2,
            8,
            2 * _half(uniform(-1000, 1000)),
            "maxima that lie far apart",
            "exp is taken of a max itself, or of a difference that may be positive.",
        ),
        Case(
            2,
            8,
            (*_half(normal(-1e6), _EVEN), *_half(normal(-1e6), _ODD)),
            "one half masked",
            "a masked half must add 0, and leave the other half's statistics as they are.",
        ),
        Case(
            5, 100, 2 * _half(normal(), _EVEN), "both halves masked", f"{_MASKED} Yet it is stored."
        ),
    ],
    inputs=("max_a", "sum_a", "max_b", "sum_b"),
    outputs=("max", "sum"),
)


def _divides_once(trials: Sequence[Trial]) -> str:
    """Twice the columns must not take more divisions."""
    short, long = (
        [step for step, _ in goals.steps(trial.run) if step.instruction.name in _DIVISIONS]
        for trial in trials[-2:]
    )
    if len(long) > len(short):
        cause = "V1 is still called, or the division by the sum is inside the loop."
        raise goals.missed("every block is divided.", goals.quote(long[0]), cause=cause)
    return "no division in the loop"


_DIVISIONS = ("Div", "Reciprocal")
_V2 = "V2 never divides by the sum, so its caller must: once, after the last block."
v1_to_v2 = KernelCheck(
    lambda x, v: (x.softmax(-1) * v).sum(-1, keepdim=True),
    [
        Case(2, 8, (normal(), normal(3, 1)), "one block", _V2),
        Case(2, 1024, (ramp(0, 8), normal(3, 1)), "scores that rise", f"{_RESCALE} Or: {_V2}"),
        Case(2, 1024, (rows_apart, normal()), "rows near 1,000 and -1,000", NO_SHIFT),
        Case(2, 1024, (masked_prefix, normal()), "masked first blocks", "V1 is still called."),
        Case(19, 2100, (normal(-20), normal()), "a ragged shape", PADDING),
        Case(19, 4200, (normal(), normal()), "long rows", PARTS),
    ],
    goals=[_divides_once],
    inputs=("x", "v"),
    term_size=lambda x, v: (x.softmax(-1) * v.abs()).sum(-1, keepdim=True),
    lent=("flash_tiles.py",),
)

_DROPPED = "the last tile, which is not full, is never visited, or its padding is counted."
tail = KernelCheck(
    lambda x: x.amax(-1, keepdim=True) - x.amin(-1, keepdim=True),
    [
        Case(2, 2048, normal(), "whole tiles", "the max or the min is not carried between tiles."),
        Case(
            2,
            1500,
            ramp(-500, 500),
            "values that rise to the row's end",
            _DROPPED,
        ),
        Case(
            2,
            1500,
            ramp(500, -500),
            "values that fall to the row's end",
            _DROPPED,
        ),
        Case(2, 1500, normal(50), "values near 50", f"{PADDING} Here it becomes the min."),
        Case(2, 1500, normal(-50), "values near -50", f"{PADDING} Here it becomes the max."),
        Case(3, 5, normal(50), "a row shorter than one tile", PADDING),
        Case(3, 70_001, one_peak, "long rows", PARTS),
    ],
)

_CHANGED = "the arithmetic has changed. Only flags and barriers are to be added."
flags = KernelCheck(
    lambda x: (-x * x).exp(),
    [
        Case(2, 256, uniform(-3, 3), "one tile", _CHANGED),
        Case(2, 512, uniform(-3, 3), "two tiles", _CHANGED),
        Case(6, 1280, uniform(-3, 3), "five tiles", _CHANGED),
    ],
    goals=[goals.synchronised_by_hand],
    multiples=(2, 256),
)
