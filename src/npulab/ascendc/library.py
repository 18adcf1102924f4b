"""A file of kernels, each launched as `library.name[blocks](*arguments)`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import torch

from npulab.ascendc import compiler
from npulab.ascendc.child import Child
from npulab.ascendc.replay import IsOutput, Replay
from npulab.ascendc.rewriting import KernelDefinition, Sources
from npulab.diagnostics.errors import KernelArgumentError, KernelSourceError, UnsupportedError
from npulab.ir.dtypes import DTYPES, Array, is_float
from npulab.ir.program import Buffer
from npulab.runtime.run import Run

_HIDE_MAIN = "#define main learners_main"
_PATIENCE = "\nnamespace npulab { extern int64_t patience; bool is_patient = (patience = %d); }"
_OWN_MAIN = "#undef main\nint main(int argc, char** argv) { return npulab::serve(argc, argv); }\n"


class Library:
    def __init__(
        self, sources: Sources, before: str = "", after: str = "", patience: int = 1
    ) -> None:
        """`patience` multiplies the limits past which a block counts as endless."""
        if patience > 1:
            after += _PATIENCE % patience
        self._name, self._sources = sources.roots[0].path.name, sources
        program = compiler.build(sources, f"{before}\n{_HIDE_MAIN}", f"{after}\n{_OWN_MAIN}")
        with Child([], capture=True) as child:
            child.start(program, [])
            Replay(child, self._sources).begin()
        rows = (line.split() for line in child.printed.splitlines() if line.startswith("kernel "))
        self._kernels = {
            name: Function(program, self._sources, definition, tuple(types))
            for _, name, *types in rows
            if (definition := self._sources.kernel(name))
        }

    def __getattr__(self, name: str) -> "Function":
        if name.startswith("__") or name == "_kernels":
            raise AttributeError(name)
        if name in self._kernels:
            return self._kernels[name]
        if (definition := self._sources.kernel(name)) and definition.is_template:
            raise UnsupportedError.of("kernel-is-template", definition.site, name=name)
        if not self._kernels:
            raise UnsupportedError.of("no-kernel-in-file", file=self._name)
        known = ", ".join(sorted(self._kernels))
        raise UnsupportedError.of("no-such-kernel", file=self._name, name=name, known=known)

    def __dir__(self) -> list[str]:
        return sorted(self._kernels)

    def __repr__(self) -> str:
        return f"<Ascend C kernels of {self._name}: {', '.join(dir(self)) or 'none'}>"


@dataclass(frozen=True, repr=False)
class Function:
    """A `__global__` function. `function[8]` is its launch on 8 blocks."""

    program: Path
    sources: Sources
    definition: KernelDefinition
    #: For each parameter: "tensor", the name of a dtype, or "V" and the bytes of a struct.
    types: tuple[str, ...]

    def __getitem__(self, blocks: int) -> "Launcher":
        if not isinstance(blocks, Integral):
            raise KernelArgumentError.of("blocks-not-whole", self.definition.site, blocks=blocks)
        return Launcher(self, int(blocks))

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        name = self.definition.name
        raise KernelArgumentError.of("blocks-missing", self.definition.site, name=name)

    def __repr__(self) -> str:
        return f"<Ascend C kernel {self.definition.name}({', '.join(self.definition.parameters)})>"


@dataclass(frozen=True)
class Launcher:
    """Call it with a tensor for each pointer, a number for each scalar, and a struct's bytes."""

    function: Function
    blocks: int
    #: The positions of the arguments that it must write in full. By default, those that it writes
    #: and never reads, if they are as long as one that it reads.
    outputs: tuple[int, ...] | None = None
    #: The positions of those that hold nothing yet.
    unwritten: tuple[int, ...] = ()

    def __call__(self, *args: Any) -> None:
        self.run(args, record=False)

    def profile(self, *args: Any) -> Run:
        """Launch, and keep the record of what the cores did."""
        return self.run(args, record=True)

    def run(self, args: Sequence[Any], record: bool) -> Run:
        function, names = self.function, self.function.definition.parameters
        if len(args) != len(function.types):
            fields = {
                "given": len(args),
                "expected": len(function.types),
                "names": ", ".join(names),
            }
            raise KernelArgumentError.of(
                "ascendc-argument-count", function.definition.site, **fields
            )
        names += ("?",) * len(args)
        with Child([arg.nbytes for arg in args if isinstance(arg, torch.Tensor)]) as child:
            placed = _Placed(child)
            words = [
                self._word(name, kind, arg, placed)
                for name, kind, arg in zip(names, function.types, args, strict=False)
            ]
            child.start(function.program, [function.definition.name, str(self.blocks), *words])
            replay = Replay(child, function.sources, placed.described)
            if not replay.begin():
                site = function.definition.site
                raise KernelSourceError.of("program-ended", site, status=child.status)
            fresh = {
                placed.place(args[position])
                for position in self.unwritten
                if args[position] is not None
            }
            unwritten = [each for each, at in replay.facts.offsets.items() if at in fresh]
            run = replay.run(self._output_rule(replay, args, placed), unwritten, record)
            replay.finish()
            child.receive()
            results = [placed.fetch(replay.facts.offsets[each]) for each in replay.written]
        results = [arg for arg in args if any(arg is each for each in results)]
        return replace(run, output=results[0] if len(results) == 1 else results or None)

    def _output_rule(self, replay: Replay, args: Sequence[Any], placed: "_Placed") -> IsOutput:
        if self.outputs is not None:
            offsets = {
                placed.place(args[position])
                for position in self.outputs
                if args[position] is not None
            }
            return lambda tensor, read: replay.facts.offsets[tensor] in offsets
        return lambda tensor, read: tensor in replay.written and mirrors_an_input(tensor, read)

    def _word(self, name: str, kind: str, arg: Any, placed: "_Placed") -> str:
        site, given = self.function.definition.site, type(arg).__name__
        if kind == "tensor":
            if arg is None:
                return ""
            if not isinstance(arg, torch.Tensor):
                raise KernelArgumentError.of("argument-not-a-tensor", site, name=name, kind=given)
            if arg.device.type != "cpu":
                raise KernelArgumentError.of(
                    "argument-device", site, name=name, device=str(arg.device)
                )
            if not arg.is_contiguous():
                raise KernelArgumentError.of("argument-strided", site, name=name)
            return f"{placed.place(arg)} {arg.nbytes}"
        if kind in DTYPES:
            return _number(name, DTYPES[kind], arg, self.function).tobytes().hex()
        size = np.dtype(kind).itemsize
        held: Any = arg.numpy() if isinstance(arg, torch.Tensor) else arg
        try:
            data = memoryview(held).tobytes()
        except TypeError:
            data = b""
        if len(data) != size:
            raise KernelArgumentError.of("argument-struct", site, name=name, size=size, kind=given)
        return data.hex()


