"""The lowered copies: bursts of bytes between global memory and UB."""

from dataclasses import replace
from typing import Any

from npulab.diagnostics.errors import MisalignedError, fault
from npulab.ir.chip import BLOCK_BYTES
from npulab.ir.dtypes import DTYPES
from npulab.ir.hardware import Space
from npulab.ir.steps import View
from npulab.isa.transfers import ATOMIC_STORES, LOAD, PADDED_LOAD, STORE, STORE_MODES
from npulab.runtime.unroll import Unroller

#: A store's instruction, by the number that `T.set_atomic` leaves in the core.
_STORES = (STORE, *(ATOMIC_STORES[mode] for mode in STORE_MODES[1:]))


def load(core: Unroller, dtype: str, pad: Any, n_padded: int, *bursts: Any) -> None:
    """`n_padded` elements of `pad` follow each burst in UB."""
    out, source = _views(core, dtype, *bursts)
    length = out.shape[1]
    if not n_padded or not length:
        core.issue(LOAD, out, source)
        return

    padded = replace(out, shape=(out.shape[0], length + n_padded))
    core.issue(PADDED_LOAD, padded, source, pad)


def store(core: Unroller, dtype: str, atomic_mode: Any, *bursts: Any) -> None:
    core.issue(_STORES[core.uniform(atomic_mode)], *_views(core, dtype, *bursts))


def _views(core: Unroller, dtype: str, count: Any, length: Any, *sides: Any) -> list[View]:
    """Each side is a buffer, an offset and a stride from burst to burst, all in bytes."""
    count, length, size = core.uniform(count), core.uniform(length), DTYPES[dtype].itemsize
    views = []
    for buffer, offset, stride in (sides[:3], sides[3:]):
        stride = core.uniform(stride)
        if buffer.space == Space.UB or isinstance(offset, View):
            offset = core.uniform(offset)
        if buffer.space == Space.UB and count > 1 and stride != length and stride % BLOCK_BYTES:
            multiple = BLOCK_BYTES // buffer.itemsize
            fault(
                MisalignedError.of(
                    "rows-misaligned", core.site, name=buffer.name, stride=stride, multiple=multiple
                )
            )
        shape = (max(count, 0), max(length, 0) // size)
        views.append(View(buffer, offset, shape, (stride, size), DTYPES[dtype]))
    return views
