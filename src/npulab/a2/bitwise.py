"""The operations of `T.tile` on the bits of integers."""

from functools import partial
from typing import Any

import numpy as np

from npulab.a2.calls import bytes_in
from npulab.a2.compound import operands, to_the_end
from npulab.a2.elementwise import flat
from npulab.core.steps import Instruction
from npulab.numerics import lanewise
from npulab.program import Pipe
from npulab.timing.prices import Composite

_WIDE = ("int16", "uint16", "int32", "uint32")
_INTEGERS = ("int8", "uint8", *_WIDE)

AND = Instruction("And", Pipe.V, lanewise(np.bitwise_and), "simple")
OR = Instruction("Or", Pipe.V, lanewise(np.bitwise_or), "simple")
NOT = Instruction("Not", Pipe.V, lanewise(np.invert), "simple")
SHIFT_LEFT = Instruction("ShiftLeft", Pipe.V, lanewise(np.left_shift), "simple")
SHIFT_RIGHT = Instruction("ShiftRight", Pipe.V, lanewise(np.right_shift), "simple")
# The library makes it of And, Or, Not and And.
_XOR = Composite("Xor", Pipe.V, lanewise(np.bitwise_xor), "simple", parts=(("simple", 4),))


def _of_tiles(name: str, instruction: Instruction, *buffers: Any) -> Any:
    call, regions = operands(name, _INTEGERS, *buffers)
    call.same_size(*regions)
    return call.emit(partial(flat, instruction), *regions)


def bitwise_not(dst: Any, src0: Any) -> Any:
    """dst = ~src0."""
    return _of_tiles("bitwise_not", NOT, dst, src0)


def bitwise_and(dst: Any, src0: Any, src1: Any) -> Any:
    """dst = src0 & src1."""
    return _of_tiles("bitwise_and", AND, dst, src0, src1)


def bitwise_or(dst: Any, src0: Any, src1: Any) -> Any:
    """dst = src0 | src1."""
    return _of_tiles("bitwise_or", OR, dst, src0, src1)


def bitwise_xor(dst: Any, src0: Any, src1: Any) -> Any:
    """dst = src0 ^ src1, on whole buffers."""
    call, regions = operands("bitwise_xor", _WIDE, dst, src0, src1)
    call.same_size(*regions)
    return call.emit(partial(to_the_end, _XOR), *regions, scratch=bytes_in(regions[1]))


def _shift(name: str, instruction: Instruction, dst: Any, src: Any, bits: Any) -> Any:
    call, regions = operands(name, _WIDE, dst, src)
    call.same_size(*regions)
    return call.emit(partial(flat, instruction), *regions, call.number(bits, "shift"))


def bitwise_lshift(dst: Any, src0: Any, scalarValue: Any) -> Any:
    """dst = src0 << scalarValue."""
    return _shift("bitwise_lshift", SHIFT_LEFT, dst, src0, scalarValue)


def bitwise_rshift(dst: Any, src0: Any, scalarValue: Any) -> Any:
    """dst = src0 >> scalarValue. A signed integer keeps its sign."""
    return _shift("bitwise_rshift", SHIFT_RIGHT, dst, src0, scalarValue)
