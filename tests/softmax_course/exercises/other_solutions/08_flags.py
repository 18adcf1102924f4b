"""One buffer, so that only the store has to hold back the next load."""

import npulab.a2 as tilelang
import npulab.a2.language as T


@tilelang.jit(out_idx=[1])
def build(n_rows, n_cols, dtype):
    @T.macro
    def order(first, second):
        T.set_flag(first, second, 3)
        T.wait_flag(first, second, 3)

    @T.prim_func
    def main(X: T.Tensor((n_rows, n_cols), dtype), Y: T.Tensor((n_rows, n_cols), dtype)):
        with T.Kernel(n_rows // 2, is_npu=True) as (cid, vid), T.Scope("V"):
            x = T.alloc_ub((128,), dtype)
            ones = T.alloc_ub((128,), dtype)
            T.tile.fill(ones, 1)
            for t in T.serial(n_cols // 128):
                T.copy(X[cid * 2 + vid, t * 128], x)
                order("MTE2", "V")
                T.tile.mul(x, x, x)
                T.pipe_barrier("V")
                T.tile.exp(x, x)
                T.pipe_barrier("V")
                T.tile.div(x, ones, x)
                order("V", "MTE3")
                T.copy(x, Y[cid * 2 + vid, t * 128])
                order("MTE3", "MTE2")

    return main
