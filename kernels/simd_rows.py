"""Softmax in PyPTO Pro's tile operations, to set beside the threads of `simt`.

Takes (n_rows, n_cols) in float32, eight rows at a time: a column of eight floats is one block.
UB: two tiles of eight rows (x_ub and the reductions' scratch), and one 32-byte block.
Rows end at 3,960 columns.
"""

import npulab.pypto.language as pl

CORES = 64
ROWS = 8


def build(n_rows, n_cols):
    width = (n_cols + 7) // 8 * 8  # whole 32-byte blocks

    @pl.jit(arch="3510", auto_mutex=True)
    def softmax(
        x_gm: pl.Tensor[[n_rows, n_cols], pl.DT_FP32], y_gm: pl.Tensor[[n_rows, n_cols], pl.DT_FP32]
    ):
        column = pl.TileType(shape=[ROWS, 1], dtype=pl.DT_FP32, layout=pl.DN)
        rows = pl.TileType(shape=[ROWS, width], dtype=pl.DT_FP32, valid_shape=[-1, -1])
        stat_ub = pl.make_tile_group(type=column, addrs=0x0000, mutex_ids=[0])
        x_ub = pl.make_tile_group(type=rows, addrs=0x0020, mutex_ids=[1])
        tmp_ub = pl.make_tile_group(type=rows, addrs=0x0020 + ROWS * width * 4, mutex_ids=[2])

        with pl.section_vector():
            x, stat, tmp = x_ub.current(), stat_ub.current(), tmp_ub.current()
            for row in pl.range(pl.get_block_idx() * ROWS, n_rows, pl.get_block_num() * ROWS):
                pl.set_validshape(x, [pl.min(ROWS, n_rows - row), n_cols])
                pl.load(x, x_gm, [row, 0])
                pl.maximum(stat, x, tmp, dim=0)  # dim=0 works along each row
                pl.expand_sub(x, x, stat, dim=0)
                pl.exp(x, x)
                pl.sum(stat, x, tmp, dim=0)
                pl.expand_div(x, x, stat, dim=0)
                pl.store(y_gm, x, [row, 0])

    return softmax[None, min((n_rows + ROWS - 1) // ROWS, CORES)]
