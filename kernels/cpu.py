"""Online softmax for the CPU that you are sitting at, through TileLang's CPU backend.

The L1 cache plays the part of UB, and a prefetch that of the second buffer: while the vector unit
works on one tile, the next is on its way. A row that fits one tile is read once. A longer row is
read twice, so that a thread's buffers take 4 * (TILE + LANES) bytes, whatever the shape.

x and y are (n_rows, n_cols) in float32, float16 or bfloat16, and may be the same tensor.
The shape is an argument, so one compile serves all. The launcher gives each thread a run of rows.
"""

from operator import add
from typing import Any

import tilelang.cpu.language as T

from .cpu_vector import LANES, STORAGE, exp_nonpositive, narrow, prefetch, reduce_lanes, widen

TILE = 4096  # 16 KiB of float32 stays in L1; a multiple of LANES


def build(dtype: str) -> Any:
    """The kernel for one dtype."""
    n_rows, n_cols = T.dynamic("n_rows", "int64"), T.dynamic("n_cols", "int64")
    shape, stored = (n_rows, n_cols), STORAGE[dtype]
    minus_inf = -T.infinity("float32")

    @T.prim_func
    def softmax(x: T.Tensor(shape, stored), y: T.Tensor(shape, stored)):
        with T.Kernel(n_rows) as row:
            tile = T.alloc_local((TILE,), "float32")
            lanes = T.alloc_local((LANES,), "float32")  # each `for j` below becomes vector code
            row_max = T.alloc_var("float32", init=minus_inf)
            row_sum = T.alloc_var("float64", init=0)  # rescaled once a tile: errors would pile up
            last = (n_cols - 1) // TILE * TILE  # where the last tile starts

            for t in T.serial(T.ceildiv(n_cols, TILE)):
                start = t * TILE
                width = T.min(TILE, n_cols - start)
                steps = T.ceildiv(width, LANES)

                # Copy the tile in as float32, and take its max on the way.
                for j in T.serial(LANES):
                    lanes[j] = row_max
                for step in T.serial(width // LANES):
                    at = step * LANES
                    if start == last:
                        prefetch(y, row, start + at)  # a store must fetch its cache line first
                    for j in T.serial(LANES):
                        tile[at + j] = widen(x[row, start + at + j], dtype)
                        lanes[j] = T.max(lanes[j], tile[at + j])
                tail = width // LANES * LANES
                for j in T.serial(steps * LANES - tail):
                    tile[tail + j] = minus_inf  # padding that joins neither the max nor the sum
                for j in T.serial(width - tail):
                    tile[tail + j] = widen(x[row, start + tail + j], dtype)
                    lanes[j] = T.max(lanes[j], tile[tail + j])
                new_max = reduce_lanes(lanes, T.max)
                shift = T.Select(new_max == minus_inf, 0.0, new_max)  # -inf - -inf would be NaN

                # Exponentiate and sum, while the next tile or row arrives.
                for j in T.serial(LANES):
                    lanes[j] = 0
                for step in T.serial(steps):
                    at = step * LANES
                    prefetch(x, row, start + width + at)
                    for j in T.serial(LANES):
                        tile[at + j] = exp_nonpositive(tile[at + j] - shift)
                        lanes[j] += tile[at + j]
                if t > 0:  # the sum so far was taken against the old max
                    row_sum *= T.exp(T.cast(row_max, "float64") - shift)
                row_sum += reduce_lanes(lanes, add)
                row_max = new_max

            # The last tile's exponentials are still here. The earlier ones are computed again.
            scale = T.cast(1 / row_sum, "float32")
            for i in T.serial(n_cols - last):
                y[row, last + i] = narrow(tile[i] * scale, dtype)
            for step in T.serial(last // LANES):
                at = step * LANES
                prefetch(y, row, at + 8 * LANES)
                for j in T.serial(LANES):
                    lanes[j] = exp_nonpositive(widen(x[row, at + j], dtype) - row_max)
                for j in T.serial(LANES):  # a loop of its own, since y may be x
                    y[row, at + j] = narrow(lanes[j] * scale, dtype)

    return softmax
