"""The vector calls whose every result comes from one lane of each source, and Brcb."""

from functools import partial
from typing import Any

from npulab.ascendc.calls.extents import MAX_REPEATS, Extent, issue_lanewise
from npulab.ascendc.issuer import CALLS, Issuer, lowers
from npulab.ascendc.operands import Tensor
from npulab.diagnostics.errors import OperandError, fault
from npulab.ir.steps import Instruction
from npulab.isa import arithmetic, moves

#: As `vector.h` numbers them.
_ROUND_MODES = ("NONE", "RINT", "FLOOR", "CEIL", "ROUND", "TRUNC", "ODD")
_PLAIN = (
    *(arithmetic.EXP, arithmetic.LN, arithmetic.ABS, arithmetic.RECIPROCAL, arithmetic.SQRT),
    *(arithmetic.RSQRT, arithmetic.RELU, arithmetic.NOT, arithmetic.LEAKY_RELU, moves.DUPLICATE),
    *(arithmetic.ADD, arithmetic.SUB, arithmetic.MUL, arithmetic.DIV, arithmetic.MAX),
    *(arithmetic.MIN, arithmetic.AND, arithmetic.OR, arithmetic.SHIFT_LEFT, arithmetic.SHIFT_RIGHT),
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


CALLS.update({each.name: partial(_plain, each) for each in _PLAIN})
CALLS.update(
    {each.name: partial(_accumulating, each) for each in (arithmetic.AXPY, arithmetic.MUL_ADD_DST)}
)


@lowers("Cast")
def _cast(issuer: Issuer, extent: Extent, out: Tensor, source: Tensor, mode: int) -> None:
    issue_lanewise(issuer, arithmetic.CAST, extent, out, source, f"CAST_{_ROUND_MODES[mode]}")


@lowers("Brcb")
def _brcb(
    issuer: Issuer, out: Tensor, source: Tensor, repeats: int, strides: tuple[int, int]
) -> None:
    if not 0 <= repeats <= MAX_REPEATS:
        fault(OperandError.of("repeat-count", issuer.site, count=repeats, most=MAX_REPEATS))
    if (out.buffer, out.offset) == (source.buffer, source.offset):
        fault(OperandError.of("brcb-in-place", issuer.site, name=out.buffer.name))
    (block, repeat), lanes = strides, out.lanes
    shape = (repeats % (MAX_REPEATS + 1), 8, lanes)
    blocks = out.view(shape, (repeat * lanes, block * lanes, 1))
    issuer.issue(moves.BRCB, blocks, source.view(shape, (8, 1, 0)))
