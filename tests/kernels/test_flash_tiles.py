"""The tile-level blocks, called from kernels as a learner would call them."""

import pytest
import torch

import npulab
import npulab.a2 as tilelang
import npulab.a2.language as T
from softmax_kernels import flash_example
from softmax_kernels._runtime.flash_rules import name_of
from softmax_kernels.flash_tiles import SoftMaxShapeInfo, softmax_flash, softmax_flash_v2, workspace
from tests.kernels.test_flash import FORMS, assert_follows, both_versions, formulas, random

STEP = {1: softmax_flash, 2: softmax_flash_v2}
CONFIGS = flash_example.PASS_CONFIGS


@both_versions
@pytest.mark.parametrize(("dtype", "stats"), FORMS)
@pytest.mark.parametrize("shape", [(1, 1), (5, 37), (8, 128), (17, 64), (16, 127)])
def test_first_block_then_update_in_place(version, dtype, stats, shape):
    a, b = random(2, *shape, dtype=dtype)
    kernel = flash_example.build(*shape, name_of(dtype), version, name_of(stats))
    first, *second = kernel(a, b)
    exact, top, total, _ = formulas(version, a)
    assert_follows([first], [exact])
    assert_follows(second, formulas(version, b, top, total.to(stats)))
    assert second[3].dtype == dtype  # the mixed form keeps exp_max in half, as the vendor's does


@tilelang.jit(out_idx=[1, 2], pass_configs=CONFIGS)
def padded(version, dtype, rows, columns, loaded):
    """A 16 x 128 tile with a smaller true shape. Only its first `loaded` columns are written."""

    @T.prim_func
    def kernel(
        x_gm: T.Tensor((16, 128), dtype),
        y_gm: T.Tensor((rows, columns), dtype),
        sum_gm: T.Tensor((rows, 8), "float32"),
    ):
        with T.Kernel(1, is_npu=True) as (_, vid):
            x_ub = T.alloc_ub((16, 128), dtype)
            row_max = T.alloc_ub((16, 8), "float32")
            row_sum = T.alloc_ub((16, 8), "float32")
            work = workspace(x_ub)
            if vid == 0:
                for i in T.serial(16 if loaded == 128 else rows):
                    T.copy(x_gm[i, 0:loaded], x_ub[i, 0:loaded])
                shape = SoftMaxShapeInfo(16, 128, rows, columns)
                STEP[version](x_ub, row_max, row_sum, x_ub, work, shape=shape)
                T.copy(x_ub, y_gm[0:16, 0:128])
                T.copy(row_sum, sum_gm[0:16, :])

    return kernel


@both_versions
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
@pytest.mark.parametrize("true_shape", [(11, 37), (11, 128)])
@pytest.mark.parametrize("padding", [None, torch.nan, torch.inf, 60000.0])
def test_padding_may_hold_anything_or_nothing(version, dtype, true_shape, padding):
    rows, columns = true_shape
    data = random(rows, columns, dtype=dtype)
    x = torch.full((16, 128), padding or 0.0, dtype=dtype)
    x[:rows, :columns] = data
    loaded = 128 if padding else columns
    dst, _, total, _ = formulas(version, data)
    assert_follows(padded(version, name_of(dtype), rows, columns, loaded)(x), [dst, total])


@tilelang.jit(out_idx=[1, 2, 3], pass_configs=CONFIGS)
def looping(step, rows, width, dtype, in_place):
    """Four blocks, with each one's dst and exp_max stored as it goes."""

    @T.prim_func
    def kernel(
        x_gm: T.Tensor((2 * rows, 4 * width), dtype),
        y_gm: T.Tensor((2 * rows, 4 * width), dtype),
        exp_max_gm: T.Tensor((2 * rows, 4 * 8), "float32"),
        sum_gm: T.Tensor((2 * rows, 8), "float32"),
    ):
        with T.Kernel(1, is_npu=True) as (_, vid):
            x_ub = T.alloc_ub((rows, width), dtype)
            y_ub = T.alloc_ub((rows, width), dtype)
            top = T.alloc_ub((rows, 8), "float32")
            total = T.alloc_ub((rows, 8), "float32")
            moved = T.alloc_ub((rows, 8), "float32")
            work = workspace(x_ub)
            T.tile.fill(top, -T.infinity("float32"))
            T.tile.fill(total, 0.0)
            for t in T.serial(4):
                T.copy(x_gm[vid * rows, t * width], x_ub)
                step(
                    x_ub if in_place else y_ub,
                    top,
                    total,
                    x_ub,
                    work,
                    exp_max=moved,
                    in_max=top,
                    in_sum=total,
                )
                T.copy(x_ub if in_place else y_ub, y_gm[vid * rows, t * width])
                T.copy(moved, exp_max_gm[vid * rows, t * 8])
            T.copy(total, sum_gm[vid * rows, 0])

    return kernel


