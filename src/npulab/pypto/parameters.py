"""A kernel's parameters: as its body sees them, as its program has them, and as they are passed."""

import inspect
from collections.abc import Sequence
from dataclasses import is_dataclass
from typing import Any

import torch

from npulab.ir.hardware import Space
from npulab.ir.program import Buffer, Var
from npulab.pypto.builder import INDEX, refuse
from npulab.pypto.declarations import DataType, Extent, Ptr, Tensor, TensorLayout
from npulab.pypto.memory import Memory, Pointer
from npulab.pypto.numbers import Value
from npulab.pypto.parser import Source
from npulab.pypto.tiling import PYTHON_TYPES, Tiling


class Parameters:
    def __init__(self, source: Source, args: Sequence[Any]) -> None:
        """`args` matter only for their lengths along `pl.STATIC` axes."""
        self._source = source
        self._declared: dict[str, Memory | Pointer | Value | Tiling] = {}
        self.of_program: list[Buffer | Var] = []
        for position, name in enumerate(inspect.signature(source.function).parameters):
            arg = args[position] if position < len(args) else None
            self._declared[name] = self._declare(name, source.annotation(name), arg)

    @property
    def of_body(self) -> dict[str, Any]:
        return {
            name: each.struct if isinstance(each, Tiling) else each
            for name, each in self._declared.items()
        }

    def position_in_program(self, index: int) -> int:
        """Of the tensor that is parameter number `index`. Any other number stays as it is."""
        declared = list(self._declared.values())
        known = isinstance(index, int) and -len(declared) <= index < len(declared)
        tensor = declared[index] if known else None
        return self.of_program.index(tensor.buffer) if isinstance(tensor, Memory) else index

    def for_program(self, args: Sequence[Any], made: Sequence[Buffer]) -> Sequence[Any]:
        """The program's arguments, from a caller's, which leave out the tensors in `made`."""
        passed = [p for p in self._declared.values() if getattr(p, "buffer", None) not in made]
        if len(args) != len(passed):
            return args
        flat: list[Any] = []
        for parameter, arg in zip(passed, args, strict=True):
            if isinstance(parameter, Tiling):
                flat += parameter.numbers_of(arg)
            elif isinstance(parameter, Pointer) and torch.is_tensor(arg) and arg.is_contiguous():
                flat.append(arg.view(-1))
            else:
                flat.append(arg)
        return flat

    def _declare(self, name: str, declared: Any, arg: Any) -> Memory | Pointer | Value | Tiling:
        if isinstance(declared, type) and is_dataclass(declared):
            tiling = Tiling(name, declared)
            self.of_program += tiling.params
            return tiling
        dtype = PYTHON_TYPES.get(declared.__name__) if type(declared) is type else None
        if dtype or isinstance(declared, DataType):
            var = Var(name, dtype or str(declared))
            self.of_program.append(var)
            return Value(var, var.dtype)
        if isinstance(declared, Ptr) and isinstance(declared.dtype, DataType):
            return Pointer(self._tensor(name, [Extent.DYNAMIC], declared.dtype, None))
        if not (
            isinstance(declared, Tensor)
            and isinstance(declared.dtype, DataType)
            and isinstance(declared.shape, list | tuple)
            and all(isinstance(length, int | Extent) for length in declared.shape)
            and declared.layout in (None, TensorLayout.ND)
        ):
            refuse("parameter-type", name=name)
        return Memory(self._tensor(name, declared.shape, declared.dtype, arg))

    def _tensor(self, name: str, lengths: Sequence[Any], dtype: DataType, arg: Any) -> Buffer:
        given = arg.shape if isinstance(arg, torch.Tensor) else ()
        shape: list[int | Var] = []
        for axis, length in enumerate(lengths):
            if length == Extent.STATIC and axis < len(given):
                length = given[axis]
            fixed = isinstance(length, int) and length >= 0
            shape.append(length if fixed else Var(f"{name}.shape[{axis}]", INDEX))
        buffer = Buffer(name, tuple(shape), str(dtype), Space.GM, self._source.site)
        self.of_program.append(buffer)
        return buffer
