"""Convert a kernel from SoftmaxFlash V1 to V2.

This is attention at its smallest: each row's result is sum(softmax(x) * v), where v holds one
number for each score. The kernel walks the row in blocks with V1, which divides every block by the
running sum, and gives NaN if the first block is masked. Move it to V2. Changing the name of the
call is not enough: `dst` and `exp_max` both mean something else there. The tensors are float32.

Goal: right for any finite scores, with masked blocks anywhere, and no division inside the loop.

Size: 2 lines.

Check: softmax-course check exercises/06_v1_to_v2.py
Stuck? Add `--hint 1` to that command, then `--hint 2`.
"""

import npulab.a2 as tilelang
import npulab.a2.language as T
from softmax_kernels import flash_tiles as flash
from softmax_kernels.settings import PASS_CONFIGS

ROWS = 8


@tilelang.jit(out_idx=[-1], pass_configs=PASS_CONFIGS)
def build(n_rows, n_cols, dtype, width=256):
    # TODO: use flash.softmax_flash_v2, and mend what that breaks
    step = flash.softmax_flash

    @T.prim_func
    def attend(
        x_gm: T.Tensor((n_rows, n_cols), dtype),
        v_gm: T.Tensor((n_rows, n_cols), dtype),
        y_gm: T.Tensor((n_rows, 1), dtype),
    ):
        with T.Kernel(T.ceildiv(n_rows, 2 * ROWS), is_npu=True) as (cid, vid,):
            row = (cid * 2 + vid) * ROWS
            x_ub = T.alloc_ub((ROWS, width), dtype)
            v_ub = T.alloc_ub((ROWS, width), dtype)
            dot = T.alloc_ub((ROWS, 1), dtype)
            # These hold one 32-byte block a row.
            row_max = T.alloc_ub((ROWS, 8), dtype)
            row_sum = T.alloc_ub((ROWS, 8), dtype)
            exp_max = T.alloc_ub((ROWS, 8), dtype)
            blocks = T.alloc_ub((ROWS, 8), dtype)
            total = T.alloc_ub((ROWS, 8), dtype)
            work = flash.workspace(x_ub)

            T.tile.fill(row_max, -T.infinity(dtype))
            T.tile.fill(row_sum, 0.0)
            T.tile.fill(total, 0.0)
            for t in T.serial(T.ceildiv(n_cols, width)):
                col = t * width
                T.copy(
                    x_gm[row : row + ROWS, col : col + width], x_ub, pad_value=-T.infinity(dtype)
                )
                T.copy(v_gm[row : row + ROWS, col : col + width], v_ub, pad_value=0.0)
                step(
                    x_ub,
                    row_max,
                    row_sum,
                    x_ub,
                    work,
                    exp_max=exp_max,
                    in_max=row_max,
                    in_sum=row_sum,
                )
                T.tile.mul(v_ub, v_ub, x_ub)
                T.reduce_sum(v_ub, dot, dim=-1)
                T.tile.brcb_experiment(blocks, dot, ROWS // 8, 1, 8)
                T.tile.mul(total, total, exp_max)
                T.tile.add(total, total, blocks)
            T.copy(total[0:ROWS, 0:1], y_gm[row : row + ROWS, :])

    return attend


# The last comma in `as (cid, vid,):` means nothing to Python. Without it, JupyterLab's editor
# leaves the `with` block whenever you press Enter.
