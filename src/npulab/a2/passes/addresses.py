"""Hidden scratch and UB addresses, by the rules of the fork's compiler."""

from math import prod

from npulab.a2.traits import SORT_SCRATCH, TOPK_SCRATCH
from npulab.diagnostics.catalogue import Text
from npulab.diagnostics.errors import KernelError, KernelSourceError, UBOverflowError
from npulab.ir.chip import whole_blocks
from npulab.ir.hardware import Space
from npulab.ir.layout import Layout, Placement, overflow_error
from npulab.ir.program import Buffer, Op, Program, Stmt, buffers_used, walk
from npulab.runtime.options import options

SCRATCH = "tmp_ub"
#: Source: asc-devkit, `Vector_logical_arch.md`.
_PHYSICAL_UB = 192 * 1024
#: The first and the last statement during which a buffer must keep its contents.
_Life = tuple[int, int]


def place(program: Program, planning: bool) -> tuple[Layout, list[KernelError]]:
    """The UB map, and the overflow that the fork lets pass when planning is off."""
    lives = _lives(program, _scratch(program))
    sizes = {buffer: _size(buffer) for buffer in lives}
    capacity = program.chip.ub_capacity
    if planning:
        return Layout(tuple(_reusing(sizes, lives, capacity)), capacity), []

    layout = Layout(tuple(_end_to_end(sizes)), capacity)
    outside = [placement for placement in layout.placements if placement.end > capacity]
    if not outside:
        return layout, []
    harmless = layout.ub_bytes <= _PHYSICAL_UB
    notes = [Text("ub-reserved-end", physical=_PHYSICAL_UB)] if harmless else []
    planning_helps = _fits_planned(sizes, lives, capacity)
    error = overflow_error(
        "ub-overflow-unplanned" if planning_helps else "ub-overflow-even-planned",
        outside[0].buffer,
        sizes,
        capacity,
        end=layout.ub_bytes,
        notes=notes,
    )
    error.harmless = harmless
    return layout, [error]


def _fits_planned(sizes: dict[Buffer, int], lives: dict[Buffer, _Life], capacity: int) -> bool:
    try:
        with options(on_fault=None):  # only a trial, so nobody hears of its refusal
            _reusing(sizes, lives, capacity)
    except KernelError:
        return False
    return True


def _scratch(program: Program) -> dict[Stmt, Buffer]:
    """The scratch of each operation that needs any: one buffer, sized for the hungriest."""
    ops = [stmt for stmt, _ in walk(program.body) if isinstance(stmt, Op) and stmt.scratch]
    sorts: dict[str, list[Op]] = {}
    for op in ops:
        if op.traits & {SORT_SCRATCH, TOPK_SCRATCH}:
            sorts.setdefault(op.regions[0].buffer.dtype, []).append(op)

    def shared(name: str, needs: dict[Op, int]) -> dict[Stmt, Buffer]:
        hungriest = max(needs, key=needs.__getitem__)
        buffer = Buffer(name, (needs[hungriest],), "uint8", Space.UB, hungriest.site, hidden=True)
        return dict.fromkeys(needs, buffer)

    # The sorts do not use the common buffer, but the fork lets them enlarge it all the same.
    needs = {
        op: op.scratch // (op.regions[0].buffer.itemsize if TOPK_SCRATCH in op.traits else 1)
        for op in ops
    }
    scratch = shared(SCRATCH, needs) if needs else {}
    for number, users in enumerate(sorts.values(), 1):
        scratch |= shared(f"{SCRATCH}_{number}", {op: op.scratch for op in users})
    return scratch


def _size(buffer: Buffer) -> int:
    """Every row is padded to whole blocks, but a column of single values counts as one row."""
    *outer, columns = buffer.fixed_shape
    if columns == 1:
        return whole_blocks(prod(outer) * buffer.itemsize)
    return prod(outer) * whole_blocks(columns * buffer.itemsize)


