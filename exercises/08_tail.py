"""Mend a tail that no padding suits.

Before a tensor is quantised, each row's range is measured: its max minus its min. This kernel does
that tile by tile, and passed its author's tests, whose rows were all multiples of 1,024 long. It
has two mistakes, and the second appears only once you have mended the first. Run the check with
`--force` to see it fail as it stands. The tensors are float32.

Goal: the right range for rows of any length, and for any finite values.

Size: about 4 lines to edit.

Check: softmax-course check exercises/08_tail.py
Stuck? Add `--hint 1` to that command, then `--hint 2`.
"""

import npulab.a2 as tilelang
import npulab.a2.language as T
from softmax_kernels.settings import PASS_CONFIGS


@tilelang.jit(out_idx=[-1], pass_configs=PASS_CONFIGS)
def build(n_rows, n_cols, dtype, width=1024):
    @T.prim_func
    def row_range(x_gm: T.Tensor((n_rows, n_cols), dtype), y_gm: T.Tensor((n_rows, 1), dtype)):
        with T.Kernel(T.ceildiv(n_rows, 2), is_npu=True) as (cid, vid,):
            row = cid * 2 + vid
            x_ub = T.alloc_ub((1, width), dtype)
            of_tile = T.alloc_ub((1, 1), dtype)
            row_max = T.alloc_ub((1, 1), dtype)
            row_min = T.alloc_ub((1, 1), dtype)

            T.tile.fill(row_max, -T.infinity(dtype))
            T.tile.fill(row_min, T.infinity(dtype))
            for t in T.serial(n_cols // width):
                col = t * width
                T.copy(x_gm[row : row + 1, col : col + width], x_ub)
                T.reduce_max(x_ub, of_tile, dim=-1)
                T.tile.max(row_max, row_max, of_tile)
                T.reduce_min(x_ub, of_tile, dim=-1)
                T.tile.min(row_min, row_min, of_tile)
            T.tile.sub(row_max, row_max, row_min)
            T.copy(row_max, y_gm[row : row + 1, :])

    return row_range


# The last comma in `as (cid, vid,):` means nothing to Python. Without it, JupyterLab's editor
# leaves the `with` block whenever you press Enter.
