"""A running max and sum for each lane, which are reduced only at the end."""

import npulab.a2 as tilelang
import npulab.a2.language as T

PASS_CONFIGS = {
    tilelang.PassConfigKey.TL_ASCEND_AUTO_CV_COMBINE: True,
    tilelang.PassConfigKey.TL_ASCEND_AUTO_CV_SYNC: True,
    tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC: True,
    tilelang.PassConfigKey.TL_ASCEND_MEMORY_PLANNING: True,
}
WIDTH = 1000


@tilelang.jit(out_idx=[-1], pass_configs=PASS_CONFIGS)
def build(n_rows, n_cols, dtype):
    @T.macro
    def exp_of_difference(out, a, b):
        T.tile.sub(out, a, b)
        T.tile.exp(out, out)

    @T.prim_func
    def main(X: T.Tensor((n_rows, n_cols), dtype), Y: T.Tensor((n_rows, 1), dtype)):
        with T.Kernel(T.ceildiv(n_rows, 2), is_npu=True) as (cid, vid):
            row = cid * 2 + vid
            x = T.alloc_ub((1, WIDTH), dtype)
            old = T.alloc_ub((1, WIDTH), dtype)
            new = T.alloc_ub((1, WIDTH), dtype)
            sums = T.alloc_ub((1, WIDTH), dtype)
            top = T.alloc_ub((1, 1), dtype)
            total = T.alloc_ub((1, 1), dtype)
            T.tile.fill(old, -3.4028234e38)
            T.tile.fill(sums, 0.0)
            for t in T.serial(T.ceildiv(n_cols, WIDTH)):
                T.copy(X[row, t * WIDTH], x, pad_value=-T.infinity(dtype))
                T.tile.max(new, old, x)
                exp_of_difference(old, old, new)
                exp_of_difference(x, x, new)
                T.tile.mul(sums, sums, old)
                T.tile.add(sums, sums, x)
                T.copy(new, old)
            T.reduce_max(old, top, dim=-1)
            exp_of_difference(old, old, top[0, 0])
            T.tile.mul(sums, sums, old)
            T.reduce_sum(sums, total, dim=-1)
            T.tile.ln(total, total)
            T.tile.add(total, total, top)
            T.copy(total, Y[row : row + 1, :])

    return main
