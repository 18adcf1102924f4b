"""Stands in for `tilelang.language` of the A2/A3 fork: `import npulab.a2.language as T`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from npulab import frontend as _frontend
from npulab.a2 import tile
from npulab.a2.calls import Call as _Call
from npulab.a2.calls import unsupported as _unsupported
from npulab.a2.copies import copy
from npulab.a2.reductions import reduce_max, reduce_min, reduce_sum
from npulab.a2.synchronisation import barrier_all, pipe_barrier, set_flag, wait_flag
from npulab.chips import A2 as _A2
from npulab.core.scalars import FUNCTIONS as _SCALAR_FUNCTIONS
from npulab.errors import UnsupportedError as _UnsupportedError
from npulab.numerics import DTYPES as _DTYPES
from npulab.program import Program as _Program

__all__ = [
    "Kernel",
    "Scope",
    "alloc_ub",
    "barrier_all",
    "copy",
    "pipe_barrier",
    "prim_func",
    "reduce_max",
    "reduce_min",
    "reduce_sum",
    "set_flag",
    "tile",
    "wait_flag",
]

#: These mean the same in the fork and in mainline TileLang, whose own serve.
_FROM_MAINLINE = {
    *("Tensor", "Buffer", "macro", "func_attr", "alloc_var", "meta_var", "Parallel", "Pipelined"),
    *("serial", "unroll", "grid", "If", "Then", "Else", "if_then_else", "cast", "ceildiv"),
    *("floordiv", "floormod", "truncdiv", "truncmod", "min", "max", "abs"),
    *("infinity", "min_value", "max_value"),
    *_SCALAR_FUNCTIONS,
    *_DTYPES,
}


def prim_func(function: Callable[..., Any]) -> _Program:
    """Parse a kernel's body."""
    return _frontend.parse(function, _A2)


@contextmanager
def Kernel(*blocks: Any, threads: int | None = None, is_npu: bool = False) -> Iterator[Any]:
    """Run the body on both vector cores of `n` AI cores: `as (cid, vid)`, with vid 0 or 1."""
    call = _Call("T.Kernel")
    if len(blocks) != 1 or not is_npu:
        call.refuse("takes one number of blocks on an NPU.", "write T.Kernel(n, is_npu=True).")
    call.choice(threads, (None,), "threads")
    with _frontend.launch_block(2 * blocks[0]) as core:
        yield core // 2, core % 2


def Scope(name: str) -> Any:
    """Mark code for the vector cores: `with T.Scope("V"):`."""
    if name != "V":
        raise _UnsupportedError(
            f"the virtual core has no scope {name!r}: it is a vector core, with no cube unit.",
            next_step='use T.Scope("V").',
        )
    return _frontend.scope_block(name)


def alloc_ub(shape: Any, dtype: Any) -> Any:
    """A buffer in the Unified Buffer. It starts out holding whatever was there before."""
    return _frontend.mainline.alloc_shared(shape, dtype)


def __getattr__(name: str) -> Any:
    if name in _FROM_MAINLINE:
        return getattr(_frontend.mainline, name)
    if name in tile.__all__:
        raise _UnsupportedError(f"there is no T.{name}.", next_step=f"write T.tile.{name}.")
    raise _unsupported(f"T.{name}", [*__all__, *_FROM_MAINLINE])
