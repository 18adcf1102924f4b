"""Turns the buffers, expressions and statements of TileLang's IR into ours."""

from typing import Any

import numpy as np
import tilelang.ascend.language as mainline
from tilelang.ir import get_buffer_span, get_stmt_span
from tilelang.language.eager.builder import unwrap_expr
from tvm import arith, tirx

from npulab.diagnostics.errors import KernelSourceError, UnsupportedError
from npulab.diagnostics.places import Site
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
    Scope,
    Store,
    Var,
    While,
)
from npulab.isa import scalars

#: The attribute that marks a `Scope`.
SCOPE = "npulab.scope"
_SPACES = {
    "global": Space.GM,
    "shared.dyn": Space.UB,
    "shared": Space.UB,
    "local.var": Space.REGISTER,
}
_INTRINSIC_NAMES = {"if_then_else": "Select", "likely": "Cast", "nearbyint": "round"}


class Reader:
    """Reads one kernel, whose `def` line is `header`. A subclass adds the calls that it knows."""

    def __init__(self, header: Site) -> None:
        self.header, self._name = header, header.function
        self._site: Site | None = None
        self._vars: dict[Any, Var] = {}
        self._buffers: dict[Any, Buffer] = {}
        self._allocated: list[Buffer] = []
        self._launch: tuple[Var, Expr] | None = None
        self._launch_site: Site | None = None

    @property
    def site(self) -> Site:
        """The line that is being read."""
        return self._site or self.header

    def buffer(self, buffer: Any) -> Buffer:
        if buffer.data not in self._buffers:
            span = get_buffer_span(buffer)
            site = self._site_of(span) if span else self.site
            dtype, scope = str(buffer.dtype), buffer.scope()
            shape = tuple(self.expr(simplified(length)) for length in buffer.shape)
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
                return (Scope(node.value.value, body, site),) if node.attr_key == SCOPE else body
            case "Bind":
                return self._binding(node, site)
            case "BufferStore":
                index = self._index(node)
                return (Store(self.buffer(node.buffer), index, self.expr(node.value), site),)
            case "Evaluate":
                return self._call(node.value, site)
            case "AssertStmt":
                raise UnsupportedError.of("assert-in-kernel", site)
        raise UnsupportedError.of("statement-unsupported", site, kind=type(node).__name__)

    def _params(self, function: Any) -> tuple[Buffer | Var, ...]:
        return tuple(
            self.buffer(function.buffer_map[param])
            if param in function.buffer_map
            else self._var(param)
            for param in function.params
        )

    def _var(self, node: Any) -> Var:
        self.expr(node)
        return self._vars[node]

    def _index(self, access: Any) -> tuple[Expr, ...]:
        """As in C, an element's index may be a float, such as one that a sort gave."""
        whole = (mainline.cast(i, "int32") if has_float_dtype(i) else i for i in access.indices)
        return tuple(map(self.expr, whole))

    def _site_of(self, span: Any) -> Site:
        return Site.at(span.source_name.name, span.line, self._name)

    def _loop(self, node: Any, site: Site) -> Block:
        var, start = self._var(node.loop_var), self.expr(node.min)
        extent = self.expr(simplified(node.extent))
        if node.kind == tirx.ForKind.THREAD_BINDING:
            if self._launch is not None:
                raise UnsupportedError.of("two-launches", site)
            self._launch, self._launch_site = (var, extent), site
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
        function, _ = function_and_args(call)
        if function in ("break_loop", "loop_break", "continue_loop"):
            return (Jump("continue" if function == "continue_loop" else "break", site),)
        self.expr(call)  # a bare value does nothing, but an unknown call is refused
        return ()


def has_float_dtype(node: Any) -> bool:
    return "float" in str(node.dtype)


def simplified(node: Any) -> Any:
    if isinstance(node, tirx.IntImm) or not isinstance(node, tirx.PrimExpr):
        return node
    return arith.Analyzer().simplify(node)


def function_and_args(node: Any) -> tuple[str, list[Any]]:
    if isinstance(node, tirx.Call):
        name = node.op.name.rpartition(".")[2]
        return _INTRINSIC_NAMES.get(name, name), list(node.args)
    fields = ("condition", "true_value", "false_value", "a", "b", "value")
    return type(node).__name__, [getattr(node, name) for name in fields if hasattr(node, name)]
