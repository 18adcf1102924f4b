"""`staged`, with two slots for the input, two for the output, and flags placed by hand.

Takes (n_rows, n_cols) in float16, bfloat16 or float32, and computes in float32.
UB: as much as 5 float32 tiles (the hidden scratch is one), and 4 bytes a row.
Rows end at 9,816 columns in float32, and at 9,808 in the 16-bit types.
"""

import npulab.a2 as tilelang
import npulab.a2.language as T

CORES = 48  # the vector cores of an A2
TILE = 4096  # elements, unless one row is longer


# No pass_configs. Memory planning would lay a buffer over a slot that is still being stored.
@tilelang.jit(out_idx=[-1])
def build(n_rows, n_cols, dtype, tile_rows=None):
    narrow = dtype != "float32"
    block = 16 if narrow else 8
    width = (n_cols + block - 1) // block * block  # every row starts on a 32-byte block
    rows = tile_rows or max(1, min(TILE // width, n_rows // CORES, 128))
    n_tiles = (n_rows + rows - 1) // rows
    cores = min(CORES, n_tiles + n_tiles % 2)
    trips = (n_tiles + cores - 1) // cores

    @T.macro
    def load(x_gm, x_ub, row, slot):
        T.copy(x_gm[row : row + rows, :], x_ub[slot, :, :], pad_value=-T.infinity("float32"))
        T.set_flag("mte2", "v", slot + 1)  # not event 0, which a copy uses when it pads

    @T.macro
    def compute(x, y, of_row):
        T.reduce_max(x, of_row, dim=-1)
        T.pipe_barrier("v")
        T.tile.broadcast(y, of_row)
        T.pipe_barrier("v")
        T.tile.sub(y, x, y)
        T.pipe_barrier("v")
        T.tile.exp(y, y)
        T.pipe_barrier("v")
        T.reduce_sum(y, of_row, dim=-1)
        T.pipe_barrier("v")
        T.tile.broadcast(x, of_row)  # x has been used, so its bytes are free
        T.pipe_barrier("v")
        T.tile.div(y, y, x)

    @T.prim_func
    def softmax(x_gm: T.Tensor((n_rows, n_cols), dtype), y_gm: T.Tensor((n_rows, n_cols), dtype)):
        with T.Kernel(cores // 2, is_npu=True) as (cid, vid):
            x_ub = T.alloc_ub((2, rows, width), dtype)
            y_ub = T.alloc_ub((2, rows, width), dtype)
            of_row = T.alloc_ub((rows, 1), "float32")  # the max, and later the sum
            x_wide = T.alloc_ub((rows, width), "float32")  # these two take no UB in float32
            y_wide = T.alloc_ub((rows, width), "float32")

            with T.Scope("V"):
                for t in T.serial(min(trips, 2)):
                    load(x_gm, x_ub, (t * cores + cid * 2 + vid) * rows, t)
                    T.set_flag("mte3", "v", t + 1)  # no store is using this slot yet

                for t in T.serial(trips):
                    row = (t * cores + cid * 2 + vid) * rows
                    slot = t % 2
                    T.wait_flag("mte2", "v", slot + 1)  # this slot's input has arrived
                    T.wait_flag("mte3", "v", slot + 1)  # and its last output has left
                    if narrow:
                        T.tile.cast(x_wide, x_ub[slot, :, :], "CAST_NONE", rows * width)
                        T.pipe_barrier("v")
                        compute(x_wide, y_wide, of_row)
                        T.pipe_barrier("v")
                        T.tile.cast(y_ub[slot, :, :], y_wide, "CAST_RINT", rows * width)
                    else:
                        compute(x_ub[slot, :, :], y_ub[slot, :, :], of_row)
                    T.set_flag("v", "mte3", slot + 1)

                    if t + 2 < trips:  # refill this slot while the other one is computed
                        T.set_flag("v", "mte2", slot + 1)
                        T.wait_flag("v", "mte2", slot + 1)
                        load(x_gm, x_ub, row + 2 * cores * rows, slot)

                    T.wait_flag("v", "mte3", slot + 1)
                    T.copy(y_ub[slot, :, :], y_gm[row : row + rows, :])
                    T.set_flag("mte3", "v", slot + 1)

                for t in T.serial(min(trips, 2)):  # no flag may stay set
                    T.wait_flag("mte3", "v", t + 1)

    return softmax
