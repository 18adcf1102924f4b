"""Write log-softmax, in three dtypes.

A language model's loss is the logarithm of a softmax. Taking the logarithm afterwards fails: a
probability of exp(-200) rounds to 0, and its logarithm to -inf, although -200 is an easy number to
store. Compute the logarithm without ever forming the probability. `T.tile.ln(dst, src)` is the
natural logarithm. The input is float16, bfloat16 or float32, with up to 4,096 columns
of any finite values.

Goal: the accuracy rule in each dtype, with a further 2e-5 allowed, absolute, for results near 0.

Size: about 22 lines, the casts included.

Check: softmax-course check exercises/03_log_softmax.py
Stuck? Add `--hint 1` to that command, then `--hint 2`.
"""

import npulab.a2 as tilelang
import npulab.a2.language as T
from softmax_kernels.settings import PASS_CONFIGS


@tilelang.jit(out_idx=[-1], pass_configs=PASS_CONFIGS)
def build(n_rows, n_cols, dtype):
    narrow = dtype != "float32"

    @T.prim_func
    def log_softmax(
        x_gm: T.Tensor((n_rows, n_cols), dtype), y_gm: T.Tensor((n_rows, n_cols), dtype)
    ):
        with T.Kernel(T.ceildiv(n_rows, 2), is_npu=True) as (cid, vid):
            row = cid * 2 + vid
            # BEGIN SOLUTION: allocate, load, compute and store
            io_ub = T.alloc_ub((1, n_cols), dtype)
            x_ub = T.alloc_ub((1, n_cols), "float32")
            wide = T.alloc_ub((1, n_cols), "float32")
            single = T.alloc_ub((1, 1), "float32")

            if narrow:
                T.copy(x_gm[row : row + 1, :], io_ub)
                T.tile.cast(x_ub, io_ub, "CAST_NONE", n_cols)
            else:
                T.copy(x_gm[row : row + 1, :], x_ub)
            T.reduce_max(x_ub, single, dim=-1)
            T.tile.broadcast(wide, single)
            T.tile.sub(x_ub, x_ub, wide)
            T.tile.exp(wide, x_ub)
            T.reduce_sum(wide, single, dim=-1)
            T.tile.ln(single, single)
            T.tile.broadcast(wide, single)
            T.tile.sub(x_ub, x_ub, wide)
            if narrow:
                T.tile.cast(io_ub, x_ub, "CAST_RINT", n_cols)
                T.copy(io_ub, y_gm[row : row + 1, :])
            else:
                T.copy(x_ub, y_gm[row : row + 1, :])
            # END SOLUTION

    return log_softmax


# STEP: 2
# HINT: Take the logarithm of exp(x - max) / sum on paper. The exponential in the numerator
#   cancels.
# HINT: The result is (x - max) - ln(sum). You need x - max twice, so do not write its exponential
#   over it.
# HINT: Subtract in two steps. Near 30,000, float32 steps by 0.002, so max + ln(sum) would round
#   away digits that the result needs.
