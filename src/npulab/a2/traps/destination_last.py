"""`T.tile.add(a, b, out)`: the order of many languages, and here a read of unwritten bytes.

The sanitizer would see them only where they reach an output, some lines further down.
"""

from npulab.a2.traits import ALIASES, ELEMENTWISE
from npulab.diagnostics.errors import UninitializedError
from npulab.ir.program import Buffer, Op, Program, Stmt, Store, buffers_used, loads, walk


def faults(program: Program) -> list[UninitializedError]:
    """The first operation that reads an unwritten last operand, and whose result nothing reads."""
    statements = [stmt for stmt, _ in walk(program.body)]
    written = {each for each in program.buffers if each.pinned_at is not None}
    for position, stmt in enumerate(statements):
        if isinstance(stmt, Op) and ELEMENTWISE in stmt.traits:
            first, last = stmt.regions[0].buffer, stmt.regions[-1].buffer
            later = statements[position + 1 :]
            if (
                first in written
                and last not in written
                and _is_read_next(last, later)
                and not _is_read_next(first, later)
            ):
                names = {"call": stmt.name, "first": first.name, "last": last.name}
                return [UninitializedError.of("destination-last", stmt.site, **names)]
        written.update(_written_by(stmt))
    return []


def _written_by(stmt: Stmt) -> list[Buffer]:
    if isinstance(stmt, Op):
        return [region.buffer for region in stmt.regions[: 2 if ALIASES in stmt.traits else 1]]
    return [stmt.buffer] if isinstance(stmt, Store) else []


def _is_read_next(buffer: Buffer, later: list[Stmt]) -> bool:
    match next((stmt for stmt in later if buffer in buffers_used(stmt)), None):
        case Op() as op:
            read = [region.buffer for region in op.regions[1:]]
            return buffer in read + [load.buffer for load in loads(*op.operands)]
        case Store() as store:
            return any(each.buffer is buffer for each in loads(store.value))
        case stmt:
            return stmt is not None
