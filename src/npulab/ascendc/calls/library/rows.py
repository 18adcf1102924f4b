"""The library's reductions, running sums and broadcasts, of a matrix's rows or columns."""

from functools import partial
from typing import NamedTuple

from npulab.ascendc.calls.library.routine import Routine, Scratch
from npulab.ascendc.issuer import CALLS, Issuer, lowers
from npulab.ascendc.operands import Tensor
from npulab.diagnostics.errors import OperandError
from npulab.ir.steps import View
from npulab.isa import arithmetic, library, moves, reductions

#: Any and All take sources of 0 and 1.
_KINDS = {"Sum": "sum", "Mean": "sum", "Max": "max", "Min": "min", "Any": "max", "All": "min"}


class Matrix(NamedTuple):
    """As in `rows.h`."""

    n_rows: int
    n_columns: int
    pitch: int

    def of(self, tensor: Tensor) -> View:
        return tensor.view((self.n_rows, self.n_columns), (self.pitch, 1))

    def check(self, issuer: Issuer, tensor: Tensor) -> "Matrix":
        if not (self.n_rows and 0 < self.n_columns <= self.pitch) or self.pitch % tensor.lanes:
            fields = {"call": issuer.name, "lanes": tensor.lanes, **self._asdict()}
            raise OperandError.of("library-shape", issuer.site, **fields)
        return self


@lowers("PatternReduce")
def _pattern_reduce(
    issuer: Issuer,
    scratch: Scratch,
    least: int,
    name: str,
    shape: tuple[int, int, int],
    axis: int,
    works_in_source: int,
    out: Tensor,
    source: Tensor,
) -> None:
    issuer.name, kind = name, name.removeprefix("Reduce")
    instruction = reductions.REDUCTIONS[_KINDS[kind], axis] if kind in _KINDS else None
    instruction = instruction or library.PRODUCTS[axis]
    if (kind, source.dtype.name) not in (("Any", "uint8"), ("All", "uint8")):
        issuer.require_type(instruction, source)
    matrix, call = Matrix(*shape).check(issuer, source), Routine(issuer, scratch, least)
    results = out.view((matrix.n_rows, 1) if axis == -1 else (1, matrix.n_columns), (1, 1))
    call.keep_apart({"dstTensor": results}, {"srcTensor": matrix.of(source)})
    call.step(instruction, results, matrix.of(source))
    if kind == "Mean":
        _scale(call, out.flat(results.size), 1 / matrix.of(source).shape[axis])
    if works_in_source:
        call.step(library.SPOIL, source.read_as("uint8").flat(32))
    call.spoil_scratch(least)


def _of_rows(
    is_mean: bool,
    issuer: Issuer,
    scratch: Scratch,
    least: int,
    shape: tuple[int, int, int],
    accumulator: str,
    out: Tensor,
    source: Tensor,
) -> None:
    matrix, call = Matrix(*shape).check(issuer, source), Routine(issuer, scratch, least)
    values, results = matrix.of(source), out.view((matrix.n_rows, 1), (1, 1))
    is_wide = accumulator != source.dtype.name
    instruction = library.WIDE_MEAN if is_wide else reductions.sum_of_rows(values.shape)
    issuer.require_type(instruction, source)
    call.keep_apart({"dstTensor": results}, {"srcTensor": values})
    call.step(instruction, results, values)
    if is_mean and not is_wide:
        _scale(call, out.flat(matrix.n_rows), 1 / matrix.n_columns)
    call.spoil_scratch(least)


CALLS.update(Sum=partial(_of_rows, False), Mean=partial(_of_rows, True))


def _scale(call: Routine, values: View, factor: float) -> None:
    call.step(arithmetic.with_scalar(arithmetic.MUL), values, values, values.dtype.type(factor))


@lowers("CumSum")
def _running_sum(
    issuer: Issuer,
    scratch: Scratch,
    least: int,
    shape: tuple[int, int, int],
    axis: int,
    out: Tensor,
    source: Tensor,
    last_row: Tensor | None = None,
) -> None:
    matrix, call = Matrix(*shape).check(issuer, source), Routine(issuer, scratch, least)
    issuer.require_type(library.RUNNING_SUMS[axis], source)
    call.step(library.RUNNING_SUMS[axis], matrix.of(out), matrix.of(source))
    if last_row:
        last = out.skipping((matrix.n_rows - 1) * matrix.pitch)
        call.copy(last_row.flat(matrix.n_columns), last.flat(matrix.n_columns))


@lowers("Broadcast")
def _broadcast(
    issuer: Issuer,
    scratch: Scratch,
    least: int,
    axis: int,
    out_shape: tuple[int, int, int],
    source_shape: tuple[int, int, int],
    out: Tensor,
    source: Tensor,
) -> None:
    wanted, given, other = out_shape[:2], source_shape[:2], 1 - axis
    fits = given[axis] == 1 and given[other] == wanted[other]
    if not (fits or given in (wanted, (1, 1))):
        raise OperandError.of("broadcast-axis", issuer.site, given=given, wanted=wanted)
    strides = (given[1] if given[0] > 1 else 0, int(given[1] > 1))
    call, results = Routine(issuer, scratch, least), Matrix(*out_shape).of(out)
    values = source.view(wanted, strides)
    call.keep_apart({"dstLocal": results}, {"srcLocal": values})
    call.step(moves.BROADCAST, results, values)
    call.spoil_scratch(least)
