"""`scalar`, with the max and the sum kept in the vector unit: one 32-byte block a row.

Takes (n_rows, n_cols) in float16, bfloat16 or float32, eight rows to a vector core.
UB: 2 float32 tiles (x_ub and the hidden scratch) + 320 bytes, and a 16-bit tile more if it casts.
Rows end at 1,984 columns: the instruction holds a row's length, in blocks, in 8 bits.
"""

import npulab.a2 as tilelang
import npulab.a2.language as T
from softmax_kernels.macros import LANES, load_as_float32, piece, store_rounded
from softmax_kernels.settings import PASS_CONFIGS

ROWS = 8  # one Brcb spreads 8 values


@tilelang.jit(out_idx=[-1], pass_configs=PASS_CONFIGS)
def build(n_rows, n_cols, dtype):
    width = T.ceildiv(n_cols, LANES) * LANES  # whole repeats of 64 floats
    padding = -T.infinity("float32")  # cannot raise the max, and adds exp(-inf) = 0 to the sum

    @T.prim_func
    def softmax(x_gm: T.Tensor((n_rows, n_cols), dtype), y_gm: T.Tensor((n_rows, n_cols), dtype)):
        with T.Kernel(T.ceildiv(n_rows, 2 * ROWS), is_npu=True) as (cid, vid):
            row = (cid * 2 + vid) * ROWS
            io_ub = T.alloc_ub((ROWS, width), dtype)  # takes no UB in float32, where it is unused
            x_ub = T.alloc_ub((ROWS, width), "float32")
            row_max = T.alloc_ub((ROWS, 1), "float32")
            row_sum = T.alloc_ub((ROWS, 1), "float32")
            blocks = T.alloc_ub((ROWS, 8), "float32")

            load_as_float32(x_gm[row : row + ROWS, :], io_ub, x_ub, padding)
            T.reduce_max(x_ub, row_max, dim=-1)
            T.tile.brcb_experiment(blocks, row_max, ROWS // 8, 1, 8)
            for k in T.serial(width // LANES):
                T.tile.row_expand_sub_experiment(piece(x_ub, k), piece(x_ub, k), blocks)
            T.tile.exp(x_ub, x_ub)
            T.reduce_sum(x_ub, row_sum, dim=-1)
            T.tile.brcb_experiment(blocks, row_sum, ROWS // 8, 1, 8)
            for k in T.serial(width // LANES):
                T.tile.row_expand_div_experiment(piece(x_ub, k), piece(x_ub, k), blocks)
            store_rounded(x_ub, io_ub, y_gm[row : row + ROWS, :])

    return softmax
