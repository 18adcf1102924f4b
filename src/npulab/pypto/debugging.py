"""Printing and asserting from the scalar unit."""

from typing import Any

from npulab.diagnostics.catalogue import Text
from npulab.diagnostics.errors import KernelError, fault
from npulab.ir.dtypes import DTYPES
from npulab.ir.hardware import Pipe
from npulab.ir.program import If, Op
from npulab.ir.steps import View
from npulab.isa import scalars
from npulab.pypto.builder import INDEX, outside_threads, refuse
from npulab.pypto.numbers import is_float, truth, typed
from npulab.runtime.unroll import Unroller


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


def _operands(format_str: str, args: tuple[Any, ...]) -> tuple[Any, ...]:
    numbers = [typed(each, Text("what.printed")) for each in args]
    try:
        format_str % tuple(0.0 if is_float(each.dtype) else 0 for each in numbers)
    except (TypeError, ValueError) as error:
        refuse("format-mismatch", cause=str(error))
    return tuple(each.expr for each in numbers)
