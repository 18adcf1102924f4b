"""`pl.jit`: from a function to a kernel, launched as `kernel[stream, cores](*args)`."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial, update_wrapper
from math import prod
from typing import Any

import torch

from npulab.diagnostics.catalogue import Text
from npulab.diagnostics.errors import KernelArgumentError, UnsupportedError, warn
from npulab.ir.layout import Layout, Placement, overflow_error
from npulab.ir.program import Let, Program
from npulab.isa.chips import A950
from npulab.pypto import destinations
from npulab.pypto.builder import Builder, refuse
from npulab.pypto.parameters import Parameters
from npulab.pypto.parser import Parser, Source
from npulab.pypto.runtime.tilingkey import _Schema
from npulab.pypto.thread_launch import SimtFunction, launch
from npulab.runtime.kernel import Kernel
from npulab.runtime.launch import Launch
from npulab.runtime.run import Run
from npulab.runtime.stepping import Walkthrough

#: Threads keep 32 KiB of UB as their cache. Source: TileLang, `transform/auto_schedule.cc`.
SIMT_UB_CAPACITY = 221_184
_ARCHES = (None, "3510", "a5")


def jit(
    fn: Callable[..., Any] | None = None,
    *,
    arch: Any = None,
    auto_mutex: bool = True,
    tiling_key: Any = None,
    mode: str = "simd",
    max_threads: int = 1024,
    **_: Any,
) -> Any:
    """Make a function a kernel for the 950. Options for the host's compiler do nothing here.

    With `auto_mutex`, each operation holds the mutexes of its tiles, which orders the pipes.
    With `mode="simt"`, every thread runs the function: launch it as `kernel[blocks, threads]`.
    """
    decorate = partial(
        JitKernel,
        arch=arch,
        auto_mutex=auto_mutex,
        tiling_key=tiling_key,
        max_threads=max_threads if mode == "simt" else None,
    )
    return decorate if fn is None else decorate(fn)


@dataclass(frozen=True)
class _Choices:
    """What a launch's square brackets hold, besides the number of cores."""

    key: dict[str, int] = field(default_factory=dict)
    grid: tuple[int, ...] = ()
    threads: Any = None
    #: There were no brackets.
    plain: bool = False


class JitKernel:
    """Launch it as `kernel[stream, cores](*args)`, or as `kernel(*args)` on one core.

    Each launch compiles it again, so an edit to a function that it calls always takes effect.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        arch: Any,
        auto_mutex: bool,
        tiling_key: Any = None,
        max_threads: int | None = None,
    ) -> None:
        self._source, self._auto_mutex = Source(function), auto_mutex
        if arch not in _ARCHES:
            raise UnsupportedError.of("no-such-arch", self._source.site, arch=repr(arch))
        self._schema = None if tiling_key is None else _Schema(tiling_key, self._source.site)
        self._simt = None if max_threads is None else SimtFunction(function, max_threads)
        update_wrapper(self, function)

    def __getitem__(self, key: Any) -> "Launcher":
        site, parts = self._source.site, list(key) if isinstance(key, tuple) else [key]
        constants = {}
        if self._schema:
            constants = self._schema.checked(parts.pop() if parts else None)
        if self._simt:
            *_, blocks, threads = parts if len(parts) in (2, 3) else (None, None)
            grid = tuple(blocks) if isinstance(blocks, list | tuple) else (blocks,)
            if not 1 <= len(grid) <= 3 or not all(map(_is_count, grid)):
                raise KernelArgumentError.of("simt-kernel-launch", site)
            return Launcher(self, prod(grid), _Choices(constants, grid, threads))
        cores = parts[-1] if len(parts) in (1, 2) else key
        if not _is_count(cores):
            raise KernelArgumentError.of("core-count", site, cores=repr(cores))
        if cores > (most := A950.costs.vector_cores):
            warn(
                KernelArgumentError.of(
                    "more-blocks-than-cores", site, cores=cores, most=most
                ).report
            )
        return Launcher(self, cores, _Choices(constants))

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        if self._schema or self._simt:
            self[1]  # says what the brackets must hold
        Launcher(self, 1, _Choices(plain=True))(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<PyPTO Pro kernel {self._source.tree.name}>"

    def compiled(
        self,
        cores: int,
        args: Sequence[Any],
        out_idx: int | None = None,
        choices: _Choices | None = None,
    ) -> Kernel:
        """`args` matter only for their lengths along `pl.STATIC` axes."""
        name, site, choices = self._source.tree.name, self._source.site, choices or _Choices()
        build = Builder(site, self._auto_mutex)
        build.constants, build.grid = choices.key, choices.grid
        with build.active(), build.block() as body:
            parameters = Parameters(self._source, args)
            build.emit(Let(build.n_cores, cores, site))
            if self._simt:
                build.in_section = True
                launch(self._simt, threads=choices.threads, args=[*parameters.of_body.values()])
            elif Parser(self._source).parse(parameters.of_body) is not None:
                refuse("kernel-returns-value")
        destinations.check(build.uses)
        # A kernel that shares out its work by the number of cores is right on any number.
        if choices.plain and build.asked == {build.core}:
            warn(KernelArgumentError.of("plain-call-differs", site).report)
        params, buffers = tuple(parameters.of_program), tuple(s.buffer for s in build.slots)
        program = Program(name, A950, params, buffers, build.core, cores, tuple(body), site)
        return _PyptoKernel(program, _layout(build), out_idx, parameters)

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


class Launcher:
    """A kernel with its number of cores. Call it with all its tensors, outputs included."""

    def __init__(self, kernel: JitKernel, cores: int, choices: _Choices | None = None) -> None:
        self._kernel, self._cores = kernel, cores
        self._compiled = partial(kernel.compiled, cores, choices=choices)

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        ordered = self._kernel.in_order(args, kwargs)
        self._compiled(ordered)(*ordered)

    def profile(self, *args: Any) -> Run:
        """Launch, and keep the record of what the cores did."""
        ordered = self._kernel.in_order(args, {})
        return self._compiled(ordered).profile(*ordered)

    def step_through(self, *args: Any, core: int = 0) -> Walkthrough:
        """Run one core alone, on copies of the tensors, and keep its tiles as it goes."""
        ordered = self._kernel.in_order(args, {})
        return self._compiled(ordered).step_through(*ordered, core=core)

    @property
    def layout(self) -> Layout:
        """The UB map."""
        return self._compiled(()).layout

    def with_output(self, index: int = -1) -> Kernel:
        """The same launch as a kernel that makes one tensor itself, checks it and returns it."""
        return self._compiled((), out_idx=index)

    def __repr__(self) -> str:
        return f"{repr(self._kernel)[:-1]} on {self._cores:,} cores>"


def _is_count(value: Any) -> bool:
    return type(value) is int and value >= 1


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

    def __init__(
        self, program: Program, layout: Layout, out_idx: int | None, parameters: Parameters
    ) -> None:
        self._parameters = parameters
        output = None if out_idx is None else parameters.position_in_program(out_idx)
        super().__init__(program, layout, output)

    def _prepare(
        self, args: Sequence[Any], out: torch.Tensor | None, record: bool
    ) -> tuple[Launch, list[torch.Tensor]]:
        return super()._prepare(self._parameters.for_program(args, self._made), out, record)
