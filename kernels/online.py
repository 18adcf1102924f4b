"""`brcb`, walking the row tile by tile with a running max and a running sum.

Takes (n_rows, n_cols) in float16, bfloat16 or float32, eight rows to a vector core.
UB: as `brcb` for one tile, + 96 bytes, whatever the row's length.
The price is a second read of the row. Past 262,144 columns, `online_long` takes over.
"""

import npulab.a2 as tilelang
import npulab.a2.language as T
from softmax_kernels import online_long
from softmax_kernels.macros import LANES, LOWEST, load_as_float32, piece, store_rounded
from softmax_kernels.settings import PASS_CONFIGS

ROWS = 8  # one Brcb spreads 8 values


@tilelang.jit(out_idx=[-1], pass_configs=PASS_CONFIGS)
def build(n_rows, n_cols, dtype, tile_cols=1024):
    width = T.ceildiv(min(n_cols, tile_cols), LANES) * LANES  # whole repeats of 64 floats
    padding = -T.infinity("float32")  # cannot raise the max, and adds exp(-inf) = 0 to the sum

    def tile(gm, row, t):
        return gm[row : row + ROWS, t * width : (t + 1) * width]

    @T.macro
    def shifted_exp(x_ub, row_max, blocks):
        T.tile.brcb_experiment(blocks, row_max, ROWS // 8, 1, 8)
        for k in T.serial(width // LANES):
            T.tile.row_expand_sub_experiment(piece(x_ub, k), piece(x_ub, k), blocks)
        T.tile.exp(x_ub, x_ub)

    if n_cols > 2**18:  # so many tiles that their roundings would pile up
        return online_long.kernel(n_rows, n_cols, dtype, (ROWS, width), tile, shifted_exp)

    @T.prim_func
    def softmax(x_gm: T.Tensor((n_rows, n_cols), dtype), y_gm: T.Tensor((n_rows, n_cols), dtype)):
        with T.Kernel(T.ceildiv(n_rows, 2 * ROWS), is_npu=True) as (cid, vid):
            row = (cid * 2 + vid) * ROWS
            io_ub = T.alloc_ub((ROWS, width), dtype)  # takes no UB in float32, where it is unused
            x_ub = T.alloc_ub((ROWS, width), "float32")
            row_max = T.alloc_ub((ROWS, 1), "float32")
            row_sum = T.alloc_ub((ROWS, 1), "float32")
            blocks = T.alloc_ub((ROWS, 8), "float32")
            of_tile = T.alloc_ub((ROWS, 1), "float32")
            new_max = T.alloc_ub((ROWS, 1), "float32")
            rescale = T.alloc_ub((ROWS, 1), "float32")

            T.tile.fill(row_max, LOWEST)  # -inf would give -inf - -inf = NaN on a masked tile
            T.tile.fill(row_sum, 0.0)
            for t in T.serial(T.ceildiv(n_cols, width)):
                load_as_float32(tile(x_gm, row, t), io_ub, x_ub, padding)
                T.reduce_max(x_ub, of_tile, dim=-1)
                T.tile.max(new_max, of_tile, row_max)
                T.tile.sub(rescale, row_max, new_max)
                T.tile.exp(rescale, rescale)
                T.tile.mul(row_sum, row_sum, rescale)  # the old sum, as seen from the new max
                T.copy(new_max, row_max)
                shifted_exp(x_ub, row_max, blocks)
                T.reduce_sum(x_ub, of_tile, dim=-1)
                T.tile.add(row_sum, row_sum, of_tile)

            for t in T.serial(T.ceildiv(n_cols, width)):
                load_as_float32(tile(x_gm, row, t), io_ub, x_ub, padding)
                shifted_exp(x_ub, row_max, blocks)
                T.tile.brcb_experiment(blocks, row_sum, ROWS // 8, 1, 8)
                for k in T.serial(width // LANES):
                    T.tile.row_expand_div_experiment(piece(x_ub, k), piece(x_ub, k), blocks)
                store_rounded(x_ub, io_ub, tile(y_gm, row, t))

    return softmax
