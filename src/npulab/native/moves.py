"""The calls of `T.simd` that only move lanes: to and from UB, or between registers."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from npulab.diagnostics.catalogue import Text
from npulab.ir.chip import BLOCK_BYTES, REPEAT_BYTES
from npulab.ir.dtypes import DTYPES
from npulab.ir.steps import View
from npulab.isa.registers import moves
from npulab.isa.registers.forms import lanes_of, no_effect
from npulab.isa.registers.masks import Gate
from npulab.native.issuer import Issuer, Pointer


def reinterpreted(register: View, dtype: np.dtype[Any]) -> View:
    shape = (*register.shape[:-1], lanes_of(dtype))
    return replace(
        register, shape=shape, strides=(*register.strides[:-1], dtype.itemsize), dtype=dtype
    )


def _vld(issuer: Issuer, dtype: np.dtype[Any], at: Pointer, mode: str, advance: Any = None) -> Any:
    load, count = moves.load(mode, dtype)
    alignment = min(count * dtype.itemsize, BLOCK_BYTES)
    out = issuer.load(load, issuer.memory(at, count, dtype), "VLD", alignment)
    return (
        out if advance is None else (out, Pointer(at.buffer, at.offset + advance * dtype.itemsize))
    )


def _vld2(issuer: Issuer, dtype: np.dtype[Any], at: Pointer, mode: str, skip: Any = 0) -> Any:
    lanes = lanes_of(dtype)
    source = issuer.memory(Pointer(at.buffer, at.offset + skip * dtype.itemsize), 2 * lanes, dtype)
    return tuple(issuer.load(half, source, "VLD", BLOCK_BYTES) for half in moves.load_pair(dtype))


def _vsts(issuer: Issuer, _: Any, at: Pointer, source: View, mask: Any, mode: str) -> None:
    size = source.dtype.itemsize
    name = "vsts" if mode.startswith("NORM") else f"vsts {mode}"
    if mode.startswith("ONEPT"):
        out = issuer.memory(at, 1, source.dtype)
        issuer.store(moves.store(name, 1), out, "VST", size, source)
        return
    if not mode.startswith("NORM") and mode not in moves.PACKINGS:
        raise issuer.unsupported(
            Text("simd.store-mode", mode=mode), ["NORM_B*", "ONEPT_B*", *moves.PACKINGS]
        )
    lane_bytes, kept = moves.PACKINGS.get(mode, (size, size))
    dtype = DTYPES[at.buffer.dtype if at.buffer.itemsize == kept else f"uint{8 * kept}"]
    source, gate = reinterpreted(source, dtype), Gate(mask, lane_bytes)
    count, step = REPEAT_BYTES // lane_bytes, lane_bytes // kept
    if gate.known is not None:
        count = len(np.trim_zeros(gate.known, "b"))
        if not count:
            issuer.issue(no_effect(name), dtype)
            return
    out = issuer.memory(at, count, dtype)
    if gate.known is not None and gate.known[:count].all():
        issuer.store(moves.store(name, count, step), out, "VST", BLOCK_BYTES, source)
    else:
        store = moves.masked_store(name, count, step, gate)
        issuer.store(store, out, "VST", BLOCK_BYTES, source, out, *gate.sources)


def _vst2(issuer: Issuer, _: Any, at: Pointer, even: View, odd: View) -> None:
    count = 2 * lanes_of(even.dtype)
    out = issuer.memory(at, count, even.dtype)
    issuer.store(moves.store_pair(count), out, "VST", BLOCK_BYTES, even, odd)


def load_scalar(issuer: Issuer, at: Pointer) -> View:
    """One element of UB, in every lane of a register."""
    dtype = DTYPES[at.buffer.dtype]
    load = moves.get_value(dtype)
    return first_lane(issuer.load(load, issuer.memory(at, 1, dtype), "LD", dtype.itemsize))


def store_scalar(issuer: Issuer, at: Pointer, value: Any) -> None:
    dtype = DTYPES[at.buffer.dtype]
    held = issuer.operand(value, dtype)
    # A whole register, so that each pass is priced as one instruction.
    source = issuer.issue(moves.FROM_SCALAR, dtype, held)
    issuer.store(moves.SET_VALUE, issuer.memory(at, 1, dtype), "ST", dtype.itemsize, source)


def first_lane(register: View) -> View:
    return replace(register, shape=(*register.shape[:-1], 1))


def _vdupv(issuer: Issuer, dtype: Any, *args: Any) -> View:
    *kept, source, mask, position, _ = args
    duplicate = moves.duplicate(source.shape[-1], lowest=position == "POS_LOWEST")
    return issuer.issue_masked(duplicate, source.dtype, [source], mask, *kept)


def _shuffle(name: str, issuer: Issuer, dtype: np.dtype[Any], a: View, b: View) -> tuple[View, ...]:
    return tuple(issuer.issue(half, dtype, a, b) for half in moves.shuffle(name, dtype))


def _vpack(issuer: Issuer, dtype: np.dtype[Any], source: View, part: str) -> View:
    return issuer.issue(moves.pack(dtype, part), dtype, reinterpreted(source, dtype))


def _vunpack(issuer: Issuer, dtype: np.dtype[Any], source: View, part: str) -> View:
    return issuer.issue(moves.unpack(dtype, part), dtype, source)


def _vselr(issuer: Issuer, dtype: np.dtype[Any], source: View, index: View) -> View:
    return issuer.issue(moves.select_lanes(dtype), dtype, source, index)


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
