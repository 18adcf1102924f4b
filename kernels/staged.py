"""`safe`, with each core looping over tiles of several rows, and the compiler loading ahead.

Takes (n_rows, n_cols) in float32. `stages=0` is a plain loop.
UB: 3 tiles (2 buffers and the hidden scratch), one more for each stage, and 4 bytes a row.
With two stages, rows end at 9,816 columns.
"""

import npulab.a2 as tilelang
import npulab.a2.language as T

PASS_CONFIGS = {
    tilelang.PassConfigKey.TL_ASCEND_AUTO_CV_COMBINE: True,
    tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC: True,
    tilelang.PassConfigKey.TL_ASCEND_MEMORY_PLANNING: True,
}
CORES = 48  # the vector cores of an A2
TILE = 4096  # elements, unless one row is longer


@tilelang.jit(out_idx=[-1], pass_configs=PASS_CONFIGS)
def build(n_rows, n_cols, dtype, tile_rows=None, stages=2):
    width = (n_cols + 7) // 8 * 8  # every row starts on a 32-byte block
    rows = tile_rows or max(1, min(TILE // width, n_rows // CORES, 128))
    n_tiles = (n_rows + rows - 1) // rows
    cores = min(CORES, n_tiles + n_tiles % 2)
    trips = (n_tiles + cores - 1) // cores

    @T.prim_func
    def softmax(x_gm: T.Tensor((n_rows, n_cols), dtype), y_gm: T.Tensor((n_rows, n_cols), dtype)):
        with T.Kernel(cores // 2, is_npu=True) as (cid, vid):
            x_ub = T.alloc_ub((rows, width), dtype)
            of_row = T.alloc_ub((rows, 1), dtype)  # the max, and later the sum
            spread = T.alloc_ub((rows, width), dtype)
            y_ub = T.alloc_ub((rows, width), dtype)

            for t in T.Pipelined(trips, num_stages=stages):
                row = (t * cores + cid * 2 + vid) * rows
                T.copy(x_gm[row : row + rows, :], x_ub, pad_value=-T.infinity("float32"))
                T.reduce_max(x_ub, of_row, dim=-1)
                T.tile.broadcast(spread, of_row)
                T.tile.sub(y_ub, x_ub, spread)
                T.tile.exp(y_ub, y_ub)
                T.reduce_sum(y_ub, of_row, dim=-1)
                T.tile.broadcast(spread, of_row)
                T.tile.div(y_ub, y_ub, spread)
                T.copy(y_ub, y_gm[row : row + rows, :])

    return softmax
