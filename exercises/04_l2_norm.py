"""Replace GetValue with Brcb.

This kernel scales each row to length 1, as cosine attention does to its queries and keys. It is
right, but `length[0, 0]` takes a trip through the scalar unit, and every pipe waits for it. Keep
the length in the vector unit. The tensors are float32, with 1 to 1,984 columns.

Goal: the same values, with no GetValue and no full-width `T.tile.broadcast`.

Size: about 14 lines to edit.

Check: softmax-course check exercises/04_l2_norm.py
Stuck? Add `--hint 1` to that command, then `--hint 2`.
"""

import npulab.a2 as tilelang
import npulab.a2.language as T
from softmax_kernels.settings import PASS_CONFIGS

ROWS = 8  # one Brcb spreads 8 values
LANES = 64  # one repeat covers 64 floats


def piece(tile, k):
    """The k-th slice of 64 columns: what one repeat covers of each row."""
    return tile[:, k * LANES : (k + 1) * LANES]


@tilelang.jit(out_idx=[-1], pass_configs=PASS_CONFIGS)
def build(n_rows, n_cols, dtype):
    @T.prim_func
    def l2_norm(x_gm: T.Tensor((n_rows, n_cols), dtype), y_gm: T.Tensor((n_rows, n_cols), dtype)):
        # TODO: divide by the length without reading it back
        with T.Kernel(T.ceildiv(n_rows, 2), is_npu=True) as (cid, vid,):
            row = cid * 2 + vid
            x_ub = T.alloc_ub((1, n_cols), dtype)
            squares = T.alloc_ub((1, n_cols), dtype)
            length = T.alloc_ub((1, 1), dtype)

            T.copy(x_gm[row : row + 1, :], x_ub)
            T.tile.mul(squares, x_ub, x_ub)
            T.reduce_sum(squares, length, dim=-1)
            T.tile.sqrt(length, length)
            T.tile.div(x_ub, x_ub, length[0, 0])
            T.copy(x_ub, y_gm[row : row + 1, :])

    return l2_norm


# The last comma in `as (cid, vid,):` means nothing to Python. Without it, JupyterLab's editor
# leaves the `with` block whenever you press Enter.
