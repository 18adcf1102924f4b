"""LayerNorm and its relatives, as ordinary instructions. Half is computed in float32."""

from typing import Any

from npulab.ascendc.calls.library.routine import (
    LANES,
    Routine,
    Scratch,
    first_columns,
    rows_of,
    spread,
)
from npulab.ascendc.calls.library.rows import Matrix
from npulab.ascendc.issuer import Issuer, lowers
from npulab.ascendc.operands import Tensor
from npulab.ir.dtypes import FLOAT32
from npulab.ir.steps import View
from npulab.isa import library, moves
from npulab.isa.arithmetic import ADD, DIV, MUL, SQRT, SUB, with_scalar


@lowers("LayerNorm")
@lowers("Normalize")
@lowers("DeepNorm")
@lowers("RmsNorm")
def _norm(
    issuer: Issuer,
    scratch: Scratch,
    row_bytes: int,
    shape: tuple[int, int, int],
    reciprocal: Any,
    epsilon: Any,
    out: Tensor,
    source: Tensor,
    gamma: Tensor | None,
    beta: Tensor | None = None,
    out_mean: Tensor | None = None,
    out_variance: Tensor | None = None,
    out_rstd: Tensor | None = None,
    are_given: int = False,
) -> None:
    """With `are_given`, the mean and the variance are read instead of computed."""
    issuer.require_type(SQRT, source)
    matrix, call = Matrix(*shape).check(issuer, source), Routine(issuer, scratch, row_bytes)
    width = matrix.pitch
    read = {"the source": matrix.of(source)} | ({"gamma": gamma.flat(width)} if gamma else {})
    call.keep_apart({"the output": matrix.of(out)}, read, [("the output", "the source")])

    def mean_of(values: View, kept_in: Tensor | None, rows: range) -> View:
        if kept_in and are_given:
            column = call.step(library.PICK, call.take(len(rows), 1), rows_of(kept_in, rows, 1))
            return call.step(moves.BRCB, call.take(len(rows)), spread(column, LANES))
        mean = call.reduced("sum", first_columns(values, matrix.n_columns))
        call.step(with_scalar(MUL), mean, mean, reciprocal)
        if kept_in:
            call.step(library.PLACE, rows_of(kept_in, rows, 1), first_columns(mean, 1))
        return mean

    for rows in call.pieces(matrix.n_rows, call.scratch.size // row_bytes):
        values, target = call.widened(rows_of(source, rows, width)), rows_of(out, rows, width)
        results, squares = target if out.dtype == FLOAT32 else values, call.take(len(rows), width)
        if out_mean:
            values = call.step(SUB, results, values, spread(mean_of(values, out_mean, rows), width))
        scale = mean_of(call.step(MUL, squares, values, values), out_variance, rows)
        call.step(with_scalar(ADD), scale, scale, epsilon)
        call.step(SQRT, scale, scale)
        call.step(DIV, results, values, spread(scale, width))
        if out_rstd:
            ones = call.step(
                moves.DUPLICATE, squares.reshaped(scale.shape, (LANES, 1)), FLOAT32.type(1)
            )
            rstd = first_columns(call.step(DIV, scale, ones, scale), 1)
            call.step(library.PLACE, rows_of(out_rstd, rows, 1), rstd)
        for instruction, weights in ((MUL, gamma), (ADD, beta)):
            if weights:
                row = weights.flat(width)
                if row.dtype != FLOAT32:
                    row = call.copy(squares.reshaped((width,), (1,)), row)
                call.step(instruction, results, results, row.reshaped(results.shape, (0, 1)))
        call.copy(target, results)
