"""Add a mask and a temperature.

A sampler forbids some tokens, and sharpens or flattens the rest. `keep` holds 1.0 where a position
is allowed and 0.0 where it is not. Compute the softmax of x / temperature over the allowed
positions alone; the others get exactly 0. Every row allows at least one. A forbidden score may be
any finite number, however large, and so may an allowed score once it is divided by the temperature.
The tensors are float32, with up to 1,024 columns.

Goal: the accuracy rule, with no scalar waits.

Size: about 16 lines.

Check: softmax-course check exercises/04_masked_softmax.py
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
def build(n_rows, n_cols, dtype, temperature):
    width = T.ceildiv(n_cols, LANES) * LANES

    @T.prim_func
    def masked_softmax(
        x_gm: T.Tensor((n_rows, n_cols), dtype),
        keep_gm: T.Tensor((n_rows, n_cols), dtype),
        y_gm: T.Tensor((n_rows, n_cols), dtype),
    ):
        with T.Kernel(T.ceildiv(n_rows, 2 * ROWS), is_npu=True) as (cid, vid,):
            row = (cid * 2 + vid) * ROWS
            x_ub = T.alloc_ub((ROWS, width), dtype)
            keep_ub = T.alloc_ub((ROWS, width), dtype)
            per_row = T.alloc_ub((ROWS, 1), dtype)
            blocks = T.alloc_ub((ROWS, 8), dtype)

            raise NotImplementedError("TODO: load x and keep, and leave the result in x_ub")
            T.copy(x_ub, y_gm[row : row + ROWS, :])

    return masked_softmax


# The last comma in `as (cid, vid,):` means nothing to Python. Without it, JupyterLab's editor
# leaves the `with` block whenever you press Enter.


# Some names are unused until your code uses them.
# ruff: noqa: F841
