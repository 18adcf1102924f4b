"""Lessons 05, 06 and 08: rows that go through UB one tile at a time."""

from collections.abc import Sequence
from functools import partial

import torch

from softmax_course.exercises.checks import goals
from softmax_course.exercises.checks.inputs import (
    Values,
    at_the_ends,
    constant,
    extremes_outermost,
    masked_prefix,
    normal,
    one_peak,
    one_unmasked,
    ramp,
    rows_apart,
    uniform,
)
from softmax_course.exercises.checks.kernel_check import Case, KernelCheck, Trial
from softmax_course.exercises.checks.mistakes import (
    STAND_INS,
    WIDTHS,
    Mistake,
    among,
    padded,
    whole_tiles,
)
from softmax_course.exercises.checks.softmaxes import ENDS, NO_SHIFT, PADDING

_LOWEST = torch.finfo(torch.float32).min
_MASKED = "the max is still -inf when it is subtracted, and -inf - -inf is NaN."
_DROPPED = "the last tile, which is not full, is never visited."
_ONE_MORE, _ONE_SHORT = "one column more than whole tiles", "one column short of whole tiles"


def _online(
    x: torch.Tensor,
    width: int = 2048,
    start: float = _LOWEST,
    *,
    rescales: bool = True,
    keeps_max: bool = True,
) -> torch.Tensor:
    """The online logsumexp, with the slips that it invites."""
    top, total = torch.full((len(x), 1), start), torch.zeros(len(x), 1)
    for tile in torch.split(x, width, -1):
        new = tile.amax(-1, keepdim=True).maximum(top if keeps_max else torch.tensor(start))
        total = total * (top - new).exp() if rescales else total
        top, total = new, total + (tile - new).exp().sum(-1, keepdim=True)
    return top + total.log()


_TILES = [width for width in WIDTHS if width >= 256]
logsumexp = KernelCheck(
    lambda x: x.logsumexp(-1, keepdim=True),
    [
        Case(2, 8, normal(), "one tile"),
        Case(2, 8, rows_apart, "rows near 1,000 and -1,000"),
        Case(2, 8, normal(-1e6), "values near minus a million"),
        Case(2, 8192, ramp(0, 8), "values that rise along the row"),
        Case(2, 8192, ramp(0, -800), "values that fall along the row"),
        Case(2, 8192, one_peak, "one value far above the rest"),
        Case(2, 16_384, masked_prefix, "the first three quarters masked"),
        Case(3, 70_001, normal(-20), "a last tile that is not full"),
        Case(2, 8, at_the_ends(), ENDS),
        Case(2, 8, constant(-torch.inf), "rows that are wholly masked"),
        Case(3, 16_385, one_unmasked, f"all scores but one masked, in {_ONE_MORE}"),
        Case(2, 16_383, extremes_outermost, _ONE_SHORT),
        Case(1, 1, normal(), "a single value"),
    ],
    goals=[goals.reads_once(1)],
    mistakes=[
        Mistake(NO_SHIFT, lambda x: x.exp().sum(-1, keepdim=True).log()),
        *among(
            "what the earlier tiles gave is not multiplied by exp(old max - new max).",
            lambda width, x: _online(x, width, rescales=False),
            _TILES,
        ),
        *among(
            "each tile's own max replaces the running max, even if it is lower.",
            lambda width, x: _online(x, width, keeps_max=False),
            _TILES,
        ),
        *among(_MASKED, lambda width, x: _online(x, width, -torch.inf), _TILES),
        *among(
            "the running max starts too high: a score can lie below it.",
            lambda size, x: _online(x, start=-size),
            (0.0, *STAND_INS),
        ),
        *among(PADDING, lambda width, x: _online(padded(x, width)), _TILES),
    ],
    term_size=lambda x: 1.0,
)


def _merged(
    max_a: torch.Tensor,
    sum_a: torch.Tensor,
    max_b: torch.Tensor,
    sum_b: torch.Tensor,
    floor: float = _LOWEST,
) -> tuple[torch.Tensor, torch.Tensor]:
    top = torch.maximum(max_a, max_b)
    shift = top.clamp(min=floor)
    return top, sum_a * (max_a - shift).exp() + sum_b * (max_b - shift).exp()


