"""What the chip leaves open, or leaves to a register, and so is ours to choose."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Modes:
    #: "saturate" turns a float16 result's infinities into ±65,504, and its NaN into 0.
    half_overflow: Literal["inf", "saturate"] = "inf"
    #: Sets every order that hardware leaves open, such as that of float atomics.
    seed: int = 0


_DEFAULT = Modes()
MODES = ContextVar("npulab_modes", default=_DEFAULT)
modes = MODES.get
