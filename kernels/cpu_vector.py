"""The `cpu` kernel's building blocks, spelled out so that a C++ compiler can vectorise them.

TileLang turns `T.exp` and its 16-bit casts into one library call an element.
"""

from typing import Any

import tilelang.cpu.language as T

LANES = 64  # four AVX-512 registers, or eight of AVX2: enough independent work to hide latency

# 16-bit floats travel as their bits.
STORAGE = {"float32": "float32", "float16": "uint16", "bfloat16": "uint16"}

_CACHE_LINE_BITS = 512
_LOG2_E = 1.442695
# 2**f on [-0.5, 0.5] to a relative 3e-6, highest power first.
_EXP2_POLYNOMIAL = (9.582853e-3, 5.590643e-2, 2.402410e-1, 6.931242e-1, 1.0)
# Floats from 2**23 on are whole numbers, so adding this rounds; 127 is the exponent's bias.
_ROUNDER = 2.0**23 + 127
_UNDERFLOW = -87.5  # below this, exp is smaller than any normal float32
_INFINITY_BITS = 0x7F800000
_ONE_HALF_BITS = 0x3F000000
_HALF_REBIAS = (127 - 15) << 23


def _bits(value: Any) -> Any:
    return T.reinterpret(value, "uint32")


def _float(bits: Any) -> Any:
    return T.reinterpret(bits, "float32")


@T.macro
def prefetch(matrix, row, col):
    """Start fetching LANES elements. It is only a hint, so it may point past the row's end."""
    per_line = _CACHE_LINE_BITS // matrix.dtype.bits
    for line in T.unroll(LANES // per_line):
        T.call_extern("int32", "prefetch_line", T.address_of(matrix[row, col + line * per_line]))


@T.macro
def reduce_lanes(lanes, combine):
    """Combine the lanes as a tree, 64 to 16 to 4 to 1. This overwrites them."""
    for j in T.serial(16):
        lanes[j] = _combine_four(lanes, combine, j, 16)
    for j in T.serial(4):
        lanes[j] = _combine_four(lanes, combine, j, 4)
    return _combine_four(lanes, combine, 0, 1)


def _combine_four(lanes: Any, combine: Any, first: Any, stride: int) -> Any:
    a, b, c, d = (lanes[first + k * stride] for k in range(4))
    return combine(combine(a, b), combine(c, d))


@T.macro
def exp_nonpositive(x):
    """exp(x) for x <= 0, as 2**whole * 2**fraction. NaN stays NaN."""
    # A variable, or TileLang would simplify (a + c) - c to a and lose the rounding.
    biased = T.alloc_var("float32")
    biased = x * _LOG2_E + _ROUNDER
    fraction = x * _LOG2_E - (biased - _ROUNDER)
    return T.Select(x < _UNDERFLOW, 0.0, _exp2(fraction) * _float(_bits(biased) << 23))


def _exp2(fraction: Any) -> Any:
    result = _EXP2_POLYNOMIAL[0]
    for coefficient in _EXP2_POLYNOMIAL[1:]:
        result = result * fraction + coefficient
    return result


def widen(stored: Any, dtype: str) -> Any:
    """An element of `dtype` as a float32, exactly."""
    if dtype == "float32":
        return stored
    bits = T.cast(stored, "uint32")
    if dtype == "bfloat16":
        return _float(bits << 16)
    magnitude = bits & 0x7FFF
    normal = (magnitude << 13) + _HALF_REBIAS
    subnormal = _bits(_float(_ONE_HALF_BITS | magnitude) - 0.5)  # 0.5's last place: 2**-24
    finite = T.Select(magnitude < 0x0400, subnormal, normal)
    return _float(T.Select(magnitude < 0x7C00, finite, normal | _INFINITY_BITS) | bits >> 15 << 31)


def narrow(probability: Any, dtype: str) -> Any:
    """A float32 in [0, 1], or NaN, as the nearest element of `dtype`; ties go to even."""
    if dtype == "float32":
        return probability
    bits = _bits(probability)
    if dtype == "bfloat16":
        rounded = _drop_bits(bits, 16)
    else:
        subnormal = _bits(probability + 0.5) - _ONE_HALF_BITS
        is_normal = bits >= _HALF_REBIAS + (1 << 23)
        rounded = T.Select(is_normal, _drop_bits(bits - _HALF_REBIAS, 13), subnormal)
    return T.cast(T.Select(bits > _INFINITY_BITS, T.uint32(0x7FFF), rounded), "uint16")


def _drop_bits(bits: Any, count: int) -> Any:
    odd = (bits >> count) & 1
    return (bits + ((1 << (count - 1)) - 1) + odd) >> count
