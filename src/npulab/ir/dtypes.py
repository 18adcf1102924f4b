"""The element types, by name."""

from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES: dict[str, np.dtype[Any]] = {
    **{name: np.dtype(name) for name in ("float16", "float32", "float64", "bool", *_INTEGERS)},
    "bfloat16": np.dtype(ml_dtypes.bfloat16),
}
FLOAT16, BFLOAT16, FLOAT32 = DTYPES["float16"], DTYPES["bfloat16"], DTYPES["float32"]


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or dtype == BFLOAT16