def _lives(program: Program, scratch: dict[Stmt, Buffer]) -> dict[Buffer, _Life]:
    """The life of each UB buffer that is used, in order of first use."""
    uses: dict[Buffer, list[int]] = {}
    depths = []
    for position, (stmt, depth) in enumerate(walk(program.body)):
        depths.append(depth)
        for buffer in buffers_used(stmt) + ([scratch[stmt]] if stmt in scratch else []):
            if buffer.space == Space.UB:
                uses.setdefault(buffer, []).append(position)

    events = sorted({position for used in uses.values() for position in (used[0], used[-1])})
    lives = {}
    for buffer, used in uses.items():
        first, last = used[0], used[-1]
        if depths[last] > depths[first]:
            # Last used in a loop that it was born outside of: it lives until its own level ends.
            for event in (each for each in events if each > used[-1]):
                if depths[event] == depths[first] - 1:
                    break
                last = event
        lives[buffer] = (first, last)
    return lives


def _end_to_end(sizes: dict[Buffer, int]) -> list[Placement]:
    placed = [
        Placement(b, b.pinned_at, size) for b, size in sizes.items() if b.pinned_at is not None
    ]
    top = max((placement.end for placement in placed), default=0)
    for buffer, size in sizes.items():
        if buffer.pinned_at is None:
            placed.append(Placement(buffer, top, size))
            top = whole_blocks(top + size)
    return placed


def _reusing(
    sizes: dict[Buffer, int], lives: dict[Buffer, _Life], capacity: int
) -> list[Placement]:
    """Fresh space while it lasts; after that, the lowest gap that dead buffers have left."""
    pins = {
        buffer: Placement(buffer, whole_blocks(buffer.pinned_at), size)
        for buffer, size in sizes.items()
        if buffer.pinned_at is not None
    }
    placed: list[Placement] = []
    top = 0
    for buffer, (born, dies) in lives.items():
        alive = [each for each in placed if lives[each.buffer][1] >= born]
        if buffer in pins:
            chosen: Placement | None = pins[buffer]
            _check_pin(pins[buffer], alive)
        else:
            reserved = [pin for b, pin in pins.items() if born < lives[b][1] and lives[b][0] < dies]
            size = sizes[buffer]
            places = [Placement(buffer, top, size)] if top + size <= capacity else []
            gaps = _gaps(alive, top)
            places += [Placement(buffer, low, size) for low, high in gaps if high - low >= size]
            chosen = next((o for o in places if not any(map(o.overlaps, reserved))), None)
            if chosen is None and gaps and gaps[-1][1] == top:
                # The last gap may grow into what fresh space is left.
                chosen, top = Placement(buffer, gaps[-1][0], size), capacity
                chosen = None if any(map(chosen.overlaps, reserved)) else chosen
        if chosen is None or chosen.end > capacity:
            error = _no_room(buffer, sizes, alive, capacity)
            above = max((each.end for each in alive), default=0)
            unplaced = pins.get(buffer, Placement(buffer, above, sizes[buffer]))
            error.layout = Layout((*placed, unplaced), capacity)
            raise error
        placed.append(chosen)
        top = max(top, chosen.end)
    return placed


def _gaps(alive: list[Placement], top: int) -> list[tuple[int, int]]:
    ordered = sorted(alive, key=lambda each: each.address)
    lows, highs = [0, *(each.end for each in ordered)], [*(each.address for each in ordered), top]
    return [(low, high) for low, high in zip(lows, highs, strict=True) if high > low]


def _check_pin(pin: Placement, alive: list[Placement]) -> None:
    for other in filter(pin.overlaps, alive):
        raise KernelSourceError.of(
            "pinned-onto-live-buffer",
            other.buffer.site,
            pin.buffer.site,
            name=pin.name,
            other=other.name,
            first=other.address,
            last=other.end - 1,
            address=pin.address,
        )


def _no_room(
    buffer: Buffer, sizes: dict[Buffer, int], alive: list[Placement], capacity: int
) -> UBOverflowError:
    largest = max((high - low for low, high in _gaps(alive, capacity)), default=0)
    notes = [Text("still-needed", names=", ".join(each.name for each in alive))] if alive else []
    return overflow_error(
        "ub-overflow", buffer, sizes, capacity, size=sizes[buffer], largest=largest, notes=notes
    )
