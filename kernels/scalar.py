"""`fp32`, with the max and the sum read back through the scalar unit instead of broadcast.

Takes (n_rows, n_cols) in float16, bfloat16 or float32, one row to a vector core.
UB: 4 float32 rows + 64 bytes, and one 16-bit row more if it casts.
Each of the two reads drains every pipe. Rows end at 16,360 columns in float32.
"""

import npulab.a2 as tilelang
import npulab.a2.language as T
from softmax_kernels.macros import load_as_float32, store_rounded
from softmax_kernels.settings import PASS_CONFIGS


@tilelang.jit(out_idx=[-1], pass_configs=PASS_CONFIGS)
def build(n_rows, n_cols, dtype):
    @T.prim_func
    def softmax(x_gm: T.Tensor((n_rows, n_cols), dtype), y_gm: T.Tensor((n_rows, n_cols), dtype)):
        with T.Kernel(T.ceildiv(n_rows, 2), is_npu=True) as (cid, vid):
            row = cid * 2 + vid
            io_ub = T.alloc_ub((1, n_cols), dtype)  # takes no UB in float32, where it is unused
            x_ub = T.alloc_ub((1, n_cols), "float32")
            row_max = T.alloc_ub((1, 1), "float32")
            exp_ub = T.alloc_ub((1, n_cols), "float32")
            row_sum = T.alloc_ub((1, 1), "float32")
            y_ub = T.alloc_ub((1, n_cols), "float32")

            load_as_float32(x_gm[row : row + 1, :], io_ub, x_ub)
            T.reduce_max(x_ub, row_max, dim=-1)
            T.tile.sub(exp_ub, x_ub, row_max[0, 0])  # an element as operand: GetValue
            T.tile.exp(exp_ub, exp_ub)
            T.reduce_sum(exp_ub, row_sum, dim=-1)
            T.tile.div(y_ub, exp_ub, row_sum[0, 0])
            store_rounded(y_ub, io_ub, y_gm[row : row + 1, :])

    return softmax
