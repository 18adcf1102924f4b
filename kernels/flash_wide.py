"""`flash` for a block that is wider than a tile: the same steps, each over all of its tiles.

Takes what `flash` takes, up to 262,144 columns: beyond, the sum's roundings could add up.
UB: as `flash` for 1,024 columns. V2 reads the block twice, and V1 a third time to divide.
"""

import npulab.a2 as tilelang
import npulab.a2.language as T
from softmax_kernels.flash_tiles import (
    add_to_sum,
    divide_by_sum,
    mark_written,
    raise_max,
    rescale_sum,
    shifted_exp,
    start_from,
    store_statistic,
    workspace,
)
from softmax_kernels.macros import LOWEST, load_as_float32, store_rounded
from softmax_kernels.settings import PASS_CONFIGS

ROWS = 8  # one Brcb spreads 8 values


@tilelang.jit(out_idx=[3, 4, 5, 6], pass_configs=PASS_CONFIGS)
def build(n_rows, n_cols, dtype, version=2, stats_dtype="float32"):
    normalise = {1: True, 2: False}[version]
    lanes = 8 if stats_dtype == "float32" else 16  # 32 bytes
    width = 1024
    n_tiles = T.ceildiv(n_cols, width)
    padding = -T.infinity("float32")  # cannot raise the max, and adds exp(-inf) = 0 to the sum

    def tile(gm, row, t):
        return gm[row : row + ROWS, t * width : (t + 1) * width]

    @T.prim_func
    def flash(
        x_gm: T.Tensor((n_rows, n_cols), dtype),
        in_max_gm: T.Tensor((n_rows, lanes), stats_dtype),
        in_sum_gm: T.Tensor((n_rows, lanes), stats_dtype),
        y_gm: T.Tensor((n_rows, n_cols), dtype),
        max_gm: T.Tensor((n_rows, lanes), stats_dtype),
        sum_gm: T.Tensor((n_rows, lanes), stats_dtype),
        exp_max_gm: T.Tensor((n_rows, lanes), stats_dtype),
    ):
        with T.Kernel(T.ceildiv(n_rows, 2 * ROWS), is_npu=True) as (cid, vid):
            row = (cid * 2 + vid) * ROWS
            x_ub = T.alloc_ub((ROWS, width), dtype)
            row_max = T.alloc_ub((ROWS, lanes), stats_dtype)
            row_sum = T.alloc_ub((ROWS, lanes), stats_dtype)
            exp_max = T.alloc_ub((ROWS, lanes), stats_dtype)
            work = workspace(x_ub)

            T.copy(in_max_gm[row : row + ROWS, :], row_max)
            T.copy(in_sum_gm[row : row + ROWS, :], row_sum)
            start_from(work, row_max, row_sum, ROWS)
            for t in T.serial(n_tiles):
                load_as_float32(tile(x_gm, row, t), x_ub, work.x, padding)
                raise_max(work.x, work)

            if normalise:
                T.copy(work.max, work.shift)
            else:
                T.tile.max(work.shift, work.max, LOWEST)
            rescale_sum(work, work.shift)
            if normalise:
                T.copy(work.sum, work.kept)
            for t in T.serial(n_tiles):
                load_as_float32(tile(x_gm, row, t), x_ub, work.x, padding)
                shifted_exp(work.x, work.x, work.shift)
                add_to_sum(work.x, work)
                if not normalise:
                    mark_written(work.x)
                    store_rounded(work.x, x_ub, tile(y_gm, row, t))

            if normalise:
                T.tile.div(work.exp_max, work.kept, work.sum)
                for t in T.serial(n_tiles):
                    load_as_float32(tile(x_gm, row, t), x_ub, work.x, padding)
                    shifted_exp(work.x, work.x, work.shift)
                    divide_by_sum(work.x, work)
                    store_rounded(work.x, x_ub, tile(y_gm, row, t))

            store_statistic(row_max, work.max, work, ROWS)
            store_statistic(row_sum, work.sum, work, ROWS)
            store_statistic(exp_max, work.exp_max, work, ROWS)
            T.copy(row_max, max_gm[row : row + ROWS, :])
            T.copy(row_sum, sum_gm[row : row + ROWS, :])
            T.copy(exp_max, exp_max_gm[row : row + ROWS, :])

    return flash
