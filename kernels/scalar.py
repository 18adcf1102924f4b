"""`fp32`, with the max and the sum read back through the scalar unit instead of broadcast.

Takes (n_rows, n_cols) in float16, bfloat16 or float32, one row to a vector core.
UB: 4 float32 rows + 64 bytes, and one 16-bit row more if it casts.
Each of the two reads drains every pipe. Rows end at 16,360 columns in float32.
"""

import npulab.a2 as tilelang
import npulab.a2.language as T

PASS_CONFIGS = {
    tilelang.PassConfigKey.TL_ASCEND_AUTO_CV_COMBINE: True,
    tilelang.PassConfigKey.TL_ASCEND_AUTO_CV_SYNC: True,
    tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC: True,
    tilelang.PassConfigKey.TL_ASCEND_MEMORY_PLANNING: True,
}


@tilelang.jit(out_idx=[-1], pass_configs=PASS_CONFIGS)
def build(n_rows, n_cols, dtype):
    narrow = dtype != "float32"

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

            if narrow:
                T.copy(x_gm[row : row + 1, :], io_ub)
                T.tile.cast(x_ub, io_ub, "CAST_NONE", n_cols)
            else:
                T.copy(x_gm[row : row + 1, :], x_ub)
            T.reduce_max(x_ub, row_max, dim=-1)
            T.tile.sub(exp_ub, x_ub, row_max[0, 0])  # an element as operand: GetValue
            T.tile.exp(exp_ub, exp_ub)
            T.reduce_sum(exp_ub, row_sum, dim=-1)
            T.tile.div(y_ub, exp_ub, row_sum[0, 0])
            if narrow:
                T.tile.cast(io_ub, y_ub, "CAST_RINT", n_cols)
                T.copy(io_ub, y_gm[row : row + 1, :])
            else:
                T.copy(y_ub, y_gm[row : row + 1, :])

    return softmax
