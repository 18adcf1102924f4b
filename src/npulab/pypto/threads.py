"""Walks a SIMT function for all the threads of a block at once, and issues its instructions.

A number that differs between threads lies in a register, with one element for each thread. What
follows from the thread indices alone is also worked out here, so that addresses and branches are
known, and checked, before anything executes. One that depends on data is read from the register.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np

from npulab.diagnostics.errors import (
    EndlessLoopError,
    KernelSourceError,
    OutOfBoundsError,
    UninitializedError,
    fault,
)
from npulab.ir.dtypes import DTYPES, Array, is_float
from npulab.ir.hardware import Space
from npulab.ir.program import (
    Apply,
    Block,
    Buffer,
    For,
    If,
    Jump,
    Let,
    Load,
    Op,
    Stmt,
    Store,
    Var,
    While,
)
from npulab.ir.steps import Instruction, View
from npulab.ir.tiles import Tile
from npulab.isa import threads as isa
from npulab.isa.prices import WARP_THREADS
from npulab.pypto.slots import strides_of
from npulab.runtime.unroll import Unroller
from npulab.sanitizer.threads import Access, Kind, ThreadCheck

#: The most passes through nested loops in one launch, and through one `while` loop.
MAX_TRIPS = 100_000
MAX_WHILE_TRIPS = 10_000
_LIMITS = {"limit": MAX_TRIPS, "while_limit": MAX_WHILE_TRIPS}

_ALL_THREADS = Var("all threads")


@dataclass(frozen=True)
class Lanes:
    """A register, and its contents if they are known. A number that all share needs neither."""

    register: Buffer
    known: Array | None = None


@dataclass
class _Variable:
    register: Buffer
    values: Array
    #: For each thread: whether it has assigned the variable, and whether `values` has the value.
    assigned: Array
    known: Array


class Threads:
    """One launch. An `Op` inside it is lowered as `lower(threads, *operands)`."""

    def __init__(self, core: Unroller, count: int, memory: dict[Buffer, Tile]) -> None:
        self.core, self.count = core, count
        self.check = ThreadCheck(core.layout)
        self.values: dict[Var, Any] = {}
        #: The tiles and tensors that the threads have written.
        self.written: set[Buffer] = set()
        self._memory = memory
        self._registers: dict[object, Buffer] = {}
        self._variables: dict[Buffer, _Variable] = {}
        self._instructions: dict[tuple[Instruction, int], Instruction] = {}
        #: For each open loop, the threads that have left it by `break`.
        self._broken: list[Array] = []
        self._trips = 0
        self._mask = np.zeros(count, bool)
        self._activate(~self._mask)

    def run(self, thread: Var, inputs: dict[Var, Any], body: Block) -> None:
        indices = np.arange(self.count, dtype=np.uint32)
        self.values[thread] = self.compute(thread, thread.dtype, isa.launch(indices), known=indices)
        for var, value in inputs.items():
            if isinstance(value, View):
                self.values[var] = self.compute(var, var.dtype, isa.MOVE, value)
            else:
                number = np.asarray(self.core.uniform(value))
                self.values[var] = number.astype(DTYPES[var.dtype])[()]
        site = self.core.site
        self._block(body)
        self.core.site = site

    # What an operation's `lower` calls.

    def issue(self, instruction: Instruction, out: View, *sources: Any, turns: int = 0) -> None:
        key = (instruction, turns or self._warps)
        if key not in self._instructions:
            self._instructions[key] = isa.issued(*key)
        operands = (self.view(each) if isinstance(each, Lanes) else each for each in sources)
        self.core.issue(self._instructions[key], out, *operands)

    def compute(
        self, owner: Any, dtype: str, instruction: Instruction, *sources: Any, known: Any = None
    ) -> Lanes:
        """Issue an instruction whose result goes to a register of `owner`'s own."""
        if owner not in self._registers:
            name = getattr(owner, "name", "") or f"r{len(self._registers)}"
            self._registers[owner] = self._register(name, dtype)
        result = Lanes(self._registers[owner], known)
        self.issue(instruction, self.view(result), *sources)
        return result

    def view(self, lanes: Lanes) -> View:
        """The active threads' part of a register."""
        if lanes.register not in self._views:
            self._views[lanes.register] = scattered(lanes.register, self.active)
        return self._views[lanes.register]

    def known(self, value: Any) -> Array:
        """One number for each active thread. If need be, the core executes up to this point."""
        if not isinstance(value, Lanes):
            return np.full(len(self.active), value)
        if value.known is not None:
            return value.known[self.active]
        return np.atleast_1d(self.core.uniform(self.view(value)))

    def access(self, kind: Kind, formal: Buffer, index: tuple[Any, ...]) -> tuple[View, Array]:
        """The element that each active thread names, once checked, and its position."""
        tile = self._memory[formal]
        indices = [self.known(self.evaluate(each)).astype(np.int64) for each in index]
        strides = strides_of(tile.buffer, tile.shape)
        elements = sum(each * stride for each, stride in zip(indices, strides, strict=True))
        assert isinstance(elements, np.ndarray)
        for axis, (each, length) in enumerate(zip(indices, tile.shape, strict=True)):
            if each.min() < 0 or each.max() >= length:
                fault(self._outside(formal, indices, axis))
                # Under faults="warn", the stray threads stay inside the buffer.
                elements = np.clip(elements, 0, max(int(np.prod(tile.shape)) - 1, 0))
        names = (formal.name, tile.shape, strides)
        self.check.see(Access(kind, self.core.site, tile.buffer, *names, self.active, elements))
        if kind != Kind.READ:
            self.written.add(tile.buffer)
        return scattered(tile.buffer, elements), elements

    def evaluate(self, expr: Any, owner: object = None) -> Any:
        if isinstance(expr, Var):
            return self.values[expr]
        if isinstance(expr, Apply):
            args = [self.evaluate(arg) for arg in expr.args]
            return self._apply(owner or expr, expr.function, expr.dtype, args)
        if not isinstance(expr, Load):
            return expr if isinstance(expr, str | np.generic) else np.asarray(expr)[()]
        if expr.buffer.space == Space.REGISTER:
            return self._read(expr.buffer)
        source, _ = self.access(Kind.READ, expr.buffer, expr.index)
        return self.compute(owner or expr, expr.buffer.dtype, isa.LOAD, source)

    def _apply(self, owner: object, function: str, dtype: str, args: list[Any]) -> Any:
        instruction = isa.arithmetic(function)
        if function in ("FloorDiv", "FloorMod") and not isinstance(args[1], Lanes):
            if not args[1]:
                raise ZeroDivisionError
            if int(args[1]).bit_count() == 1:
                instruction = isa.by_power_of_two(function)
        if function == "Cast" and DTYPES[dtype].kind in "iu":
            source = getattr(args[0], "register", args[0]).dtype
            instruction = instruction if is_float(DTYPES[str(source)]) else isa.INTEGER_CAST
        varying = [arg for arg in args if isinstance(arg, Lanes)]
        known = None
        if all(arg.known is not None for arg in varying):
            known = np.empty(self.count if varying else 1, DTYPES[dtype])
            instruction.compute(known, *(getattr(arg, "known", arg) for arg in args))
            if not varying:
                return known[0]
        if function == "Select" and getattr(args[0], "known", args[0]) is not None:
            instruction = isa.select_by(self.known(args[0]))
        return self.compute(owner, dtype, instruction, *args, known=known)

    # Statements. Each leaves active the threads that go on to the next.

    def _block(self, block: Block, condition: Lanes | None = None) -> None:
        for position, stmt in enumerate(block):
            if not len(self.active):
                return
            self.core.site = stmt.site
            match stmt:
                case Let(value=Load(buffer=Buffer(space=Space.REGISTER))):
                    copied = [self.evaluate(stmt.value)]
                    self.values[stmt.var] = self._apply(stmt.var, "Move", stmt.var.dtype, copied)
                case Let():
                    self.values[stmt.var] = self.evaluate(stmt.value, stmt.var)
                case Store(buffer=Buffer(space=Space.REGISTER)):
                    self._write(stmt.buffer, self.evaluate(stmt.value), condition)
                case Store():
                    value = self.evaluate(stmt.value)
                    out, _ = self.access(Kind.WRITE, stmt.buffer, stmt.index)
                    self.issue(isa.STORE, out, value)
                case Op():
                    stmt.lower(self, *stmt.operands)
                case If():
                    self._if(stmt, block[:position])
                case For():
                    self._for(stmt)
                case While():
                    self._loop(stmt, lambda trip: self._mask, MAX_WHILE_TRIPS)
                case Jump():
                    if stmt.kind == "break":
                        self._broken[-1] |= self._mask
                    self._activate(np.zeros(self.count, bool))

    def _activate(self, mask: Array) -> None:
        if (mask != self._mask).any():
            self._mask = mask
            #: The threads that execute the present statement.
            self.active = np.flatnonzero(mask)
            self._warps = len(np.unique(self.active // WARP_THREADS))
            self._views: dict[Buffer, View] = {}

    def _where(self, value: Any) -> Array:
        """A value for every thread; 0 for those that are not active."""
        found = self.known(value)
        spread = np.zeros(self.count, found.dtype)
        spread[self.active] = found
        return spread

    def _if(self, stmt: If, before: Block) -> None:
        condition, entering = self.evaluate(stmt.condition), self._mask
        from_data = isinstance(condition, Lanes) and condition.known is None
        if from_data and self._can_select(stmt, before):
            self._block(stmt.body, condition)
            if stmt.otherwise:
                self._block(stmt.otherwise, self._apply(stmt, "Not", "bool", [condition]))
            return
        taken, leaving = self._where(condition) != 0, np.zeros(self.count, bool)
        for mask, body in ((taken, stmt.body), (entering & ~taken, stmt.otherwise)):
            if body and mask.any():
                self._activate(mask)
                self._block(body)
                mask = self._mask
            leaving |= mask
        self._activate(leaving)

    def _can_select(self, stmt: If, before: Block) -> bool:
        """Whether a select can stand in for a branch, so that the cores stay in lock step.

        It may only change variables, and read no element that every thread has not just read.
        """
        just_read = [_element_read(each) for each in takewhile(_is_let, reversed(before))]
        for each in (*stmt.body, *stmt.otherwise):
            if isinstance(each, Store):
                variable = self._variables.get(each.buffer)
                if variable is None or not variable.assigned[self.active].all():
                    return False
            elif not _is_let(each) or _element_read(each) not in (None, *just_read):
                return False
        return True

    def _for(self, loop: For) -> None:
        extent = self.evaluate(loop.extent)
        extents = self._where(extent)

        def staying(trip: int) -> Array:
            self.values[loop.var], self.core.site = np.int64(trip), loop.site
            if trip and len(self.active):  # each pass ends with the test for another
                self.compute(loop, "bool", isa.arithmetic("LT"), np.int64(trip), extent)
            return self._mask & (trip < extents)

        if extents.max() > MAX_TRIPS:
            raise EndlessLoopError.of(
                "thread-loop-too-long", loop.site, passes=int(extents.max()), **_LIMITS
            )
        self._loop(loop, staying, MAX_TRIPS)

    def _loop(self, loop: For | While, staying: Callable[[int], Array], limit: int) -> None:
        # Those that use up their passes go on after the loop, as do those that break.
        entering, trip = self._mask, 0
        self._broken.append(np.zeros(self.count, bool))
        while (running := staying(trip)).any():
            trip, self._trips = trip + 1, self._trips + 1
            if trip > limit or self._trips > MAX_TRIPS:
                first = int(np.flatnonzero(running)[0])
                raise EndlessLoopError.of(
                    "thread-loop-endless", loop.site, thread=first, passes=trip - 1, **_LIMITS
                )
            self._activate(running)
            self._block(loop.body)
            self._activate(running & ~self._broken[-1])
        self._broken.pop()
        self._activate(entering)

    # Variables.

    def _register(self, name: str, dtype: str) -> Buffer:
        return Buffer(name, (self.count,), dtype, Space.REGISTER, self.core.site, hidden=True)

    def _write(self, key: Buffer, value: Any, condition: Lanes | None) -> None:
        if key not in self._variables:
            blank = (np.zeros(self.count, dtype) for dtype in (DTYPES[key.dtype], bool, bool))
            self._variables[key] = _Variable(self._register(key.name, key.dtype), *blank)
        variable = self._variables[key]
        own = Lanes(variable.register)
        if condition is None:
            self.issue(isa.MOVE, self.view(own), value)
        else:
            self.issue(isa.arithmetic("Select"), self.view(own), condition, value, own)
        known = condition is None and getattr(value, "known", value) is not None
        known = known and not is_float(variable.values.dtype)
        variable.assigned[self.active], variable.known[self.active] = True, known
        if known:
            variable.values[self.active] = self.known(value)

    def _read(self, key: Buffer) -> Lanes:
        variable = self._variables.get(key)
        unset = self.active if variable is None else self.active[~variable.assigned[self.active]]
        if variable is None or len(unset):
            raise UninitializedError.of(
                "thread-variable-unset",
                self.core.site,
                name=key.name,
                thread=unset[0],
                count=len(unset),
            )
        known = variable.known[self.active].all()
        return Lanes(variable.register, variable.values.copy() if known else None)

    def _outside(self, formal: Buffer, indices: list[Array], axis: int) -> OutOfBoundsError:
        shape = self._memory[formal].shape
        stray = np.flatnonzero((indices[axis] < 0) | (indices[axis] >= shape[axis]))
        asked = ", ".join(str(each[stray[0]]) for each in indices)
        return OutOfBoundsError.of(
            "thread-index-negative" if indices[axis][stray[0]] < 0 else "thread-index-outside",
            self.core.site,
            name=formal.name,
            shape=shape,
            thread=self.active[stray[0]],
            asked=asked,
            active=len(self.active),
            count=len(stray),
            length=shape[axis],
        )

    def synchronise(self) -> None:
        if len(self.active) < self.count:
            raise KernelSourceError.of(
                "barrier-not-reached",
                self.core.site,
                thread=np.flatnonzero(~self._mask)[0],
                count=self.count - len(self.active),
            )
        self.check.barrier()
        self.compute(_ALL_THREADS, "bool", isa.BARRIER)


def _is_let(stmt: Stmt) -> bool:
    return isinstance(stmt, Let)


def _element_read(stmt: Stmt) -> object:
    value = getattr(stmt, "value", None)
    if isinstance(value, Load) and value.buffer.space != Space.REGISTER:
        return value.buffer, value.index
    return None


def scattered(buffer: Buffer, elements: Array) -> View:
    """These elements of a buffer, in this order: by a stride, if they are evenly spaced."""
    size, dtype = buffer.itemsize, DTYPES[buffer.dtype]
    first, step = int(elements[0]), int(elements[1] - elements[0]) if len(elements) > 1 else 1
    if step >= 0 and (elements[1:] - elements[:-1] == step).all():
        return View(buffer, first * size, (len(elements),), (step * size,), dtype)
    low, high = int(elements.min()), int(elements.max())
    return View(buffer, low * size, (high - low + 1,), (size,), dtype, elements - low)
