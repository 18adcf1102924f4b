"""One row a core, a broadcast, and the product multiplied out: y * dy - y * sum(y * dy)."""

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
    shape = (n_rows, n_cols)

    @T.prim_func
    def main(P: T.Tensor(shape, dtype), G: T.Tensor(shape, dtype), D: T.Tensor(shape, dtype)):
        with T.Kernel((n_rows + 1) // 2, is_npu=True) as (cid, vid):
            p = T.alloc_ub((1, n_cols), dtype)
            g = T.alloc_ub((1, n_cols), dtype)
            wide = T.alloc_ub((1, n_cols), dtype)
            dot = T.alloc_ub((1, 1), dtype)
            T.copy(P[2 * cid + vid, 0], p)
            T.copy(G[2 * cid + vid, 0], g)
            T.tile.mul(g, g, p)
            T.reduce_sum(g, dot, dim=-1)
            T.tile.broadcast(wide, dot)
            T.tile.mul(p, p, wide)
            T.tile.sub(g, g, p)
            T.copy(g, D[2 * cid + vid, 0])

    return main