def _raised(floor: float, *halves: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    max_a, sum_a, max_b, sum_b = halves
    top, total = _merged(max_a, sum_a, max_b, sum_b, floor)
    return top.clamp(min=floor), total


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
        Case(2, 8, 2 * _half(normal()), "random halves"),
        Case(2, 8, 2 * _half(uniform(-1000, 1000)), "maxima that lie far apart"),
        Case(2, 8, (*_half(normal(-1e6), _EVEN), *_half(normal(-1e6), _ODD)), "one half masked"),
        Case(5, 100, 2 * _half(normal(), _EVEN), "both halves masked"),
        Case(2, 8, (*_half(at_the_ends(), _EVEN), *_half(at_the_ends())), ENDS),
        Case(1, 1, 2 * _half(normal()), "a single position"),
    ],
    mistakes=[
        Mistake(
            "the sums are added as they are. Each needs its own exp(its max - max).",
            lambda max_a, sum_a, max_b, sum_b: (max_a.maximum(max_b), sum_a + sum_b),
        ),
        Mistake(
            "each sum is multiplied by the other half's factor.",
            lambda max_a, sum_a, max_b, sum_b: _merged(max_a, sum_b, max_b, sum_a),
        ),
        Mistake(_MASKED, partial(_merged, floor=-torch.inf)),
        *among(
            "the max that is subtracted is raised to a number that a real max can lie below.",
            lambda size, *halves: partial(_merged, floor=-size)(*halves),
            STAND_INS,
        ),
        *among(
            "the raised max is stored. The stored one must stay -inf.",
            _raised,
            (_LOWEST, *(-size for size in STAND_INS)),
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
        advice = "call V2, and divide by the sum once, after the loop."
        raise goals.missed("every block is divided.", goals.quote(long[0]), advice=advice)
    return "no division in the loop"


_DIVISIONS = ("Div", "Reciprocal")


def _attention(x: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    return (x.softmax(-1) * v).sum(-1, keepdim=True)


def _undivided(x: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    return ((x - x.amax(-1, keepdim=True)).exp() * v).sum(-1, keepdim=True)


def _by_v1(x: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    return _attention(x, v).where(x[:, :256].isfinite().any(-1, keepdim=True), torch.nan)


v1_to_v2 = KernelCheck(
    _attention,
    [
        Case(2, 8, (normal(), normal(3, 1)), "one block"),
        Case(2, 1024, (ramp(0, 8), normal(3, 1)), "scores that rise"),
        Case(2, 1024, (rows_apart, normal()), "rows near 1,000 and -1,000"),
        Case(2, 1024, (masked_prefix, normal()), "masked first blocks"),
        Case(17, 1025, (one_unmasked, normal()), f"all scores but one masked, in {_ONE_MORE}"),
        Case(2, 255, (at_the_ends(), normal()), ENDS),
        Case(1, 1, (normal(), normal()), "a single value"),
        Case(19, 2100, (normal(-20), normal()), "a ragged shape"),
        Case(19, 4200, (normal(), normal()), "long rows"),
    ],
    goals=[_divides_once],
    mistakes=[
        Mistake(
            "V2 never divides by the sum, so its caller must: once, after the last block.",
            _undivided,
        ),
        Mistake("V1 is still called, and divides 0 by 0 on a masked first block.", _by_v1),
        *among(PADDING, lambda width, x, v: _attention(padded(x, width), padded(v, width)), WIDTHS),
    ],
    inputs=("x", "v"),
    term_size=lambda x, v: (x.softmax(-1) * v.abs()).sum(-1, keepdim=True),
    lent=("flash_tiles.py",),
)


def _range(for_max: torch.Tensor, for_min: torch.Tensor) -> torch.Tensor:
    return for_max.amax(-1, keepdim=True) - for_min.amin(-1, keepdim=True)


def _padded_range(pads: tuple[float, float], x: torch.Tensor) -> torch.Tensor:
    return _range(padded(x, 1024, pads[0]), padded(x, 1024, pads[1]))


tail = KernelCheck(
    lambda x: _range(x, x),
    [
        Case(2, 2048, normal(), "whole tiles"),
        Case(2, 1500, ramp(-500, 500), "values that rise to the row's end"),
        Case(2, 1500, ramp(500, -500), "values that fall to the row's end"),
        Case(2, 1500, normal(50), "values near 50"),
        Case(2, 1500, normal(-50), "values near -50"),
        Case(3, 5, normal(50), "a row shorter than one tile"),
        Case(3, 70_001, one_peak, "long rows"),
        Case(2, 1500, at_the_ends(), ENDS),
        Case(2, 8193, extremes_outermost, _ONE_MORE),
        Case(2, 8191, extremes_outermost, _ONE_SHORT),
        Case(2, 8191, rows_apart, f"rows near 1,000 and -1,000, {_ONE_SHORT}"),
        Case(1, 1, normal(), "a single value"),
    ],
    mistakes=[
        Mistake(
            _DROPPED,
            lambda x: _range(whole_tiles(x, 1024, -torch.inf), whole_tiles(x, 1024, torch.inf)),
        ),
        *among(PADDING, _padded_range, [(0.0, 0.0), (-torch.inf, 0.0), (0.0, torch.inf)]),
        *among(
            "one padding serves both the max and the min, and wins one of them.",
            _padded_range,
            [(pad, pad) for size in (torch.inf, *STAND_INS) for pad in (size, -size)],
        ),
        *among(
            "a finite number stands for infinity, in the padding or as a start, and the values "
            "lie beyond it.",
            _padded_range,
            [
                pads
                for size in STAND_INS
                for pads in [(-size, size), (-size, torch.inf), (-torch.inf, size)]
            ],
        ),
    ],
)

flags = KernelCheck(
    lambda x: (-x * x).exp(),
    [
        Case(2, 256, uniform(-3, 3), "one tile"),
        Case(2, 512, uniform(-3, 3), "two tiles"),
        Case(6, 1280, uniform(-3, 3), "five tiles"),
    ],
    goals=[goals.synchronised_by_hand],
    multiples=(2, 256),
)
