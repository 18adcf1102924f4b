"""No padding: the last tile slides back until it ends at the row's end."""

import npulab.a2 as tilelang
import npulab.a2.language as T

PASS_CONFIGS = {
    tilelang.PassConfigKey.TL_ASCEND_AUTO_CV_COMBINE: True,
    tilelang.PassConfigKey.TL_ASCEND_AUTO_CV_SYNC: True,
    tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC: True,
    tilelang.PassConfigKey.TL_ASCEND_MEMORY_PLANNING: True,
}


@tilelang.jit(out_idx=[-1], pass_configs=PASS_CONFIGS)
def build(n_rows, n_cols, dtype):
    width = min(n_cols, 1024)

    @T.prim_func
    def main(X: T.Tensor((n_rows, n_cols), dtype), Y: T.Tensor((n_rows, 1), dtype)):
        with T.Kernel(T.ceildiv(n_rows, 2), is_npu=True) as (cid, vid):
            row = cid * 2 + vid
            x = T.alloc_ub((1, width), dtype)
            high = T.alloc_ub((1, 1), dtype)
            low = T.alloc_ub((1, 1), dtype)
            T.tile.fill(high, -T.infinity(dtype))
            T.tile.fill(low, T.infinity(dtype))
            for t in T.serial(T.ceildiv(n_cols, width)):
                col = T.min(t * width, n_cols - width)
                T.copy(X[row : row + 1, col : col + width], x)
                T.reduce_max(x, high, dim=-1, clear=False)
                T.reduce_min(x, low, dim=-1, clear=False)
            T.tile.sub(high, high, low)
            T.copy(high, Y[row : row + 1, :])

    return main
