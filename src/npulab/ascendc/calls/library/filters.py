"""The library's calls that choose, pad or quantise the elements of a matrix."""

from typing import Any

from npulab.ascendc.calls.library.rows import Matrix
from npulab.ascendc.issuer import Issuer, lowers
from npulab.ascendc.operands import Tensor
from npulab.diagnostics.errors import OperandError
from npulab.isa import arithmetic, library, masks

_Shape = tuple[int, int, int]


@lowers("MatrixRoutine")
def _on_matrix(issuer: Issuer, name: str, n_rows: int, n_columns: int, *operands: Any) -> None:
    """An operand is a number, or a tensor and its two strides."""
    issuer.name = name
    views = (
        each[0].view((n_rows, n_columns), each[1:]) if isinstance(each, tuple) else each
        for each in operands
    )
    issuer.issue(library.ON_MATRICES[name], *views)


@lowers("DropOut")
def _drop_out(
    issuer: Issuer,
    shape: _Shape,
    mask_pitch: int,
    has_bits: int,
    out: Tensor,
    source: Tensor,
    mask: Tensor,
    factor: Any,
) -> None:
    matrix = Matrix(*shape).check(issuer, source)
    width = matrix.n_columns // 8 if has_bits else matrix.n_columns
    select = masks.SELECT if has_bits else library.ON_MATRICES["Select"]
    chosen = mask.view((matrix.n_rows, width), (mask_pitch, 1))
    issuer.issue(select, matrix.of(out), chosen, matrix.of(source), out.dtype.type(0))
    issuer.barrier()
    issuer.issue(arithmetic.with_scalar(arithmetic.MUL), matrix.of(out), matrix.of(out), factor)


@lowers("AntiQuant")
def _anti_quantise(issuer: Issuer, shape: _Shape, out: Tensor, source: Tensor, *terms: Any) -> None:
    """Each row of the offsets and the scales serves one group of rows."""
    issuer.name = "AscendAntiQuant"
    matrix = Matrix(*shape).check(issuer, source)
    width, (_, scale) = matrix.n_columns, terms
    n_groups = max(scale[0].size // width, 1) if isinstance(scale, tuple) else 1
    groups = (n_groups, matrix.n_rows // n_groups, width)
    results, values = (each.view(groups, (groups[1] * width, width, 1)) for each in (out, source))
    views = (t[0].view(groups, (width, 0, 1)) if isinstance(t, tuple) else t for t in terms)
    issuer.issue(library.ON_MATRICES[issuer.name], results, values, *views)


@lowers("TopK")
def _top_k(
    issuer: Issuer,
    shape: _Shape,
    k: int,
    largest: int,
    is_packed: int,
    out: Tensor,
    out_indices: Tensor,
    source: Tensor,
    indices: Tensor | None = None,
) -> None:
    matrix, (of_values, of_indices) = Matrix(*shape).check(issuer, source), library.top(largest)
    issuer.require_type(of_values, source)
    if not 0 < k <= matrix.n_columns:
        raise OperandError.of("top-k-count", issuer.site, k=k, most=matrix.n_columns)
    pitch, values = matrix.pitch if is_packed else 0, matrix.of(source)
    names = [matrix._replace(pitch=pitch).of(indices)] if indices else []
    for instruction, target, more in ((of_values, out, []), (of_indices, out_indices, names)):
        pitch = k if is_packed else -(-k // target.lanes) * target.lanes
        issuer.issue(instruction, Matrix(matrix.n_rows, k, pitch).of(target), values, *more)
