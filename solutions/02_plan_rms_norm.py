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
    # BEGIN SOLUTION: return the plan
    row = -(-n_cols * 4 // 32) * 32
    return {
        "steps": [
            ("squares = x * x", "T.tile.mul"),
            ("s = sum(squares)", "T.reduce_sum"),
            ("s = s / n_cols", "T.tile.mul"),
            ("s = s + EPSILON", "T.tile.add"),
            ("rms = sqrt(s)", "T.tile.sqrt"),
            ("spread rms over the row", "T.tile.broadcast"),
            ("x = x / rms", "T.tile.div"),
            ("y = x * w", "T.tile.mul"),
        ],
        "ub_bytes": 4 * row + 32,  # three rows, the scratch and one block
        "blocks": -(-n_rows // 2),
        "tests": [(2, 32), (32, 1024), (1, 1), (33, 130), (64, 4096)],
    }
    # END SOLUTION


@tilelang.jit(out_idx=[-1], pass_configs=PASS_CONFIGS)
def build(n_rows, n_cols, dtype):
    @T.prim_func
    def rms_norm(
        x_gm: T.Tensor((n_rows, n_cols), dtype),
        w_gm: T.Tensor((1, n_cols), dtype),
        y_gm: T.Tensor((n_rows, n_cols), dtype),
    ):
        # BEGIN SOLUTION: write the kernel, from `with T.Kernel` on
        with T.Kernel(T.ceildiv(n_rows, 2), is_npu=True) as (cid, vid):
            row = cid * 2 + vid
            x_ub = T.alloc_ub((1, n_cols), dtype)
            w_ub = T.alloc_ub((1, n_cols), dtype)
            wide = T.alloc_ub((1, n_cols), dtype)
            rms = T.alloc_ub((1, 1), dtype)

            T.copy(x_gm[row : row + 1, :], x_ub)
            T.copy(w_gm[0:1, :], w_ub)
            T.tile.mul(wide, x_ub, x_ub)
            T.reduce_sum(wide, rms, dim=-1)
            T.tile.mul(rms, rms, 1.0 / n_cols)
            T.tile.add(rms, rms, EPSILON)
            T.tile.sqrt(rms, rms)
            T.tile.broadcast(wide, rms)
            T.tile.div(x_ub, x_ub, wide)
            T.tile.mul(x_ub, x_ub, w_ub)
            T.copy(x_ub, y_gm[row : row + 1, :])
        # END SOLUTION

    return rms_norm


# STEP: 3
# HINT: It has the shape of softmax's second half: something element-wise, a reduction, a broadcast
#   and a division. The mean, EPSILON and the root all act on the one reduced value.
# HINT: Every core loads the same weights, `w_gm[0:1, :]`. A mean is a sum times `1.0 / n_cols`.
# HINT: For "ub_bytes", round every buffer up to 32 bytes, and add the hidden scratch: one more
#   row, for the reduction.
# HINT: Two boundaries break most kernels: an odd number of rows, and a row that is not a whole
#   number of 32-byte blocks.
