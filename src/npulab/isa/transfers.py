"""The instructions that move data between global memory and UB."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from npulab.ir.dtypes import Array
from npulab.ir.hardware import Pipe
from npulab.ir.steps import Instruction
from npulab.isa import prices
from npulab.isa.numerics import lanewise, move
from npulab.isa.types import NUMBERS, on_a2

LOAD = Instruction("DataCopyPad", Pipe.MTE2, move, prices.load)
STORE = Instruction("DataCopyPad", Pipe.MTE3, move, prices.store)
#: These move only whole blocks.
BLOCK_LOAD, BLOCK_STORE = replace(LOAD, name="DataCopy"), replace(STORE, name="DataCopy")


@cache
def padded_load(left: int) -> Instruction:
    """Its second source fills `left` elements before each burst, and all those after it."""

    def compute(out: Array, source: Array, pad: Any) -> None:
        end = left + source.shape[-1]
        out[..., left:end] = source
        out[..., :left] = out[..., end:] = np.reshape(pad, (-1, 1, 1))

    return replace(LOAD, compute=compute)


PADDED_LOAD = padded_load(0)


def _atomic_store(function: np.ufunc) -> Instruction:
    """A store that combines its source with what the tensor holds."""
    combine = lanewise(function)
    return replace(STORE, compute=lambda out, source: combine(out, out, source), atomic=True)


#: By the way that they combine.
ATOMIC_STORES = {
    "add": _atomic_store(np.add),
    "max": _atomic_store(np.maximum),
    "min": _atomic_store(np.minimum),
}
#: What a core can be set to do with its stores. It holds the position of one.
STORE_MODES = ("none", *ATOMIC_STORES)
ATOMIC_ADD = replace(
    ATOMIC_STORES["add"], name="AtomicAdd", types=on_a2(*NUMBERS, "bfloat16", "int8")
)
