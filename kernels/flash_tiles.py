"""SoftmaxFlash V1 and V2 on one tile in UB, for your own kernel to call.

    work = workspace(x_ub)
    softmax_flash_v2(x_ub, row_max, row_sum, x_ub, work)  # the first block
    softmax_flash_v2(
        x_ub, row_max, row_sum, x_ub, work, exp_max=exp_max, in_max=row_max, in_sum=row_sum
    )

Tiles are float16 or float32, up to 248 x 1,984; the arithmetic is always float32.
UB: the hidden scratch (one float32 tile) and 164 bytes a row; 64 more for float16 statistics;
and a second float32 tile, unless the source is an unpadded float32 basic block.
"""

import npulab.a2.language as T
from softmax_kernels._runtime.flash_rules import (
    SoftMaxShapeInfo,
    Workspace,
    check_call,
    check_workspace,
    is_basic_block,
    padded_shape,
    shape_of,
)
from softmax_kernels.macros import LANES, LOWEST, piece

__all__ = ["SoftMaxShapeInfo", "is_basic_block", "softmax_flash", "softmax_flash_v2", "workspace"]


def row_start(tile, i, n_cols):
    return tile[i, 0:n_cols]


# The steps. Each statistic in `work` is one 32-byte block a row, so it needs no further Brcb.


