"""Softmax of one row of 256 floats, with a thread for each element: three barriers, two atomics.

The case of PyPTO Pro's SIMT quick start. `simt` is the same idea for any shape.
UB: two tiles of 1,024 bytes, and one 32-byte block that the threads share.
"""

import npulab.pypto.language as pl

N = 256
MAX, SUM = 0, 1  # where `stats` keeps each


def build():
    @pl.vector_function(mode="simt", max_threads=N)
    def one_element(x, y, stats):
        tid = pl.simt.linear_thread_idx()
        mine = x[0, tid]

        if tid == 0:
            stats[0, MAX] = mine
            stats[0, SUM] = 0.0
        pl.simt.syncthreads()  # 1: both have their first values

        pl.simt.atomic_max(stats[0, MAX], mine)
        pl.simt.syncthreads()  # 2: the max is final

        term = pl.simt.exp(mine - stats[0, MAX])
        pl.simt.atomic_add(stats[0, SUM], term)
        pl.simt.syncthreads()  # 3: the sum is final

        y[0, tid] = term / stats[0, SUM]

    @pl.jit(arch="3510", auto_mutex=True)
    def softmax(x_gm: pl.Tensor[[1, N], pl.DT_FP32], y_gm: pl.Tensor[[1, N], pl.DT_FP32]):
        row = pl.TileType(shape=[1, N], dtype=pl.DT_FP32, target_memory=pl.MemorySpace.Vec)
        block = pl.TileType(shape=[1, 8], dtype=pl.DT_FP32, target_memory=pl.MemorySpace.Vec)
        x_ub = pl.make_tile_group(type=row, addrs=0x0000, mutex_ids=[0])
        y_ub = pl.make_tile_group(type=row, addrs=0x0400, mutex_ids=[1])
        stats = pl.make_tile_group(type=block, addrs=0x0800, mutex_ids=[2])

        with pl.section_vector():
            pl.load(x_ub.current(), x_gm, [0, 0])
            one_element[N](x_ub.current(), y_ub.current(), stats.current())
            pl.store(y_gm, y_ub.current(), [0, 0])

    return softmax[None, 1]
