"""The UB map: where each buffer of a kernel lies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from npulab.errors import UBOverflowError
from npulab.program import Buffer


@dataclass(frozen=True)
class Placement:
    buffer: Buffer
    address: int
    size: int

    @property
    def name(self) -> str:
        return self.buffer.name

    @property
    def end(self) -> int:
        return self.address + self.size

    def overlaps(self, other: "Placement") -> bool:
        return self.address < other.end and other.address < self.end


@dataclass(frozen=True)
class Layout:
    """One vector core's UB. Every core of a launch has the same map."""

    placements: tuple[Placement, ...]
    capacity: int

    @property
    def ub_bytes(self) -> int:
        """The highest address in use."""
        return max((placement.end for placement in self.placements), default=0)

    @cached_property
    def of(self) -> dict[Buffer, Placement]:
        return {placement.buffer: placement for placement in self.placements}

    @cached_property
    def spans(self) -> dict[Buffer, tuple[int, int]]:
        """For each buffer, the addresses covered by it and by all that it shares bytes with."""
        clusters: list[list[Placement]] = []
        for placement in sorted(self.placements, key=lambda each: each.address):
            if not clusters or placement.address >= max(each.end for each in clusters[-1]):
                clusters.append([])
            clusters[-1].append(placement)
        return {
            placement.buffer: (cluster[0].address, max(each.end for each in cluster))
            for cluster in clusters
            for placement in cluster
        }

    def __str__(self) -> str:
        ordered = sorted(self.placements, key=lambda each: each.address)
        rows = [(*_describe(each.buffer, each.size), f"{each.address:,}") for each in ordered]
        table = _table([("buffer", "shape", "dtype", "bytes", "address"), *rows])
        return f"{table}\nIn use: {self.ub_bytes:,} of {self.capacity:,} bytes."


def overflow_error(
    culprit: Buffer, sizes: dict[Buffer, int], capacity: int, reason: str, advice: str = ""
) -> UBOverflowError:
    """The refusal of a kernel, with a table of all its buffers."""
    rows = [_describe(buffer, size) for buffer, size in sizes.items()]
    totals = [("total", "", "", f"{sum(sizes.values()):,}"), ("UB holds", "", "", f"{capacity:,}")]
    table = _table([("buffer", "shape", "dtype", "bytes"), *rows, *totals])
    return UBOverflowError(
        f"{culprit.name} does not fit in the Unified Buffer.",
        [culprit.site],
        "\n".join([reason, *(f"    {line}" for line in table.splitlines())]),
        f"{advice}write results back into a buffer that you already have, "
        "or split the data into smaller tiles and loop over them.",
    )


def _describe(buffer: Buffer, size: int) -> tuple[str, ...]:
    if buffer.hidden:
        return (buffer.name, "hidden scratch", "", f"{size:,}")
    shape = " x ".join(f"{length:,}" for length in buffer.fixed_shape)
    return (buffer.name, shape, buffer.dtype, f"{size:,}")


def _table(rows: Sequence[tuple[str, ...]]) -> str:
    """Three columns of text, then numbers."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(widths[i]) if i < 3 else cell.rjust(widths[i]) for i, cell in enumerate(row)
        )
        for row in rows
    )
