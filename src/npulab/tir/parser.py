"""TileLang parses a kernel; this turns its IR into a `Program`."""

import ast
import inspect
import logging
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import tilelang
import tilelang.ascend.language as mainline
from tilelang.ir import get_buffer_span, get_stmt_span
from tilelang.language.eager.builder import Builder, unwrap_expr
from tilelang.language.frame import get_let_value, has_let_value
from tvm import tirx

from npulab.diagnostics.errors import KernelError, KernelSourceError, UnsupportedError
from npulab.diagnostics.places import Site
from npulab.ir.chip import Chip
from npulab.ir.dtypes import DTYPES
from npulab.ir.hardware import Space
from npulab.ir.program import (
    Block,
    Buffer,
    Expr,
    For,
    If,
    Jump,
    Let,
    Load,
    Program,
    Region,
    Scope,
    Stmt,
    Store,
    Var,
    While,
)
from npulab.isa import scalars
from npulab.tir.failures import def_line, explain, failing_line

__all__ = [
    "Parser",
    "function_and_args",
    "launch_block",
    "loop_block",
    "mainline",
    "parse",
    "scope_block",
]

# Its messages repeat, at length, what our errors say.
logging.getLogger("tilelang.language.eager.builder").setLevel(logging.CRITICAL + 1)

_STATEMENT, _SCOPE = "npulab.statement", "npulab.scope"
_SPACES = {
    "global": Space.GM,
    "shared.dyn": Space.UB,
    "shared": Space.UB,
    "local.var": Space.REGISTER,
}
_INTRINSIC_NAMES = {"if_then_else": "Select", "likely": "Cast", "nearbyint": "round"}
_active: ContextVar["Parser"] = ContextVar("npulab_parser")


def parse(function: Callable[..., Any], chip: Chip) -> Program:
    """Parse a kernel's body. Whatever goes wrong is reported on the learner's line."""
    parser = Parser(function)
    token = _active.set(parser)
    try:
        return parser.program(mainline.prim_func(function), chip)
    except KernelError as error:
        error.sites = error.sites or (failing_line(error, parser.site),)
        raise error.with_traceback(None) from None
    except Exception as error:
        if "where to insert PrimFunc" in str(error) and (site := parser.first(ast.Return)):
            raise KernelSourceError.of("early-return", site) from None
        raise explain(error, failing_line(error, parser.site)) from None
    finally:
        _active.reset(token)


@contextmanager
def launch_block(n_cores: Any) -> Iterator[Any]:
    """Open the part of a kernel that each core runs, and yield the core's number."""
    with Builder.current().with_frame(mainline.Kernel(n_cores)) as core:
        yield core


def loop_block(extent: Any) -> Any:
    """Open a serial loop, and yield its variable."""
    return Builder.current().with_frame(mainline.serial(extent))


def scope_block(name: str) -> Any:
    return mainline.attr(0, _SCOPE, name)


