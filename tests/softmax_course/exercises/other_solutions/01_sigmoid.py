"""Softmax of [x, 0] with the max subtracted, in place of the rearranged fraction."""

import npulab.a2 as tl
import npulab.a2.language as T


def build(m, n, dtype):
    @T.prim_func
    def main(A: T.Tensor((m, n), dtype), B: T.Tensor((m, n), dtype)):
        with T.Kernel(1, is_npu=True) as (_, vid):
            a = T.alloc_ub((n,), dtype)
            b = T.alloc_ub((n,), dtype)
            if vid == 1:
                for i in range(m):
                    T.copy(A[i, :], a)
                    T.tile.max(b, a, 0.0)
                    T.tile.sub(a, a, b)
                    T.tile.exp(a, a)
                    T.tile.mul(b, b, -1.0)
                    T.tile.exp(b, b)
                    T.tile.add(b, b, a)
                    T.tile.div(a, a, b)
                    T.copy(a, B[i, :])

    return tl.compile(main, out_idx=1, pass_configs={"tl.ascend_auto_sync": True})
