"""Flat operations of `T.tile` that take several steps, a number, or a count of their own."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import numpy as np

from npulab import numerics
from npulab.a2.calls import FLOATS, NUMBERS, Call, bytes_in, constant
from npulab.a2.elementwise import flat
from npulab.a2.flags import READS_SCRATCH
from npulab.core import instructions as isa
from npulab.core.steps import Instruction
from npulab.core.tiles import Tile
from npulab.core.unroll import Unroller
from npulab.errors import OperandError
from npulab.numerics import Array, lanewise, narrow, widen
from npulab.program import Pipe, Region
from npulab.settings import fault
from npulab.timing.prices import Composite

_ROUND_SCRATCH = 256


def _routine(name: str, compute: Callable[..., None], simple: int, special: int) -> Instruction:
    """One of Ascend C's library routines. The counts of its passes are assumptions."""
    parts = (("simple", simple), ("special", special))
    return Composite(name, Pipe.V, compute, "simple", parts=parts)


def _over_one_plus_exp(out: Array, numerator: Any, source: Array) -> None:
    """The library rounds each step to the dtype, so a half's exponential can overflow."""
    denominator = np.empty_like(source)
    numerics.exp(denominator, -source)
    narrow(denominator, widen(denominator) + 1)
    narrow(out, numerator / widen(denominator))


def _count_up(out: Array, first: Any, step: Any) -> None:
    narrow(out, widen(first) + np.arange(out.shape[-1]) * widen(step))


def _power(base: Array, exponent: Array) -> Array:
    if base.dtype.kind == "f":
        return np.power(base, exponent)
    # A negative power of an integer is cut to 0, unless the base is 1 or -1.
    return np.where((exponent < 0) & (np.abs(base) != 1), 0, np.power(base, np.abs(exponent)))


_SIGMOID = _routine("Sigmoid", lambda out, x: _over_one_plus_exp(out, 1, x), 3, 2)
_SILU = _routine("Silu", lambda out, x: _over_one_plus_exp(out, widen(x), x), 2, 2)
_SIN = _routine("Sin", lanewise(np.sin), 30, 0)
_COS = _routine("Cos", lanewise(np.cos), 30, 0)
_POWER = _routine("Power", lanewise(_power), 20, 2)
_ROUND = Instruction("Round", Pipe.V, lanewise(np.rint), "cast")
_LEAKY_RELU = Instruction(
    "LeakyRelu", Pipe.V, lanewise(lambda x, slope: np.where(x >= 0, x, x * slope)), "simple"
)
_multiply_add = lanewise(lambda total, a, b: total + a * b)
_AXPY = Instruction("Axpy", Pipe.V, _multiply_add, "simple")
_MUL_ADD_DST = Instruction("MulAddDst", Pipe.V, _multiply_add, "simple")
_CLAMP = _routine(
    "Clamp", lanewise(lambda x, low, high: np.minimum(np.maximum(x, low), high)), 2, 0
)
_PROGRESSION = Instruction("ArithProgression", Pipe.V, _count_up, "simple")


def operands(name: str, dtypes: Collection[str], dst: Any, *sources: Any) -> tuple[Call, Any]:
    """The call, and its tiles, which share one of these dtypes."""
    call = Call(f"T.tile.{name}")
    regions = [call.ub(dst, "destination"), *(call.ub(each, "source") for each in sources)]
    call.same_dtype(*regions, among=dtypes)
    return call, regions


def counted(instruction: Instruction, core: Unroller, out: Tile, count: Any, *sources: Any) -> None:
    """Issue an instruction on `count` elements of each tile, whatever their sizes."""
    count = core.uniform(count)
    values = [
        each.flat(count) if isinstance(each, Tile) else constant(each, out.buffer.dtype)
        for each in sources
    ]
    core.issue(instruction, out.flat(count), *values)


def to_the_end(instruction: Instruction, core: Unroller, out: Tile, *sources: Tile) -> None:
    """A routine that is given no count, and so takes all that is left of its first source."""
    source = sources[0]
    left = (Region.whole(source.buffer).size or 0) - source.flat().first // source.itemsize
    if left != source.size:
        fault(
            OperandError(
                f"{instruction.name} does not stop at the end of this slice.",
                [core.site],
                f"The vendor's compiler passes no count, so it runs to the end of "
                f"{source.buffer.name}: {left:,} elements, not {source.size:,}.",
                "pass whole buffers.",
            )
        )
    counted(instruction, core, out, left, *sources)


def sigmoid(dst: Any, src: Any) -> Any:
    """dst = 1 / (1 + e ** -src)."""
    call, (out, source) = operands("sigmoid", FLOATS, dst, src)
    lower = partial(flat, _SIGMOID)
    return call.emit(lower, out, source, scratch=bytes_in(source), traits=[READS_SCRATCH])


def silu(dst: Any, src: Any) -> Any:
    """dst = src / (1 + e ** -src), into a separate buffer."""
    call, regions = operands("silu", FLOATS, dst, src)
    return call.emit(_silu, *regions)


def _silu(core: Unroller, out: Tile, source: Tile) -> None:
    if out.flat().key == source.flat(out.size).key:
        fault(
            OperandError(
                "T.tile.silu cannot work in place.",
                [core.site],
                "Ascend C builds the denominator in the destination, and so loses the source.",
                "give it a separate destination.",
            )
        )
    flat(_SILU, core, out, source)


