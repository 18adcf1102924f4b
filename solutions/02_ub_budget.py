"""Work out a UB budget before there is a kernel.

A colleague plans a version of `safe` that takes float16, computes in float32, and gives each vector
core several rows at once. These are the buffers:

    io_ub                                      (rows, n_cols)  float16
    x_ub, max_tile, exp_ub, sum_tile, y_ub     (rows, n_cols)  float32
    row_max, row_sum                           (rows, 1)       float32

It reduces `x_ub` and `exp_ub`, and broadcasts into `max_tile` and `sum_tile`. Memory planning is
off, so nothing is reused. Write `ub_bytes`, the bytes that the compiler will use, and `most_rows`,
the largest `rows` that fits (0 if none does). With more than one row, `n_cols` is a multiple of 16.

Goal: both exact, by arithmetic alone: compile nothing.

Size: about 8 lines of plain Python.

Check: softmax-course check exercises/02_ub_budget.py
Stuck? Add `--hint 1` to that command, then `--hint 2`.
"""

UB_CAPACITY = 196_352


def ub_bytes(rows, n_cols):
    # BEGIN SOLUTION: return the bytes of UB that one vector core needs
    tile = rows * n_cols
    scratch = 4 * tile  # as large as a reduction's source
    buffers = [2 * tile, *[4 * tile] * 5, *[4 * rows] * 2, scratch]
    return sum(-(-size // 32) * 32 for size in buffers)
    # END SOLUTION


def most_rows(n_cols):
    # BEGIN SOLUTION: return the largest number of rows whose buffers fit
    rows = 0
    while ub_bytes(rows + 1, n_cols) <= UB_CAPACITY:
        rows += 1
    return rows
    # END SOLUTION


# STEP: 1
# HINT: The lesson's count by hand fell short for two reasons. Both apply here.
# HINT: Round each buffer up to 32 bytes as a whole, not row by row: (12, 1) floats take 64 bytes.
# HINT: There is one hidden scratch, sized for its hungriest user. A reduction needs as many bytes
#   as its source.
# HINT: The rounding makes a closed formula for `most_rows` awkward. Count upwards until `ub_bytes`
#   no longer fits.
