"""`pl.Vf`: the calls of a register function. A lane that its mask leaves out becomes zero."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from npulab.diagnostics.catalogue import Text
from npulab.ir.dtypes import DTYPES
from npulab.ir.hardware import Pipe
from npulab.ir.program import Op
from npulab.ir.steps import Instruction
from npulab.ir.tiles import Tile
from npulab.isa.registers import arithmetic, masks, moves
from npulab.isa.registers.barriers import MEM_BAR
from npulab.isa.registers.forms import no_effect
from npulab.pypto.builder import builder, refuse
from npulab.pypto.declarations import DataType, MaskPattern, MemBarMode
from npulab.pypto.emitting import emit_op
from npulab.pypto.numbers import (
    Value,
    apply,
    convert,
    describe,
    integer,
    is_float,
    settled,
    typed,
)
from npulab.pypto.registers import Address, Mask, Register
from npulab.pypto.tiles import as_tile
from npulab.runtime.naming import named
from npulab.runtime.unroll import Unroller

_NEED_FLOATS = ("div", "exp", "exp_sub", "ln", "sqrt")


def create_mask(pattern: Any = MaskPattern.ALL, dtype: Any = DataType.FP32) -> Mask:
    """A fixed pattern of the lanes that hold `dtype`."""
    return _made("pset", Mask(_width(dtype), pattern=f"PAT_{MaskPattern(pattern).name}"))


def update_mask(scalar: Any, dtype: Any = DataType.FP32) -> Mask:
    """The first `scalar` lanes that hold `dtype`."""
    count = integer(settled(scalar, "lanes"), Text("what.argument-of", name="update_mask"))
    return _made("update_mask", Mask(_width(dtype), count=count))


def _width(dtype: Any) -> int:
    return 8 * DTYPES[DataType(dtype)].itemsize


def _made(name: str, mask: Mask) -> Mask:
    """Making a mask takes its cycle, though the instructions that use it have it already."""
    _issue(name, no_effect(name), "bool")
    return mask


def load_align(src: Any, offset: Any = 0) -> Register:
    """A register of a tile's elements, from `offset`: a count of elements, or [row, column]."""
    place = _address("load_align", src, offset)
    out = Register(str(place.tile.dtype))
    load, count = moves.load("NORM", out.view.dtype)

    def lower(core: Unroller, tile: Tile, start: int) -> None:
        core.issue(load, out.view, tile.view((count,), (1,), start))

    emit_op("Vf.load_align", Pipe.V, lower, place.tile, place.offset)
    return out


def store_align(dst: Any, src: Any, mask: Any, offset: Any = 0) -> None:
    """Store a register's active lanes."""
    place = _address("store_align", dst, offset)
    source = _register("store_align", src, str(place.tile.dtype))
    chosen = _mask("store_align", mask)

    def lower(core: Unroller, tile: Tile, start: int, opened: int) -> None:
        gate = _gate(chosen, opened, tile.itemsize)
        active = np.trim_zeros(np.asarray(gate.known), "b")
        count = len(active)
        out = tile.view((count,), (1,), start)
        if active.all():
            core.issue(moves.store("vsts", count), out, source.view)
        else:
            core.issue(moves.masked_store("vsts", count, 1, gate), out, source.view, out)

    emit_op("Vf.store_align", Pipe.V, lower, place.tile, place.offset, chosen.count)


def mem_bar(mode: Any = MemBarMode.VST_VLD) -> None:
    """Make later accesses of one kind wait for the earlier ones of another."""
    _issue("mem_bar", replace(MEM_BAR, name=f"mem_bar {MemBarMode(mode).name}"), "bool")


def full(scalar_or_src: Any, mask: Any = None, dtype: Any = None) -> Register:
    """A number, or a register's lowest lane, in every lane."""
    if isinstance(scalar_or_src, Register):
        source = _register("full", scalar_or_src, dtype and str(DataType(dtype)))
        duplicate = moves.duplicate(source.view.size, lowest=True)
        return _issue("full", duplicate, source.dtype, source, mask=_mask("full", mask))
    kind = str(DataType(dtype)) if dtype else typed(scalar_or_src).dtype
    fill = arithmetic.by_lane("vdup", DTYPES[kind], "ftz_true")
    chosen = None if mask is None else _mask("full", mask)
    return _issue("full", fill, kind, convert(scalar_or_src, kind), mask=chosen)


