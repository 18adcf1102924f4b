"""From a Python function's text to statements of a `Program`.

PyPTO Pro reads a kernel's syntax tree and never calls the function, and so do we. A branch on a
Python value is decided here; a branch on a run-time value, and every `pl.range`, is kept.
"""

import ast
import inspect
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from npulab.diagnostics.catalogue import Text
from npulab.diagnostics.errors import KernelError, KernelSourceError, UnsupportedError, fault
from npulab.diagnostics.places import Site
from npulab.ir.program import Block, For, If, Jump, Var, While
from npulab.pypto.builder import INDEX, builder, refuse
from npulab.pypto.declarations import DataType
from npulab.pypto.expressions import Expressions, negation, operate
from npulab.pypto.liveness import assigned_in, is_needed
from npulab.pypto.memory import Memory
from npulab.pypto.numbers import Value, apply, convert, describe, integer, settled, truth
from npulab.pypto.registers import Register
from npulab.pypto.structs import Array, Struct, fill
from npulab.pypto.tiles import TileValue
from npulab.pypto.variables import Variable
from npulab.source import definition

_MAX_CALL_DEPTH = 30
_INDEXED = (Memory, TileValue, Array)
_LEAVES = (ast.Return, ast.Break, ast.Continue)


@dataclass(frozen=True)
class Range:
    start: Any
    stop: Any
    step: Any


class Source:
    """A function's syntax tree, with its place in its file."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        try:
            self.tree = definition(function)
            self._lines, _ = inspect.findsource(inspect.unwrap(function))
        except (OSError, AttributeError):
            name = getattr(function, "__name__", function)
            raise KernelSourceError.of("text-unreadable", name=name) from None
        self.site = self.site_of(self.tree)

    def site_of(self, node: ast.stmt) -> Site:
        file, text = self.function.__code__.co_filename, self._lines[node.lineno - 1].strip()
        return Site(file, node.lineno, self.tree.name, text)

    @property
    def outer_names(self) -> ChainMap[str, Any]:
        captured = {}
        names, cells = self.function.__code__.co_freevars, self.function.__closure__ or ()
        for name, cell in zip(names, cells, strict=True):
            with suppress(ValueError):  # not assigned yet
                captured[name] = cell.cell_contents
        return ChainMap(captured, self.function.__globals__)

    def annotation(self, name: str) -> Any:
        found = self.function.__annotations__.get(name)
        if not isinstance(found, str) or isinstance(found, DataType):
            return found
        # Under `from __future__ import annotations` it is still text.
        return Parser(self).evaluate(ast.parse(found, mode="eval").body)

    def bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        signature = inspect.signature(self.function)
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            name = self.tree.name
            refuse(
                "helper-arguments",
                name=name,
                cause=str(error),
                parameters=", ".join(signature.parameters),
            )
        bound.apply_defaults()
        return dict(bound.arguments)


def inline(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Parse a helper where it is called, and give its result."""
    source = function if isinstance(function, Source) else Source(function)
    build = builder()
    if len(build.calls) > _MAX_CALL_DEPTH:
        refuse("recursion", name=source.tree.name)
    arguments = source.bind(args, kwargs)
    for name, value in arguments.items():
        if isinstance(dtype := source.annotation(name), DataType):
            arguments[name] = settled(convert(value, str(dtype), name), name)
    result = Parser(source).parse(arguments)
    dtype = source.annotation("return")
    return (
        convert(result, str(dtype), Text("what.result")) if isinstance(dtype, DataType) else result
    )


