"""Arithmetic in each instruction's own width and order."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch

from npulab.ir.dtypes import BFLOAT16, FLOAT16, FLOAT32, Array, is_float
from npulab.isa.modes import modes

HALF_MAX = 65_504.0

_TORCH_HALVES = {FLOAT16: torch.float16, BFLOAT16: torch.bfloat16}
# torch converts 16-bit floats far faster than NumPy, but costs more to call.
_TORCH_FROM = 2048


def as_torch(array: Array) -> torch.Tensor:
    """A tensor on the same memory."""
    if array.dtype == BFLOAT16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def widen(values: Any) -> Any:
    """16-bit floats as float32, which is exact; anything else as it is."""
    if values.dtype not in _TORCH_HALVES:
        return values
    if values.size < _TORCH_FROM:
        return values.astype(FLOAT32)
    return as_torch(values).float().numpy()


def narrow(out: Array, values: Array) -> None:
    """Store results in `out`'s dtype, rounding to nearest, ties to even."""
    if out.dtype == FLOAT16 and modes().half_overflow == "saturate":
        values = np.nan_to_num(np.clip(values, -HALF_MAX, HALF_MAX))
    if out.dtype in _TORCH_HALVES and values.dtype == FLOAT32 and values.size >= _TORCH_FROM:
        as_torch(out).copy_(torch.from_numpy(values))
    else:
        np.copyto(out, values, casting="unsafe")


def move(out: Array, source: Any) -> None:
    np.copyto(out, source, casting="unsafe")


def lanewise(function: Callable[..., Any]) -> Callable[..., None]:
    """`compute(out, *sources)` from a NumPy function, rounding once to the width of `out`."""
    writes_in_place = isinstance(function, np.ufunc)

    def compute(out: Array, *sources: Any) -> None:
        if writes_in_place and out.dtype == FLOAT32:
            function(*sources, out=out)
        else:
            narrow(out, np.asarray(function(*map(widen, sources))))

    return compute


add = lanewise(np.add)


def fused_multiply_add(a: Array, b: Any, c: Any) -> Any:
    return a.astype(np.float64) * b + c


@cache
def _exp_of_every_half() -> Array:
    # From float64, so that no CPU's own float32 routine can change a half's last bit.
    halves = np.arange(2**16, dtype=np.uint16).view(FLOAT16)
    return np.exp(halves.astype(np.float64)).astype(FLOAT16).astype(FLOAT32)


def exp(out: Array, source: Array) -> None:
    if out.dtype == FLOAT32:
        np.exp(source, out=out)
    elif source.dtype == FLOAT16:
        narrow(out, _exp_of_every_half().take(source.view(np.uint16)))
    else:
        narrow(out, np.exp(widen(source)))


def _estimate(function: Callable[..., Any], source_bits: int) -> Callable[[Array], Array]:
    """`function` as from a table, which has nine bits of result for the source's first bits."""

    def estimate(values: Array) -> Array:
        fraction, exponent = np.frexp(values.astype(np.float64))
        middle = (np.trunc(fraction * 2**source_bits) + np.sign(fraction) / 2) / 2**source_bits
        fraction, exponent = np.frexp(
            function(np.where(values, np.ldexp(middle, exponent), values))
        )
        return np.asarray(np.ldexp(np.rint(fraction * 2**9), exponent - 9), FLOAT32)

    return estimate


# The tables are an assumption. They give the sample results on asc-devkit's `Reciprocal.md` and
# `Rsqrt.md`, and the largest error, about 3e-3, that tilelang-ascend's pull request 1636 measured.
reciprocal_estimate = _estimate(np.reciprocal, source_bits=9)
rsqrt_estimate = _estimate(lambda values: 1 / np.sqrt(values), source_bits=8)


def tree_sum(values: Array) -> Array:
    """Sum the last axis as one repeat does: neighbours in pairs, rounding at every node."""
    count = values.shape[-1]
    if values.dtype == FLOAT32 and count & (count - 1) == 0:
        # No pair straddles two rows, so all the rows can be taken as one.
        level = values.ravel()
        for _ in range(count.bit_length() - 1):
            level = level[::2] + level[1::2]
        return level.reshape(*values.shape[:-1], 1)
    while (count := values.shape[-1]) > 1:
        pairs = count // 2
        sums = np.empty((*values.shape[:-1], count - pairs), values.dtype)
        add(sums[..., :pairs], values[..., 0 : 2 * pairs : 2], values[..., 1::2])
        if count % 2:
            sums[..., pairs] = values[..., -1]
        values = sums
    return values


def fold(values: Array) -> Array:
    """Add what lies past the largest power of two below the last axis's length to its start."""
    count = values.shape[-1]
    head = 1 << (count - 1).bit_length() - 1
    tail = count - head
    if tail == head and values.dtype == FLOAT32:
        return np.asarray(values[..., :head] + values[..., head:])
    folded = np.empty((*values.shape[:-1], head), values.dtype)
    add(folded[..., :tail], values[..., :tail], values[..., head:])
    if tail < head:
        folded[..., tail:] = values[..., tail:head]
    return folded


def _round_half_away(values: Array) -> Array:
    return np.asarray(np.copysign(np.floor(np.abs(values) + 0.5), values))


_TO_INTEGER: dict[str, Callable[[Array], Array]] = {
    "CAST_FLOOR": np.floor,
    "CAST_CEIL": np.ceil,
    "CAST_TRUNC": np.trunc,
    "CAST_ROUND": _round_half_away,
}
CAST_MODES = ("CAST_NONE", "CAST_RINT", *_TO_INTEGER, "CAST_ODD")


def cast(out: Array, source: Array, mode: str) -> None:
    """Convert as Ascend C's Cast does. Results past an integer's range stop at its ends."""
    if not is_float(out.dtype):
        limits = np.iinfo(out.dtype)
        if is_float(source.dtype):
            source = np.nan_to_num(_TO_INTEGER.get(mode, np.rint)(source.astype(np.float64)))
        else:
            source = source.astype(np.int64)
        np.copyto(out, np.clip(source, limits.min, limits.max), casting="unsafe")
    elif source.dtype == out.dtype and mode != "CAST_NONE":
        narrow(out, _TO_INTEGER.get(mode, np.rint)(source.astype(np.float64)))
    elif out.dtype == FLOAT32 and source.dtype in _TORCH_HALVES and source.size >= _TORCH_FROM:
        torch.from_numpy(out).copy_(as_torch(source))
    elif mode in ("CAST_NONE", "CAST_RINT"):
        narrow(out, source)
    else:
        narrow(out, _round_directed(source.astype(np.float64), out.dtype, mode))


def _round_directed(exact: Array, dtype: np.dtype[Any], mode: str) -> Array:
    nearest = exact.astype(dtype)
    infinity = dtype.type(np.inf)
    below = np.where(nearest.astype(np.float64) > exact, np.nextafter(nearest, -infinity), nearest)
    above = np.where(nearest.astype(np.float64) < exact, np.nextafter(nearest, infinity), nearest)
    if mode == "CAST_ROUND":
        tie = 2 * exact == below.astype(np.float64) + above.astype(np.float64)
        return np.where(tie, np.where(exact > 0, above, below), nearest)
    take_above = {
        "CAST_FLOOR": False,
        "CAST_CEIL": True,
        "CAST_TRUNC": exact < 0,
        "CAST_ODD": above.view(f"u{dtype.itemsize}") % 2 == 1,
    }[mode]
    return np.where(take_above, above, below)
