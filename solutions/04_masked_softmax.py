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
        with T.Kernel(T.ceildiv(n_rows, 2 * ROWS), is_npu=True) as (cid, vid):
            row = (cid * 2 + vid) * ROWS
            x_ub = T.alloc_ub((ROWS, width), dtype)
            keep_ub = T.alloc_ub((ROWS, width), dtype)
            per_row = T.alloc_ub((ROWS, 1), dtype)
            blocks = T.alloc_ub((ROWS, 8), dtype)

            # BEGIN SOLUTION: load x and keep, and leave the result in x_ub
            T.copy(x_gm[row : row + ROWS, :], x_ub)
            T.copy(keep_gm[row : row + ROWS, :], keep_ub, pad_value=0.0)  # padding is forbidden
            T.tile.ln(keep_ub, keep_ub)  # 1 becomes 0, and 0 becomes -inf
            T.tile.add(x_ub, x_ub, keep_ub)
            T.reduce_max(x_ub, per_row, dim=-1)
            T.tile.brcb_experiment(blocks, per_row, ROWS // 8, 1, 8)
            for k in T.serial(width // LANES):
                T.tile.row_expand_sub_experiment(piece(x_ub, k), piece(x_ub, k), blocks)
            T.tile.mul(x_ub, x_ub, 1.0 / temperature)  # after the shift, where it rounds least
            T.tile.exp(x_ub, x_ub)
            T.reduce_sum(x_ub, per_row, dim=-1)
            T.tile.brcb_experiment(blocks, per_row, ROWS // 8, 1, 8)
            for k in T.serial(width // LANES):
                T.tile.row_expand_div_experiment(piece(x_ub, k), piece(x_ub, k), blocks)
            # END SOLUTION
            T.copy(x_ub, y_gm[row : row + ROWS, :])

    return masked_softmax


# STEP: 2
# HINT: Multiplying the exponentials by `keep` comes too late. If a forbidden score is the row's
#   max, every allowed one may already have underflowed.
# HINT: Make the forbidden scores -inf before the max. `(1 - keep) * -inf` will not do, as 0 * inf
#   is NaN. Which function turns 1 into 0, and 0 into -inf?
# HINT: Add `T.tile.ln` of `keep` to x. From there it is `brcb`, with one `T.tile.mul` by `1.0 /
#   temperature` before the exponential.
