"""Plan a new operator, then build it to the plan.

RMSNorm rescales each row, and multiplies it by one row of weights that all rows share:

    y = x / sqrt(mean(x * x) + EPSILON) * w

Go through the lesson's five steps and write your decisions in `plan`, before any kernel code. Then
write the kernel. The tensors are float32, with up to 4,096 columns. Besides the calls that you
know, there are `T.tile.sqrt(dst, src)`, and plain numbers as the last operand of `add` and `mul`.

Goal: a kernel that meets the accuracy rule, and a plan that predicts it exactly without compiling.

Size: about 15 lines of plan, and 17 of kernel.

Check: softmax-course check exercises/02_plan_rms_norm.py
Stuck? Add `--hint 1` to that command, then `--hint 2`.
"""

import npulab.a2 as tilelang
import npulab.a2.language as T
from softmax_kernels.settings import PASS_CONFIGS

EPSILON = 1e-6


def plan(n_rows, n_cols):
    """Return a dict with these four keys.

    "steps"     formula and API mapping: a list of pairs such as ("e = exp(x)", "T.tile.exp")
    "ub_bytes"  memory plan: the UB that one vector core will use
    "blocks"    tiling: the number that T.Kernel will be given
    "tests"     test levels: a list of shapes such as (2, 32), boundaries included; they are run
    """
    raise NotImplementedError("TODO: return the plan")


@tilelang.jit(out_idx=[-1], pass_configs=PASS_CONFIGS)
def build(n_rows, n_cols, dtype):
    @T.prim_func
    def rms_norm(
        x_gm: T.Tensor((n_rows, n_cols), dtype),
        w_gm: T.Tensor((1, n_cols), dtype),
        y_gm: T.Tensor((n_rows, n_cols), dtype),
    ):
        raise NotImplementedError("TODO: write the kernel, from `with T.Kernel` on")

    return rms_norm


# The last comma in `as (cid, vid,):` means nothing to Python. Without it, JupyterLab's editor
# leaves the `with` block whenever you press Enter.
