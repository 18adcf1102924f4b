"""Scale one tensor, and add another.

Compute z = scale * x + y. The loads and the store are written; the arithmetic between them is
yours. `scale` is a plain Python number, and the tensors are float32.

Goal: the right values, for any scale.

Size: 2 lines.

Check: softmax-course check exercises/00_scaled_add.py
Stuck? Add `--hint 1` to that command, then `--hint 2`.
"""

import npulab.a2 as tilelang
import npulab.a2.language as T
from softmax_kernels.settings import PASS_CONFIGS


@tilelang.jit(out_idx=[-1], pass_configs=PASS_CONFIGS)
def build(n_rows, n_cols, dtype, scale):
    @T.prim_func
    def scaled_add(
        x_gm: T.Tensor((n_rows, n_cols), dtype),
        y_gm: T.Tensor((n_rows, n_cols), dtype),
        z_gm: T.Tensor((n_rows, n_cols), dtype),
    ):
        with T.Kernel(T.ceildiv(n_rows, 2), is_npu=True) as (cid, vid,):
            row = cid * 2 + vid
            x_ub = T.alloc_ub((1, n_cols), dtype)
            y_ub = T.alloc_ub((1, n_cols), dtype)
            z_ub = T.alloc_ub((1, n_cols), dtype)

            T.copy(x_gm[row : row + 1, :], x_ub)
            T.copy(y_gm[row : row + 1, :], y_ub)
            raise NotImplementedError("TODO: put scale * x + y into z_ub")
            T.copy(z_ub, z_gm[row : row + 1, :])

    return scaled_add


# The last comma in `as (cid, vid,):` means nothing to Python. Without it, JupyterLab's editor
# leaves the `with` block whenever you press Enter.
