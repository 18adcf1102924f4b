"""Buffers, scalar variables, fixed addresses, and buffers that share their bytes."""

from collections.abc import Mapping
from typing import Any

from npulab.a2.ops.calls import Call
from npulab.a2.traits import ALIASES, UNTRACKED
from npulab.tir.parser import Parser, mainline

_C_TYPES = {"float16": "half", "float32": "float", "int32": "int"}


def alloc_ub(shape: Any, dtype: Any) -> Any:
    """A buffer in the Unified Buffer. It starts out holding whatever was there before."""
    return mainline.alloc_shared(shape, dtype)


def alloc_shared(shape: Any, dtype: Any, scope: str = "shared.dyn") -> Any:
    """A buffer whose memory the compiler chooses; for a vector kernel, that is UB."""
    Call("T.alloc_shared").choice(scope, ("shared.dyn", "shared"), "scope")
    return alloc_ub(shape, dtype)


def alloc_var(dtype: Any, *args: Any, scope: str = "local.var", init: Any = None) -> Any:
    """One scalar that can be assigned again. It starts at `init`, or at zero.

    A constant is set only once, as the kernel starts, even if this line is inside a loop.
    """
    call = Call("T.alloc_var")
    values = [each for each in (*args, init) if each is not None and not isinstance(each, str)]
    for name in (scope, *(each for each in args if isinstance(each, str))):
        call.choice(name, ("local.var",), "scope")
    if len(values) > 1:
        call.refuse("two-initial-values")
    variable = mainline.alloc_var(dtype)
    initial = call.number(values[0], "initial value") if values else 0
    if isinstance(initial, int | float):
        Parser.active().initial_values[variable] = initial
    else:
        mainline.buffer_store(variable, mainline.cast(values[0], dtype), 0)
    return variable


def annotate_address(address_map: Mapping[Any, Any]) -> None:
    """Pin buffers to byte addresses in UB: `{x_ub: 0, y_ub: 4096}`. They may overlap."""
    call = Call("T.annotate_address")
    for buffer, address in address_map.items():
        pinned, at = call.ub(buffer, "key").buffer, call.number(address, "address")
        if not isinstance(at, int) or at < 0:
            call.refuse("address-not-fixed", name=pinned.name)
        pinned.pinned_at = at


def reinterpretcast(dst: Any, src: Any, casttype: str) -> Any:
    """From here to the end of the block, `dst` names the bytes of `src`. Nothing is copied."""
    call = Call("T.reinterpretcast")
    alias, source = call.ub(dst, "destination"), call.ub(src, "source")
    dtype = alias.buffer.dtype
    call.choice(casttype, dict.fromkeys([_C_TYPES.get(dtype, f"{dtype}_t"), f"{dtype}_t"]), "type")
    return call.emit(lambda *_: None, alias, source, traits=[UNTRACKED, ALIASES])


def set_deq_scale(scale: Any) -> Any:
    """Set the factor by which later casts from int32 to float16 multiply."""
    call = Call("T.set_deq_scale")
    return Parser.active().set_register("deq_scale", "float16", call.number(scale, "scale"))
