"""The vector calls whose every result comes from one lane of each source, and Brcb."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from npulab.ascendc.calls.extents import (
    Extent,
    Repeats,
    checked_repeats,
    forgiven,
    is_counter,
    issue_lanewise,
    repeats_of,
)
from npulab.ascendc.issuer import CALLS, Issuer, lowers
from npulab.ascendc.operands import Tensor
from npulab.diagnostics.errors import OperandError, fault
from npulab.ir.chip import BLOCKS_PER_REPEAT
from npulab.ir.steps import Instruction
from npulab.isa import arithmetic, moves
from npulab.isa.types import FLOATS, on_a2

_COPY = replace(moves.COPY, name="Copy")
_RELU_TYPES = on_a2(*FLOATS, "int16")
_ACCUMULATING = (
    arithmetic.AXPY,
    arithmetic.MUL_ADD_DST,
    arithmetic.FUSED_MUL_ADD,
    arithmetic.MUL_ADD_RELU,
)
_PLAIN = (
    *(arithmetic.EXP, arithmetic.LN, arithmetic.ABS, arithmetic.COARSE_RECIPROCAL, arithmetic.SQRT),
    *(
        arithmetic.COARSE_RSQRT,
        arithmetic.RELU,
        arithmetic.NOT,
        arithmetic.LEAKY_RELU,
        moves.DUPLICATE,
    ),
    *(arithmetic.ADD, arithmetic.SUB, arithmetic.MUL, arithmetic.DIV, arithmetic.MAX),
    *(arithmetic.MIN, arithmetic.SHIFT_LEFT, arithmetic.SHIFT_RIGHT),
    *(replace(each, types=_RELU_TYPES) for each in (arithmetic.ADD_RELU, arithmetic.SUB_RELU)),
    *map(arithmetic.with_scalar, (arithmetic.ADD, arithmetic.MUL, arithmetic.MAX, arithmetic.MIN)),
)


def _plain(
    instruction: Instruction, issuer: Issuer, extent: Extent, out: Tensor, *sources: Any
) -> None:
    issuer.require_type(instruction, out)
    issue_lanewise(issuer, instruction, extent, out, *sources)


def _accumulating(
    instruction: Instruction, issuer: Issuer, extent: Extent, out: Tensor, *sources: Any
) -> None:
    _plain(instruction, issuer, extent, out, out, *sources)


def _bitwise(instruction: Instruction, issuer: Issuer, extent: Extent, *tensors: Tensor) -> None:
    if tensors[0].itemsize == 4:
        forgiven(OperandError.of("bitwise-on-32-bits", issuer.site, call=issuer.name))
        tensors = tuple(each.read_as("uint16") for each in tensors)
    _plain(instruction, issuer, extent, *tensors)


CALLS.update({each.name: partial(_plain, each) for each in _PLAIN})
CALLS.update({each.name: partial(_accumulating, each) for each in _ACCUMULATING})
CALLS.update({each.name: partial(_bitwise, each) for each in (arithmetic.AND, arithmetic.OR)})
CALLS["FusedMulAddRelu"] = CALLS["MulAddRelu"]
CALLS["RoundedShiftRight"] = partial(_plain, arithmetic.ROUNDED_SHIFT_RIGHT)


@lowers("Brcb")
def _brcb(
    issuer: Issuer, out: Tensor, source: Tensor, repeats: int, strides: tuple[int, int]
) -> None:
    repeats = checked_repeats(issuer, repeats)
    if (out.buffer, out.offset) == (source.buffer, source.offset):
        fault(OperandError.of("brcb-in-place", issuer.site, name=out.buffer.name))
    (block, repeat), lanes = strides, out.lanes
    shape = (repeats, 8, lanes)
    blocks = out.view(shape, (repeat * lanes, block * lanes, 1))
    issuer.issue(moves.BRCB, blocks, source.view(shape, (8, 1, 0)))


@lowers("CreateVecIndex")
def _create_index(issuer: Issuer, extent: Extent, out: Tensor, first: Any) -> None:
    issuer.require_type(arithmetic.ADD, out)
    if isinstance(extent, int):
        issuer.issue(arithmetic.counting(np.arange(extent)), out.flat(extent), first)
        return
    for repeats in repeats_of(issuer, extent, out.itemsize):
        steps = repeats.of(out, 1, BLOCKS_PER_REPEAT).ravel()
        issuer.issue(arithmetic.counting(steps), out.at(repeats.of(out, *extent[2]).ravel()), first)


@lowers("Copy")
def _copy(issuer: Issuer, extent: Extent, out: Tensor, source: Tensor) -> None:
    if isinstance(extent, int) or not is_counter(extent):
        issue_lanewise(issuer, _COPY, extent, out, source)
        return
    # Unlike in any other call, the counter is the length of each repeat.
    (_, width, _), count, (out_block, block, out_repeat, repeat) = extent
    repeats = Repeats(0, checked_repeats(issuer, count), np.arange(width))
    written = repeats.flat(out, out_block, out_repeat)
    issuer.issue(_COPY, written, repeats.flat(source, block, repeat))
