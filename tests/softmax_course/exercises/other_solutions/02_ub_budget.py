"""NumPy's numbers, and a bisection."""

from bisect import bisect_right

import numpy as np


def ub_bytes(rows, n_cols):
    sizes = np.array([2 * n_cols, 4, 4] + [4 * n_cols] * 6) * rows
    return 32 * np.ceil(sizes / 32).sum()


def most_rows(n_cols):
    return bisect_right(range(1, 10_000), 196_352, key=lambda rows: ub_bytes(rows, n_cols))
