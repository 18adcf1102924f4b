"""Merge the statistics of two halves of a row.

When there are few rows and they are very long, most cores have nothing to do. The cure is to cut
each row in two, give the halves to different cores, and merge what they find. Each half comes as
its max and its sum of exp(x - max). Compute the max and the sum of the whole. A half that is wholly
masked has a max of -inf and a sum of 0, and so has the whole if both are. All six tensors are
float32, and each position in them stands for one long row, so the work is element-wise.

Goal: the accuracy rule for any finite maxima, and no NaN.

Size: about 9 lines.

Check: softmax-course check exercises/05_merge.py
Stuck? Add `--hint 1` to that command, then `--hint 2`.
"""

import npulab.a2 as tilelang
import npulab.a2.language as T
from softmax_kernels.settings import PASS_CONFIGS


@tilelang.jit(out_idx=[4, 5], pass_configs=PASS_CONFIGS)
def build(n_rows, n_cols, dtype):
    @T.prim_func
    def merge(
        max_a_gm: T.Tensor((n_rows, n_cols), dtype),
        sum_a_gm: T.Tensor((n_rows, n_cols), dtype),
        max_b_gm: T.Tensor((n_rows, n_cols), dtype),
        sum_b_gm: T.Tensor((n_rows, n_cols), dtype),
        max_gm: T.Tensor((n_rows, n_cols), dtype),
        sum_gm: T.Tensor((n_rows, n_cols), dtype),
    ):
        with T.Kernel(T.ceildiv(n_rows, 2), is_npu=True) as (cid, vid):
            row = cid * 2 + vid
            max_a = T.alloc_ub((1, n_cols), dtype)
            sum_a = T.alloc_ub((1, n_cols), dtype)
            max_b = T.alloc_ub((1, n_cols), dtype)
            sum_b = T.alloc_ub((1, n_cols), dtype)
            max_ub = T.alloc_ub((1, n_cols), dtype)
            sum_ub = T.alloc_ub((1, n_cols), dtype)

            T.copy(max_a_gm[row : row + 1, :], max_a)
            T.copy(sum_a_gm[row : row + 1, :], sum_a)
            T.copy(max_b_gm[row : row + 1, :], max_b)
            T.copy(sum_b_gm[row : row + 1, :], sum_b)
            # BEGIN SOLUTION: fill max_ub and sum_ub
            shift = T.alloc_ub((1, n_cols), dtype)
            T.tile.max(max_ub, max_a, max_b)
            T.tile.max(shift, max_ub, -3.4028234e38)  # finite, even if both halves are masked
            T.tile.sub(max_a, max_a, shift)
            T.tile.exp(max_a, max_a)
            T.tile.mul(sum_a, sum_a, max_a)
            T.tile.sub(max_b, max_b, shift)
            T.tile.exp(max_b, max_b)
            T.tile.mul(sum_b, sum_b, max_b)
            T.tile.add(sum_ub, sum_a, sum_b)
            # END SOLUTION
            # The sum goes first: AUTO_SYNC guards a store only if the buffer's last use wrote it.
            T.copy(sum_ub, sum_gm[row : row + 1, :])
            T.copy(max_ub, max_gm[row : row + 1, :])

    return merge


# STEP: 2
# HINT: The lesson rescales only the old sum, because the new tile is exponentiated against the new
#   max. Here both sums were made already, each against its own max.
# HINT: With m = max(max_a, max_b), the sum is sum_a * exp(max_a - m) + sum_b * exp(max_b - m).
# HINT: If both halves are masked, m is -inf, and so max_a - m is NaN. Store m as it is, but
#   subtract a copy that `T.tile.max` has raised to -3.4028234e38.
