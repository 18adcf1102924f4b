"""`scalar`, with the max and the sum kept in the vector unit: one 32-byte block a row.

Takes (n_rows, n_cols) in float16, bfloat16 or float32, eight rows to a vector core.
UB: 2 float32 tiles (x_ub and the hidden scratch) + 320 bytes, and a 16-bit tile more if it casts.
Rows end at 1,984 columns: the instruction holds a row's length, in blocks, in 8 bits.
"""

import npulab.a2 as tilelang
import npulab.a2.language as T

PASS_CONFIGS = {
    tilelang.PassConfigKey.TL_ASCEND_AUTO_CV_COMBINE: True,
    tilelang.PassConfigKey.TL_ASCEND_AUTO_CV_SYNC: True,
    tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC: True,
    tilelang.PassConfigKey.TL_ASCEND_MEMORY_PLANNING: True,
}
ROWS = 8  # one Brcb spreads 8 values
LANES = 64  # one repeat covers 64 floats


def piece(tile, k):
    """The k-th slice of 64 columns: what one repeat covers of each row."""
    return tile[:, k * LANES : (k + 1) * LANES]


@tilelang.jit(out_idx=[-1], pass_configs=PASS_CONFIGS)
def build(n_rows, n_cols, dtype):
    narrow = dtype != "float32"
    width = T.ceildiv(n_cols, LANES) * LANES

    @T.prim_func
    def softmax(x_gm: T.Tensor((n_rows, n_cols), dtype), y_gm: T.Tensor((n_rows, n_cols), dtype)):
        with T.Kernel(T.ceildiv(n_rows, 2 * ROWS), is_npu=True) as (cid, vid):
            row = (cid * 2 + vid) * ROWS
            io_ub = T.alloc_ub((ROWS, width), dtype)  # takes no UB in float32, where it is unused
            x_ub = T.alloc_ub((ROWS, width), "float32")
            row_max = T.alloc_ub((ROWS, 1), "float32")
            row_sum = T.alloc_ub((ROWS, 1), "float32")
            blocks = T.alloc_ub((ROWS, 8), "float32")

            # Padding of -inf cannot raise the max, and adds exp(-inf) = 0 to the sum.
            if narrow:
                T.copy(x_gm[row : row + ROWS, :], io_ub, pad_value=-T.infinity("float32"))
                T.tile.cast(x_ub, io_ub, "CAST_NONE", ROWS * width)
            else:
                T.copy(x_gm[row : row + ROWS, :], x_ub, pad_value=-T.infinity("float32"))
            T.reduce_max(x_ub, row_max, dim=-1)
            T.tile.brcb_experiment(blocks, row_max, ROWS // 8, 1, 8)
            for k in T.serial(width // LANES):
                T.tile.row_expand_sub_experiment(piece(x_ub, k), piece(x_ub, k), blocks)
            T.tile.exp(x_ub, x_ub)
            T.reduce_sum(x_ub, row_sum, dim=-1)
            T.tile.brcb_experiment(blocks, row_sum, ROWS // 8, 1, 8)
            for k in T.serial(width // LANES):
                T.tile.row_expand_div_experiment(piece(x_ub, k), piece(x_ub, k), blocks)
            if narrow:
                T.tile.cast(io_ub, x_ub, "CAST_RINT", ROWS * width)
                T.copy(io_ub, y_gm[row : row + ROWS, :])
            else:
                T.copy(x_ub, y_gm[row : row + ROWS, :])

    return softmax
