"""`pl.jit`: from a function to a kernel, launched as `kernel[stream, cores](*args)`."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial, update_wrapper
from typing import Any

import torch

from npulab.diagnostics.catalogue import Text
from npulab.diagnostics.errors import KernelArgumentError, UnsupportedError
from npulab.ir.hardware import Space
from npulab.ir.layout import Layout, Placement, overflow_error
from npulab.ir.program import Block, Buffer, Let, Program, Var
from npulab.isa.chips import A950
from npulab.pypto.builder import INDEX, Builder, refuse
from npulab.pypto.declarations import DataType, Extent, Tensor, TensorLayout
from npulab.pypto.memory import Memory
from npulab.pypto.numbers import Value
from npulab.pypto.parser import Parser, Source
from npulab.runtime.kernel import Kernel
from npulab.runtime.run import Run
from npulab.runtime.stepping import Walkthrough

#: Threads keep 32 KiB of UB as their cache. Source: TileLang, `transform/auto_schedule.cc`.
SIMT_UB_CAPACITY = 221_184
_PYTHON_TYPES: dict[type, str] = {int: INDEX, float: "float32", bool: "bool"}
_ARCHES = (None, "3510", "a5")


def jit(
    fn: Callable[..., Any] | None = None, *, arch: Any = None, auto_mutex: bool = True, **_: Any
) -> Any:
    """Make a function a kernel for the 950. Options for the host's compiler do nothing here.

    With `auto_mutex`, each operation holds the mutexes of its tiles, which orders the pipes.
    """
    decorate = partial(JitKernel, arch=arch, auto_mutex=auto_mutex)
    return decorate if fn is None else decorate(fn)


class JitKernel:
    """Launch it as `kernel[stream, cores](*args)`, or as `kernel(*args)` on one core.

    Each launch compiles it again, so an edit to a function that it calls always takes effect.
    """

    def __init__(self, function: Callable[..., Any], arch: Any, auto_mutex: bool) -> None:
        self._source, self._auto_mutex = Source(function), auto_mutex
        if arch not in _ARCHES:
            raise UnsupportedError.of("no-such-arch", self._source.site, arch=repr(arch))
        update_wrapper(self, function)

    def __getitem__(self, key: Any) -> "Launcher":
        cores = key[1] if isinstance(key, tuple) and len(key) == 2 else key
        if type(cores) is not int or cores < 1:
            raise KernelArgumentError.of("core-count", self._source.site, cores=repr(cores))
        return Launcher(self, cores)

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        self[1](*args, **kwargs)

    def __repr__(self) -> str:
        return f"<PyPTO Pro kernel {self._source.tree.name}>"

    def compiled(self, cores: int, args: Sequence[Any], out_idx: int | None = None) -> Kernel:
        """`args` matter only for their lengths along `pl.STATIC` axes."""
        names = list(inspect.signature(self._source.function).parameters)
        build = Builder(self._source.site, self._auto_mutex)
        with build.active():
            params = tuple(map(self._parameter, names, [*args, *[None] * len(names)]))
            body = self._body(build, params)
        name, site = self._source.tree.name, self._source.site
        buffers = tuple(slot.buffer for slot in build.slots)
        body = (Let(build.n_cores, cores, site), *body)
        program = Program(name, A950, params, buffers, build.core, cores, body, site)
        return _PyptoKernel(program, _layout(build), out_idx)

    def in_order(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Sequence[Any]:
        signature = inspect.signature(self._source.function)
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise KernelArgumentError.of(
                "launch-arguments",
                self._source.site,
                cause=str(error),
                names=", ".join(signature.parameters),
            ) from None
        bound.apply_defaults()
        return bound.args

    def _parameter(self, name: str, arg: Any) -> Buffer | Var:
        declared = self._source.annotation(name)
        dtype = _PYTHON_TYPES.get(declared) if type(declared) is type else None
        if dtype or isinstance(declared, DataType):
            return Var(name, dtype or str(declared))
        if not (
            isinstance(declared, Tensor)
            and isinstance(declared.dtype, DataType)
            and isinstance(declared.shape, list | tuple)
            and all(isinstance(length, int | Extent) for length in declared.shape)
            and declared.layout in (None, TensorLayout.ND)
        ):
            refuse("parameter-type", name=name)
        given = arg.shape if isinstance(arg, torch.Tensor) else ()
        shape: list[int | Var] = []
        for axis, length in enumerate(declared.shape):
            if length == Extent.STATIC and axis < len(given):
                length = given[axis]
            fixed = isinstance(length, int) and length >= 0
            shape.append(length if fixed else Var(f"{name}.shape[{axis}]", INDEX))
        return Buffer(name, tuple(shape), str(declared.dtype), Space.GM, self._source.site)

    def _body(self, build: Builder, params: tuple[Buffer | Var, ...]) -> Block:
        arguments = {
            each.name: Memory(each) if isinstance(each, Buffer) else Value(each, each.dtype)
            for each in params
        }
        with build.block() as body:
            if Parser(self._source).parse(arguments) is not None:
                refuse("kernel-returns-value")
        return tuple(body)


class Launcher:
    """A kernel with its number of cores. Call it with all its tensors, outputs included."""

    def __init__(self, kernel: JitKernel, cores: int) -> None:
        self._kernel, self._cores = kernel, cores

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        ordered = self._kernel.in_order(args, kwargs)
        self._kernel.compiled(self._cores, ordered)(*ordered)

    def profile(self, *args: Any) -> Run:
        """Launch, and keep the record of what the cores did."""
        ordered = self._kernel.in_order(args, {})
        return self._kernel.compiled(self._cores, ordered).profile(*ordered)

    def step_through(self, *args: Any, core: int = 0) -> Walkthrough:
        """Run one core alone, on copies of the tensors, and keep its tiles as it goes."""
        ordered = self._kernel.in_order(args, {})
        return self._kernel.compiled(self._cores, ordered).step_through(*ordered, core=core)

    @property
    def layout(self) -> Layout:
        """The UB map."""
        return self._kernel.compiled(self._cores, ()).layout

    def with_output(self, index: int = -1) -> Kernel:
        """The same launch as a kernel that makes one tensor itself, checks it and returns it."""
        return self._kernel.compiled(self._cores, (), out_idx=index)

    def __repr__(self) -> str:
        return f"{repr(self._kernel)[:-1]} on {self._cores:,} cores>"


def _layout(build: Builder) -> Layout:
    capacity = SIMT_UB_CAPACITY if build.has_simt else A950.ub_capacity
    placements = [Placement(s.buffer, s.buffer.pinned_at or 0, s.size) for s in build.slots]
    for each in placements:
        if each.end > capacity:
            notes = [Text("thread-cache", size=A950.ub_capacity - capacity)] * build.has_simt
            sizes = {other.buffer: other.size for other in placements}
            code = "tile-past-ub-with-gaps" if sum(sizes.values()) <= capacity else "tile-past-ub"
            error = overflow_error(
                code, each.buffer, sizes, capacity, address=each.address, end=each.end, notes=notes
            )
            error.layout = Layout(tuple(placements), capacity)
            raise error
    return Layout(tuple(placements), capacity)


class _PyptoKernel(Kernel):
    _dialect = "pypto"
