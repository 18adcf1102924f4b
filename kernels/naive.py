"""The textbook formula: exp, sum, divide, all in the input's dtype.

Takes (n_rows, n_cols) in float16 or float32, one row to a vector core.
UB in float32: 5 rows (4 buffers and the hidden scratch) + 32 bytes.
Gives NaN once exp overflows (above 11.09 in float16), or a whole row underflows.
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
            exp_ub = T.alloc_ub((1, width), dtype)
            row_sum = T.alloc_ub((1, 1), dtype)
            sum_tile = T.alloc_ub((1, width), dtype)
            y_ub = T.alloc_ub((1, width), dtype)

            T.copy(x_gm[row : row + 1, :], x_ub, pad_value=-T.infinity("float32"))
            T.tile.exp(exp_ub, x_ub)
            sum_row(exp_ub, row_sum)  # T.reduce_sum, for float16 too
            T.tile.broadcast(sum_tile, row_sum)
            T.tile.div(y_ub, exp_ub, sum_tile)
            T.copy(y_ub, y_gm[row : row + 1, :])

    return softmax
