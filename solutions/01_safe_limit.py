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
    # BEGIN SOLUTION: return the limit for a row of n_cols scores
    largest_term = LARGEST[dtype] / n_cols
    return math.log(largest_term)
    # END SOLUTION


# STEP: 1
# HINT: Among all rows whose scores are at most s, which one has the largest sum of exponentials?
# HINT: The worst row holds s everywhere, and its sum is n_cols * exp(s). Set that equal to the
#   dtype's largest number, and solve for s.
