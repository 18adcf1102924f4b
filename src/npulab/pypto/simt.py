"""`pl.simt`: what a thread can ask and do."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from npulab.diagnostics.catalogue import Text
from npulab.diagnostics.errors import KernelSourceError, UninitializedError, fault
from npulab.ir.dtypes import DTYPES
from npulab.ir.hardware import Pipe, Space
from npulab.ir.program import Apply, Op, Var
from npulab.isa import threads as isa
from npulab.isa.chips import A950
from npulab.isa.prices import WARP_THREADS
from npulab.pypto.builder import INDEX, builder, refuse, thread_block
from npulab.pypto.declarations import DataType, RoundMode
from npulab.pypto.memory import Element, Memory
from npulab.pypto.numbers import (
    Dim3,
    Value,
    all_of,
    apply,
    as_operand,
    common_type,
    convert,
    describe,
    integer,
    is_float,
    select,
    truth,
    typed,
)
from npulab.pypto.thread_launch import from_kernel, function, launch
from npulab.pypto.threads import Lanes, Threads, scattered
from npulab.sanitizer.threads import Kind

_UINT = "uint32"
_ARITY = {"fma": 3, **dict.fromkeys(("atan2", "fmod", "copysign", "max", "min"), 2)}
_ARITY |= {"max_nan": 2, "min_nan": 2}


def linear_thread_idx() -> Any:
    """The thread's number in its block, with x counting fastest."""
    return Value(thread_block("linear_thread_idx").thread, _UINT)


def thread_idx() -> Any:
    """The thread's place in its block, as `.x`, `.y` and `.z`."""
    return _place_in(thread_block("thread_idx").shape, linear_thread_idx())


def _place_in(shape: tuple[int, ...], number: Value) -> Dim3:
    width, height, depth = (*shape, 1, 1, 1)[:3]
    if height == depth == 1:
        return Dim3(number, *_constants(0, 0))
    row = apply("FloorDiv", number, width, dtype=_UINT)
    return Dim3(
        apply("FloorMod", number, width, dtype=_UINT),
        apply("FloorMod", row, height, dtype=_UINT),
        apply("FloorDiv", row, height, dtype=_UINT),
    )


def block_dim() -> Any:
    """The launch's numbers of threads."""
    return Dim3(*_constants(*thread_block("block_dim").shape))


def block_idx() -> Any:
    """The core's number, as `.x`; or in a SIMT kernel, the block's place in the grid."""
    builder().asked.add(builder().core)
    return _place_in(builder().grid, from_kernel("block_idx", Value(builder().core, _UINT)))


def grid_dim() -> Any:
    """The number of cores, as `.x`; or in a SIMT kernel, the grid's lengths."""
    builder().asked.add(builder().n_cores)
    if grid := builder().grid:
        return Dim3(*_constants(*grid, 1, 1)[:3])
    return Dim3(from_kernel("grid_dim", Value(builder().n_cores, _UINT)), *_constants(1, 1))


def warp_size() -> Any:
    """32: the threads that execute an instruction together."""
    thread_block("warp_size")
    return Value(WARP_THREADS, _UINT)


def lane_id() -> Any:
    """The thread's number in its warp."""
    thread_block("lane_id")
    return apply("bitwise_and", linear_thread_idx(), WARP_THREADS - 1, dtype=_UINT)


def _constants(*numbers: int) -> list[Value]:
    return [Value(number, _UINT) for number in numbers]


def syncthreads() -> None:
    """Wait until every thread of the block has arrived, and see all that they have written."""
    block, build = thread_block("syncthreads"), builder()
    if block.control:
        raise KernelSourceError.of("barrier-in-branch", block.control[-1], build.site)
    if not build.standalone:
        refuse("barrier-has-no-result")
    _emit("syncthreads", Threads.synchronise)


def threadfence() -> None:
    """Keep this thread's accesses in order. No thread waits, so it cures no race."""
    thread_block("threadfence")


def cast(value: Any, dtype: DataType, *, mode: RoundMode = RoundMode.CAST_NONE) -> Any:
    """Convert a number. With no mode, a float goes to the nearest float, or towards zero."""
    thread_block("cast")
    if not isinstance(dtype, DataType) or not isinstance(mode, RoundMode):
        refuse("cast-needs-dtype")
    source = typed(value)
    if source.dtype == dtype:
        return source
    args: Any = (as_operand(source), mode.name)
    return Value(Apply("Cast", args, str(dtype)), str(dtype))


