"""The textbook formula: exp, sum, divide, all in the input's dtype.

Takes (n_rows, n_cols) in float16 or float32, one row to a vector core.
UB in float32: 5 rows (4 buffers and the hidden scratch) + 32 bytes.
Gives NaN once exp overflows (above 11.09 in float16), or a whole row underflows.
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
    # A float16 sum covers 128 elements at most, so that row is padded to whole slices of 128.
    half = dtype == "float16"
    width = T.ceildiv(n_cols, 128) * 128 if half else n_cols

    @T.prim_func
    def softmax(x_gm: T.Tensor((n_rows, n_cols), dtype), y_gm: T.Tensor((n_rows, n_cols), dtype)):
        with T.Kernel(T.ceildiv(n_rows, 2), is_npu=True) as (cid, vid):
            row = cid * 2 + vid
            x_ub = T.alloc_ub((1, width), dtype)
            exp_ub = T.alloc_ub((1, width), dtype)
            row_sum = T.alloc_ub((1, 1), dtype)
            sum_tile = T.alloc_ub((1, width), dtype)
            y_ub = T.alloc_ub((1, width), dtype)
            lanes = T.alloc_ub((1, 128), dtype)  # takes no UB in float32, where it is unused

            T.copy(x_gm[row : row + 1, :], x_ub, pad_value=-T.infinity("float32"))
            T.tile.exp(exp_ub, x_ub)
            if half:
                T.tile.fill(lanes, 0.0)
                for k in T.serial(width // 128):
                    # By keyword: the vendor's parser takes a positional slice for one element.
                    T.tile.add(lanes, lanes, src1=exp_ub[:, k * 128 : (k + 1) * 128])
                T.reduce_sum(lanes, row_sum, dim=-1)
            else:
                T.reduce_sum(exp_ub, row_sum, dim=-1)
            T.tile.broadcast(sum_tile, row_sum)
            T.tile.div(y_ub, exp_ub, sum_tile)
            T.copy(y_ub, y_gm[row : row + 1, :])

    return softmax
