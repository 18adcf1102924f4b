"""`naive`, with the row's max subtracted first, so that no exponential exceeds 1.

Takes (n_rows, n_cols) in float16 or float32, one row to a vector core.
UB in float32: 6 rows (5 buffers and the hidden scratch) + 64 bytes.
Rows end at 12,264 columns in float32. In float16 the arithmetic loses digits at any length.
"""

import npulab.a2 as tilelang
import npulab.a2.language as T
from softmax_kernels.macros import sum_row, summable_width
from softmax_kernels.settings import PASS_CONFIGS


@tilelang.jit(out_idx=[-1], pass_configs=PASS_CONFIGS)
def build(n_rows, n_cols, dtype):
    width = summable_width(n_cols, dtype)

    @T.prim_func
    def softmax(x_gm: T.Tensor((n_rows, n_cols), dtype), y_gm: T.Tensor((n_rows, n_cols), dtype)):
        with T.Kernel(T.ceildiv(n_rows, 2), is_npu=True) as (cid, vid):
            row = cid * 2 + vid
            x_ub = T.alloc_ub((1, width), dtype)
            row_max = T.alloc_ub((1, 1), dtype)
            max_tile = T.alloc_ub((1, width), dtype)
            exp_ub = T.alloc_ub((1, width), dtype)
            row_sum = T.alloc_ub((1, 1), dtype)
            sum_tile = T.alloc_ub((1, width), dtype)
            y_ub = T.alloc_ub((1, width), dtype)

            T.copy(x_gm[row : row + 1, :], x_ub, pad_value=-T.infinity("float32"))
            T.reduce_max(x_ub, row_max, dim=-1)
            T.tile.broadcast(max_tile, row_max)
            T.tile.sub(exp_ub, x_ub, max_tile)
            T.tile.exp(exp_ub, exp_ub)
            sum_row(exp_ub, row_sum)  # T.reduce_sum, for float16 too
            T.tile.broadcast(sum_tile, row_sum)
            T.tile.div(y_ub, exp_ub, sum_tile)
            T.copy(y_ub, y_gm[row : row + 1, :])

    return softmax
