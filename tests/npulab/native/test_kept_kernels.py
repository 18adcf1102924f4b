"""A jit function keeps its latest kernels, and lets the others go."""

import gc
import weakref

import npulab.native as tilelang
import npulab.native.language as T
from npulab.native import compiler


def test_old_shapes_are_forgotten(monkeypatch):
    monkeypatch.setattr(compiler, "_MAX_KEPT", 1)

    @tilelang.jit(out_idx=[-1], target="ascend")
    def build(n):
        @T.prim_func
        def main(x: T.Tensor((n,), "float32"), y: T.Tensor((n,), "float32")):
            with T.Kernel(1):
                x_ub = T.alloc_shared((n,), "float32")
                T.copy(x, x_ub)
                T.copy(x_ub, y)

        return main

    kernels = [weakref.ref(build(n)) for n in (64, 128, 192)]
    assert build(192) is kernels[-1]()
    gc.collect()
    assert kernels[0]() is None and len(build.func.p1_cache) == 1
