"""The operations of `T.tile` on the bits of integers."""

from functools import partial
from typing import Any

from npulab.a2.ops.calls import bytes_in
from npulab.a2.ops.compound import operands, to_the_end
from npulab.a2.ops.elementwise import flat
from npulab.ir.steps import Instruction
from npulab.isa import arithmetic, library


def _of_tiles(name: str, instruction: Instruction, *buffers: Any) -> Any:
    call, regions = operands(name, instruction, *buffers)
    call.same_size(*regions)
    return call.emit(partial(flat, instruction), *regions)


def bitwise_not(dst: Any, src0: Any) -> Any:
    """dst = ~src0."""
    return _of_tiles("bitwise_not", arithmetic.NOT, dst, src0)


def bitwise_and(dst: Any, src0: Any, src1: Any) -> Any:
    """dst = src0 & src1."""
    return _of_tiles("bitwise_and", arithmetic.AND, dst, src0, src1)


def bitwise_or(dst: Any, src0: Any, src1: Any) -> Any:
    """dst = src0 | src1."""
    return _of_tiles("bitwise_or", arithmetic.OR, dst, src0, src1)


def bitwise_xor(dst: Any, src0: Any, src1: Any) -> Any:
    """dst = src0 ^ src1, on whole buffers."""
    call, regions = operands("bitwise_xor", library.XOR, dst, src0, src1)
    call.same_size(*regions)
    return call.emit(partial(to_the_end, library.XOR), *regions, scratch=bytes_in(regions[1]))


def _shift(name: str, instruction: Instruction, dst: Any, src: Any, bits: Any) -> Any:
    call, regions = operands(name, instruction, dst, src)
    call.same_size(*regions)
    return call.emit(partial(flat, instruction), *regions, call.number(bits, "shift"))


def bitwise_lshift(dst: Any, src0: Any, scalarValue: Any) -> Any:
    """dst = src0 << scalarValue."""
    return _shift("bitwise_lshift", arithmetic.SHIFT_LEFT, dst, src0, scalarValue)


def bitwise_rshift(dst: Any, src0: Any, scalarValue: Any) -> Any:
    """dst = src0 >> scalarValue. A signed integer keeps its sign."""
    return _shift("bitwise_rshift", arithmetic.SHIFT_RIGHT, dst, src0, scalarValue)