def bitcast(value: Any, dtype: DataType) -> Any:
    """The same bits, as another type of the same width."""
    thread_block("bitcast")
    source = typed(value)
    if not isinstance(dtype, DataType) or DTYPES[dtype].itemsize != DTYPES[source.dtype].itemsize:
        refuse("bitcast-width", value=describe(source), dtype=str(dtype))
    return Value(Apply("bitcast", (as_operand(source),), str(dtype)), str(dtype))


def _emit(name: str, lower: Callable[..., None], *operands: Any) -> None:
    builder().emit(Op(f"pl.simt.{name}", Pipe.V, lower, operands, builder().site))


def _maths(name: str) -> Callable[..., Value]:
    def operation(*values: Any) -> Value:
        thread_block(name)
        if len(values) != _ARITY.get(name, 1):
            count = _ARITY.get(name, 1)
            refuse("thread-operand-count", name=name, given=len(values), count=count)
        if len({each.dtype for each in values if isinstance(each, Value)} - {INDEX}) > 1:
            kinds = all_of(map(describe, values))
            refuse("thread-mixed-dtypes", name=name, kinds=kinds)
        if common_type(*values) not in isa.arithmetic(name).types_on(A950):
            refuse("thread-needs-floats", name=name, value=describe(values[0]))
        result = apply(name, *values)
        if name.startswith("is") or name == "signbit":
            assert isinstance(result.expr, Apply)
            return Value(Apply(name, result.expr.args, "bool"), "bool")
        return result

    operation.__doc__ = f"`{name}` of the thread's own numbers, in their type."
    return operation


def _atomic(kind: str) -> Callable[..., Value | None]:
    name = f"atomic_{kind}"

    def operation(target: Any, *values: Any) -> Value | None:
        thread_block(name)
        if isinstance(target, Memory) and values and isinstance(values[0], list | tuple):
            target, values = Element.at(target, tuple(values[0])), values[1:]
        if not isinstance(target, Element) or not isinstance(target.container, Memory):
            refuse("atomic-needs-element", name=name, value=describe(target))
        buffer = target.container.buffer
        dtype, width = buffer.dtype, buffer.itemsize
        if dtype not in isa.atomic_types(kind, buffer.space):
            refuse("atomic-dtype", name=name, dtype=dtype)
        if len(values) != 1 + (kind == "cas"):
            refuse("atomic-operand-count", name=name, given=len(values))
        for value in values:
            given = common_type(value)
            if is_float(given) > is_float(dtype) or (
                isinstance(value, Value) and is_float(dtype) and given != dtype
            ):
                refuse("atomic-value-dtype", name=name, value=describe(value), dtype=dtype)
        old = None if builder().standalone else Var("old", dtype)
        if old and width == 2:
            refuse("atomic-has-no-result", dtype=dtype)
        if old and buffer.space == Space.GM:
            # So that each core runs apart, and sees the updates of those before it.
            from_kernel(name, Value(builder().core, _UINT))
        operands = [as_operand(convert(value, dtype)) for value in values]
        _emit(name, partial(_lower_atomic, kind), old, buffer, target.index, operands)
        return Value(old, dtype) if old else None

    operation.updates_element = True  # type: ignore[attr-defined]
    operation.__doc__ = f"Apply `{kind}` to an element, one thread at a time; give its old value."
    return operation


def _lower_atomic(
    kind: str, threads: Threads, old: Var | None, buffer: Any, index: Any, operands: list[Any]
) -> None:
    values = [threads.evaluate(each) for each in operands]
    target, elements = threads.access(Kind.ATOMIC, buffer, index)
    queues = isa.Queues(threads.active, elements)
    if old:
        threads.values[old] = threads.compute(old, old.dtype, queues.fetch(kind), target, *values)
    update = queues.update(kind, buffer.space)
    threads.issue(update, target, target, *values, turns=queues.turns)


def _across_warp(name: str, lower: Callable[..., Lanes], value: Any, *more: Any) -> Value:
    thread_block(name)
    source = typed(value)
    result, operand = Var("", source.dtype), as_operand(source)

    def issue(threads: Threads) -> None:
        lanes = threads.evaluate(operand)
        if not isinstance(lanes, Lanes):
            lanes = threads.compute(source, source.dtype, isa.MOVE, lanes)
        threads.values[result] = lower(threads, result, lanes, *more)

    _emit(name, issue)
    return Value(result, source.dtype)


