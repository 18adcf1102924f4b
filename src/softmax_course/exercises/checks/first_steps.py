"""Lessons 00 and 01."""

import torch

from softmax_course.exercises.checks.inputs import at_the_ends, constant, normal, uniform
from softmax_course.exercises.checks.kernel_check import Case, KernelCheck
from softmax_course.exercises.checks.mistakes import WIDTHS, Mistake, among

scaled_add = KernelCheck(
    lambda x, y, scale: scale * x + y,
    [
        Case(2, 8, normal(), "random values", extra=(2.0,)),
        Case(5, 100, normal(), "another scale", extra=(-0.3,)),
        Case(1, 1, normal(), "a scale of 0", extra=(0.0,)),
        Case(2, 9, normal(), "a huge scale", extra=(1e30,)),
    ],
    mistakes=[
        Mistake("y is scaled too. Multiply first, then add.", lambda x, y, s: s * (x + y)),
        Mistake("y is scaled, and not x.", lambda x, y, s: x + s * y),
        Mistake("x is not scaled, or its product is not the one added.", lambda x, y, s: x + y),
        Mistake("y is not added.", lambda x, y, s: s * x),
        Mistake("y is subtracted.", lambda x, y, s: s * x - y),
        Mistake("`scale` is added, not multiplied by.", lambda x, y, s: x + s + y),
        Mistake("the number 2 stands for `scale`.", lambda x, y, s: 2 * x + y),
    ],
    inputs=("x", "y"),
    outputs=("z",),
    term_size=lambda x, y, scale: (scale * x).abs() + y.abs(),
)


def _first_tile_again(
    setting: tuple[int, bool, bool], x: torch.Tensor, y: torch.Tensor
) -> torch.Tensor:
    width, of_x, of_y = setting
    columns = torch.arange(x.shape[1]) % width
    return (x[:, columns] if of_x else x) + (y[:, columns] if of_y else y)


long_add = KernelCheck(
    torch.add,
    [
        Case(2, 8, normal(), "random values"),
        Case(2, 32_768, normal(), "rows of several tiles"),
        Case(3, 100_003, normal(), "a last tile that is not full"),
        Case(1, 1, normal(), "a single value"),
        Case(1, 32_769, normal(), "one column more than whole tiles"),
        Case(1, 32_767, normal(), "one column short of whole tiles"),
    ],
    mistakes=[
        Mistake("x is stored, and not the sum.", lambda x, y: x),
        Mistake("y is stored, and not the sum.", lambda x, y: y),
        Mistake("both operands hold x.", lambda x, y: x + x),
        *among(
            "a load takes the first tile every time. Tile t starts at column t * tile_cols.",
            _first_tile_again,
            [(w, *which) for w in WIDTHS for which in [(True, True), (True, False), (False, True)]],
        ),
    ],
    inputs=("x", "y"),
    outputs=("z",),
)

sigmoid = KernelCheck(
    torch.sigmoid,
    [
        Case(2, 8, normal(), "random values"),
        Case(2, 8, uniform(90, 200), "values above 90"),
        Case(2, 8, uniform(-80, -20), "values from -80 to -20"),
        Case(5, 100, uniform(-200, 200), "values of both signs"),
        Case(2, 8, uniform(-87.3, -87), "results just above the smallest normal number"),
        Case(2, 8, at_the_ends(), "the lowest and the highest float32"),
        Case(1, 1, constant(0), "a single 0"),
    ],
    mistakes=[
        Mistake("exp(x) overflows, and inf / inf is NaN.", lambda x: x.exp() / (x.exp() + 1)),
        Mistake("this is the sigmoid of -x: a sign is missing.", lambda x: (-x).sigmoid()),
        Mistake("the fraction is upside down.", lambda x: 1 + (-x).exp()),
        Mistake(
            "a tiny result is lost when it is found as 1 minus something near 1.",
            lambda x: 1 - 1 / (x.exp() + 1),
        ),
        *among(
            "x is clamped from below, so a tiny result comes out too large.",
            lambda low, x: x.clamp(min=low).sigmoid(),
            range(-87, -9),
        ),
    ],
)
