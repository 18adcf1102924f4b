"""Inputs that expose the usual mistakes. Each is a function of a generator and a shape."""

from collections.abc import Callable
from typing import TypeAlias

import torch

Values: TypeAlias = Callable[[torch.Generator, int, int], torch.Tensor]


def normal(mean: float = 0.0, spread: float = 2.0) -> Values:
    def draw(generator: torch.Generator, n_rows: int, n_cols: int) -> torch.Tensor:
        noise = torch.randn(n_rows, n_cols, generator=generator, dtype=torch.float64)
        return mean + spread * noise

    return draw


def uniform(low: float, high: float) -> Values:
    def draw(generator: torch.Generator, n_rows: int, n_cols: int) -> torch.Tensor:
        share = torch.rand(n_rows, n_cols, generator=generator, dtype=torch.float64)
        return low + (high - low) * share

    return draw


def rows_apart(generator: torch.Generator, n_rows: int, n_cols: int) -> torch.Tensor:
    """Rows near 1,000 and near -1,000 in turn: no one shift serves them all."""
    signs = 1 - 2 * (torch.arange(n_rows) % 2)
    return normal()(generator, n_rows, n_cols) + 1000 * signs[:, None]


def one_peak(generator: torch.Generator, n_rows: int, n_cols: int) -> torch.Tensor:
    """One value of each row is 200 above the rest, so only the true max is a safe shift."""
    place = torch.randint(n_cols, (n_rows, 1), generator=generator)
    return normal()(generator, n_rows, n_cols).scatter(1, place, 200.0)


def ramp(start: float, end: float) -> Values:
    """Values that rise or fall along the row."""

    def draw(generator: torch.Generator, n_rows: int, n_cols: int) -> torch.Tensor:
        return normal(0, 1)(generator, n_rows, n_cols) + torch.linspace(start, end, n_cols)

    return draw


def masked_prefix(generator: torch.Generator, n_rows: int, n_cols: int) -> torch.Tensor:
    x = normal()(generator, n_rows, n_cols)
    x[:, : n_cols * 3 // 4] = -torch.inf
    return x


def constant(value: float) -> Values:
    return lambda _, n_rows, n_cols: torch.full((n_rows, n_cols), value, dtype=torch.float64)


def at_the_ends(dtype: torch.dtype = torch.float32) -> Values:
    """Rows of the lowest and of the highest finite number in turn: no stand-in lies beyond them."""

    def draw(generator: torch.Generator, n_rows: int, n_cols: int) -> torch.Tensor:
        signs = 2 * (torch.arange(n_rows) % 2) - 1
        return constant(torch.finfo(dtype).max)(generator, n_rows, n_cols) * signs[:, None]

    return draw


def extremes_outermost(generator: torch.Generator, n_rows: int, n_cols: int) -> torch.Tensor:
    """The max is first and the min last, or the other way round: neither column can be missed."""
    x = normal()(generator, n_rows, n_cols)
    signs = 1 - 2 * (torch.arange(n_rows) % 2)
    x[:, 0], x[:, -1] = -20 * signs, 20 * signs
    return x


def one_unmasked(generator: torch.Generator, n_rows: int, n_cols: int) -> torch.Tensor:
    """All but one score of each row is -inf: the last, the first, or one in the middle."""
    places = torch.tensor([n_cols - 1, 0, n_cols // 2])[torch.arange(n_rows) % 3]
    kept = torch.arange(n_cols) == places[:, None]
    return normal()(generator, n_rows, n_cols).where(kept, -torch.inf)
