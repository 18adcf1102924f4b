"""Small `T.Pipelined` loops, each of which takes another path through the fork's planner.

Every kernel computes y = 2a + b, one row in each pass. The real compiler's record holds them.
"""

import npulab.a2 as tilelang
import npulab.a2.language as T

PASS_CONFIGS = {
    tilelang.PassConfigKey.TL_ASCEND_AUTO_CV_COMBINE: True,
    tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC: True,
    tilelang.PassConfigKey.TL_ASCEND_MEMORY_PLANNING: True,
}
MANUAL = {
    "three stages": {"stage": [0, 0, 1, 1, 2], "order": [0, 1, 2, 3, 4]},
    "backwards": {"stage": [0, 1, 2, 2, 3], "order": [4, 3, 1, 2, 0]},
    "too early": {"stage": [1, 0, 0, 1, 1], "order": [0, 1, 2, 3, 4]},
    "too few": {"stage": [0, 1], "order": [0, 1]},
}


@tilelang.jit(out_idx=[-1], pass_configs=PASS_CONFIGS)
def build(form, trips, stages, width=64):
    trips = trips or T.symbolic("trips")
    plan = MANUAL.get(form, {"num_stages": stages})
    first = 3 if form == "late start" else 0

    @T.prim_func
    def loop(
        a: T.Tensor((2, trips, width), "float32"),
        b: T.Tensor((2, trips, width), "float32"),
        y: T.Tensor((2, trips, width), "float32"),
    ):
        with T.Kernel(1, is_npu=True) as (_, vid):
            a_ub = T.alloc_ub((width,), "float32")
            b_ub = T.alloc_ub((width,), "float32")
            twice = T.alloc_ub((width,), "float32")
            y_ub = T.alloc_ub((width,), "float32")
            if form == "used outside":
                T.tile.fill(a_ub, 0.0)
            for i in T.Pipelined(first, first + trips, **plan):
                row = i - first
                T.copy(a[vid, row, :], a_ub)
                T.copy(b[vid, row, :], b_ub)
                if form == "in place":
                    T.tile.mul(a_ub, a_ub, 2.0)
                    T.tile.add(y_ub, a_ub, b_ub)
                elif form == "inner loop":
                    T.tile.mul(y_ub, b_ub, 1.0)
                    for _ in T.serial(2):
                        T.tile.add(y_ub, y_ub, a_ub)
                else:
                    T.tile.mul(twice, a_ub, 2.0)
                    T.tile.add(y_ub, twice, b_ub)
                T.copy(y_ub, y[vid, row, :])

    return loop


@tilelang.jit(out_idx=[-1], pass_configs=PASS_CONFIGS)
def total(trips, stages):
    """The sum of the rows. Its load is read last, so the planner moves the load to the front."""

    @T.prim_func
    def loop(a: T.Tensor((2, trips, 64), "float32"), y: T.Tensor((2, 64), "float32")):
        with T.Kernel(1, is_npu=True) as (_, vid):
            a_ub = T.alloc_ub((64,), "float32")
            y_ub = T.alloc_ub((64,), "float32")
            T.tile.fill(y_ub, 0.0)
            for i in T.Pipelined(trips, num_stages=stages):
                T.copy(a[vid, i, :], a_ub)
                T.tile.add(y_ub, y_ub, a_ub)
            T.copy(y_ub, y[vid, :])

    return loop


@tilelang.jit(out_idx=[-1], pass_configs=PASS_CONFIGS)
def scaled(trips, stages):
    """Each row times its own second element, which is read through the scalar unit."""

    @T.prim_func
    def loop(a: T.Tensor((2, trips, 64), "float32"), y: T.Tensor((2, trips, 64), "float32")):
        with T.Kernel(1, is_npu=True) as (_, vid):
            a_ub = T.alloc_ub((64,), "float32")
            y_ub = T.alloc_ub((64,), "float32")
            for i in T.Pipelined(trips, num_stages=stages):
                T.copy(a[vid, i, :], a_ub)
                T.tile.mul(y_ub, a_ub, a_ub[1])
                T.copy(y_ub, y[vid, i, :])

    return loop
