"""Flat operations of `T.tile` that take several steps, a number, or a count of their own."""

from functools import partial
from typing import Any

from npulab.a2.ops.calls import Call, bytes_in, constant
from npulab.a2.ops.elementwise import flat
from npulab.a2.traits import READS_SCRATCH
from npulab.diagnostics.errors import OperandError, fault
from npulab.ir.program import Region
from npulab.ir.steps import Instruction
from npulab.ir.tiles import Tile
from npulab.isa import arithmetic, library
from npulab.isa.chips import A2
from npulab.runtime.unroll import Unroller

_ROUND_SCRATCH = 256


def operands(name: str, instruction: Instruction, dst: Any, *sources: Any) -> tuple[Call, Any]:
    """The call, and its tiles, which share a dtype that the instruction takes."""
    call = Call(f"T.tile.{name}")
    regions = [call.ub(dst, "destination"), *(call.ub(each, "source") for each in sources)]
    call.same_dtype(*regions, among=instruction.types_on(A2))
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
            OperandError.of(
                "runs-past-slice",
                core.site,
                instruction=instruction.name,
                name=source.buffer.name,
                left=left,
                size=source.size,
            )
        )
    counted(instruction, core, out, left, *sources)


def sigmoid(dst: Any, src: Any) -> Any:
    """dst = 1 / (1 + e ** -src)."""
    call, (out, source) = operands("sigmoid", library.SIGMOID, dst, src)
    lower = partial(flat, library.SIGMOID)
    return call.emit(lower, out, source, scratch=bytes_in(source), traits=[READS_SCRATCH])


def silu(dst: Any, src: Any) -> Any:
    """dst = src / (1 + e ** -src), into a separate buffer."""
    call, regions = operands("silu", library.SILU, dst, src)
    return call.emit(_silu, *regions)


def _silu(core: Unroller, out: Tile, source: Tile) -> None:
    if out.flat().key == source.flat(out.size).key:
        fault(OperandError.of("silu-in-place", core.site))
    flat(library.SILU, core, out, source)


def _with_double_scratch(name: str, lower: Any, routine: Instruction, *buffers: Any) -> Any:
    call, regions = operands(name, routine, *buffers)
    call.same_size(*regions)
    scratch = 2 * bytes_in(Region.whole(regions[1].buffer))
    return call.emit(partial(lower, routine), *regions, scratch=scratch, traits=[READS_SCRATCH])


def sin(dst: Any, src: Any) -> Any:
    """dst = the sine of src."""
    return _with_double_scratch("sin", flat, library.SIN, dst, src)


def cos(dst: Any, src: Any) -> Any:
    """dst = the cosine of src."""
    return _with_double_scratch("cos", flat, library.COS, dst, src)


def pow(dst: Any, src0: Any, src1: Any) -> Any:
    """dst = src0 ** src1, on whole buffers."""
    return _with_double_scratch("pow", to_the_end, library.POWER, dst, src0, src1)


def leaky_relu(dst: Any, src0: Any, scalar_value: Any) -> Any:
    """dst = src0 where that is not negative, and src0 * scalar_value elsewhere."""
    call, regions = operands("leaky_relu", arithmetic.LEAKY_RELU, dst, src0)
    call.same_size(*regions)
    return call.emit(
        partial(flat, arithmetic.LEAKY_RELU), *regions, call.number(scalar_value, "slope")
    )


def axpy(dst: Any, src0: Any, scalar_value: Any) -> Any:
    """dst += src0 * scalar_value."""
    call, (out, source) = operands("axpy", arithmetic.AXPY, dst, src0)
    call.same_size(out, source)
    return call.emit(
        partial(flat, arithmetic.AXPY), out, out, source, call.number(scalar_value, "factor")
    )


