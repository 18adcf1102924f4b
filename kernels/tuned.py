"""Softmax for the Ascend 950: three passes in registers, while the next tile is on its way.

Takes (n_rows, n_cols) in float16, bfloat16 or float32. Each of 64 cores loops over its own tiles.
UB: `stages` versions of an input and an output tile, each of about `tile_size` elements.
A row that is too long for that is walked in tiles, as in `online`, and so is read twice.
"""

import tilelang.ascend.language as T
from tilelang.ascend.language import simd

import npulab.native as tilelang

CORES = 64
LANES = 64  # floats in one register
UB_BYTES = 253_952
LOWEST = -3.4028234e38  # the lowest finite float32; from -inf, a masked tile would give NaN


@tilelang.jit(out_idx=[-1], target="ascend")
def build(n_rows, n_cols, dtype, tile_size=4096, stages=2):
    narrow = dtype != "float32"
    longest = UB_BYTES // (2 * stages * (2 if narrow else 4)) // LANES * LANES
    width = -(-(n_cols if n_cols <= longest else tile_size) // LANES) * LANES
    rows = max(min(tile_size // width, n_rows // CORES), 1)
    n_tiles = -(-n_rows // rows)
    cores = min(n_tiles, CORES)

    def load(x_ub, r, i, full):
        """Register i of row r, as 64 floats."""
        if narrow:
            return simd.vcvt(simd.vld(x_ub[r, i * LANES], "UNPK_B16"), "float32", full)
        return simd.vld(x_ub[r, i * LANES])

    @T.macro
    def row_max(x_ub, r, n, full):
        top = simd.alloc_var("float32")
        top = simd.vdup(LOWEST, "float32", full)
        for i in T.serial(T.ceildiv(n, LANES)):
            inside = simd.update_mask(n - i * LANES)  # lanes past the row's end keep their value
            top = simd.vmax(top, load(x_ub, r, i, full), inside, "MODE_MERGING")
        return simd.vdupv(simd.vcmax(top, full), full)

    @T.macro
    def row_sum(x_ub, r, n, top, full):
        total = simd.alloc_var("float32")
        total = simd.vdup(0.0, "float32", full)
        for i in T.serial(T.ceildiv(n, LANES)):
            inside = simd.update_mask(n - i * LANES)  # here those lanes become 0
            total = simd.vadd(total, simd.vexpdif(load(x_ub, r, i, full), top, inside), full)
        return simd.vdupv(simd.vcadd(total, full), full)

    @T.macro
    def normalise(x_ub, y_ub, r, n, top, total, full):
        scale = simd.vdiv(simd.vdup(1.0, "float32", full), total, full)
        for i in T.serial(T.ceildiv(n, LANES)):
            y = simd.vmul(simd.vexpdif(load(x_ub, r, i, full), top, full), scale, full)
            if narrow:  # saturation would turn NaN into 0
                simd.vsts(y_ub[r, i * LANES], simd.vcvt(y, dtype, full, sat=False), full, "PK_B32")
            else:
                simd.vsts(y_ub[r, i * LANES], y, full)

    @T.prim_func
    def softmax(x_gm: T.Tensor((n_rows, n_cols), dtype), y_gm: T.Tensor((n_rows, n_cols), dtype)):
        with T.Kernel(cores) as core:
            x_ub = T.alloc_shared((rows, width), dtype)
            y_ub = T.alloc_shared((rows, width), dtype)
            for t in T.Pipelined(T.ceildiv(n_tiles - core, cores), num_stages=stages):
                row = (t * cores + core) * rows
                T.copy(x_gm[row : row + rows, :], x_ub[:, :n_cols])
                with T.SimdVF():
                    full = simd.pset(32)
                    for r in T.serial(rows):
                        top = row_max(x_ub, r, n_cols, full)
                        total = row_sum(x_ub, r, n_cols, top, full)
                        normalise(x_ub, y_ub, r, n_cols, top, total, full)
                T.copy(y_ub[:, :n_cols], y_gm[row : row + rows, :])

    @T.prim_func
    def long_rows(x_gm: T.Tensor((n_rows, n_cols), dtype), y_gm: T.Tensor((n_rows, n_cols), dtype)):
        with T.Kernel(cores) as core:
            x_ub = T.alloc_shared((1, width), dtype)
            y_ub = T.alloc_shared((1, width), dtype)
            max_ub = T.alloc_shared((LANES,), "float32")
            sum_ub = T.alloc_shared((LANES,), "float32")
            for k in T.serial(T.ceildiv(n_rows - core, cores)):
                row = k * cores + core
                with T.SimdVF():
                    T.fill(max_ub, LOWEST)
                    T.fill(sum_ub, 0.0)
                for t in T.Pipelined(T.ceildiv(n_cols, width), num_stages=stages):
                    n = T.min(width, n_cols - t * width)
                    T.copy(x_gm[row, t * width : (t + 1) * width], x_ub[0, :])
                    with T.SimdVF():
                        full = simd.pset(32)
                        old = simd.vld(max_ub[0])
                        top = simd.vmax(old, row_max(x_ub, 0, n, full), full)
                        before = simd.vmul(simd.vld(sum_ub[0]), simd.vexpdif(old, top, full), full)
                        simd.vsts(
                            sum_ub[0], simd.vadd(before, row_sum(x_ub, 0, n, top, full), full), full
                        )
                        simd.vsts(max_ub[0], top, full)
                for t in T.Pipelined(T.ceildiv(n_cols, width), num_stages=stages):
                    n = T.min(width, n_cols - t * width)
                    T.copy(x_gm[row, t * width : (t + 1) * width], x_ub[0, :])
                    with T.SimdVF():
                        full = simd.pset(32)
                        normalise(x_ub, y_ub, 0, n, simd.vld(max_ub[0]), simd.vld(sum_ub[0]), full)
                    T.copy(y_ub[0, :], y_gm[row, t * width : (t + 1) * width])

    return softmax if n_cols <= longest else long_rows
