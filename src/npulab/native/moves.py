"""Instructions that only move lanes: between UB and a register, or between registers."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from npulab.ir.chip import BLOCK_BYTES, REPEAT_BYTES
from npulab.ir.dtypes import DTYPES, Array
from npulab.ir.steps import Instruction, View
from npulab.isa import prices
from npulab.native.issuer import Issuer, Pointer, instruction
from npulab.native.masks import Gate, issue_masked

#: For each way to store: the bytes of a lane, and how many of its low bytes go to UB.
_PACKINGS = {"PK_B16": (2, 1), "PK_B32": (4, 2), "PK4_B32": (4, 1)}


def lanes_of(dtype: np.dtype[Any]) -> int:
    return REPEAT_BYTES // dtype.itemsize


def reinterpreted(register: View, dtype: np.dtype[Any]) -> View:
    shape = (*register.shape[:-1], lanes_of(dtype))
    return replace(
        register, shape=shape, strides=(*register.strides[:-1], dtype.itemsize), dtype=dtype
    )


def _moving(name: str, lanes: int, move: Callable[..., None]) -> Instruction:
    """The marks of unwritten lanes move just as the lanes do."""

    def spread(marks: list[Any], values: list[Any]) -> Array:
        out = np.empty((*marks[0].shape[:-1], lanes), np.uint8)
        move(out, *marks)
        return out

    return instruction(name, move, spread)


def _picking(lanes: Any) -> Callable[..., None]:
    return lambda out, source: np.copyto(out, source[..., lanes])


def _spacing(step: int, lanes: Any = slice(None)) -> Callable[..., None]:
    def move(out: Array, source: Array) -> None:
        out.view(np.uint8)[...] = 0
        out[..., ::step] = source[..., lanes]

    return move


def _interleave(out: Array, even: Array, odd: Array) -> None:
    out[..., ::2], out[..., 1::2] = even, odd


def _vld(issuer: Issuer, dtype: np.dtype[Any], at: Pointer, mode: str, advance: Any = None) -> Any:
    lanes, in_block = lanes_of(dtype), BLOCK_BYTES // dtype.itemsize
    lane = np.arange(lanes)
    # The compiler goes by the mode's family, and takes the width from the register.
    count, move = {
        "NORM": (lanes, np.copyto),
        "BRC": (1, np.copyto),
        "US": (lanes // 2, _picking(lane // 2)),
        "DS": (lanes * 2, _picking(slice(0, None, 2))),
        "UNPK": (lanes // 2, _spacing(2)),
        "UNPK4": (lanes // 4, _spacing(4)),
        "BLK": (in_block, _picking(lane % in_block)),
        "E2B": (8, _picking(lane // in_block)),
    }[mode.partition("_")[0]]
    name = "vld" if mode.startswith("NORM") else f"vld {mode}"
    alignment = min(count * dtype.itemsize, BLOCK_BYTES)
    out = issuer.load(_moving(name, lanes, move), issuer.memory(at, count, dtype), "VLD", alignment)
    return (
        out if advance is None else (out, Pointer(at.buffer, at.offset + advance * dtype.itemsize))
    )


def _vld2(issuer: Issuer, dtype: np.dtype[Any], at: Pointer, mode: str, skip: Any = 0) -> Any:
    lanes = lanes_of(dtype)
    source = issuer.memory(Pointer(at.buffer, at.offset + skip * dtype.itemsize), 2 * lanes, dtype)
    # One instruction fills both registers, so the second half costs nothing more.
    even, odd = (_moving("vld2", lanes, _picking(slice(first, None, 2))) for first in (0, 1))
    halves = (even, replace(odd, price=prices.passes(0)))
    return tuple(issuer.load(half, source, "VLD", BLOCK_BYTES) for half in halves)


def _vsts(issuer: Issuer, _: Any, at: Pointer, source: View, mask: Any, mode: str) -> None:
    size = source.dtype.itemsize
    name = "vsts" if mode.startswith("NORM") else f"vsts {mode}"
    if mode.startswith("ONEPT"):
        out = issuer.memory(at, 1, source.dtype)
        issuer.store(_moving(name, 1, _picking(slice(1))), out, "VST", size, source)
        return
    if not mode.startswith("NORM") and mode not in _PACKINGS:
        raise issuer.unsupported(f"the store mode {mode!r}", ["NORM_B*", "ONEPT_B*", *_PACKINGS])
    lane_bytes, kept = _PACKINGS.get(mode, (size, size))
    dtype = DTYPES[at.buffer.dtype if at.buffer.itemsize == kept else f"uint{8 * kept}"]
    source, gate = reinterpreted(source, dtype), Gate(mask, lane_bytes)
    count, step = REPEAT_BYTES // lane_bytes, lane_bytes // kept
    if gate.known is not None:
        count = len(np.trim_zeros(gate.known, "b"))
        if not count:
            issuer.issue(instruction(name, lambda out: None), dtype)
            return
    out, lanes = issuer.memory(at, count, dtype), slice(0, count * step, step)
    if gate.known is not None and gate.known[:count].all():
        issuer.store(_moving(name, count, _picking(lanes)), out, "VST", BLOCK_BYTES, source)
        return

    def move(out: Array, source: Array, earlier: Array, active: Array) -> None:
        out[...] = np.where(active[..., :count], source[..., lanes], earlier)

    store = gate.apply(_moving(name, count, move))
    issuer.store(store, out, "VST", BLOCK_BYTES, source, out, *gate.sources)


def _vst2(issuer: Issuer, _: Any, at: Pointer, even: View, odd: View) -> None:
    count = 2 * lanes_of(even.dtype)
    out = issuer.memory(at, count, even.dtype)
    issuer.store(_moving("vst2", count, _interleave), out, "VST", BLOCK_BYTES, even, odd)


def load_scalar(issuer: Issuer, at: Pointer) -> View:
    """One element of UB, in every lane of a register."""
    dtype = DTYPES[at.buffer.dtype]
    load = _moving("GetValue", lanes_of(dtype), np.copyto)
    return first_lane(issuer.load(load, issuer.memory(at, 1, dtype), "LD", dtype.itemsize))


def store_scalar(issuer: Issuer, at: Pointer, value: Any) -> None:
    dtype = DTYPES[at.buffer.dtype]
    held = issuer.operand(value, dtype)
    # A whole register, so that each pass is priced as one instruction.
    source = issuer.issue(instruction("(scalar unit)", _spread_first, simple=0), dtype, held)
    store = _moving("SetValue", 1, _picking(slice(1)))
    issuer.store(store, issuer.memory(at, 1, dtype), "ST", dtype.itemsize, source)


def first_lane(register: View) -> View:
    return replace(register, shape=(*register.shape[:-1], 1))


def _spread_first(out: Array, source: Any) -> None:
    np.copyto(out, source[..., :1] if np.ndim(source) else source, casting="unsafe")


def _vdupv(issuer: Issuer, dtype: Any, *args: Any) -> View:
    *kept, source, mask, position, _ = args
    lane = slice(0, 1) if position == "POS_LOWEST" else slice(-1, None)
    spread = _moving("vdupv", source.shape[-1], _picking(lane))
    return issue_masked(issuer, spread, source.dtype, [source], mask, *kept)


def _shuffle(name: str, issuer: Issuer, dtype: np.dtype[Any], a: View, b: View) -> tuple[View, ...]:
    lanes = lanes_of(dtype)
    both = np.arange(2 * lanes)
    order = (
        both.reshape(2, lanes).T.ravel() if name == "vintlv" else both.reshape(lanes, 2).T.ravel()
    )

    def move(picked: Array, out: Array, a: Array, b: Array) -> None:
        out[...] = np.concatenate([a, b], -1)[..., picked]

    halves = (_moving(name, lanes, partial(move, half)) for half in order.reshape(2, lanes))
    return tuple(issuer.issue(half, dtype, a, b) for half in halves)


def _vpack(issuer: Issuer, dtype: np.dtype[Any], source: View, part: str) -> View:
    def move(out: Array, source: Array) -> None:
        out[...] = 0
        out[..., _half(out, part)] = source[..., ::2]

    pack = _moving("vpack", lanes_of(dtype), move)
    return issuer.issue(pack, dtype, reinterpreted(source, dtype))


def _vunpack(issuer: Issuer, dtype: np.dtype[Any], source: View, part: str) -> View:
    def move(out: Array, source: Array) -> None:
        out[...] = source[..., _half(source, part)]

    return issuer.issue(_moving("vunpack", lanes_of(dtype), move), dtype, source)


def _half(register: Array, part: str) -> slice:
    middle = register.shape[-1] // 2
    return slice(middle) if part == "LOWER" else slice(middle, None)


def _vselr(issuer: Issuer, dtype: np.dtype[Any], source: View, index: View) -> View:
    def take(source: Array, index: Array) -> Array:
        return np.take_along_axis(source, index % np.uint16(lanes_of(dtype)), -1)

    select = instruction(
        "vselr",
        lambda out, source, index: np.copyto(out, take(source, index)),
        lambda marks, values: np.maximum(take(marks[0], values[1]), marks[1]),
        simple=4,
    )
    return issuer.issue(replace(select, steered=True), dtype, source, index)


INSTRUCTIONS: dict[str, Callable[..., Any]] = {
    "vld": _vld,
    "vld2": _vld2,
    "vsts": _vsts,
    "vst2": _vst2,
    "vdupv": _vdupv,
    "vintlv": partial(_shuffle, "vintlv"),
    "vdintlv": partial(_shuffle, "vdintlv"),
    "vpack": _vpack,
    "vunpack": _vunpack,
    "vselr": _vselr,
    "pair_get": lambda issuer, dtype, pair, index: pair[index],
    "reinterpret": lambda issuer, dtype, register: reinterpreted(register, dtype),
    "mem_bar": lambda issuer, dtype, kind: issuer.barrier(kind),
}
