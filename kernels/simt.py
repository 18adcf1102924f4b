"""Softmax with threads on the 950: each thread takes a share of the row, each warp one atomic.

Takes (n_rows, n_cols) in float16, bfloat16 or float32, and computes in float32.
UB: one row in its own dtype, overwritten by its result, and one 32-byte block.
Rows end at 55,288 columns in float32, and at 110,576 in the 16-bit types.
"""

import npulab.pypto.language as pl

DTYPES = {"float16": pl.DT_FP16, "bfloat16": pl.DT_BF16, "float32": pl.DT_FP32}
CORES = 64
WARP = 32
MAX, SUM = 0, 1  # where `stats` keeps each


def build(n_rows, n_cols, dtype, threads=512):
    element = DTYPES[dtype]
    threads = min(threads, (n_cols + WARP - 1) // WARP * WARP)
    size = 4 if dtype == "float32" else 2
    width = (n_cols * size + 31) // 32 * 32 // size  # whole 32-byte blocks

    @pl.vector_function(mode="simt", max_threads=threads)
    def one_share(x, stats):
        tid = pl.simt.linear_thread_idx()
        leads_warp = tid % WARP == 0
        largest = pl.simt.cast(x[0, 0], pl.DT_FP32)
        if tid == 0:
            stats[0, MAX] = largest
            stats[0, SUM] = 0.0
        pl.simt.syncthreads()

        for col in pl.range(tid, n_cols, threads):
            largest = pl.simt.max(largest, pl.simt.cast(x[0, col], pl.DT_FP32))
        largest = pl.simt.warp_reduce_max(largest)
        if leads_warp:
            pl.simt.atomic_max(stats[0, MAX], largest)
        pl.simt.syncthreads()

        row_max = stats[0, MAX]
        total = 0.0
        for col in pl.range(tid, n_cols, threads):
            total = total + pl.simt.exp(pl.simt.cast(x[0, col], pl.DT_FP32) - row_max)
        total = pl.simt.warp_reduce_add(total)
        if leads_warp:
            pl.simt.atomic_add(stats[0, SUM], total)
        pl.simt.syncthreads()

        # Taking exp again is what lets a 16-bit row do without a float32 copy.
        row_sum = stats[0, SUM]
        for col in pl.range(tid, n_cols, threads):
            term = pl.simt.exp(pl.simt.cast(x[0, col], pl.DT_FP32) - row_max)
            x[0, col] = pl.simt.cast(term / row_sum, element)

    @pl.jit(arch="3510", auto_mutex=True)
    def softmax(
        x_gm: pl.Tensor[[n_rows, n_cols], element], y_gm: pl.Tensor[[n_rows, n_cols], element]
    ):
        block = pl.TileType(shape=[1, 8], dtype=pl.DT_FP32)
        line = pl.TileType(shape=[1, width], dtype=element, valid_shape=[-1, -1])
        stats = pl.make_tile_group(type=block, addrs=0x0000, mutex_ids=[0])
        x_ub = pl.make_tile_group(type=line, addrs=0x0020, mutex_ids=[1])

        with pl.section_vector():
            pl.set_validshape(x_ub, [1, n_cols])
            for row in pl.range(pl.get_block_idx(), n_rows, pl.get_block_num()):
                pl.load(x_ub.current(), x_gm, [row, 0])
                one_share[threads](x_ub.current(), stats.current())
                pl.store(y_gm, x_ub.current(), [row, 0])

    return softmax[None, min(n_rows, CORES)]
