"""No broadcast at all: the statistics go through the scalar unit, in 1-D buffers."""

import npulab.a2 as tilelang
import npulab.a2.language as T

PASS_CONFIGS = {
    tilelang.PassConfigKey.TL_ASCEND_AUTO_CV_COMBINE: True,
    tilelang.PassConfigKey.TL_ASCEND_AUTO_CV_SYNC: True,
    tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC: True,
    tilelang.PassConfigKey.TL_ASCEND_MEMORY_PLANNING: True,
}


@tilelang.jit(out_idx=[-1], pass_configs=PASS_CONFIGS)
def build(M, N, dtype="float32"):
    @T.prim_func
    def main(A: T.Tensor((M, N), dtype), B: T.Tensor((M, N), dtype)):
        with T.Kernel(M, is_npu=True) as (cid, vid):
            a = T.alloc_ub((N,), dtype)
            top = T.alloc_ub((1,), dtype)
            total = T.alloc_ub((1,), dtype)
            if vid == 0:
                T.copy(A[cid, :], a)
                T.reduce_max(a, top, dim=-1)
                T.tile.sub(a, a, top[0])
                T.tile.exp(a, a)
                T.reduce_sum(a, total, dim=-1)
                T.tile.div(a, a, total[0])
                T.copy(a, B[cid, :])

    return main