@both_versions
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
@pytest.mark.parametrize("tile", [(8, 128), (5, 48)])
@pytest.mark.parametrize("in_place", [True, False])
def test_a_loop_carries_the_state_with_no_race(version, dtype, tile, in_place):
    rows, width = tile
    x = random(2 * rows, 4 * width, dtype=dtype)
    y, exp_max, row_sum = looping(STEP[version], *tile, name_of(dtype), in_place)(x)
    state = ()
    for block, *found in zip(x.chunk(4, -1), y.chunk(4, -1), exp_max.chunk(4, -1), strict=True):
        dst, *state, factor = formulas(version, block, *state)
        assert_follows(found, [dst, factor])
    assert_follows([row_sum], [state[1]])


def test_only_an_unpadded_float_basic_block_needs_no_second_tile():
    def has_copy(*args):
        return "flash_x" in [each.name for each in flash_example.build(*args).layout.placements]

    assert not has_copy(8, 128, "float32")
    assert has_copy(8, 127, "float32") and has_copy(7, 128, "float32")


TILE, STAT, HALF_STAT = ((8, 64), "float32"), ((8, 8), "float32"), ((8, 16), "float16")


def parse_call(step, changes=lambda buffers: {}, src=TILE, dst=TILE, stat=STAT):
    @T.prim_func
    def mine(x_gm: T.Tensor((8, 64), "float32")):
        with T.Kernel(1, is_npu=True) as (cid, _):
            other = T.alloc_ub(*TILE)
            x_ub = T.alloc_ub(*src)
            y_ub = T.alloc_ub(*dst)
            top = T.alloc_ub(*stat)
            total = T.alloc_ub(*stat)
            moved = T.alloc_ub(*stat)
            work = workspace(other)
            names = {
                "x_gm": x_gm,
                "x_ub": x_ub,
                "top": top,
                "total": total,
                "moved": moved,
                "cid": cid,
            }
            given = {"dst": y_ub, "row_max": top, "row_sum": total, "src": x_ub, "work": work}
            step(**(given | changes(names)))


@both_versions
@pytest.mark.parametrize(
    ("mistake", "rule"),
    [
        ({"src": ((8, 60), "float32")}, "a row is a multiple of 32 bytes"),
        ({"src": ((8, 2048), "float32")}, "at most 248 rows and 1,984 columns"),
        ({"src": ((256, 64), "float32")}, "at most 248 rows"),
        ({"src": ((4, 8, 16), "float32")}, "the layout is ND"),
        ({"src": ((8, 64), "bfloat16")}, "float16 or float32"),
        ({"dst": ((8, 64), "float16")}, "dst has the shape and dtype of src"),
        ({"stat": ((8, 1), "float32")}, "one 32-byte block for each row"),
        ({"stat": ((16, 8), "float32")}, "one 32-byte block for each row"),
        ({"stat": HALF_STAT}, "all float16 when src is"),
        ({"src": ((8, 128), "float32"), "dst": ((8, 128), "float32")}, "work is the workspace"),
        (lambda b: {"work": b["moved"]}, "work is the workspace"),
        (lambda b: {"src": b["x_gm"]}, "a whole buffer in UB"),
        (lambda b: {"src": b["x_ub"][0:8, 0:32]}, "a whole buffer in UB"),
        (lambda b: {"row_max": None}, "a whole buffer in UB"),
        (lambda b: {"row_sum": b["top"]}, "may share a buffer"),
        (lambda b: {"in_max": b["total"], "in_sum": b["top"], "exp_max": b["moved"]}, "may share"),
        (lambda b: {"in_max": b["top"], "in_sum": b["total"]}, "in_sum and exp_max together"),
        (lambda b: {"shape": (8, 64, 8, 65)}, "a true size that lies within it"),
        (lambda b: {"shape": (8, 37, 8, 37)}, "shape gives the size of src"),
        (lambda b: {"shape": (8, 64, 8, b["cid"])}, "known when the kernel is built"),
        (lambda b: {"work": workspace(b["x_ub"])}, "one workspace"),
    ],
)
def test_a_broken_rule_is_named_on_the_callers_line(version, mistake, rule):
    with pytest.raises(npulab.KernelSourceError, match=rule) as caught:
        parse_call(STEP[version], **({"changes": mistake} if callable(mistake) else mistake))
    (site,) = caught.value.sites
    assert (site.file, site.text) == (__file__, "step(**(given | changes(names)))")


def test_a_call_outside_a_kernel_says_so():
    with pytest.raises(npulab.KernelSourceError, match="outside a kernel"):
        workspace(torch.zeros(8, 64))