def mul_add_dst(dst: Any, src0: Any, src1: Any) -> Any:
    """dst += src0 * src1. A float32 destination may take float16 sources."""
    call, sources = operands("mul_add_dst", arithmetic.MUL_ADD_DST, src0, src1)
    out = call.ub(dst, "destination")
    if out.buffer.dtype != "float32":
        call.same_dtype(out, *sources)
    call.same_size(out, *sources)
    return call.emit(partial(flat, arithmetic.MUL_ADD_DST), out, out, *sources)


def _clamp(name: str, instruction: Instruction, out: Any, src: Any, count: Any, *ends: Any) -> Any:
    call, (result, source) = operands(name, library.CLAMP, out, src)
    numbers = [call.number(end, "limit") for end in ends]
    lower, count = partial(counted, instruction), call.count(count)
    return call.emit(lower, result, count, source, *numbers, scratch=bytes_in(source))


def clamp(out: Any, buffer: Any, min_scalar: Any, max_scalar: Any, count: Any) -> Any:
    """Keep `count` elements between two numbers."""
    return _clamp("clamp", library.CLAMP, out, buffer, count, min_scalar, max_scalar)


def clamp_max(out: Any, buffer: Any, scalar_value: Any, count: Any) -> Any:
    """Keep `count` elements at or below a number."""
    return _clamp(
        "clamp_max", arithmetic.with_scalar(arithmetic.MIN), out, buffer, count, scalar_value
    )


def clamp_min(out: Any, buffer: Any, scalar_value: Any, count: Any) -> Any:
    """Keep `count` elements at or above a number."""
    return _clamp(
        "clamp_min", arithmetic.with_scalar(arithmetic.MAX), out, buffer, count, scalar_value
    )


def round(out: Any, buffer: Any, count: Any) -> Any:
    """Round `count` elements to the nearest whole number, ties to even."""
    call, (result, source) = operands("round", library.ROUND, out, buffer)
    lower, scratch = partial(counted, library.ROUND), max(bytes_in(source), _ROUND_SCRATCH)
    return call.emit(lower, result, call.count(count), source, scratch=scratch)


def arith_progression(buffer: Any, first_value: Any, diff_value: Any, count: Any) -> Any:
    """buffer[i] = first_value + i * diff_value, for `count` elements."""
    call, (out,) = operands("arith_progression", library.PROGRESSION, buffer)
    numbers = [call.count(count), *(call.number(n, "value") for n in (first_value, diff_value))]
    return call.emit(partial(counted, library.PROGRESSION), out, *numbers)


def createvecindex(dst: Any, firstValue: Any) -> Any:
    """dst[i] = firstValue + i, through the whole buffer."""
    call, (out,) = operands("createvecindex", library.PROGRESSION, dst)
    return call.emit(
        partial(flat, library.PROGRESSION), out, call.number(firstValue, "first value"), 1
    )


def _on_count(call: Call, regions: Any, instruction: Instruction, count: Any, *more: Any) -> Any:
    call.same_size(*regions)
    lower, count = partial(counted, instruction), call.count(count)
    return call.emit(lower, regions[0], count, *regions[1:], *more)


def sub_experiment(dst: Any, src0: Any, src1: Any, count: Any) -> Any:
    """dst = src0 - src1, for `count` elements."""
    return _on_count(
        *operands("sub_experiment", arithmetic.SUB, dst, src0, src1), arithmetic.SUB, count
    )


def abs_experiment(dst: Any, src: Any, count: Any) -> Any:
    """dst = |src|, for `count` elements."""
    return _on_count(*operands("abs_experiment", arithmetic.ABS, dst, src), arithmetic.ABS, count)


def mins_experiment(dst: Any, src: Any, scalarValue: Any, count: Any) -> Any:
    """dst = the smaller of src and a number, for `count` elements."""
    call, regions = operands("mins_experiment", arithmetic.MIN, dst, src)
    limit = call.number(scalarValue, "limit")
    return _on_count(call, regions, arithmetic.with_scalar(arithmetic.MIN), count, limit)
