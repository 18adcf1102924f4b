"""Place the flags by hand.

This kernel computes exp(-x * x), tile by tile, and AUTO_SYNC is off. Its three pipes run freely:
"mte2" loads, "v" computes and "mte3" stores. Add what the compiler would have added, with
`T.set_flag(src, dst, id)`, `T.wait_flag(src, dst, id)` and `T.pipe_barrier("v")`. The tensors are
float32, with an even number of rows and a multiple of 256 columns.

Goal: no race. AUTO_SYNC stays off, and no barrier stops all the pipes.

Size: about 10 lines.

Check: softmax-course check exercises/08_flags.py
Stuck? Add `--hint 1` to that command, then `--hint 2`.
"""

import npulab.a2 as tilelang
import npulab.a2.language as T

PASS_CONFIGS = {tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC: False}


@tilelang.jit(out_idx=[-1], pass_configs=PASS_CONFIGS)
def build(n_rows, n_cols, dtype, width=256):
    @T.prim_func
    def bell(x_gm: T.Tensor((n_rows, n_cols), dtype), y_gm: T.Tensor((n_rows, n_cols), dtype)):
        with T.Kernel(n_rows // 2, is_npu=True) as (cid, vid,):
            row = cid * 2 + vid
            x_ub = T.alloc_ub((1, width), dtype)
            y_ub = T.alloc_ub((1, width), dtype)

            with T.Scope("V"):
                for t in T.serial(n_cols // width):
                    col = t * width
                    # TODO: order these five lines, within a pass and between passes
                    T.copy(x_gm[row : row + 1, col : col + width], x_ub)
                    T.tile.mul(y_ub, x_ub, x_ub)
                    T.tile.mul(y_ub, y_ub, -1.0)
                    T.tile.exp(y_ub, y_ub)
                    T.copy(y_ub, y_gm[row : row + 1, col : col + width])

    return bell


# The last comma in `as (cid, vid,):` means nothing to Python. Without it, JupyterLab's editor
# leaves the `with` block whenever you press Enter.