def mirrors_an_input(tensor: Buffer, read: set[Buffer]) -> bool:
    lengths = {prod(each.fixed_shape) for each in read}
    return tensor not in read and prod(tensor.fixed_shape) in lengths


def _number(name: str, dtype: np.dtype[Any], arg: Any, function: Function) -> Array:
    site, fields = function.definition.site, {"name": name, "dtype": dtype.name}
    if isinstance(arg, torch.Tensor) and arg.numel() == 1:
        arg = arg.item()
    if not isinstance(arg, Real):
        raise KernelArgumentError.of(
            "argument-not-a-number", site, kind=type(arg).__name__, **fields
        )
    if is_float(dtype) or dtype.kind == "b":
        return np.array(arg).astype(dtype)
    value: Any = arg
    if value % 1 != 0 or not np.iinfo(dtype).min <= value <= np.iinfo(dtype).max:
        raise KernelArgumentError.of("argument-out-of-range", site, value=value, **fields)
    return np.array(int(value), dtype)


class _Placed:
    """Copies of the caller's tensors, which themselves change only once a launch has succeeded."""

    def __init__(self, child: Child) -> None:
        self._child = child
        self._offsets: dict[int, int] = {}
        self._tensors: dict[int, torch.Tensor] = {}
        self.described: dict[int, tuple[tuple[int, ...], str]] = {}

    def place(self, tensor: torch.Tensor) -> int:
        """A tensor that is passed twice is one tensor."""
        key = tensor.data_ptr() or id(tensor)  # empty tensors have no address
        offset = self._offsets.get(key)
        if offset is None or self._tensors[offset].nbytes < tensor.nbytes:
            offset = self._offsets[key] = self._child.allocate(tensor.nbytes)
            self._tensors[offset] = tensor
            dtype = str(tensor.dtype).removeprefix("torch.")
            known = dtype in DTYPES
            self.described[offset] = (
                (tuple(tensor.shape), dtype) if known else ((tensor.nbytes,), "uint8")
            )
            self._child.fill(offset, _bytes(tensor).numpy())
        return offset

    def fetch(self, offset: int) -> torch.Tensor:
        tensor = self._tensors[offset]
        _bytes(tensor).copy_(torch.from_numpy(self._child.memory[offset : offset + tensor.nbytes]))
        return tensor


def _bytes(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().reshape(-1).view(torch.uint8)
