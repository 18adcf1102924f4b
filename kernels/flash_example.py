"""How a kernel calls the tile-level blocks: a first block, then an update in place.

Takes two (n_rows, n_cols) blocks on one vector core, in tiles that are as small as the rules allow.
It returns both results, and the statistics after the second. Padding is described, not masked.
"""

import npulab.a2 as tilelang
import npulab.a2.language as T
from softmax_kernels.flash_tiles import SoftMaxShapeInfo, softmax_flash, softmax_flash_v2, workspace
from softmax_kernels.settings import PASS_CONFIGS


@tilelang.jit(out_idx=[2, 3, 4, 5, 6], pass_configs=PASS_CONFIGS)
def build(n_rows, n_cols, dtype, version=2, stats_dtype="float32"):
    step = {1: softmax_flash, 2: softmax_flash_v2}[version]
    lanes = 8 if dtype == "float32" else 16  # 32 bytes
    stats_lanes = 8 if stats_dtype == "float32" else 16
    width = -(-n_cols // lanes) * lanes
    shape = SoftMaxShapeInfo(n_rows, width, n_rows, n_cols)

    @T.prim_func
    def two_blocks(
        a_gm: T.Tensor((n_rows, n_cols), dtype),
        b_gm: T.Tensor((n_rows, n_cols), dtype),
        first_gm: T.Tensor((n_rows, n_cols), dtype),
        second_gm: T.Tensor((n_rows, n_cols), dtype),
        max_gm: T.Tensor((n_rows, stats_lanes), stats_dtype),
        sum_gm: T.Tensor((n_rows, stats_lanes), stats_dtype),
        exp_max_gm: T.Tensor((n_rows, lanes), dtype),
    ):
        with T.Kernel(1, is_npu=True) as (_, vid):
            a_ub = T.alloc_ub((n_rows, width), dtype)
            b_ub = T.alloc_ub((n_rows, width), dtype)
            y_ub = T.alloc_ub((n_rows, width), dtype)
            row_max = T.alloc_ub((n_rows, stats_lanes), stats_dtype)
            row_sum = T.alloc_ub((n_rows, stats_lanes), stats_dtype)
            exp_max = T.alloc_ub((n_rows, lanes), dtype)
            work = workspace(a_ub)

            if vid == 0:
                T.copy(a_gm[0:n_rows, :], a_ub)
                step(y_ub, row_max, row_sum, a_ub, work, shape=shape)
                T.copy(y_ub, first_gm[0:n_rows, :])

                T.copy(b_gm[0:n_rows, :], b_ub)
                step(
                    b_ub,
                    row_max,
                    row_sum,
                    b_ub,
                    work,
                    exp_max=exp_max,
                    in_max=row_max,
                    in_sum=row_sum,
                    shape=shape,
                )
                T.copy(b_ub, second_gm[0:n_rows, :])
                T.copy(row_max, max_gm)
                T.copy(row_sum, sum_gm)
                T.copy(exp_max, exp_max_gm)

    return two_blocks
