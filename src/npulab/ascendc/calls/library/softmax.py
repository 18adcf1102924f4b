"""The softmax calls, as the steps that the API reference lists. Half is computed in float32."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from npulab.ascendc.calls.library.routine import (
    LANES,
    Routine,
    Scratch,
    first_columns,
    rows_of,
    spread,
)
from npulab.ascendc.issuer import CALLS, Issuer, lowers
from npulab.ascendc.operands import Tensor
from npulab.diagnostics.errors import OperandError, UnsupportedError, fault
from npulab.ir.dtypes import FLOAT32
from npulab.ir.steps import View
from npulab.isa import library, moves
from npulab.isa.arithmetic import ADD, DIV, EXP, MAX, MUL, SUB

_MAY_BE_ONE = (
    ("dstTensor", "srcTensor"),
    ("sumTensor", "inSumTensor"),
    ("maxTensor", "inMaxTensor"),
)
#: Statistics of one value a row must start on a block in every piece.
_COMPACT_ROWS = 16


class _Plan(NamedTuple):
    """As `SoftmaxPlan`, in `softmax.h`."""

    n_rows: int
    n_columns: int
    true_columns: int
    #: The tiling's rows at a time, or 0 if it is for another shape.
    split: int
    row_bytes: int
    breaks_basic_block: int
    is_nz: int
    #: Whether a statistic is one value a row, and not one block.
    compact: int


class _Softmax(Routine):
    def __init__(
        self, issuer: Issuer, scratch: Scratch, plan: _Plan, out: Tensor, source: Tensor
    ) -> None:
        _check(issuer, plan, source)
        self.plan, self._out, self._source = plan, out, source
        fewest = min(_COMPACT_ROWS, plan.n_rows) if plan.compact else 1
        super().__init__(issuer, scratch, fewest * plan.row_bytes)
        fit = self.scratch.size // plan.row_bytes
        self.split = plan.n_rows if fit >= plan.n_rows else fit // fewest * fewest
        if plan.split and not plan.compact:
            self.split = min(plan.split, plan.n_rows)
            self.require(self.split * plan.row_bytes)

    def check_overlap(
        self, written: dict[str, Tensor | None], read: dict[str, Tensor | None]
    ) -> None:
        rows, size = range(self.plan.n_rows), self.plan.n_rows * self.plan.n_columns
        outputs, inputs = (
            {name: self._statistic(tensor, rows) for name, tensor in each.items() if tensor}
            for each in (written, read)
        )
        self.keep_apart(
            {"dstTensor": self._out.flat(size), **outputs},
            {"srcTensor": self._source.flat(size), **inputs},
            _MAY_BE_ONE,
        )

    def tiles(self) -> Iterator[tuple[range, View, View]]:
        """For each piece: its rows, their values in float32, and where to leave the results."""
        for rows in self.pieces(self.plan.n_rows, self.split):
            out = rows_of(self._out, rows, self.plan.n_columns)
            values = self.widened(rows_of(self._source, rows, self.plan.n_columns))
            results = out if out.dtype == FLOAT32 else values
            yield rows, values, results
            self.copy(out, results)

    def of_rows(self, kind: str, values: View) -> View:
        return self.reduced(kind, first_columns(values, self.plan.true_columns))

    def exponentials(self, results: View, values: View, row_max: View) -> None:
        self.step(SUB, results, values, spread(row_max, self.plan.n_columns))
        self.step(EXP, results, results)

    def divide(self, results: View, row_sum: View) -> None:
        self.step(DIV, results, results, spread(row_sum, self.plan.n_columns))

    def load(self, tensor: Tensor, rows: range) -> View:
        """A statistic, as a float32 block for each row."""
        given = self._statistic(tensor, rows)
        if not self.plan.compact:
            return self.widened(first_columns(given, LANES))
        return self.step(moves.BRCB, self.take(len(rows)), spread(self.widened(given), LANES))

    def store(self, tensor: Tensor | None, rows: range, blocks: View) -> None:
        if tensor:
            out = self._statistic(tensor, rows)
            self.copy(out, spread(blocks, out.shape[1]))

    def _statistic(self, tensor: Tensor, rows: range) -> View:
        return rows_of(tensor, rows, 1 if self.plan.compact else tensor.lanes)


def _check(issuer: Issuer, plan: _Plan, source: Tensor) -> None:
    issuer.require_type(EXP, source)
    site, shape = issuer.site, {"call": issuer.name, "rows": plan.n_rows, "columns": plan.n_columns}
    if plan.is_nz:
        raise UnsupportedError.of("softmax-nz", site, call=issuer.name)
    if not (plan.n_rows and 0 < plan.true_columns <= plan.n_columns):
        raise OperandError.of("softmax-shape", site, true=plan.true_columns, **shape)
    if plan.n_columns % source.lanes:
        raise OperandError.of("softmax-row-not-whole-blocks", site, lanes=source.lanes, **shape)
    if plan.breaks_basic_block:
        fault(OperandError.of("not-a-basic-block", site, least=8 * source.lanes, **shape))


def _softmax(
    normalises: bool,
    issuer: Issuer,
    scratch: Scratch,
    plan: tuple[int, ...],
    out: Tensor,
    source: Tensor,
    out_sum: Tensor | None = None,
    out_max: Tensor | None = None,
    exp_max: Tensor | None = None,
    in_sum: Tensor | None = None,
    in_max: Tensor | None = None,
    block_max: Tensor | None = None,
) -> None:
    call = _Softmax(issuer, scratch, _Plan(*plan), out, source)
    written = {"sumTensor": out_sum, "maxTensor": out_max, "expMaxTensor": exp_max}
    call.check_overlap(
        {**written, "outReduceMax": block_max}, {"inSumTensor": in_sum, "inMaxTensor": in_max}
    )
    for rows, values, results in call.tiles():
        row_max = call.of_rows("max", values)
        call.store(block_max, rows, row_max)
        if in_max:
            old_max = call.load(in_max, rows)
            call.step(MAX, row_max, row_max, old_max)
            factor = call.step(SUB, call.take(len(rows)), old_max, row_max)
            call.step(EXP, factor, factor)
        call.exponentials(results, values, row_max)
        row_sum = call.of_rows("sum", results)
        if in_sum:
            old_sum = call.step(MUL, call.take(len(rows)), factor, call.load(in_sum, rows))
            call.step(ADD, row_sum, old_sum, row_sum)
            if normalises:
                call.step(DIV, factor, old_sum, row_sum)
            call.store(exp_max, rows, factor)
        if normalises:
            call.divide(results, row_sum)
        if issuer.name == "LogSoftMax":
            # To base 10, as the reference's formula has it.
            call.step(library.LANEWISE["Log10"], results, results)
        call.store(out_max, rows, row_max)
        call.store(out_sum, rows, row_sum)


CALLS["SoftMax"] = CALLS["LogSoftMax"] = CALLS["SoftmaxFlash"] = partial(_softmax, True)
CALLS["SoftmaxFlashV2"] = partial(_softmax, False)


@lowers("SimpleSoftMax")
def _simple_softmax(
    issuer: Issuer,
    scratch: Scratch,
    plan: tuple[int, ...],
    out: Tensor,
    source: Tensor,
    in_sum: Tensor,
    in_max: Tensor,
) -> None:
    call = _Softmax(issuer, scratch, _Plan(*plan), out, source)
    call.check_overlap({}, {"inSumTensor": in_sum, "inMaxTensor": in_max})
    for rows, values, results in call.tiles():
        call.exponentials(results, values, call.load(in_max, rows))
        call.divide(results, call.load(in_sum, rows))


@lowers("SoftmaxGrad")
def _softmax_gradient(
    issuer: Issuer,
    scratch: Scratch,
    plan: tuple[int, ...],
    out: Tensor,
    source: Tensor,
    gradient: Tensor,
    only_the_sum: int,
) -> None:
    call = _Softmax(issuer, scratch, _Plan(*plan), out, source)
    width = call.plan.n_columns
    for rows in call.pieces(call.plan.n_rows, call.split):
        values, slopes = (call.widened(rows_of(each, rows, width)) for each in (source, gradient))
        work = call.step(MUL, call.take(len(rows), width), slopes, values)
        row_sum = call.of_rows("sum", work)
        if only_the_sum:
            call.store(out, rows, row_sum)
        else:
            call.step(SUB, work, slopes, spread(row_sum, width))
            call.copy(rows_of(out, rows, width), call.step(MUL, work, work, values))
