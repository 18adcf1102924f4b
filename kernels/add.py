"""A first kernel: z = x + y, one row to a vector core.

Takes two (n_rows, n_cols) tensors in float16 or float32. UB: 3 rows.
"""

import npulab.a2 as tilelang
import npulab.a2.language as T
from softmax_kernels.settings import PASS_CONFIGS


@tilelang.jit(out_idx=[-1], pass_configs=PASS_CONFIGS)
def build(n_rows, n_cols, dtype):
    @T.prim_func
    def add(
        x_gm: T.Tensor((n_rows, n_cols), dtype),
        y_gm: T.Tensor((n_rows, n_cols), dtype),
        z_gm: T.Tensor((n_rows, n_cols), dtype),
    ):
        with T.Kernel(T.ceildiv(n_rows, 2), is_npu=True) as (cid, vid):
            row = cid * 2 + vid
            x_ub = T.alloc_ub((1, n_cols), dtype)
            y_ub = T.alloc_ub((1, n_cols), dtype)
            z_ub = T.alloc_ub((1, n_cols), dtype)

            T.copy(x_gm[row : row + 1, :], x_ub)
            T.copy(y_gm[row : row + 1, :], y_ub)
            T.tile.add(z_ub, x_ub, y_ub)
            T.copy(z_ub, z_gm[row : row + 1, :])

    return add
