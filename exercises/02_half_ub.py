"""Halve the UB that `safe` needs.

This is the lesson's kernel, in float32. It takes 24,640 bytes at 1,024 columns, because every step
has a buffer of its own, and the compiler reuses none while fresh space lasts. Reuse them yourself.

Goal: the same softmax in at most 12,320 bytes at 1,024 columns. That is exactly half.

Size: about 12 lines to edit.

Check: softmax-course check exercises/02_half_ub.py
Stuck? Add `--hint 1` to that command, then `--hint 2`.
"""

import npulab.a2 as tilelang
import npulab.a2.language as T
from softmax_kernels.settings import PASS_CONFIGS


@tilelang.jit(out_idx=[-1], pass_configs=PASS_CONFIGS)
def build(n_rows, n_cols, dtype):
    @T.prim_func
    def softmax(x_gm: T.Tensor((n_rows, n_cols), dtype), y_gm: T.Tensor((n_rows, n_cols), dtype)):
        with T.Kernel(T.ceildiv(n_rows, 2), is_npu=True) as (cid, vid,):
            row = cid * 2 + vid
            # TODO: do the same with fewer buffers
            x_ub = T.alloc_ub((1, n_cols), dtype)
            row_max = T.alloc_ub((1, 1), dtype)
            max_tile = T.alloc_ub((1, n_cols), dtype)
            exp_ub = T.alloc_ub((1, n_cols), dtype)
            row_sum = T.alloc_ub((1, 1), dtype)
            sum_tile = T.alloc_ub((1, n_cols), dtype)
            y_ub = T.alloc_ub((1, n_cols), dtype)

            T.copy(x_gm[row : row + 1, :], x_ub)
            T.reduce_max(x_ub, row_max, dim=-1)
            T.tile.broadcast(max_tile, row_max)
            T.tile.sub(exp_ub, x_ub, max_tile)
            T.tile.exp(exp_ub, exp_ub)
            T.reduce_sum(exp_ub, row_sum, dim=-1)
            T.tile.broadcast(sum_tile, row_sum)
            T.tile.div(y_ub, exp_ub, sum_tile)
            T.copy(y_ub, y_gm[row : row + 1, :])

    return softmax


# The last comma in `as (cid, vid,):` means nothing to Python. Without it, JupyterLab's editor
# leaves the `with` block whenever you press Enter.
