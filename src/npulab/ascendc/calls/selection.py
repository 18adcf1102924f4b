"""Compare, Select and GatherMask, and the register that the first two may share."""

from typing import Any

import numpy as np

from npulab.ascendc.calls.extents import (
    Extent,
    Repeats,
    checked_repeats,
    forgiven,
    repeats_of,
    span,
    tensor_at,
)
from npulab.ascendc.issuer import Issuer, lowers
from npulab.ascendc.operands import Tensor
from npulab.diagnostics.errors import OperandError
from npulab.diagnostics.places import Site
from npulab.ir.chip import BLOCK_BYTES, BLOCKS_PER_REPEAT, REPEAT_BYTES
from npulab.ir.dtypes import DTYPES, Array
from npulab.ir.hardware import Space
from npulab.ir.program import Buffer
from npulab.ir.steps import View
from npulab.isa import masks, moves, scalars

#: As `types.h` and `selection.h` number them.
_TESTS = ("LT", "GT", "EQ", "LE", "GE", "NE")
_SAME_MASK_EACH_REPEAT = 0
_N_PATTERNS = 7
_REGISTER_BYTES = 16
_REGISTER = Tensor(
    Buffer(
        "cmpMask", (_REGISTER_BYTES,), "uint8", Space.REGISTER, Site("", 0, "", ""), hidden=True
    ),
    0,
    DTYPES["uint8"],
)
_Params = tuple[int, int, int, int]


@lowers("Compare")
@lowers("Compares")
@lowers("CompareScalar")
def _compare(
    issuer: Issuer, extent: Extent, out: Tensor, left: Tensor, right: Any, test: int
) -> None:
    """The A2 compares whole repeats, whatever the mask."""
    instruction, width = masks.COMPARISONS[_TESTS[test]], REPEAT_BYTES // left.itemsize
    if left.dtype.name == "int32" and _TESTS[test] != "EQ":
        raise OperandError.of("compare-integers", issuer.site, mode=_TESTS[test])
    issuer.require_type(instruction, left)
    if isinstance(extent, int):
        count, dropped = divmod(extent, width)
        if dropped:
            fields = {"call": issuer.name, "count": extent, "dropped": dropped, "width": width}
            forgiven(OperandError.of("compare-drops-tail", issuer.site, **fields))
        strides = [(1, BLOCKS_PER_REPEAT)] * 2
    else:
        count, strides = checked_repeats(issuer, extent[1]), _pairs(extent[2])[1:]
    repeats = Repeats(0, count, np.arange(width))
    if isinstance(right, Tensor):
        right = repeats.flat(right, *strides[1])
    bits = out.read_as("uint8").flat(count * width // 8)
    issuer.issue(instruction, bits, repeats.flat(left, *strides[0]), right)


@lowers("Select")
def _select(
    issuer: Issuer, extent: Extent, out: Tensor, mask: Tensor, ones: Tensor, zeros: Any, mode: int
) -> None:
    issuer.require_type(masks.SELECT, out)
    mask, width = mask.read_as("uint8"), REPEAT_BYTES // out.itemsize
    if isinstance(extent, int):
        n_bits = min(extent, width) if mode == _SAME_MASK_EACH_REPEAT else extent
        others = zeros.flat(extent) if isinstance(zeros, Tensor) else zeros
        used = mask.flat(-(-n_bits // 8))
        issuer.issue(masks.SELECT, out.flat(extent), used, ones.flat(extent), others)
        return
    for repeats in repeats_of(issuer, extent, out.itemsize):
        bits = repeats.of(out, 1, 0 if mode == _SAME_MASK_EACH_REPEAT else BLOCKS_PER_REPEAT)
        written, *sources = (
            repeats.flat(each, *strides) if isinstance(each, Tensor) else each
            for each, strides in zip((out, ones, zeros), _pairs(extent[2]), strict=True)
        )
        used = mask.flat(int(bits.max()) // 8 + 1)
        issuer.issue(masks.select_by(bits.ravel()), written, used, *sources)


def _pairs(strides: tuple[int, ...]) -> list[tuple[int, int]]:
    """Each operand's block stride and repeat stride."""
    return list(zip(strides[: len(strides) // 2], strides[len(strides) // 2 :], strict=True))


@lowers("CompareToRegister")
def _compare_to_register(issuer: Issuer, extent: Any, *operands: Any) -> None:
    issuer.name = "Compare"
    issuer.issue(moves.DUPLICATE, _REGISTER.flat(_REGISTER_BYTES), np.uint8(0))
    _compare(issuer, extent, _REGISTER, *operands)


@lowers("GetCmpMask")
def _get_mask(issuer: Issuer, out: Tensor) -> None:
    written = out.read_as("uint8").flat(_REGISTER_BYTES)
    issuer.issue(moves.COPY, written, _REGISTER.flat(_REGISTER_BYTES))


@lowers("SetCmpMask")
def _set_mask(issuer: Issuer, source: Tensor) -> None:
    read = source.read_as("uint8").flat(_REGISTER_BYTES)
    issuer.issue(moves.COPY, _REGISTER.flat(_REGISTER_BYTES), read)


@lowers("ReadCmpMask")
def _read_mask(issuer: Issuer, dtype: str) -> View:
    return _REGISTER.read_as(f"uint{8 * DTYPES[dtype].itemsize}").flat(1)


@lowers("SelectByRegister")
def _select_by_register(
    issuer: Issuer, extent: Any, out: Tensor, ones: Tensor, zeros: Tensor, mode: int, address: int
) -> None:
    issuer.name = "Select"
    mask = _REGISTER if mode == _SAME_MASK_EACH_REPEAT else tensor_at(issuer, address, "uint8")
    _select(issuer, extent, out, mask, ones, zeros, mode)


@lowers("GatherPattern")
def _gather_pattern(
    issuer: Issuer,
    out: Tensor,
    source: Tensor,
    pattern: int,
    first: int,
    step: int,
    width: int,
    params: _Params,
) -> None:
    issuer.name = "GatherMask"
    if not 1 <= pattern <= _N_PATTERNS:
        raise OperandError.of("gather-pattern", issuer.site, pattern=pattern)
    kept = _candidates(source, width, params)[:, first::step].ravel()
    issuer.issue(moves.GATHER_MASK, out.flat(len(kept)), source.at(kept))


@lowers("GatherMask")
def _gather_mask(
    issuer: Issuer, out: Tensor, source: Tensor, pattern: Tensor, width: int, params: _Params
) -> View:
    """The program waits for the count, so the pattern's bits can be read here and now."""
    _, count, _, pattern_stride = params
    bits = pattern.read_as("uint8").view((count, -(-width // 8)), (pattern_stride * BLOCK_BYTES, 1))
    kept = np.zeros(0, np.int64)
    if bits.size and issuer.is_inside(bits):
        chosen = np.asarray(issuer.core.uniform(bits), np.uint8).reshape(bits.shape)
        kept = _candidates(source, width, params)[masks.unpacked(chosen, width)]
    issuer.issue(moves.GATHER_MASK, out.flat(len(kept)), span(source, kept), bits)
    register = issuer.core.register("GatherMask", "uint32")
    issuer.issue(scalars.SET_VALUE, register, len(kept))
    return register


def _candidates(source: Tensor, width: int, params: _Params) -> Array:
    block_stride, count, repeat_stride, _ = params
    return Repeats(0, count, np.arange(width)).of(source, block_stride, repeat_stride)
