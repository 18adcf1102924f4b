"""Printing and asserting from the scalar unit."""

from dataclasses import replace
from operator import mul
from typing import Any

from npulab.diagnostics.catalogue import Text
from npulab.diagnostics.errors import KernelError, fault
from npulab.ir.dtypes import DTYPES, Array
from npulab.ir.hardware import Pipe
from npulab.ir.program import If, Op, Region, Sync
from npulab.ir.steps import View
from npulab.ir.tiles import Tile
from npulab.isa import scalars
from npulab.isa.numerics import widen
from npulab.pypto.builder import INDEX, outside_threads, refuse
from npulab.pypto.emitting import emit_op
from npulab.pypto.memory import Memory
from npulab.pypto.numbers import describe, integer, is_float, truth, typed
from npulab.pypto.slots import strides_of
from npulab.pypto.tiles import TileValue
from npulab.runtime.unroll import Unroller
from npulab.sanitizer.bounds import check_slice


def printf(format_str: str, *args: Any, loc: bool = False) -> None:
    """Print numbers, with C's format codes, once for each core."""
    build, operands = outside_threads("printf"), _operands(format_str, args)
    place = f"[{build.site}] " if loc else ""
    console = View(build.register("console"), 0, (1,), (0,), DTYPES[INDEX])

    def show(*numbers: Any) -> None:
        print(place + format_str % numbers, end="")

    def lower(core: Unroller, *values: Any) -> None:
        core.issue(scalars.output_of_each_core("printf", show), console, *values)

    build.emit(Op("pl.printf", Pipe.S, lower, operands, build.site))


def pto_assert(condition: Any, format_str: str = "", *args: Any, loc: bool = False) -> None:
    """Report a false condition, with its line. A chip only logs it, so the fault is harmless."""
    build, operands = outside_threads("pto_assert"), _operands(format_str, args)

    def lower(core: Unroller, *values: Any) -> None:
        message = format_str % tuple(map(core.uniform, values))
        error = KernelError.of("assertion-fails", core.site, message=message)
        error.harmless = True
        fault(error)

    failure = Op("pl.pto_assert", Pipe.S, lower, operands, build.site)
    build.emit(If(truth(condition).expr, (), (failure,), build.site))


def dump_data(
    data: Any, offsets: Any = None, shapes: Any = None, *, loc: bool = False, flag: str = ""
) -> None:
    """Print a tensor, a tile's valid part, or the window `shapes` at `offsets`, for each core."""
    build = outside_threads("dump_data")
    if not isinstance(data, Memory | TileValue) or (isinstance(data, Memory) and data.strides):
        refuse("no-elements", value=describe(data))
    if offsets is None and shapes is None:
        offsets, shapes = [0] * len(data.shape), data.valid_shape or data.shape
    if not all(
        isinstance(e, list | tuple) and len(e) == len(data.shape) for e in (offsets, shapes)
    ):
        refuse("dump-window", rank=len(data.shape))
    bounds = [integer(each, Text("what.offset")) for each in (*offsets, *shapes)]
    heading = [str(each) for each in (loc and f"[{build.site}]", flag) if each]
    console = View(build.register("console"), 0, (1,), (0,), DTYPES[INDEX])

    def show(_: Array, values: Array) -> None:
        for of_core in values:
            print(*heading, widen(of_core), sep="\n")

    def lower(core: Unroller, whole: Tile, *values: Any) -> None:
        numbers, rank = tuple(map(core.uniform, values)), len(whole.shape)
        part = whole._replace(start=numbers[:rank], extent=numbers[rank:])
        check_slice(part, core.site)
        strides = strides_of(whole.buffer, whole.shape)
        view = whole.view(part.extent, strides, sum(map(mul, numbers, strides)))
        core.issue(replace(scalars.output("dump_data", show), compute=show), console, view)

    operand = data if isinstance(data, TileValue) else Region.whole(data.buffer)
    build.emit(Sync("barrier", None, None, 0, build.site, automatic=True))
    emit_op("dump_data", Pipe.S, lower, operand, *bounds, n_written=0)


def _operands(format_str: str, args: tuple[Any, ...]) -> tuple[Any, ...]:
    numbers = [typed(each, Text("what.printed")) for each in args]
    try:
        format_str % tuple(0.0 if is_float(each.dtype) else 0 for each in numbers)
    except (TypeError, ValueError) as error:
        refuse("format-mismatch", cause=str(error))
    return tuple(each.expr for each in numbers)
