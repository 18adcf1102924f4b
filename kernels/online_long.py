"""`online` for rows of hundreds of tiles, where the running sum's roundings would pile up.

`online.build` comes here past 262,144 columns, with its own tiles and steps. UB: as `online`.
The max moves in whole steps, so the sum is seldom rescaled; and the sum keeps what it rounds away.
"""

import npulab.a2.language as T
from softmax_kernels.macros import LANES, LOWEST, load_as_float32, piece, store_rounded


@T.macro
def add_carefully(row_sum, of_tile, lost, rescale):
    # Kahan's sum: what this addition rounds away is kept, and joins the next one.
    T.tile.mul_add_dst(of_tile, lost, rescale)
    T.copy(row_sum, lost)
    T.tile.add(row_sum, row_sum, of_tile)
    T.tile.sub(lost, lost, row_sum)
    T.tile.add(lost, lost, of_tile)


def kernel(n_rows, n_cols, dtype, tile_shape, tile, shifted_exp):
    rows, width = tile_shape
    padding = -T.infinity("float32")

    @T.prim_func
    def softmax(x_gm: T.Tensor((n_rows, n_cols), dtype), y_gm: T.Tensor((n_rows, n_cols), dtype)):
        with T.Kernel(T.ceildiv(n_rows, 2 * rows), is_npu=True) as (cid, vid):
            row = (cid * 2 + vid) * rows
            io_ub = T.alloc_ub((rows, width), dtype)
            x_ub = T.alloc_ub((rows, width), "float32")
            row_max = T.alloc_ub((rows, 1), "float32")
            row_sum = T.alloc_ub((rows, 1), "float32")
            blocks = T.alloc_ub((rows, 8), "float32")
            of_tile = T.alloc_ub((rows, 1), "float32")
            rescale = T.alloc_ub((rows, 1), "float32")
            lost = T.alloc_ub((rows, 1), "float32")

            T.tile.fill(row_max, LOWEST)
            T.tile.fill(row_sum, 0.0)
            T.tile.fill(lost, 0.0)
            for t in T.serial(T.ceildiv(n_cols, width)):
                load_as_float32(tile(x_gm, row, t), io_ub, x_ub, padding)
                T.reduce_max(x_ub, of_tile, dim=-1)
                T.tile.cast(of_tile, of_tile, "CAST_CEIL", rows)  # up to a whole number
                T.tile.max(of_tile, of_tile, row_max)  # the new max
                T.tile.sub(rescale, row_max, of_tile)
                T.tile.exp(rescale, rescale)
                T.tile.mul(row_sum, row_sum, rescale)
                T.copy(of_tile, row_max)
                shifted_exp(x_ub, row_max, blocks)
                T.reduce_sum(x_ub, of_tile, dim=-1)
                add_carefully(row_sum, of_tile, lost, rescale)

            for t in T.serial(T.ceildiv(n_cols, width)):
                load_as_float32(tile(x_gm, row, t), io_ub, x_ub, padding)
                shifted_exp(x_ub, row_max, blocks)
                T.tile.brcb_experiment(blocks, row_sum, rows // 8, 1, 8)
                for k in T.serial(width // LANES):
                    T.tile.row_expand_div_experiment(piece(x_ub, k), piece(x_ub, k), blocks)
                store_rounded(x_ub, io_ub, tile(y_gm, row, t))

    return softmax
