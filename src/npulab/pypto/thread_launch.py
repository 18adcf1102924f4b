"""SIMT functions, and their launch from a kernel: `function[threads](*args)`."""

from collections.abc import Callable
from functools import partial, update_wrapper
from itertools import combinations
from math import prod
from typing import Any

from npulab.diagnostics.catalogue import Text
from npulab.diagnostics.errors import KernelSourceError, UnsupportedError, fault
from npulab.ir.hardware import Pipe, Space
from npulab.ir.program import Block, Buffer, Region, Var
from npulab.ir.tiles import Tile
from npulab.pypto import declarations
from npulab.pypto.builder import ThreadBlock, builder, outside_registers, refuse, thread_block
from npulab.pypto.declarations import DataType, Extent
from npulab.pypto.emitting import emit_op
from npulab.pypto.memory import Memory
from npulab.pypto.numbers import Value, convert, describe, is_number, settled, typed
from npulab.pypto.parser import Parser, Source, inline
from npulab.pypto.register_functions import RegisterFunction
from npulab.pypto.threads import Threads
from npulab.pypto.tiles import TileValue
from npulab.runtime.unroll import Unroller
from npulab.sanitizer.overlaps import collide, overlap_error

#: Source: pypto, `language/parser/_call_parser.py`.
MAX_THREADS = 2048


class SimtFunction:
    """With `max_threads` a kernel can launch it; without, other SIMT functions can call it."""

    def __init__(self, function: Callable[..., Any], max_threads: int | None) -> None:
        self.source, self.max_threads = Source(function), max_threads
        self.name = function.__name__
        if max_threads is not None and not _is_count(max_threads):
            raise KernelSourceError.of(
                "max-threads-range", self.source.site, given=repr(max_threads), limit=MAX_THREADS
            )
        update_wrapper(self, function)

    def __getitem__(self, threads: Any) -> Callable[..., None]:
        return lambda *args: launch(self, threads=threads, args=args)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.max_threads is not None and not builder().threads:
            refuse("thread-count-missing", name=self.name)
        if not builder().threads:
            refuse("simt-helper-outside", name=self.name)
        return inline(self.source, settled(args, "argument"), kwargs)


def vector_function(
    fn: Callable[..., Any] | None = None, *, mode: str = "simd", max_threads: int | None = None
) -> Any:
    """With `mode="simt"`, a function that every thread of a block runs; or else, register code."""
    if mode == "simd":
        return RegisterFunction if fn is None else RegisterFunction(fn)
    if mode != "simt":
        raise UnsupportedError.of("no-such-function-mode", mode=repr(mode))
    return function(fn, max_threads=max_threads)


def function(fn: Callable[..., Any] | None = None, *, max_threads: int | None = None) -> Any:
    """The older spelling of `pl.vector_function(mode="simt")`."""
    decorate = partial(SimtFunction, max_threads=max_threads)
    return decorate if fn is None else decorate(fn)


def launch(callee: Any, *, threads: Any, args: Any) -> None:
    """The older spelling of `callee[threads](*args)`. `threads` has one to three dimensions."""
    build = outside_registers("simt.launch")
    if build.threads:
        refuse("launch-in-thread")
    if not build.in_section:
        refuse("launch-outside-section")
    if not isinstance(callee, SimtFunction) or callee.max_threads is None:
        refuse("not-launchable", name=getattr(callee, "__name__", describe(callee)))
    block = ThreadBlock(_block_shape(threads, callee))
    source = callee.source
    actual = source.bind(args, {})
    formal = {name: _parameter(block, source, name, value) for name, value in actual.items()}
    build.threads, build.has_simt = block, True
    with build.block() as body:
        result = Parser(source).parse(formal)
    build.threads = None
    if result is not None:
        refuse("simt-returns-value", name=callee.name)
    memory = {each.buffer: actual[name] for name, each in formal.items() if type(each) is Memory}
    operands = [
        each if isinstance(each, TileValue) else Region.whole(each.buffer)
        for each in memory.values()
    ]
    lower = partial(_lower, block, tuple(memory), tuple(body))
    emit_op(callee.name, Pipe.V, lower, *operands, *block.inputs.values())


def from_kernel(call: str, value: Value) -> Value:
    """One of the scalar unit's numbers, as the threads see it."""
    return _input(thread_block(call), call, value)


def _input(block: ThreadBlock, name: str, value: Value) -> Value:
    var = Var(name, value.dtype)
    block.inputs[var] = value.expr
    return Value(var, value.dtype)


def _is_count(threads: Any) -> bool:
    return type(threads) is int and 1 <= threads <= MAX_THREADS


def _block_shape(threads: Any, callee: SimtFunction) -> tuple[int, ...]:
    shape = tuple(threads) if isinstance(threads, list | tuple) else (threads,)
    if not 1 <= len(shape) <= 3 or not all(map(_is_count, shape)) or prod(shape) > MAX_THREADS:
        refuse(
            "thread-block-shape",
            shape=" x ".join(str(describe(n)) for n in shape),
            limit=MAX_THREADS,
        )
    if prod(shape) > (callee.max_threads or 0):
        refuse("over-max-threads", count=prod(shape), name=callee.name, limit=callee.max_threads)
    return (*shape, 1, 1)[:3]


def _parameter(block: ThreadBlock, source: Source, name: str, value: Any) -> Memory | Value:
    declared = source.annotation(name)
    if is_number(value) and not isinstance(declared, declarations.Tensor | declarations.Tile):
        number = convert(value, str(declared)) if isinstance(declared, DataType) else typed(value)
        return _input(block, name, number)
    kind = declarations.Tile if isinstance(value, TileValue) else declarations.Tensor
    if not isinstance(value, TileValue | Memory) or not _matches(declared, kind, value):
        refuse("simt-argument", function=source.tree.name, value=describe(value), name=name)
    if isinstance(value, Memory) and value.strides:
        refuse("made-tensor-in-threads", UnsupportedError, name=name)
    shape = tuple(n if isinstance(n, int) else _input(block, name, n).expr for n in value.shape)
    valid = tuple(_input(block, name, n) for n in value.valid_shape)
    space = Space.UB if isinstance(value, TileValue) else Space.GM
    return Memory(Buffer(name, shape, str(value.dtype), space, source.site), valid)


def _matches(declared: Any, kind: Any, value: TileValue | Memory) -> bool:
    if declared is None or declared is kind:
        return True
    if type(declared) is not kind or declared.dtype != value.dtype:
        return False
    return len(declared.shape) == len(value.shape) and all(
        isinstance(wanted, Extent) or isinstance(given, Value) or wanted == given
        for wanted, given in zip(declared.shape, value.shape, strict=True)
    )


def _lower(
    block: ThreadBlock, formals: tuple[Buffer, ...], body: Block, core: Unroller, *operands: Any
) -> None:
    tiles: list[Tile] = list(operands[: len(formals)])
    inputs = dict(zip(block.inputs, operands[len(formals) :], strict=True))
    threads = Threads(core, prod(block.shape), dict(zip(formals, tiles, strict=True)))
    placed = [core.layout.of[tile.buffer] for tile in tiles if tile.buffer.space == Space.UB]
    threads.run(block.thread, inputs, body)
    for a, b in combinations(placed, 2):
        if collide(a, b) and threads.written & {a.buffer, b.buffer}:
            how = Text("overlap.given-to-threads")
            fault(overlap_error(a, b, [core.site], how))
    threads.check.barrier()
