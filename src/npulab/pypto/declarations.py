"""What a kernel's signature and its tile declarations are written with."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum
from typing import Any, Self

DataType = StrEnum(
    "DataType",
    {
        "FP16": "float16",
        "BF16": "bfloat16",
        "FP32": "float32",
        "BOOL": "bool",
        "INT8": "int8",
        "INT16": "int16",
        "INT32": "int32",
        "INT64": "int64",
        "UINT8": "uint8",
        "UINT16": "uint16",
        "UINT32": "uint32",
        "UINT64": "uint64",
    },
)
MemorySpace = Enum("MemorySpace", "Vec Mat Left Right Acc Bias Scaling DDR")
TensorLayout = Enum("TensorLayout", "ND DN NZ ZN NN ZZ")
PipeType = Enum("PipeType", "S V MTE2 MTE3 MTE1 M FIX ALL")
TilePad = Enum("TilePad", "null zero max min")
FillPadMode = Enum("FillPadMode", "NORMAL EXPAND INPLACE")
AtomicType = Enum("AtomicType", "AtomicNone AtomicAdd")
RoundMode = Enum(
    "RoundMode", "CAST_NONE CAST_RINT CAST_ROUND CAST_FLOOR CAST_CEIL CAST_TRUNC CAST_ODD"
)
MaskPattern = Enum("MaskPattern", "ALL ALLF H Q M3 M4 VL1 VL2 VL3 VL4 VL8 VL16 VL32 VL64 VL128")
MemBarMode = Enum(
    "MemBarMode",
    "VST_VLD VLD_VST VST_VST VST_LD VST_ST VLD_ST ST_VLD ST_VST LD_VST VV_ALL VS_ALL SV_ALL",
)
#: A length that the launch supplies: as a run-time value, or by compiling once for each.
Extent = Enum("Extent", "DYNAMIC STATIC")


@dataclass(frozen=True)
class _Annotation:
    shape: Any
    dtype: Any
    layout: Any = None

    def __class_getitem__(cls, item: Any) -> Self:
        return cls(*item[:3]) if isinstance(item, tuple) and len(item) > 1 else cls(item, None)


class Tensor(_Annotation):
    """A parameter in global memory: `pl.Tensor[[rows, columns], pl.DT_FP32]`."""


class Tile(_Annotation):
    """A SIMT function's parameter in UB: `pl.Tile[[rows, columns], pl.DT_FP32]`."""


@dataclass(frozen=True)
class Ptr:
    """A parameter in global memory that has no shape: `pl.Ptr[pl.DT_FP32]`."""

    dtype: Any

    def __class_getitem__(cls, dtype: Any) -> Self:
        return cls(dtype)


class Scalar:
    """A number: `pl.Scalar[pl.DT_FP32]` means the same as `pl.DT_FP32`."""

    def __class_getitem__(cls, dtype: Any) -> Any:
        return dtype


@dataclass(frozen=True)
class TileType:
    """A tile's shape and dtype. A `valid_shape` of -1 is left to `pl.set_validshape`."""

    shape: Sequence[int]
    dtype: DataType
    target_memory: MemorySpace = MemorySpace.Vec
    valid_shape: Sequence[int] | None = None
    layout: TensorLayout | None = None
    fractal: int | None = None
    pad: TilePad | None = None
    compact: int | None = None
