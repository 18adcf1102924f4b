"""Do without atomics.

Float atomics add in whatever order the threads arrive, so the last bits of this softmax change from
run to run. Even the lesson's kernel keeps one atomic for each warp. Remove them all. `partial` has
one slot for each warp, in row `MAX` and in row `SUM`. The tensors are float32, and the number of
columns is a multiple of 32, up to 1,024.

Goal: the accuracy rule, with no race and no atomic; the threads still share the work.

Size: about 16 lines.

Check: softmax-course check exercises/07_no_atomics.py
Stuck? Add `--hint 1` to that command, then `--hint 2`.
"""

import npulab.pypto.language as pl

CORES = 64
WARP = 32
MAX, SUM = 0, 1


def build(n_rows, n_cols, dtype):
    n_warps = n_cols // WARP

    @pl.vector_function(mode="simt", max_threads=n_cols)
    def one_element(x, partial):
        tid = pl.simt.linear_thread_idx()
        mine = x[0, tid]
        # TODO: find the max and the sum without atomics
        if tid == 0:
            partial[MAX, 0] = mine
            partial[SUM, 0] = 0.0
        pl.simt.syncthreads()
        pl.simt.atomic_max(partial[MAX, 0], mine)
        pl.simt.syncthreads()
        term = pl.simt.exp(mine - partial[MAX, 0])
        pl.simt.atomic_add(partial[SUM, 0], term)
        pl.simt.syncthreads()
        row_sum = partial[SUM, 0]
        x[0, tid] = term / row_sum

    @pl.jit(arch="3510", auto_mutex=True)
    def softmax(
        x_gm: pl.Tensor[[n_rows, n_cols], pl.DT_FP32], y_gm: pl.Tensor[[n_rows, n_cols], pl.DT_FP32]
    ):
        slots = pl.TileType(shape=[2, WARP], dtype=pl.DT_FP32)
        line = pl.TileType(shape=[1, n_cols], dtype=pl.DT_FP32)
        partial = pl.make_tile_group(type=slots, addrs=0x0000, mutex_ids=[0])
        x_ub = pl.make_tile_group(type=line, addrs=0x0100, mutex_ids=[1])

        with pl.section_vector():
            for row in pl.range(pl.get_block_idx(), n_rows, pl.get_block_num()):
                pl.load(x_ub.current(), x_gm, [row, 0])
                one_element[n_cols](x_ub.current(), partial.current())
                pl.store(y_gm, x_ub.current(), [row, 0])

    return softmax[None, min(n_rows, CORES)]


# Some names are unused until your code uses them.
# ruff: noqa: F841
