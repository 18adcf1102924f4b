"""Which conversions the A2's Cast instruction has, and in which rounding modes.

Source: asc-devkit, the A2's table on the page `Cast.md`; the A3's is the same. For any other,
`kernel_operator_vec_vconv_impl.h` has either no overload or a branch that issues nothing.
"""

_PLAIN = ("CAST_NONE",)
_ROUNDED = ("CAST_RINT", "CAST_FLOOR", "CAST_CEIL", "CAST_ROUND", "CAST_TRUNC")
_EITHER = (*_ROUNDED, *_PLAIN)
_EVERY = (*_EITHER, "CAST_ODD")

#: `A2_CASTS[source][destination]` holds the modes, the usual one first.
A2_CASTS: dict[str, dict[str, tuple[str, ...]]] = {
    "int8": {"float16": _PLAIN},
    "uint8": {"float16": _PLAIN},
    "int16": {"float16": _EITHER, "float32": _PLAIN},
    "int32": {
        "int16": _PLAIN,
        "int64": _PLAIN,
        "float16": _EVERY,  # it ignores the mode, and multiplies by the scale of SetDeqScale
        "float32": _EITHER,
    },
    "int64": {"int32": _PLAIN, "float32": _ROUNDED},
    "float16": {
        "int8": _EITHER,
        "uint8": _EITHER,
        "int16": _ROUNDED,
        "int32": _ROUNDED,
        "float32": _PLAIN,
    },
    "bfloat16": {"int32": _ROUNDED, "float32": _PLAIN},
    "float32": {
        "int16": _ROUNDED,
        "int32": _ROUNDED,
        "int64": _ROUNDED,
        "float16": _EVERY,
        "bfloat16": _ROUNDED,
        "float32": _ROUNDED,  # to a whole number
    },
}


def a2_modes(source: str, destination: str) -> tuple[str, ...]:
    """The modes in which one instruction makes this conversion: none, if the A2 lacks it."""
    return A2_CASTS.get(source, {}).get(destination, ())


def a2_detour(source: str, destination: str) -> str | None:
    """A float dtype through which two instructions make it, the widest that serves."""
    for between in ("float32", "float16"):
        if a2_modes(source, between) and a2_modes(between, destination):
            return between
    return None
