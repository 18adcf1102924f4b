"""Mend a sigmoid that overflows.

The softmax of the two scores [x, 0] gives the first one exp(x) / (exp(x) + 1): the sigmoid. Written
like that it has the lesson's flaw, and turns into NaN once exp(x) overflows. Rearrange the formula
so that an overflow does no harm. The tensors are float32.

Goal: the accuracy rule for every finite x. Tiny results count too: sigmoid(-50) is 1.9e-22, not 0.

Size: 3 lines to replace with about 5.

Check: softmax-course check exercises/01_sigmoid.py
Stuck? Add `--hint 1` to that command, then `--hint 2`.
"""

import npulab.a2 as tilelang
import npulab.a2.language as T
from softmax_kernels.settings import PASS_CONFIGS


@tilelang.jit(out_idx=[-1], pass_configs=PASS_CONFIGS)
def build(n_rows, n_cols, dtype):
    @T.prim_func
    def sigmoid(x_gm: T.Tensor((n_rows, n_cols), dtype), y_gm: T.Tensor((n_rows, n_cols), dtype)):
        with T.Kernel(T.ceildiv(n_rows, 2), is_npu=True) as (cid, vid,):
            row = cid * 2 + vid
            x_ub = T.alloc_ub((1, n_cols), dtype)
            above = T.alloc_ub((1, n_cols), dtype)
            below = T.alloc_ub((1, n_cols), dtype)
            y_ub = T.alloc_ub((1, n_cols), dtype)

            T.copy(x_gm[row : row + 1, :], x_ub)
            # TODO: these three lines give NaN for a large x
            T.tile.exp(above, x_ub)
            T.tile.add(below, above, 1.0)
            T.tile.div(y_ub, above, below)
            T.copy(y_ub, y_gm[row : row + 1, :])

    return sigmoid


# The last comma in `as (cid, vid,):` means nothing to Python. Without it, JupyterLab's editor
# leaves the `with` block whenever you press Enter.
