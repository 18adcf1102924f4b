"""Add rows that do not fit in UB.

The lesson's kernel holds three whole rows in UB, so it ends at about 16,000 columns. Make z = x + y
work for rows of any length: bring them through UB one tile at a time. The tensors are float32.

Goal: the right values on rows of 100,003 columns, which no tile size of yours will divide.

Size: about 6 lines.

Check: softmax-course check exercises/00_long_add.py
Stuck? Add `--hint 1` to that command, then `--hint 2`.
"""

import npulab.a2 as tilelang
import npulab.a2.language as T
from softmax_kernels.settings import PASS_CONFIGS


@tilelang.jit(out_idx=[-1], pass_configs=PASS_CONFIGS)
def build(n_rows, n_cols, dtype, tile_cols=4096):
    @T.prim_func
    def long_add(
        x_gm: T.Tensor((n_rows, n_cols), dtype),
        y_gm: T.Tensor((n_rows, n_cols), dtype),
        z_gm: T.Tensor((n_rows, n_cols), dtype),
    ):
        with T.Kernel(T.ceildiv(n_rows, 2), is_npu=True) as (cid, vid,):
            row = cid * 2 + vid
            x_ub = T.alloc_ub((1, tile_cols), dtype)
            y_ub = T.alloc_ub((1, tile_cols), dtype)
            z_ub = T.alloc_ub((1, tile_cols), dtype)

            # A kernel's loop is written `for t in T.serial(n):`, and counts from 0 to n - 1.
            raise NotImplementedError("TODO: load, add and store each tile of the row")

    return long_add


# The last comma in `as (cid, vid,):` means nothing to Python. Without it, JupyterLab's editor
# leaves the `with` block whenever you press Enter.


# Some names are unused until your code uses them.
# ruff: noqa: F841
