"""`brcb`, walking the row tile by tile with a running max and a running sum.

Takes (n_rows, n_cols) in float16, bfloat16 or float32, eight rows to a vector core.
UB: as `brcb` for one tile, + 96 bytes, whatever the row's length.
The price is a second read of the row.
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
LOWEST = -3.4028234e38  # the lowest finite float32


def piece(tile, k):
    """The k-th slice of 64 columns: what one repeat covers of each row."""
    return tile[:, k * LANES : (k + 1) * LANES]


@tilelang.jit(out_idx=[-1], pass_configs=PASS_CONFIGS)
def build(n_rows, n_cols, dtype, tile_cols=1024):
    narrow = dtype != "float32"
    very_long = n_cols > 2**18  # so many tiles that their roundings would pile up
    width = T.ceildiv(min(n_cols, tile_cols), LANES) * LANES

    @T.macro
    def load(part_gm, io_ub, x_ub):
        # Padding of -inf cannot raise the max, and adds exp(-inf) = 0 to the sum.
        if narrow:
            T.copy(part_gm, io_ub, pad_value=-T.infinity("float32"))
            T.tile.cast(x_ub, io_ub, "CAST_NONE", ROWS * width)
        else:
            T.copy(part_gm, x_ub, pad_value=-T.infinity("float32"))

    @T.macro
    def shifted_exp(x_ub, row_max, blocks):
        T.tile.brcb_experiment(blocks, row_max, ROWS // 8, 1, 8)
        for k in T.serial(width // LANES):
            T.tile.row_expand_sub_experiment(piece(x_ub, k), piece(x_ub, k), blocks)
        T.tile.exp(x_ub, x_ub)

    @T.macro
    def add_carefully(row_sum, of_tile, lost, rescale):
        # Kahan's sum: what this addition rounds away is kept, and joins the next one.
        T.tile.mul_add_dst(of_tile, lost, rescale)
        T.copy(row_sum, lost)
        T.tile.add(row_sum, row_sum, of_tile)
        T.tile.sub(lost, lost, row_sum)
        T.tile.add(lost, lost, of_tile)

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
            rescale = T.alloc_ub((ROWS, 1), "float32")
            lost = T.alloc_ub((ROWS, 1), "float32")

            T.tile.fill(row_max, LOWEST)  # -inf would give -inf - -inf = NaN on a masked tile
            T.tile.fill(row_sum, 0.0)
            T.tile.fill(lost, 0.0)
            for t in T.serial(T.ceildiv(n_cols, width)):
                load(x_gm[row : row + ROWS, t * width : (t + 1) * width], io_ub, x_ub)
                T.reduce_max(x_ub, of_tile, dim=-1)
                if very_long:  # every rescale rounds, so let the max move only in whole steps
                    T.tile.cast(of_tile, of_tile, "CAST_CEIL", ROWS)
                T.tile.max(of_tile, of_tile, row_max)  # the new max
                T.tile.sub(rescale, row_max, of_tile)
                T.tile.exp(rescale, rescale)
                T.tile.mul(row_sum, row_sum, rescale)  # the old sum, as seen from the new max
                T.copy(of_tile, row_max)
                shifted_exp(x_ub, row_max, blocks)
                T.reduce_sum(x_ub, of_tile, dim=-1)
                if very_long:
                    add_carefully(row_sum, of_tile, lost, rescale)
                else:
                    T.tile.add(row_sum, row_sum, of_tile)

            for t in T.serial(T.ceildiv(n_cols, width)):
                load(x_gm[row : row + ROWS, t * width : (t + 1) * width], io_ub, x_ub)
                shifted_exp(x_ub, row_max, blocks)
                T.tile.brcb_experiment(blocks, row_sum, ROWS // 8, 1, 8)
                for k in T.serial(width // LANES):
                    T.tile.row_expand_div_experiment(piece(x_ub, k), piece(x_ub, k), blocks)
                if narrow:
                    T.tile.cast(io_ub, x_ub, "CAST_RINT", ROWS * width)
                    T.copy(io_ub, y_gm[row : row + ROWS, t * width : (t + 1) * width])
                else:
                    T.copy(x_ub, y_gm[row : row + ROWS, t * width : (t + 1) * width])

    return softmax
