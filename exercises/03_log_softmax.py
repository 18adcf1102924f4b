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
        with T.Kernel(T.ceildiv(n_rows, 2), is_npu=True) as (cid, vid,):
            row = cid * 2 + vid
            raise NotImplementedError("TODO: allocate, load, compute and store")

    return log_softmax


# The last comma in `as (cid, vid,):` means nothing to Python. Without it, JupyterLab's editor
# leaves the `with` block whenever you press Enter.


# Some names are unused until your code uses them.
# ruff: noqa: F841