def _lanewise(name: str, instruction: str) -> Callable[..., Register]:
    count, _ = arithmetic.LANEWISE[instruction]
    takes_number = instruction.endswith("s") and count == 2

    def operation(*operands: Any) -> Register:
        if len(operands) != count + 1:
            refuse("register-operand-count", name=name, given=len(operands), count=count)
        first, *others, mask = operands
        dtype = _register(name, first).dtype
        if name in _NEED_FLOATS and not is_float(dtype):
            refuse("tile-needs-floats", name=f"Vf.{name}", dtype=dtype)
        if name == "exp_sub":
            _register(name, first, "float32")  # the float16 form widens half of the lanes
        others = [
            convert(each, dtype) if takes_number else _register(name, each, dtype)
            for each in others
        ]
        plain = arithmetic.by_lane(instruction, DTYPES[dtype], "ftz_true")
        return _issue(name, plain, dtype, first, *others, mask=_mask(name, mask))

    return named(operation, name, f"`{name}`, lane by lane. The mask comes last.")


def _reduction(name: str, instruction: str) -> Callable[..., Register]:
    def operation(src: Any, mask: Any) -> Register:
        source, chosen = _register(name, src), _mask(name, mask)
        out, kind = Register(source.dtype), source.view.dtype

        def lower(core: Unroller, opened: int) -> None:
            gate = _gate(chosen, opened, kind.itemsize)
            reduce = arithmetic.reduce(instruction, source.view.size, kind, kind, gate)
            core.issue(reduce, out.view, source.view)

        _emit(name, lower, chosen.count)
        return out

    return named(operation, name, "Reduce the active lanes into the lowest.")


def _issue(
    name: str, plain: Instruction, dtype: str, *sources: Register | Value, mask: Mask | None = None
) -> Register:
    out = Register(dtype)
    kind = out.view.dtype

    def lower(core: Unroller, opened: int, *values: Any) -> None:
        operands = [
            each.view if isinstance(each, Register) else np.asarray(each).astype(kind)[()]
            for each in values
        ]
        gate = _gate(mask, opened, kind.itemsize) if mask else None
        if gate is None or gate.is_open:
            core.issue(plain, out.view, *operands)
        else:
            core.issue(masks.masked(plain, gate), out.view, *operands, kind.type(0))

    operands = (each.expr if isinstance(each, Value) else each for each in sources)
    _emit(name, lower, mask.count if mask else 0, *operands)
    return out


def _emit(name: str, lower: Callable[..., None], *operands: Any) -> None:
    _check_inside(name)
    builder().emit(Op(f"vf.{name}", Pipe.V, lower, operands, builder().site))


def _gate(mask: Mask, opened: int, lane_bytes: int) -> masks.Gate:
    first_lanes = partial(np.greater, masks.lanes_opened(opened, mask.width))
    choose = masks.PATTERNS[mask.pattern] if mask.pattern else first_lanes
    return masks.Gate(masks.of_lanes(mask.width, choose), lane_bytes)


def _check_inside(name: str) -> None:
    if not builder().in_registers:
        refuse("only-for-registers", name=name)


def _address(name: str, place: Any, offset: Any) -> Address:
    _check_inside(name)
    if not isinstance(place, Address):
        place = Address(as_tile(place, Text("what.first-argument")), 0)
    if isinstance(offset, list | tuple):
        row, column = offset
        offset = apply("Add", apply("Mul", row, place.tile.shape[1]), column)
    return Address(place.tile, integer(apply("Add", place.offset, offset), Text("what.offset")))


def _register(name: str, value: Any, dtype: str | None = None) -> Register:
    if not isinstance(value, Register):
        refuse("register-expected", name=name, value=describe(value))
    if dtype and value.dtype != dtype:
        refuse("register-dtype", name=name, value=describe(value), dtype=dtype)
    return value


def _mask(name: str, value: Any) -> Mask:
    if not isinstance(value, Mask):
        refuse("mask-expected", name=name, value=describe(value))
    return value


_SAME_NAME = [
    "add",
    "sub",
    "mul",
    "div",
    "max",
    "min",
    "adds",
    "muls",
    "maxs",
    "mins",
    "abs",
    "neg",
    "relu",
    "exp",
    "ln",
    "sqrt",
]
_NAMES: dict[str, Any] = {
    **{name: _lanewise(name, f"v{name}") for name in _SAME_NAME},
    "exp_sub": _lanewise("exp_sub", "vexpdif"),
    "reduce_sum": _reduction("reduce_sum", "vcadd"),
    "reduce_max": _reduction("reduce_max", "vcmax"),
    "reduce_min": _reduction("reduce_min", "vcmin"),
    **{each.__name__: each for each in (create_mask, update_mask, load_align, store_align)},
    **{each.__name__: each for each in (mem_bar, full)},
}
__all__ = sorted(_NAMES)


def __getattr__(name: str) -> Any:
    if name not in _NAMES:
        raise AttributeError(str(Text("no-such-register-call", name=name)))
    return _NAMES[name]