@T.macro
def raise_max(x, work):
    T.reduce_max(x, work.column, dim=-1)
    T.tile.brcb_experiment(work.blocks, work.column, shape_of(x)[0] // 8, 1, 8)
    T.tile.max(work.max, work.max, work.blocks)


@T.macro
def rescale_sum(work, shift):
    T.tile.sub(work.exp_max, work.exp_max, shift)  # until now, exp_max held the old max
    T.tile.exp(work.exp_max, work.exp_max)
    T.tile.mul(work.sum, work.sum, work.exp_max)


@T.macro
def shifted_exp(out, x, shift):
    for k in T.serial(shape_of(x)[1] // LANES):
        T.tile.row_expand_sub_experiment(piece(out, k), piece(x, k), shift)
    T.tile.exp(out, out)


@T.macro
def add_to_sum(x, work):
    T.reduce_sum(x, work.column, dim=-1)
    T.tile.brcb_experiment(work.blocks, work.column, shape_of(x)[0] // 8, 1, 8)
    T.tile.add(work.sum, work.sum, work.blocks)


@T.macro
def divide_by_sum(x, work):
    for k in T.serial(shape_of(x)[1] // LANES):
        T.tile.row_expand_div_experiment(piece(x, k), piece(x, k), work.sum)


@T.macro
def v1_steps(out, x, work):
    raise_max(x, work)
    rescale_sum(work, work.max)  # exp_max = exp(old max - max); sum *= exp_max
    T.copy(work.sum, work.kept)
    shifted_exp(out, x, work.max)
    add_to_sum(out, work)
    T.tile.div(work.exp_max, work.kept, work.sum)  # the share that earlier blocks keep
    divide_by_sum(out, work)


@T.macro
def v2_steps(out, x, work):
    raise_max(x, work)
    T.tile.max(work.shift, work.max, LOWEST)  # a masked row would give -inf - -inf = NaN
    rescale_sum(work, work.shift)  # exp_max = exp(old max - max); sum *= exp_max
    shifted_exp(out, x, work.shift)
    add_to_sum(out, work)


# Moving data between the caller's buffers and the workspace.


@T.macro
def _start_empty(work):
    T.tile.fill(work.max, -T.infinity("float32"))
    T.tile.fill(work.exp_max, -T.infinity("float32"))
    T.tile.fill(work.sum, 0.0)


@T.macro
def start_from(work, in_max, in_sum, rows):
    # A block of halves has 16 lanes, and the first 8 widen to a block of floats.
    T.copy(in_max[0:rows, 0:8], work.max[0:rows, 0:8])
    T.copy(in_sum[0:rows, 0:8], work.sum[0:rows, 0:8])
    T.copy(work.max, work.exp_max)


@T.macro
def store_statistic(out, blocks, work, rows):
    if str(out.dtype) == "float32":
        T.copy(blocks[0:rows, 0:8], out[0:rows, 0:8])
    else:
        T.copy(blocks[0:rows, 0:8], work.doubled[0:rows, 0:8])
        T.copy(blocks[0:rows, 0:8], work.doubled[0:rows, 8:16])
        T.tile.cast(out, work.doubled, "CAST_RINT", rows * 16)


@T.macro
def mark_written(x):
    # Automatic flags go by a buffer's last use alone, and V2's is the sum's read: a store would
    # not wait for the exp. Adding 0 to one block makes the last use a write.
    T.tile.add(row_start(x, 0, 8), row_start(x, 0, 8), 0.0)


@T.macro
def _wait_for_last_store(dst):
    # Automatic flags miss a store from the last pass of the caller's loop if the next write lies
    # in an inner loop, as the subtraction does. So write one block first.
    T.tile.fill(row_start(dst, 0, 8), 0.0)


@T.macro
def _convert(out, x, mode):
    T.tile.cast(out, x, mode, shape_of(x)[0] * shape_of(x)[1])


@T.macro
def _pad(out, src, rows, columns):
    # Only the true elements are read, so the caller's padding may hold anything.
    T.tile.fill(out, -T.infinity("float32"))
    for i in T.serial(rows):
        if str(src.dtype) == "float32":
            # A copy moves only whole blocks; an add stops at any element.
            T.tile.add(row_start(out, i, columns), row_start(src, i, columns), 0.0)
        else:
            T.tile.cast(
                row_start(out, i, columns), row_start(src, i, columns), "CAST_NONE", columns
            )


@T.macro
def _unpad(dst, x, rows, columns):
    T.copy(x[0:rows, 0:columns], dst[0:rows, 0:columns])


@T.macro
def _allocate(keep, rows, columns):
    # A buffer that no step uses takes no UB.
    flash_x = T.alloc_ub((rows, columns), "float32")
    flash_column = T.alloc_ub((rows, 1), "float32")
    flash_blocks = T.alloc_ub((rows, 8), "float32")
    flash_max = T.alloc_ub((rows, 8), "float32")
    flash_sum = T.alloc_ub((rows, 8), "float32")
    flash_exp_max = T.alloc_ub((rows, 8), "float32")
    flash_shift = T.alloc_ub((rows, 8), "float32")
    flash_kept = T.alloc_ub((rows, 8), "float32")
    flash_doubled = T.alloc_ub((rows, 16), "float32")
    keep(flash_x, flash_column, flash_blocks, flash_max, flash_sum)
    keep(flash_exp_max, flash_shift, flash_kept, flash_doubled)


def workspace(src):
    """Allocate what the calls on tiles shaped like `src` compute in. Call it once in a kernel."""
    check_workspace(src)
    buffers: list[object] = []
    _allocate(lambda *more: buffers.extend(more), *padded_shape(src))  # a macro returns nothing
    return T.meta_var(Workspace(*buffers))


def _run(steps, work, shape, **operands):
    shape = check_call(operands, work, shape)
    src, dst, rows = operands["src"], operands["dst"], shape.ori_src_m
    outputs = {"row_max": work.max, "row_sum": work.sum}
    if operands["in_max"] is None:
        _start_empty(work)
    else:
        start_from(work, operands["in_max"], operands["in_sum"], rows)
        outputs["exp_max"] = work.exp_max

    if shape.ori_src_k < shape.src_k or not is_basic_block(shape.src_m, shape.src_k, src.dtype):
        _pad(work.x, src, rows, shape.ori_src_k)
        steps(work.x, work.x, work)
        _unpad(dst, work.x, rows, shape.src_k)
    elif str(src.dtype) == "float16":
        _convert(work.x, src, "CAST_NONE")
        steps(work.x, work.x, work)
        _convert(dst, work.x, "CAST_RINT")
    else:
        if not dst.same_as(src):
            _wait_for_last_store(dst)
        steps(dst, src, work)
        if steps is v2_steps:
            mark_written(dst)

    for role, blocks in outputs.items():
        store_statistic(operands[role], blocks, work, rows)


def softmax_flash(
    dst, row_max, row_sum, src, work, *, exp_max=None, in_max=None, in_sum=None, shape=None
):
    """V1: dst = exp(src - row_max) / row_sum, and exp_max is the share that earlier blocks keep.

    Give `in_max`, `in_sum` and `exp_max` to update; without them it is a plain softmax.
    `shape` is a `SoftMaxShapeInfo`, if part of `src` is padding.
    """
    state = {"exp_max": exp_max, "in_max": in_max, "in_sum": in_sum}
    _run(v1_steps, work, shape, dst=dst, row_max=row_max, row_sum=row_sum, src=src, **state)


def softmax_flash_v2(
    dst, row_max, row_sum, src, work, *, exp_max=None, in_max=None, in_sum=None, shape=None
):
    """V2: dst = exp(src - row_max), never divided, and exp_max = exp(in_max - row_max).

    The arguments are those of `softmax_flash`.
    """
    state = {"exp_max": exp_max, "in_max": in_max, "in_sum": in_sum}
    _run(v2_steps, work, shape, dst=dst, row_max=row_max, row_sum=row_sum, src=src, **state)
