"""The program that is being written while a kernel is parsed. Each `pl.` call adds to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NoReturn

from npulab.diagnostics.errors import KernelError, KernelSourceError, UnsupportedError
from npulab.diagnostics.places import Site
from npulab.ir.hardware import Space
from npulab.ir.program import Buffer, Expr, Stmt, Var
from npulab.pypto.destinations import Use
from npulab.pypto.slots import Slot

INDEX = "int64"
_active: ContextVar["Builder"] = ContextVar("pypto_builder")


@dataclass
class ThreadBlock:
    """The launch whose SIMT function is being parsed."""

    shape: tuple[int, ...]
    thread: Var = field(default_factory=lambda: Var("thread", "uint32"))
    #: The numbers that the scalar unit hands to the threads.
    inputs: dict[Var, Expr] = field(default_factory=dict)
    #: The run-time branches and loops around the present line, outermost first.
    control: list[Site] = field(default_factory=list)


class Builder:
    def __init__(self, site: Site, auto_mutex: bool) -> None:
        self.site, self.auto_mutex = site, auto_mutex
        self.core, self.n_cores = Var("core", INDEX), Var("cores", INDEX)
        #: Those two that the kernel has asked for.
        self.asked: set[Var] = set()
        #: The blocks along each axis, if the whole kernel is a SIMT function.
        self.grid: tuple[int, ...] = ()
        #: The launch's tiling key, whose fields are names in every function.
        self.constants: dict[str, int] = {}
        self.slots: list[Slot] = []
        self.threads: ThreadBlock | None = None
        self.has_simt = self.in_section = self.in_registers = False
        self.uses: list[Use] = []
        #: The name that the present statement assigns to.
        self.target = "tile"
        #: Whether the call being made is a statement of its own, so that its result goes unused.
        self.standalone = False
        #: The functions that are being parsed, outermost first.
        self.calls: list[str] = []
        self._block: list[Stmt] = []

    @contextmanager
    def active(self) -> Iterator[None]:
        token = _active.set(self)
        try:
            yield
        finally:
            _active.reset(token)

    @contextmanager
    def block(self) -> Iterator[list[Stmt]]:
        """Collect the statements that are emitted meanwhile."""
        outer, self._block = self._block, []
        try:
            yield self._block
        finally:
            self._block = outer

    def emit(self, *statements: Stmt) -> None:
        self._block += statements

    def register(self, name: str, dtype: str = INDEX) -> Buffer:
        return Buffer(name, (1,), dtype, Space.REGISTER, self.site, hidden=True)


def builder() -> Builder:
    try:
        return _active.get()
    except LookupError:
        raise KernelSourceError.of("outside-pl-jit") from None


def refuse(code: str, kind: type[KernelError] = KernelSourceError, /, **fields: Any) -> NoReturn:
    """Stop at the line that is being parsed."""
    raise kind.of(code, builder().site, **fields)


def outside_threads(call: str) -> Builder:
    if builder().threads:
        refuse("not-for-threads", call=call)
    return outside_registers(call)


def outside_registers(call: str) -> Builder:
    if builder().in_registers:
        refuse("not-for-registers", UnsupportedError, call=call)
    return builder()


def thread_block(call: str) -> ThreadBlock:
    return builder().threads or refuse("only-for-threads", call=call)
