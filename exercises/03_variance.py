"""Compute a variance that keeps its digits.

Layer norm needs each row's variance, the mean of (x - mean(x)) ** 2. The input is float16 or
bfloat16 or float32, with up to 4,096 columns; the output has one value a row, in the same dtype.
The load, the casts and the store are written. Float32 between the casts is necessary here, but you
will find that it is not enough for every formula.

Goal: the accuracy rule, even on rows that vary by 1 around 1,000.

Size: about 7 lines.

Check: softmax-course check exercises/03_variance.py
Stuck? Add `--hint 1` to that command, then `--hint 2`.
"""

import npulab.a2 as tilelang
import npulab.a2.language as T
from softmax_kernels.settings import PASS_CONFIGS


@tilelang.jit(out_idx=[-1], pass_configs=PASS_CONFIGS)
def build(n_rows, n_cols, dtype):
    narrow = dtype != "float32"

    @T.prim_func
    def variance(x_gm: T.Tensor((n_rows, n_cols), dtype), y_gm: T.Tensor((n_rows, 1), dtype)):
        with T.Kernel(T.ceildiv(n_rows, 2), is_npu=True) as (cid, vid,):
            row = cid * 2 + vid
            in_ub = T.alloc_ub((1, n_cols), dtype)
            out_ub = T.alloc_ub((1, 1), dtype)
            x_ub = T.alloc_ub((1, n_cols), "float32")
            wide = T.alloc_ub((1, n_cols), "float32")
            result = T.alloc_ub((1, 1), "float32")

            if narrow:
                T.copy(x_gm[row : row + 1, :], in_ub)
                T.tile.cast(x_ub, in_ub, "CAST_NONE", n_cols)
            else:
                T.copy(x_gm[row : row + 1, :], x_ub)
            raise NotImplementedError("TODO: put the variance of x_ub into result")
            if narrow:
                T.tile.cast(out_ub, result, "CAST_RINT", 1)
                T.copy(out_ub, y_gm[row : row + 1, :])
            else:
                T.copy(result, y_gm[row : row + 1, :])

    return variance


# The last comma in `as (cid, vid,):` means nothing to Python. Without it, JupyterLab's editor
# leaves the `with` block whenever you press Enter.


# Some names are unused until your code uses them.
# ruff: noqa: F841
