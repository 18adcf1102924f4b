"""One block of SoftmaxFlash, V1 or V2: `online`'s running max and sum, handed to the caller.

Takes (n_rows, n_cols) in float16 or float32, and the statistics so far: (-inf, 0) at the start.
UB: 2 float32 tiles (x_ub and the hidden scratch) + 2,080 bytes, and a 16-bit tile more if it casts.
Blocks end at 1,984 columns, as `brcb`'s rows do; `flash_wide` takes over from there.
"""

import npulab.a2 as tilelang
import npulab.a2.language as T
from softmax_kernels.flash_tiles import softmax_flash, softmax_flash_v2, workspace
from softmax_kernels.settings import PASS_CONFIGS

ROWS = 8  # one Brcb spreads 8 values


@tilelang.jit(out_idx=[3, 4, 5, 6], pass_configs=PASS_CONFIGS)
def build(n_rows, n_cols, dtype, version=2, stats_dtype="float32"):
    step = {1: softmax_flash, 2: softmax_flash_v2}[version]
    lanes = 8 if stats_dtype == "float32" else 16  # 32 bytes
    width = max(-(-n_cols // 64) * 64, 64 if dtype == "float32" else 128)  # a basic block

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

            # Padding of -inf cannot raise the max, and adds exp(-inf) = 0 to the sum.
            T.copy(x_gm[row : row + ROWS, :], x_ub, pad_value=-T.infinity("float32"))
            T.copy(in_max_gm[row : row + ROWS, :], row_max)
            T.copy(in_sum_gm[row : row + ROWS, :], row_sum)
            step(
                x_ub, row_max, row_sum, x_ub, work, exp_max=exp_max, in_max=row_max, in_sum=row_sum
            )
            T.copy(x_ub, y_gm[row : row + ROWS, :])
            T.copy(row_max, max_gm[row : row + ROWS, :])
            T.copy(row_sum, sum_gm[row : row + ROWS, :])
            T.copy(exp_max, exp_max_gm[row : row + ROWS, :])

    return flash
