"""`safe`, computed in float32 between two casts.

Takes (n_rows, n_cols) in float16, bfloat16 or float32, one row to a vector core.
UB: 6 float32 rows + 64 bytes, and one 16-bit row more if it casts.
Rows end at 12,264 columns in float32, and at 10,904 in the 16-bit types.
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
            max_tile = T.alloc_ub((1, n_cols), "float32")
            exp_ub = T.alloc_ub((1, n_cols), "float32")
            row_sum = T.alloc_ub((1, 1), "float32")
            sum_tile = T.alloc_ub((1, n_cols), "float32")
            y_ub = T.alloc_ub((1, n_cols), "float32")

            load_as_float32(x_gm[row : row + 1, :], io_ub, x_ub)
            T.reduce_max(x_ub, row_max, dim=-1)
            T.tile.broadcast(max_tile, row_max)
            T.tile.sub(exp_ub, x_ub, max_tile)
            T.tile.exp(exp_ub, exp_ub)
            T.reduce_sum(exp_ub, row_sum, dim=-1)
            T.tile.broadcast(sum_tile, row_sum)
            T.tile.div(y_ub, exp_ub, sum_tile)
            store_rounded(y_ub, io_ub, y_gm[row : row + 1, :])

    return softmax
