"""Write the online update.

The loss of a language model needs only one number from each row of logits: ln(sum(exp(x))), the
logsumexp. With no second pass to make, the online recurrence pays no price at all. Keep a running
max and a running sum while the row goes by, one tile at a time. The tensors are float32. Scores of
-inf may come anywhere, even in whole tiles or rows, and the others may be any finite number.

Goal: the accuracy rule (and 2e-5, absolute) on rows of any length, with x read only once.

Size: 2 lines to start the statistics, and about 11 to update them.

Check: softmax-course check exercises/05_logsumexp.py
Stuck? Add `--hint 1` to that command, then `--hint 2`.
"""

import npulab.a2 as tilelang
import npulab.a2.language as T
from softmax_kernels.settings import PASS_CONFIGS


@tilelang.jit(out_idx=[-1], pass_configs=PASS_CONFIGS)
def build(n_rows, n_cols, dtype, width=2048):
    @T.prim_func
    def logsumexp(x_gm: T.Tensor((n_rows, n_cols), dtype), y_gm: T.Tensor((n_rows, 1), dtype)):
        with T.Kernel(T.ceildiv(n_rows, 2), is_npu=True) as (cid, vid,):
            row = cid * 2 + vid
            x_ub = T.alloc_ub((1, width), dtype)
            row_max = T.alloc_ub((1, 1), dtype)
            row_sum = T.alloc_ub((1, 1), dtype)  # of exp(x - row_max), over the tiles so far

            raise NotImplementedError("TODO: add your buffers; start row_max and row_sum")
            for t in T.serial(T.ceildiv(n_cols, width)):
                col = t * width
                T.copy(x_gm[row : row + 1, col : col + width], x_ub, pad_value=-T.infinity(dtype))
                raise NotImplementedError("TODO: take this tile into row_max and row_sum")

            T.tile.ln(row_sum, row_sum)
            T.tile.add(row_sum, row_sum, row_max)
            T.copy(row_sum, y_gm[row : row + 1, :])

    return logsumexp


# The last comma in `as (cid, vid,):` means nothing to Python. Without it, JupyterLab's editor
# leaves the `with` block whenever you press Enter.