class Parser:
    """The state of one kernel's parse. A dialect's calls reach it through `Parser.active()`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        code = function.__code__
        self._function, self._name = function, function.__name__
        self.header = def_line(code.co_filename, code.co_firstlineno, self._name)
        self._site: Site | None = None
        self._vars: dict[Any, Var] = {}
        self._buffers: dict[Any, Buffer] = {}
        self._allocated: list[Buffer] = []
        self._statements: list[Stmt] = []
        self._launch: tuple[Var, Expr] | None = None
        #: The traits of the program, and the chip's special registers that it has set so far.
        self.traits: set[str] = set()
        self.registers: dict[str, Buffer] = {}
        #: Scalar variables that are set once, as the kernel starts.
        self.initial_values: dict[Any, Expr] = {}

    @staticmethod
    def active() -> "Parser":
        parser = _active.get(None)
        if parser is None:
            raise KernelSourceError.of("outside-a-kernel")
        return parser

    @property
    def site(self) -> Site:
        """The line that is being parsed."""
        if self._site is None and (builder := Builder.current()) and builder.current_line > 0:
            return Site.at(builder.current_file, builder.current_line, builder.current_macro_name)
        return self._site or self.header

    def first(self, kind: type[ast.stmt]) -> Site | None:
        """The kernel's first statement of a kind whose line TileLang does not keep."""
        try:
            lines, start = inspect.getsourcelines(self._function)
            tree = ast.parse(textwrap.dedent("".join(lines)))
        except (OSError, TypeError, SyntaxError):
            return None
        found = [node.lineno for node in ast.walk(tree) if isinstance(node, kind)]
        return Site.at(self.header.file, start + min(found) - 1, self._name) if found else None

    def emit(self, stmt: Stmt) -> Any:
        """A call that stands for one of our statements in TileLang's IR."""
        self._statements.append(stmt)
        return mainline.call_extern("handle", _STATEMENT, len(self._statements) - 1)

    def set_register(self, name: str, dtype: str, value: Expr) -> Any:
        register = Buffer(name, (1,), dtype, Space.REGISTER, self.site, hidden=True)
        return self.emit(Store(self.registers.setdefault(name, register), (0,), value, self.site))

    def operand(self, value: Any) -> Region | Expr:
        """A buffer or a slice as a region; an element or a number as an expression."""
        value = unwrap_expr(value)
        if isinstance(value, tirx.Var) and has_let_value(value):
            named = get_let_value(value)
            value = named if isinstance(named, tirx.BufferRegion) else value
        if isinstance(value, tirx.Buffer):
            return Region.whole(self.buffer(value))
        if isinstance(value, tirx.BufferRegion):
            start = tuple(self.expr(axis.min) for axis in value.region)
            extent = tuple(self.expr(_simplified(axis.extent)) for axis in value.region)
            return Region(self.buffer(value.buffer), start, extent)
        if isinstance(value, tirx.BufferLoad) and any(map(_is_float, value.indices)):
            raise KernelSourceError.of("float-index", self.site, name=value.buffer.name)
        return self.expr(value)

    def buffer(self, buffer: Any) -> Buffer:
        if buffer.data not in self._buffers:
            span = get_buffer_span(buffer)
            site = self._site_of(span) if span else self.site
            dtype, scope = str(buffer.dtype), buffer.scope()
            shape = tuple(self.expr(_simplified(length)) for length in buffer.shape)
            known = ", ".join(DTYPES)
            if dtype not in DTYPES:
                raise UnsupportedError.of("no-such-dtype", site, dtype=dtype, known=known)
            if scope not in _SPACES:
                raise UnsupportedError.of("no-such-memory", site, scope=scope, known=known)
            space = _SPACES[scope]
            if space != Space.GM and not all(isinstance(n, int) and n > 0 for n in shape):
                raise KernelSourceError.of("buffer-size-not-fixed", site, name=buffer.name)
            self._buffers[buffer.data] = Buffer(buffer.name, shape, dtype, space, site)
        return self._buffers[buffer.data]

    def expr(self, node: Any) -> Expr:
        node = unwrap_expr(node)
        if isinstance(node, np.generic):
            node = node.item()
        if isinstance(node, int | float):
            return node
        if isinstance(node, tirx.IntImm | tirx.FloatImm):
            constant: Expr = node.value
            return constant
        if isinstance(node, tirx.Var):
            if node not in self._vars:
                self._vars[node] = Var(node.name, str(node.dtype))
            return self._vars[node]
        if isinstance(node, tirx.BufferLoad):
            return Load(self.buffer(node.buffer), self._index(node))
        if not isinstance(node, tirx.PrimExpr):
            raise KernelSourceError.of("not-an-operand", self.site, kind=type(node).__name__)
        function, args = function_and_args(node)
        if function == "infinity":
            return float("inf")
        if function == "Ramp":
            raise UnsupportedError.of("slice-with-step", self.site)
        if function not in scalars.FUNCTIONS:
            raise UnsupportedError.of("function-unsupported", self.site, function=function)
        extra = [str(args[0].dtype)] if function == "reinterpret" else []
        return scalars.apply(function, str(node.dtype), *map(self.expr, args), *extra)

    def program(self, function: Any, chip: Chip) -> Program:
        params = tuple(
            self.buffer(function.buffer_map[param])
            if param in function.buffer_map
            else self._var(param)
            for param in function.params
        )
        if len(set(params)) < len(params):
            raise KernelSourceError.of("shared-tensor-object", self.header)
        body = self.block(function.body)
        if self._launch is None:
            raise KernelSourceError.of("no-launch", self.header)
        variables = {self.buffer(each): value for each, value in self.initial_values.items()}
        start = tuple(Store(each, (0,), value, each.site) for each, value in variables.items())
        parts = (params, tuple(self._allocated), *self._launch, start + body)
        return Program(self._name, chip, *parts, self.header, frozenset(self.traits))

    def block(self, node: Any) -> Block:
        if node is None:
            return ()
        span = get_stmt_span(node)
        site = self._site = self._site_of(span) if span else self.site
        match type(node).__name__:
            case "SeqStmt":
                return tuple(stmt for part in node.seq for stmt in self.block(part))
            case "SBlockRealize":
                return self.block(node.block)
            case "SBlock":
                self._allocated += map(self.buffer, node.alloc_buffers)
                return self.block(node.body)
            case "AllocBuffer":
                self._allocated.append(self.buffer(node.buffer))
                return ()
            case "For":
                return self._loop(node, site)
            case "While":
                return (While(self.expr(node.condition), self.block(node.body), site),)
            case "IfThenElse":
                condition = self.expr(node.condition)
                return (
                    If(condition, self.block(node.then_case), self.block(node.else_case), site),
                )
            case "AttrStmt":
                body = self.block(node.body)
                return (Scope(node.value.value, body, site),) if node.attr_key == _SCOPE else body
            case "Bind":
                return self._binding(node, site)
            case "BufferStore":
                index = self._index(node)
                return (Store(self.buffer(node.buffer), index, self.expr(node.value), site),)
            case "Evaluate":
                return self._call(node.value, site)
            case "AssertStmt":
                raise UnsupportedError.of("assert-in-kernel", self.first(ast.Assert) or site)
        raise UnsupportedError.of("statement-unsupported", site, kind=type(node).__name__)

    def _var(self, node: Any) -> Var:
        self.expr(node)
        return self._vars[node]

    def _index(self, access: Any) -> tuple[Expr, ...]:
        """As in C, an element's index may be a float, such as one that a sort gave."""
        whole = (mainline.cast(i, "int32") if _is_float(i) else i for i in access.indices)
        return tuple(map(self.expr, whole))

    def _site_of(self, span: Any) -> Site:
        return Site.at(span.source_name.name, span.line, self._name)

    def _loop(self, node: Any, site: Site) -> Block:
        var, start = self._var(node.loop_var), self.expr(node.min)
        extent = self.expr(_simplified(node.extent))
        if node.kind == tirx.ForKind.THREAD_BINDING:
            if self._launch is not None:
                raise UnsupportedError.of("two-launches", site)
            self._launch = (var, extent)
            return self.block(node.body)
        annotations = {str(k): getattr(v, "value", v) for k, v in node.annotations.items()}
        parallel = node.kind == tirx.ForKind.PARALLEL
        return (For(var, start, extent, self.block(node.body), site, parallel, annotations),)

    def _binding(self, node: Any, site: Site) -> Block:
        value = node.value
        is_thread = function_and_args(value)[0] == "launch_thread_idx"
        # A named slice was resolved where it is used.
        if is_thread or value.dtype.lanes > 1:
            return ()
        return (Let(self._var(node.var), self.expr(value), site),)

    def _call(self, call: Any, site: Site) -> Block:
        function, args = function_and_args(call)
        if function == "call_extern" and args[0].value == _STATEMENT:
            return (self._statements[args[1].value],)
        if function in ("break_loop", "loop_break", "continue_loop"):
            return (Jump("continue" if function == "continue_loop" else "break", site),)
        self.expr(call)  # a bare value does nothing, but an unknown call is refused
        return ()


def _is_float(node: Any) -> bool:
    return "float" in str(node.dtype)


def _simplified(node: Any) -> Any:
    if isinstance(node, tirx.IntImm) or not isinstance(node, tirx.PrimExpr):
        return node
    return tilelang.tvm.arith.Analyzer().simplify(node)


def function_and_args(node: Any) -> tuple[str, list[Any]]:
    if isinstance(node, tirx.Call):
        name = node.op.name.rpartition(".")[2]
        return _INTRINSIC_NAMES.get(name, name), list(node.args)
    fields = ("condition", "true_value", "false_value", "a", "b", "value")
    return type(node).__name__, [getattr(node, name) for name in fields if hasattr(node, name)]
