"""The sets of dtypes that several instructions take, by chip."""

from npulab.isa.chips import A2, A950

FLOATS = ("float16", "float32")
ALL_FLOATS = (*FLOATS, "bfloat16")
NUMBERS = (*FLOATS, "int16", "int32")
WIDE_INTEGERS = ("int16", "uint16", "int32", "uint32")
#: Of offsets, and of a sort's indices.
INDICES = ("uint32", "int32")


def on_a2(*dtypes: str) -> dict[str, tuple[str, ...]]:
    return {A2.name: dtypes}


def on_950(*dtypes: str) -> dict[str, tuple[str, ...]]:
    return {A950.name: dtypes}


A950_FLOATS = on_950(*ALL_FLOATS)
A2_FLOATS, A2_NUMBERS = on_a2(*FLOATS), on_a2(*NUMBERS)
