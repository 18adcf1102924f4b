"""`T.printf` and `T.dump_tensor`. A kernel that prints runs one core at a time, in order."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np

from npulab.a2.ops.calls import Call
from npulab.a2.traits import UNTRACKED
from npulab.ir.dtypes import Array
from npulab.ir.hardware import Pipe
from npulab.ir.steps import View
from npulab.ir.tiles import Tile
from npulab.isa import scalars
from npulab.isa.numerics import widen
from npulab.runtime.unroll import Unroller

_CONVERSION = re.compile(r"%([-+ #0]*\d*(?:\.\d+)?)(?:hh?|ll?|z)?([diuxXfFeEgGsp%])")


def printf(format_str: str, *args: Any) -> Any:
    """Print as C does. A buffer stands for its address."""
    call = Call("T.printf")
    wanted = sum(found[2] != "%" for found in _CONVERSION.finditer(format_str))
    if wanted != len(args):
        call.refuse("printf-count", wanted=wanted, given=len(args))
    values = [arg if isinstance(arg, str) else call.operand(arg) for arg in args]
    return call.emit(partial(_printf, format_str), *values, pipe=Pipe.S, traits=[UNTRACKED])


def _printf(format_str: str, core: Unroller, *values: Any) -> None:
    def show(*given: Any) -> None:
        numbers = iter(
            widen(each).item() if isinstance(each, np.ndarray) else each for each in given
        )
        print(_CONVERSION.sub(lambda found: _converted(found, numbers), format_str), end="")

    _output(core, "printf", show, *(_address(core, each) for each in values))


def _converted(found: re.Match[str], values: Any) -> str:
    flags, kind = found.groups()
    if kind == "%":
        return "%"
    value = next(values)
    if isinstance(value, str):
        return f"%{flags}s" % value
    if kind in "uxXp":
        value = int(value) % 2**32 if value < 0 else int(value)
    return (f"0x%{flags}x" if kind == "p" else f"%{flags}{kind}") % (value,)


def _address(core: Unroller, value: Any) -> Any:
    if not isinstance(value, Tile):
        return value
    placement = core.layout.of.get(value.buffer)
    return value.flat().first + (placement.address if placement else 0)


def dump_tensor(tensor: Any, desc: int, dump_size: Any, shape_info: Sequence[Any] = ()) -> Any:
    """Print the first `dump_size` elements of a buffer or tensor, under the label `desc`."""
    call = Call("T.dump_tensor")
    numbers = [call.number(each, "size") for each in (desc, dump_size, *shape_info)]
    return call.emit(
        _dump, call.buffer(tensor, "tensor"), *numbers, pipe=Pipe.S, traits=[UNTRACKED]
    )


def _dump(core: Unroller, tile: Tile, *numbers: Any) -> None:
    desc, size, *shape = map(core.uniform, numbers)
    buffer = tile.buffer

    def show(values: Array) -> None:
        place = f"name={buffer.name}, data_type={buffer.dtype}, position={buffer.space.upper()}"
        print(f"DumpTensor: desc={desc}, {place}")
        print(widen(values[0]).reshape(shape if shape and prod(shape) == size else -1))

    core.barrier()
    _output(core, "DumpTensor", show, tile.flat(size))
    core.barrier()


def _output(core: Unroller, name: str, show: Callable[..., None], *sources: Any) -> None:
    core.run_alone()
    nowhere: View = core.register(name, "int32")
    core.issue(scalars.output(name, show), nowhere, *sources)
