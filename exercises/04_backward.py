"""Write softmax's backward pass: a whole kernel.

Training needs the gradient. Given the forward result y, and the gradient dy of the loss with
respect to y, the gradient with respect to x is, row by row:

    dx = y * (dy - sum(y * dy))

The tensors are float32, with up to 1,024 columns. The tiling and the buffers are yours to choose.

Goal: the accuracy rule, taken on the size of the terms since they may cancel; no scalar waits; and
each input read from global memory only once.

Size: about 16 lines.

Check: softmax-course check exercises/04_backward.py
Stuck? Add `--hint 1` to that command, then `--hint 2`.
"""

import npulab.a2 as tilelang
import npulab.a2.language as T
from softmax_kernels.settings import PASS_CONFIGS


@tilelang.jit(out_idx=[-1], pass_configs=PASS_CONFIGS)
def build(n_rows, n_cols, dtype):
    @T.prim_func
    def softmax_backward(
        y_gm: T.Tensor((n_rows, n_cols), dtype),
        dy_gm: T.Tensor((n_rows, n_cols), dtype),
        dx_gm: T.Tensor((n_rows, n_cols), dtype),
    ):
        raise NotImplementedError("TODO: write the kernel, from `with T.Kernel` on")

    return softmax_backward


# The last comma in `as (cid, vid,):` means nothing to Python. Without it, JupyterLab's editor
# leaves the `with` block whenever you press Enter.
