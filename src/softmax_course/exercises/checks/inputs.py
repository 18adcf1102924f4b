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