def _with_double_scratch(name: str, lower: Any, dtypes: Collection[str], *buffers: Any) -> Any:
    call, regions = operands(name, dtypes, *buffers)
    call.same_size(*regions)
    scratch = 2 * bytes_in(Region.whole(regions[1].buffer))
    return call.emit(lower, *regions, scratch=scratch, traits=[READS_SCRATCH])


def sin(dst: Any, src: Any) -> Any:
    """dst = the sine of src."""
    return _with_double_scratch("sin", partial(flat, _SIN), FLOATS, dst, src)


def cos(dst: Any, src: Any) -> Any:
    """dst = the cosine of src."""
    return _with_double_scratch("cos", partial(flat, _COS), FLOATS, dst, src)


def pow(dst: Any, src0: Any, src1: Any) -> Any:
    """dst = src0 ** src1, on whole buffers."""
    lower = partial(to_the_end, _POWER)
    return _with_double_scratch("pow", lower, (*FLOATS, "int32"), dst, src0, src1)


def leaky_relu(dst: Any, src0: Any, scalar_value: Any) -> Any:
    """dst = src0 where that is not negative, and src0 * scalar_value elsewhere."""
    call, regions = operands("leaky_relu", FLOATS, dst, src0)
    call.same_size(*regions)
    return call.emit(partial(flat, _LEAKY_RELU), *regions, call.number(scalar_value, "slope"))


def axpy(dst: Any, src0: Any, scalar_value: Any) -> Any:
    """dst += src0 * scalar_value."""
    call, (out, source) = operands("axpy", FLOATS, dst, src0)
    call.same_size(out, source)
    return call.emit(partial(flat, _AXPY), out, out, source, call.number(scalar_value, "factor"))


def mul_add_dst(dst: Any, src0: Any, src1: Any) -> Any:
    """dst += src0 * src1. A float32 destination may take float16 sources."""
    call, sources = operands("mul_add_dst", FLOATS, src0, src1)
    out = call.ub(dst, "destination")
    if out.buffer.dtype != "float32":
        call.same_dtype(out, *sources)
    call.same_size(out, *sources)
    return call.emit(partial(flat, _MUL_ADD_DST), out, out, *sources)


def _clamp(name: str, instruction: Instruction, out: Any, src: Any, count: Any, *ends: Any) -> Any:
    call, (result, source) = operands(name, FLOATS, out, src)
    numbers = [call.number(end, "limit") for end in ends]
    lower, count = partial(counted, instruction), call.count(count)
    return call.emit(lower, result, count, source, *numbers, scratch=bytes_in(source))


def clamp(out: Any, buffer: Any, min_scalar: Any, max_scalar: Any, count: Any) -> Any:
    """Keep `count` elements between two numbers."""
    return _clamp("clamp", _CLAMP, out, buffer, count, min_scalar, max_scalar)


def clamp_max(out: Any, buffer: Any, scalar_value: Any, count: Any) -> Any:
    """Keep `count` elements at or below a number."""
    return _clamp("clamp_max", isa.with_scalar(isa.MIN), out, buffer, count, scalar_value)


def clamp_min(out: Any, buffer: Any, scalar_value: Any, count: Any) -> Any:
    """Keep `count` elements at or above a number."""
    return _clamp("clamp_min", isa.with_scalar(isa.MAX), out, buffer, count, scalar_value)


def round(out: Any, buffer: Any, count: Any) -> Any:
    """Round `count` elements to the nearest whole number, ties to even."""
    call, (result, source) = operands("round", FLOATS, out, buffer)
    lower, scratch = partial(counted, _ROUND), max(bytes_in(source), _ROUND_SCRATCH)
    return call.emit(lower, result, call.count(count), source, scratch=scratch)


def arith_progression(buffer: Any, first_value: Any, diff_value: Any, count: Any) -> Any:
    """buffer[i] = first_value + i * diff_value, for `count` elements."""
    call, (out,) = operands("arith_progression", NUMBERS, buffer)
    numbers = [call.count(count), *(call.number(n, "value") for n in (first_value, diff_value))]
    return call.emit(partial(counted, _PROGRESSION), out, *numbers)


def createvecindex(dst: Any, firstValue: Any) -> Any:
    """dst[i] = firstValue + i, through the whole buffer."""
    call, (out,) = operands("createvecindex", NUMBERS, dst)
    return call.emit(partial(flat, _PROGRESSION), out, call.number(firstValue, "first value"), 1)


def _on_count(call: Call, regions: Any, instruction: Instruction, count: Any, *more: Any) -> Any:
    call.same_size(*regions)
    lower, count = partial(counted, instruction), call.count(count)
    return call.emit(lower, regions[0], count, *regions[1:], *more)


def sub_experiment(dst: Any, src0: Any, src1: Any, count: Any) -> Any:
    """dst = src0 - src1, for `count` elements."""
    return _on_count(*operands("sub_experiment", NUMBERS, dst, src0, src1), isa.SUB, count)


def abs_experiment(dst: Any, src: Any, count: Any) -> Any:
    """dst = |src|, for `count` elements."""
    return _on_count(*operands("abs_experiment", FLOATS, dst, src), isa.ABS, count)


def mins_experiment(dst: Any, src: Any, scalarValue: Any, count: Any) -> Any:
    """dst = the smaller of src and a number, for `count` elements."""
    call, regions = operands("mins_experiment", NUMBERS, dst, src)
    limit = call.number(scalarValue, "limit")
    return _on_count(call, regions, isa.with_scalar(isa.MIN), count, limit)