class Parser:
    """One call of one function."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.evaluate = Expressions(source.outer_names, inline)
        self._names = self.evaluate.names
        #: For each block that is open, the statements that may run after the present one.
        self._later: list[Sequence[ast.stmt]] = []
        #: The names that the open branches and loops hold in registers, and how many are open.
        self._carried: set[str] = set()
        self._depth = 0
        self._result: Any = None
        self._returned: Variable | None = None

    def parse(self, arguments: dict[str, Any]) -> Any:
        """Emit the body, and give the function's result."""
        build, tree = builder(), self._source.tree
        self._names.update(arguments)
        caller = build.site
        build.calls.append(tree.name)
        with build.block() as body:
            self._block(tree.body)
        if self._returned:
            # An early return leaves a loop of one pass.
            build.site = self._source.site
            self._returned.write(False)
            build.emit(For(Var("once"), 0, 1, tuple(body), build.site))
        else:
            build.emit(*body)
        build.calls.pop()
        build.site = caller
        return self._result.read() if isinstance(self._result, Variable) else self._result

    def _block(self, statements: Sequence[ast.stmt]) -> bool:
        """True if control never reaches the block's end."""
        for index, stmt in enumerate(statements):
            builder().site = self._source.site_of(stmt)
            self._later.append(statements[index + 1 :])
            try:
                leaves = self._statement(stmt)
            except KernelError:
                raise
            except (ArithmeticError, LookupError, TypeError, ValueError) as error:
                refuse("line-fails", cause=str(error))
            self._later.pop()
            if leaves:
                return True
        return False

    def _statement(self, stmt: ast.stmt) -> bool:
        build = builder()
        match stmt:
            case ast.Expr():
                result = self.evaluate(stmt.value, standalone=True)
                if isinstance(result, Value | Register) and not self._acts(stmt.value):
                    fault(KernelSourceError.of("value-unused", build.site))
            case ast.Assign():
                first = stmt.targets[0]
                build.target = first.id if isinstance(first, ast.Name) else "tile"
                name = first.id if isinstance(first, ast.Name) else ""
                name = "" if name in self._carried else name
                value = settled(self.evaluate(stmt.value, name=name), name)
                if value is None and isinstance(stmt.value, ast.Call) and self._is_tile(first):
                    call, name = ast.unparse(stmt.value.func), ast.unparse(first)
                    refuse("tile-assigned-nothing", call=call, name=name)
                for target in stmt.targets:
                    self._assign(target, value)
            case ast.AnnAssign(value=ast.expr()):
                build.target = ast.unparse(stmt.target)
                value, dtype = self.evaluate(stmt.value), self.evaluate(stmt.annotation)
                value = convert(value, str(dtype)) if isinstance(dtype, DataType) else value
                self._assign(stmt.target, settled(value, build.target))
            case ast.AugAssign():
                value = operate(stmt.op, self.evaluate(stmt.target), self.evaluate(stmt.value))
                self._assign(stmt.target, settled(value, ast.unparse(stmt.target)))
            case ast.If():
                return self._if(stmt)
            case ast.For(orelse=[], target=ast.Name(id=name)):
                self._for(stmt, name)
            case ast.While(orelse=[]):
                self._while(stmt)
            case ast.With(items=[ast.withitem(optional_vars=None) as item]):
                section = self.evaluate(item.context_expr)
                if not isinstance(section, AbstractContextManager):
                    refuse("not-a-section")
                with section:
                    return self._block(stmt.body)
            case ast.Return():
                self._return(self.evaluate(stmt.value))
            case ast.Break() | ast.Continue():
                build.emit(Jump("break" if isinstance(stmt, ast.Break) else "continue", build.site))
            case ast.Pass():
                pass
            case _:
                refuse("statement-not-allowed", UnsupportedError)
        return isinstance(stmt, _LEAVES)

    def _acts(self, node: ast.expr) -> bool:
        """Whether an expression may do more than give a value: an atomic does, and a helper."""
        if not isinstance(node, ast.Call):
            return False
        function = self.evaluate(node.func)
        module = str(getattr(getattr(function, "func", function), "__module__", ""))
        return hasattr(function, "updates_element") or not module.startswith(
            ("npulab.", "builtins")
        )

    def _is_tile(self, target: ast.expr) -> bool:
        known = self._names.get(target.id) if isinstance(target, ast.Name) else None
        return isinstance(known, Memory | TileValue)

    def _assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(id=name) if name in self._carried:
                self._names[name].write(value)
            case ast.Name(id=name):
                self._names[name] = value
            case ast.Tuple() | ast.List():
                for part, each in zip(target.elts, value, strict=True):
                    self._assign(part, each)
            case ast.Subscript() if isinstance(container := self.evaluate(target.value), _INDEXED):
                fill(self.evaluate.item(container, target.slice), value)
            case ast.Attribute() if isinstance(struct := self.evaluate(target.value), Struct):
                fill(struct.fields[target.attr], value)
            case _:
                refuse("assignment-target", target=ast.unparse(target))

    @contextmanager
    def _run_time(self, stmt: ast.If | ast.For | ast.While) -> Iterator[None]:
        """Around a branch or loop: the names that it changes, if needed later, get registers."""
        build, outer = builder(), self._carried
        again = [] if isinstance(stmt, ast.If) else [stmt]
        self._carried = set(outer)
        changed = [name for name in assigned_in(stmt) if name not in outer]
        for name in changed:
            if any(is_needed(name, block) for block in (again, *self._later)):
                known = self._names.get(name)
                self._carried.add(name)
                if not isinstance(known, Variable):
                    self._names[name] = Variable(name)
                    if known is not None:
                        self._names[name].write(known)
        control = build.threads.control if build.threads else []
        control.append(build.site)
        self._depth += 1
        yield
        self._depth -= 1
        control.pop()
        for name in set(changed) - self._carried:
            self._names.pop(name, None)
        self._carried = outer

    def _inner(self, statements: Sequence[ast.stmt]) -> tuple[Block, bool]:
        before = dict(self._names)
        with builder().block() as body:
            leaves = self._block(statements)
        self._names.update(before)
        return tuple(body), leaves

    def _if(self, stmt: ast.If) -> bool:
        site, condition = builder().site, self.evaluate(stmt.test)
        if isinstance(condition, bool | int | float | str | list | tuple | None):
            return self._block(stmt.body if condition else stmt.orelse)
        condition = settled(truth(condition), "")
        with self._run_time(stmt):
            (body, left), (otherwise, also) = self._inner(stmt.body), self._inner(stmt.orelse)
        builder().emit(If(condition.expr, body, otherwise, site))
        return left and also

    def _for(self, stmt: ast.For, name: str) -> None:
        build, span = builder(), self.evaluate(stmt.iter)
        site, count = build.site, Var("pass", INDEX)
        if not isinstance(span, Range):
            refuse("loop-not-over-range", value=describe(span))
        start, stop, step = settled((span.start, span.stop, span.step), "bound")
        for bound in (start, stop, step):
            integer(bound, Text("what.bound"))
        index, distance = Value(count, INDEX), apply("Sub", stop, start, dtype=INDEX)
        if not isinstance(step, int) or step != 1:
            index = apply("Mul", index, step)
            if isinstance(step, int) and step > 0:
                distance = apply("FloorDiv", apply("Add", distance, step - 1), step)
            else:
                distance = apply("Mul", apply("FloorDiv", apply("Mul", distance, -1), step), -1)
        if not isinstance(start, int) or start:
            index = apply("Add", index, start, dtype=INDEX)
        with self._run_time(stmt), self._loop(stmt), build.block() as body:
            self._assign(stmt.target, settled(index, name))
            build.emit(*self._inner(stmt.body)[0])
        build.emit(For(count, 0, distance.expr, tuple(body), site))
        self._pass_on_return(stmt)

    def _while(self, stmt: ast.While) -> None:
        build = builder()
        site = build.site
        with self._run_time(stmt), self._loop(stmt), build.block() as body:
            ended = truth(negation(self.evaluate(stmt.test)))
            build.emit(If(ended.expr, (Jump("break", site),), (), site))
            build.emit(*self._inner(stmt.body)[0])
        build.emit(While(1, tuple(body), site))
        self._pass_on_return(stmt)

    @contextmanager
    def _loop(self, stmt: ast.stmt) -> Iterator[None]:
        self._later.append([stmt])
        yield
        self._later.pop()

    def _return(self, value: Any) -> None:
        if not self._depth and not self._returned:
            self._result = settled(value, "result")
            return
        self._returned = self._returned or Variable("returned")
        if value is not None:
            self._result = self._result or Variable("result")
            self._result.write(value)
        self._returned.write(True)
        builder().emit(Jump("break", builder().site))

    def _pass_on_return(self, loop: ast.stmt) -> None:
        if self._returned and any(isinstance(node, ast.Return) for node in ast.walk(loop)):
            site, returned = builder().site, truth(self._returned.read())
            builder().emit(If(returned.expr, (Jump("break", site),), (), site))
