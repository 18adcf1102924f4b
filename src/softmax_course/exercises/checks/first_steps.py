"""Lessons 00 and 01."""

import torch

from softmax_course.exercises.checks.inputs import normal, uniform
from softmax_course.exercises.checks.kernel_check import Case, KernelCheck

_ORDER = "T.tile calls take their destination first; T.copy takes its source first."

scaled_add = KernelCheck(
    lambda x, y, scale: scale * x + y,
    [
        Case(2, 8, normal(), "random values", f"only x is scaled. {_ORDER}", extra=(2.0,)),
        Case(5, 100, normal(), "another scale", "a number stands for `scale`.", extra=(-0.3,)),
    ],
    inputs=("x", "y"),
    outputs=("z",),
    term_size=lambda x, y, scale: (scale * x).abs() + y.abs(),
)

_TILES = "tile t covers the columns from t * tile_cols, in the loads and in the store alike."
long_add = KernelCheck(
    torch.add,
    [
        Case(2, 8, normal(), "random values", _ORDER),
        Case(2, 32_768, normal(), "rows of several tiles", _TILES),
        Case(3, 100_003, normal(), "a last tile that is not full", _TILES),
    ],
    inputs=("x", "y"),
    outputs=("z",),
)

sigmoid = KernelCheck(
    torch.sigmoid,
    [
        Case(2, 8, normal(), "random values", "the formula is no longer equal to the sigmoid."),
        Case(2, 8, uniform(90, 200), "values above 90", "exp(x) overflows, and inf / inf is NaN."),
        Case(
            2,
            8,
            uniform(-80, -20),
            "values from -80 to -20",
            "a tiny result is lost when it is found as 1 minus something near 1, or is clamped.",
        ),
        Case(
            5, 100, uniform(-200, 200), "values of both signs", "an infinity meets another, or 0."
        ),
    ],
)