def _warp_reduction(kind: str) -> Callable[[Any], Value]:
    def lower(threads: Threads, result: Var, lanes: Lanes) -> Lanes:
        instruction = isa.warp_reduction(kind, threads.active)
        return threads.compute(result, result.dtype, instruction, lanes)

    def operation(value: Any, /) -> Value:
        if common_type(value) not in isa.WARP_REDUCTION_TYPES:
            refuse("warp-reduction-dtype", value=describe(value))
        return _across_warp(f"warp_reduce_{kind}", lower, value)

    operation.__doc__ = f"The {kind} over the active threads of the warp, given to each of them."
    return operation


def _shuffle(name: str, lane_of: Callable[..., Any]) -> Callable[..., Value]:
    instruction = isa.shuffle(name)

    def lower(threads: Threads, result: Var, lanes: Lanes, *operands: Any) -> Lanes:
        amount, width = (threads.known(threads.evaluate(each)) for each in operands)
        own = threads.active % np.maximum(width, 1)
        wanted = lane_of(own, amount, np.maximum(width, 1))
        givers = threads.active + np.where((wanted >= 0) & (wanted < width), wanted - own, 0)
        absent = np.flatnonzero(~np.isin(givers, threads.active))
        if len(absent):
            taker, giver = threads.active[absent[0]], givers[absent[0]]
            fault(
                UninitializedError.of(
                    "shuffle-from-inactive", threads.core.site, taker=taker, giver=giver
                )
            )
            givers[absent] = threads.active[absent]
        return threads.compute(result, result.dtype, instruction, scattered(lanes.register, givers))

    def operation(value: Any, lane: Any, /, width: Any = WARP_THREADS) -> Value:
        if isinstance(width, int) and (width < 1 or WARP_THREADS % width):
            refuse("shuffle-width", width=width)
        for each in (lane, width):
            integer(each, Text("what.argument-of", name=name))
        return _across_warp(name, lower, value, *(convert(n, INDEX).expr for n in (lane, width)))

    operation.__doc__ = "`value` as another thread of the same `width` lanes holds it."
    return operation


def warp_ballot(predicate: Any, /) -> Any:
    """One bit for each active thread of the warp whose predicate holds."""
    one, zero = _constants(1, 0)
    bit = select(truth(predicate), apply("shift_left", one, lane_id()), zero)
    return _warp_reduction("add")(bit)


_NAMES: dict[str, Any] = {
    **{name: _maths(name) for name in (*isa.SIMPLE_FUNCTIONS, *isa.SPECIAL_FUNCTIONS)},
    **{f"atomic_{kind}": _atomic(kind) for kind in isa.ATOMICS},
    **{f"warp_reduce_{kind}": _warp_reduction(kind) for kind in ("add", "max", "min")},
    "warp_shfl": _shuffle("warp_shfl", lambda own, lane, width: lane % width),
    "warp_shfl_up": _shuffle("warp_shfl_up", lambda own, delta, width: own - delta),
    "warp_shfl_down": _shuffle("warp_shfl_down", lambda own, delta, width: own + delta),
    "warp_shfl_xor": _shuffle("warp_shfl_xor", lambda own, bits, width: own ^ bits),
    "warp_active_mask": lambda: warp_ballot(True),
    "warp_any": lambda predicate: apply("NE", warp_ballot(predicate), 0),
    "warp_all": lambda predicate: apply("EQ", warp_ballot(predicate), warp_ballot(True)),
    "threadfence_block": threadfence,
    **{each.__name__: each for each in (function, launch, syncthreads, threadfence, cast, bitcast)},
    **{each.__name__: each for each in (linear_thread_idx, thread_idx, block_dim, block_idx)},
    **{each.__name__: each for each in (grid_dim, warp_size, lane_id, warp_ballot)},
}
__all__ = sorted(_NAMES)


def __getattr__(name: str) -> Any:
    if name not in _NAMES:
        raise AttributeError(str(Text("no-such-thread-call", name=name)))
    return _NAMES[name]


def __dir__() -> list[str]:
    return __all__
