"""An overflow advises memory planning only if the kernel then fits."""

import pytest

import npulab
import npulab.a2 as tilelang
import npulab.a2.language as T


def build(n_cols, planning):
    """Three buffers, of which two are needed at any one time."""

    @T.prim_func
    def main(x: T.Tensor((1, n_cols), "float32"), y: T.Tensor((1, n_cols), "float32")):
        with T.Kernel(1, is_npu=True):
            a = T.alloc_ub((1, n_cols), "float32")
            b = T.alloc_ub((1, n_cols), "float32")
            c = T.alloc_ub((1, n_cols), "float32")
            T.copy(x, a)
            T.tile.exp(b, a)
            T.tile.exp(c, b)
            T.copy(c, y)

    key = tilelang.PassConfigKey
    settings = {key.TL_ASCEND_AUTO_SYNC: True, key.TL_ASCEND_MEMORY_PLANNING: planning}
    return tilelang.compile(main, pass_configs=settings)


def overflow(*args):
    with pytest.raises(npulab.UBOverflowError) as caught:
        build(*args)
    return caught.value


def test_planning_is_advised_where_it_helps():
    assert "MEMORY_PLANNING" in overflow(20_000, False).next_step
    assert build(20_000, True).layout.ub_bytes == 160_000


def test_planning_is_not_advised_where_it_would_not():
    assert "MEMORY_PLANNING" not in overflow(30_000, False).next_step
    assert overflow(30_000, True).layout.ub_bytes == 240_000
