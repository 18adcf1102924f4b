"""A penalty that overflows to -inf, and the temperature applied first."""

import npulab.a2 as tilelang
import npulab.a2.language as T

PASS_CONFIGS = {
    tilelang.PassConfigKey.TL_ASCEND_AUTO_CV_COMBINE: True,
    tilelang.PassConfigKey.TL_ASCEND_AUTO_CV_SYNC: True,
    tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC: True,
    tilelang.PassConfigKey.TL_ASCEND_MEMORY_PLANNING: True,
}


@tilelang.jit(out_idx=[-1], pass_configs=PASS_CONFIGS)
def build(n_rows, n_cols, dtype, temperature):
    shape = (n_rows, n_cols)

    @T.prim_func
    def main(X: T.Tensor(shape, dtype), K: T.Tensor(shape, dtype), Y: T.Tensor(shape, dtype)):
        with T.Kernel(T.ceildiv(n_rows, 2), is_npu=True) as (cid, vid):
            row = cid * 2 + vid
            x = T.alloc_ub((1, n_cols), dtype)
            k = T.alloc_ub((1, n_cols), dtype)
            one = T.alloc_ub((1, 1), dtype)
            T.copy(X[row : row + 1, :], x)
            T.copy(K[row : row + 1, :], k)
            T.tile.mul(x, x, k)
            T.tile.div(x, x, temperature)
            T.tile.sub(k, k, 1.0)
            T.tile.mul(k, k, 3e38)
            T.tile.mul(k, k, 2.0)
            T.tile.add(x, x, k)
            T.reduce_max(x, one, dim=-1)
            T.tile.broadcast(k, one)
            T.tile.sub(x, x, k)
            T.tile.exp(x, x)
            T.reduce_sum(x, one, dim=-1)
            T.tile.broadcast(k, one)
            T.tile.div(x, x, k)
            T.copy(x, Y[row : row + 1, :])

    return main
