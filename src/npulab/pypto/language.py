"""The PyPTO Pro language, for vector kernels: `import npulab.pypto.language as pl`."""

import builtins as _builtins
from collections.abc import Iterator as _Iterator
from contextlib import contextmanager as _contextmanager
from types import SimpleNamespace as _Namespace
from typing import Any as _Any

from npulab.diagnostics.errors import UnsupportedError as _UnsupportedError
from npulab.pypto import builder as _builder
from npulab.pypto import comparisons as _comparisons
from npulab.pypto import compound_ops as _compound_ops
from npulab.pypto import declarations as _declarations
from npulab.pypto import numbers as _numbers
from npulab.pypto import simt, system
from npulab.pypto import variables as _variables
from npulab.pypto import vf as _vf
from npulab.pypto.debugging import dump_data, printf, pto_assert
from npulab.pypto.declarations import (
    AtomicType,
    DataType,
    FillPadMode,
    MemorySpace,
    PipeType,
    RoundMode,
    Scalar,
    TensorLayout,
    TilePad,
    TileType,
)
from npulab.pypto.launcher import jit
from npulab.pypto.memory import getval, make_tensor, setval
from npulab.pypto.parser import Range as _Range
from npulab.pypto.structs import Array as _Array
from npulab.pypto.thread_launch import from_kernel as _from_kernel
from npulab.pypto.thread_launch import vector_function
from npulab.pypto.tile_ops import OPERATIONS as _OPERATIONS
from npulab.pypto.tiles import make_tile, make_tile_group, set_validshape
from npulab.pypto.transfers import load, load_tile, store, store_tile

_NAMES: dict[str, _Any] = {
    "Tensor": _declarations.Tensor,
    "Ptr": _declarations.Ptr,
    "Tile": _declarations.Tile,
    "Vf": _vf,
    "MaskPattern": _declarations.MaskPattern,
    "MemBarMode": _declarations.MemBarMode,
    **_OPERATIONS,
    **_comparisons.OPERATIONS,
    **_compound_ops.OPERATIONS,
    **{f"DT_{dtype.name}": dtype for dtype in DataType},
    **TensorLayout.__members__,
    **_declarations.Extent.__members__,
    "mutex": _Namespace(mutex_lock=system.mutex_lock, mutex_unlock=system.mutex_unlock),
}
__all__ = [
    "AtomicType",
    "DataType",
    "FillPadMode",
    "MemorySpace",
    "PipeType",
    "RoundMode",
    "Scalar",
    "TensorLayout",
    "TilePad",
    "TileType",
    "const",
    "dump_data",
    "get_block_idx",
    "get_block_num",
    "get_subblock_idx",
    "get_subblock_num",
    "getval",
    "inline",
    "jit",
    "load",
    "load_tile",
    "make_tensor",
    "make_tile",
    "make_tile_group",
    "make_tuple",
    "max",
    "min",
    "printf",
    "pto_assert",
    "range",
    "section_vector",
    "set_validshape",
    "setval",
    "simt",
    "store",
    "store_tile",
    "struct",
    "struct_array",
    "system",
    "vector_function",
]
__all__ += _NAMES


@_contextmanager
def section_vector() -> _Iterator[None]:
    """The code for the vector cores: `with pl.section_vector():`."""
    build = _builder.outside_threads("section_vector")
    outer, build.in_section = build.in_section, True
    yield
    build.in_section = outer


def range(start: _Any, stop: _Any = None, step: _Any = 1) -> _Any:
    """A run-time loop, with the arguments of Python's `range`."""
    if isinstance(step, int) and step == 0:
        _builder.refuse("zero-step")
    return _Range(0, start, step) if stop is None else _Range(start, stop, step)


def get_block_idx() -> _Any:
    """This core's number, from 0."""
    return _of_launch("get_block_idx", _builder.builder().core)


def get_block_num() -> _Any:
    """The number of cores in the launch."""
    return _of_launch("get_block_num", _builder.builder().n_cores)


def get_subblock_idx() -> int:
    """0: in a kernel with no cube code, each block is one vector core."""
    return 0


def get_subblock_num() -> int:
    """1, for the same reason."""
    return 1


def _of_launch(name: str, var: _Any) -> _Any:
    _builder.outside_registers(name).asked.add(var)
    value = _numbers.Value(var, _builder.INDEX)
    return _from_kernel(name, value) if _builder.builder().threads else value


def min(lhs: _Any, rhs: _Any) -> _Any:
    """The smaller of two numbers. For tiles, see `minimum`."""
    fixed = isinstance(lhs, int | float) and isinstance(rhs, int | float)
    return _builtins.min(lhs, rhs) if fixed else _numbers.apply("Min", lhs, rhs)


def max(lhs: _Any, rhs: _Any) -> _Any:
    """The larger of two numbers. For tiles, see `maximum`."""
    fixed = isinstance(lhs, int | float) and isinstance(rhs, int | float)
    return _builtins.max(lhs, rhs) if fixed else _numbers.apply("Max", lhs, rhs)


def const(value: _Any, dtype: DataType) -> _Any:
    """A literal of a given type."""
    return _numbers.convert(value, str(DataType(dtype)))


def struct(name: str = "", /, **fields: _Any) -> _Any:
    """Named numbers and lists of numbers, which can be assigned to."""
    return _variables.new_struct(fields)


def struct_array(size: int, name: str = "", /, **fields: _Any) -> _Any:
    """`size` such structs, each starting with these values. Index it with any integer."""
    if type(size) is not int or size < 1:
        _builder.refuse("struct-array-size", value=_numbers.describe(size))
    return _Array([_variables.new_struct(fields) for _ in _builtins.range(size)])


def make_tuple(**fields: _Any) -> _Any:
    """Named values of any kind, which cannot be assigned to."""
    settled = {name: _numbers.settled(value, name) for name, value in fields.items()}
    return _variables.NamedTuple(**settled)


def inline(function: _Any) -> _Any:
    """Mark a helper. Any function that a kernel calls is parsed in its place, marked or not."""
    return function


def __getattr__(name: str) -> _Any:
    if name not in _NAMES:
        raise _UnsupportedError.of("no-such-name", name=f"pl.{name}")
    return _NAMES[name]


def __dir__() -> list[str]:
    return __all__
