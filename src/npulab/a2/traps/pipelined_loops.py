"""What the fork's pipelining gets wrong without a word."""

from collections.abc import Iterator

from npulab.a2.passes.stages import is_pipelined, planned
from npulab.diagnostics.errors import KernelError, MisalignedError, OperandError
from npulab.ir.chip import BLOCK_BYTES
from npulab.ir.hardware import Pipe, Space
from npulab.ir.program import Buffer, Op, Program, Region, Stmt, buffers_used, walk


def faults(program: Program) -> Iterator[KernelError]:
    """Give it the program before it is pipelined."""
    statements = [stmt for stmt, _ in walk(program.body)]
    for loop in filter(is_pipelined, statements):
        inside = {stmt for stmt, _ in walk(loop.body)}
        plan = planned(loop)
        between = [part for part in plan.parts if 0 < part.stage < plan.depth]
        if between and isinstance(loop.extent, int) and loop.extent < plan.depth:
            yield OperandError.of(
                "pipelined-loop-too-short",
                loop.site,
                between[0].site,
                depth=plan.depth,
                passes=loop.extent,
            )
        for buffer, count in plan.versions().items():
            users = [stmt for stmt in statements if buffer in buffers_used(stmt)]
            size = (Region.whole(buffer).size or 0) * buffer.itemsize
            if outside := [stmt for stmt in users if stmt not in inside]:
                yield OperandError.of(
                    "pipelined-one-version",
                    loop.site,
                    outside[0].site,
                    name=buffer.name,
                    count=count,
                )
            elif readers := [stmt for stmt in users if _takes_element(stmt, buffer)]:
                yield OperandError.of(
                    "pipelined-element-version",
                    loop.site,
                    readers[0].site,
                    name=buffer.name,
                    count=count,
                )
            elif buffer.space == Space.UB and size % BLOCK_BYTES:
                yield MisalignedError.of(
                    "pipelined-version-misaligned",
                    buffer.site,
                    loop.site,
                    name=buffer.name,
                    count=count,
                    size=size,
                    multiple=BLOCK_BYTES // buffer.itemsize,
                )


def _takes_element(stmt: Stmt, buffer: Buffer) -> bool:
    """Whether a vector operation on many elements has one element of the buffer as its operand."""
    if not isinstance(stmt, Op) or stmt.pipe != Pipe.V or len(stmt.regions) != 3:
        return False
    out, _, last = stmt.regions
    return last.buffer is buffer and last.size == 1 and out.size != 1
