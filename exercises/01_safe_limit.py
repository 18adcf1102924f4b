"""Find where the sum overflows.

The lesson found that one float16 exponential overflows above 11.09. But `naive` also adds the
exponentials up, in the same dtype, so a row can fail although each of its terms fits. Work out the
largest score that is safe whatever the rest of the row holds, as long as no score is above it.
`dtype` is "float16" or "float32".

Goal: the limit to within 0.01, for any row length. Afterwards, try `naive` on either side of it.

Size: 2 lines of plain Python.

Check: softmax-course check exercises/01_safe_limit.py
Stuck? Add `--hint 1` to that command, then `--hint 2`.
"""

import math

LARGEST = {"float16": 65504.0, "float32": 3.4028234e38}  # the largest finite numbers


def largest_safe_score(n_cols, dtype):
    raise NotImplementedError("TODO: return the limit for a row of n_cols scores")


# Some names are unused until your code uses them.
# ruff: noqa: F401
