"""`T.Pipelined` loops."""

from npulab.errors import UnsupportedError
from npulab.program import For, Program, walk


def pipelined(program: Program) -> Program:
    for stmt, _ in walk(program.body):
        if isinstance(stmt, For) and stmt.annotations.get("num_stages"):
            raise UnsupportedError(
                "the virtual core does not support T.Pipelined.",
                [stmt.site],
                next_step="use T.serial.",
            )
    return program
