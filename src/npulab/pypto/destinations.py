"""`pl.add(a, b, out)`: the order of many languages, and here a read of unwritten bytes.

The sanitizer would see them only where they reach an output, some lines further down.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from npulab.diagnostics.errors import UninitializedError, fault
from npulab.diagnostics.places import Site
from npulab.pypto.slots import Slot


@dataclass(frozen=True)
class Use:
    """One statement's tiles, each as the slots that it may be."""

    call: str
    site: Site
    writes: Sequence[Sequence[Slot]]
    reads: Sequence[Sequence[Slot]]


def check(uses: Sequence[Use]) -> None:
    """Report a last operand that the whole kernel leaves unwritten, and goes on to use."""
    for position, use in enumerate(uses):
        if len(use.writes) != 1 or not use.reads:
            continue
        first, last, later = use.writes[0], use.reads[-1], uses[position + 1 :]
        filled = (each for each in uses if _among(last, each.writes))
        if (
            all(_only_updates(each, last) for each in filled)
            and any(_among(first, each.writes) for each in uses[:position])
            and _is_read_next(last, later)
            and not _is_read_next(first, later)
            and not _among(last, use.writes)
        ):
            names = {"first": first[0].buffer.name, "last": last[0].buffer.name}
            fault(UninitializedError.of("destination-last", use.site, call=use.call, **names))
            return


def _only_updates(use: Use, tile: Sequence[Slot]) -> bool:
    return any(tuple(each) == tuple(tile) for each in use.reads)


def _is_read_next(tile: Sequence[Slot], later: Sequence[Use]) -> bool:
    use = next((each for each in later if _among(tile, [*each.reads, *each.writes])), None)
    return use is not None and _among(tile, use.reads)


def _among(tile: Sequence[Slot], others: Sequence[Sequence[Slot]]) -> bool:
    return any(a.overlaps(b) for a in tile for other in others for b in other)
