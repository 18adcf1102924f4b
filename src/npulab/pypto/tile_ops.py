"""Operations on whole tiles. The destination comes first, and its valid shape sets the extent."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from npulab.diagnostics.catalogue import Text
from npulab.ir.dtypes import DTYPES
from npulab.ir.hardware import Pipe
from npulab.ir.steps import Instruction, View
from npulab.ir.tiles import Tile
from npulab.isa import arithmetic, moves
from npulab.isa.chips import A950
from npulab.isa.reductions import POSITIONS, REDUCTIONS
from npulab.pypto.builder import outside_threads, refuse
from npulab.pypto.declarations import DataType, FillPadMode, RoundMode, TilePad
from npulab.pypto.emitting import emit_op
from npulab.pypto.numbers import all_of, convert, describe, is_float
from npulab.pypto.slots import strides_of, window
from npulab.pypto.tiles import TileValue, as_tile
from npulab.runtime.naming import named
from npulab.runtime.unroll import Unroller

Operation = Callable[..., None]


BINARY = {
    "add": arithmetic.ADD,
    "sub": arithmetic.SUB,
    "mul": arithmetic.MUL,
    "div": arithmetic.DIV,
    "max": arithmetic.MAX,
    "min": arithmetic.MIN,
}


def tiles_of(name: str, *operands: Any, same_dtype: bool = True) -> list[TileValue]:
    outside_threads(name)
    tiles = [
        as_tile(each, Text("what.numbered-argument", number=i + 1, name=name))
        for i, each in enumerate(operands)
    ]
    if same_dtype and len({tile.dtype for tile in tiles}) > 1:
        kinds = all_of(dict.fromkeys(str(tile.dtype) for tile in tiles))
        refuse("tile-dtypes-differ", name=name, kinds=kinds)
    return tiles


def _elementwise(name: str, instruction: Instruction, out: Any, *sources: Any) -> None:
    """The first source is a tile, if the instruction reads any; later ones may be numbers."""
    first = 0 if instruction is moves.DUPLICATE else 1
    given = [*sources[:first], *(each for each in sources[first:] if isinstance(each, TileValue))]
    out, *tiles = tiles_of(name, out, *given)
    if out.dtype not in instruction.types_on(A950):
        refuse("tile-needs-floats", name=name, dtype=out.dtype)
    for tile in tiles:
        if any(n == 1 < most for n, most in zip(tile.shape, out.shape, strict=True)):
            refuse("no-broadcast", name=name, tile=describe(tile), out=describe(out))
    if len(tiles) < len(sources) and first:
        instruction = arithmetic.with_scalar(instruction)
    operands = [
        each if isinstance(each, TileValue) else convert(each, str(out.dtype)) for each in sources
    ]
    emit_op(name, Pipe.V, partial(_lower_elementwise, instruction), out, *operands, n_written=1)


def _operand(source: Any, out: Tile) -> Any:
    if isinstance(source, Tile):
        return window(source, out.extent)
    return scalar_operand(source, out, rank=2)


def scalar_operand(source: Any, out: Tile, rank: int) -> Any:
    """A number, in the form in which an instruction that writes `out` takes it."""
    if isinstance(source, View):
        return source.reshaped((1,) * rank, (0,) * rank)
    return source if isinstance(source, str) else np.asarray(source, DTYPES[out.buffer.dtype])[()]


def _lower_elementwise(instruction: Instruction, core: Unroller, out: Tile, *sources: Any) -> None:
    core.issue(instruction, window(out), *(_operand(source, out) for source in sources))


def _unary(name: str, instruction: Instruction) -> Operation:
    doc = f"`out = {name}(src)`, element by element."
    return named(lambda out, src: _elementwise(name, instruction, out, src), name, doc)


def _binary(name: str, instruction: Instruction) -> Operation:
    doc = f"`out = {name}(lhs, rhs)`, element by element. `rhs` is a tile or a number."
    return named(lambda out, lhs, rhs: _elementwise(name, instruction, out, lhs, rhs), name, doc)


def _axis(dim: Any) -> int:
    if dim not in (0, 1):
        refuse("no-such-dim", dim=describe(dim))
    return -1 if dim == 0 else -2


def _check_statistic(name: str, statistic: TileValue, tile: TileValue, axis: int) -> None:
    kept = 0 if axis == -1 else 1
    if statistic.shape[kept] < tile.shape[kept]:
        fields = {"name": name, "tile": describe(tile), "given": describe(statistic)}
        if axis == -1:
            refuse("one-value-a-row", rows=tile.shape[0], **fields)
        refuse("one-value-a-column", columns=tile.shape[1], **fields)


def _reduce(name: str, kind: str, out: Any, src: Any, tmp: Any, dim: Any) -> None:
    finds_index = kind.startswith("arg")
    out, src = tiles_of(name, out, src, same_dtype=not finds_index)
    tmp, axis = as_tile(tmp, Text("what.scratch", name=name)), _axis(dim)
    if finds_index:
        _check_holds_indices(name, out)
    instruction = (POSITIONS if finds_index else REDUCTIONS)[kind, axis]
    _check_statistic(name, out, src, axis)

    def lower(core: Unroller, result: Tile, source: Tile, _: Tile) -> None:
        rows, columns = source.extent
        if source.size:
            extent = (rows, 1) if axis == -1 else (1, columns)
            core.issue(instruction, window(result, extent), window(source))

    emit_op(name, Pipe.V, lower, out, src, tmp)


def sum(out: Any, src: Any, tmp: Any, *, dim: int = 0) -> None:
    """Sum each row into a [rows, 1] tile; with `dim=1`, each column. `tmp` is scratch."""
    _reduce("sum", "sum", out, src, tmp, dim)


def argmax(out: Any, src: Any, tmp: Any, *, dim: int = 0) -> None:
    """Where each row's largest element is; with `dim=1`, each column's. `tmp` is scratch."""
    _reduce("argmax", "argmax", out, src, tmp, dim)


def argmin(out: Any, src: Any, tmp: Any, *, dim: int = 0) -> None:
    """Where each row's smallest element is; with `dim=1`, each column's. `tmp` is scratch."""
    _reduce("argmin", "argmin", out, src, tmp, dim)


def _check_holds_indices(name: str, out: TileValue) -> None:
    if out.dtype not in (DataType.INT32, DataType.UINT32):
        refuse("indices-need-int32", name=name, out=describe(out))


def fill_index(out: Any, start: Any) -> None:
    """Count up from `start`, along a tile's first row."""
    (out,) = tiles_of("fill_index", out)
    _check_holds_indices("fill_index", out)

    def lower(core: Unroller, result: Tile, first: Any) -> None:
        row = window(result, (1, result.extent[1]))
        core.issue(arithmetic.COUNT_UP, row, scalar_operand(first, result, rank=2))

    emit_op("fill_index", Pipe.V, lower, out, convert(start, str(out.dtype)))


def transpose(out: Any, src: Any) -> None:
    """Swap rows and columns, into another tile."""
    out, src = tiles_of("transpose", out, src)
    if out.shape != src.shape[::-1] or (len(out.slots) == 1 and out.slots == src.slots):
        refuse("tile-transpose-shape", out=describe(out), tile=describe(src))

    def lower(core: Unroller, result: Tile, source: Tile) -> None:
        turned = source.view(source.extent[::-1], strides_of(source.buffer, source.shape)[::-1])
        core.issue(moves.TRANSPOSE, window(result, turned.shape), turned)

    emit_op("transpose", Pipe.V, lower, out, src)


def xor(out: Any, lhs: Any, rhs: Any, tmp: Any) -> None:
    """`out = lhs ^ rhs`. `tmp` is scratch."""
    out, *_ = tiles_of("xor", out, lhs, rhs, tmp)
    if is_float(out.dtype):
        refuse("integer-operator", dtype=out.dtype)
    _elementwise("xor", arithmetic.XOR, out, lhs, rhs)


def _extreme(name: str, kind: str) -> Operation:
    def operation(out: Any, lhs: Any, rhs: Any, *, dim: int | None = None) -> None:
        if dim is None:
            _elementwise(name, BINARY[kind], out, lhs, rhs)
        else:
            _reduce(name, kind, out, lhs, rhs, dim)

    doc = f"The {name} of two operands; or with `dim=0`, of each row of `lhs`, `rhs` being scratch."
    return named(operation, name, doc)


def _expand(kind: str) -> Operation:
    name = f"expand_{kind}"

    def operation(out: Any, src: Any, scalar: Any, *, dim: int = 0) -> None:
        out, src, scalar = tiles_of(name, out, src, scalar)
        axis = _axis(dim)
        _check_statistic(name, scalar, out, axis)

        def lower(core: Unroller, result: Tile, source: Tile, statistic: Tile) -> None:
            down, across = strides_of(statistic.buffer, statistic.shape)
            spread = statistic.view(result.extent, (down, 0) if axis == -1 else (0, across))
            core.issue(BINARY[kind], window(result), window(source, result.extent), spread)

        emit_op(name, Pipe.V, lower, out, src, scalar)

    doc = f"`out = {kind}(src, scalar)`, with one value of `scalar` a row; or a column, if `dim=1`."
    return named(operation, name, doc)


def cast(out: Any, src: Any, *, mode: RoundMode = RoundMode.CAST_ROUND) -> None:
    """Convert to the dtype of `out`. The default mode rounds ties away from zero."""
    out, src = tiles_of("cast", out, src, same_dtype=False)
    if not isinstance(mode, RoundMode):
        refuse("no-such-round-mode", mode=describe(mode))
    lower = partial(_lower_elementwise, arithmetic.CAST)
    emit_op("cast", Pipe.V, lower, out, src, mode.name, n_written=1)


def expands(out: Any, scalar: Any) -> None:
    """Fill a tile with one number."""
    _elementwise("expands", moves.DUPLICATE, out, scalar)


def fillpad(out: Any, src: Any, *, mode: FillPadMode = FillPadMode.NORMAL) -> None:
    """Copy the valid part of `src`, and fill the rest of `out` with its type's `pad`."""
    out, src = tiles_of("fillpad", out, src)
    dtype = DTYPES[out.dtype]
    limits = (
        (-np.inf, np.inf) if is_float(out.dtype) else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    )
    pads = {TilePad.zero: 0, TilePad.min: limits[0], TilePad.max: limits[1]}
    if out.type.pad not in pads:
        refuse("no-pad-value")
    pad = dtype.type(pads[out.type.pad])

    def lower(core: Unroller, result: Tile, source: Tile) -> None:
        (rows, columns), (height, width) = source.extent, result.shape
        strides = strides_of(result.buffer, result.shape)
        core.issue(moves.COPY, window(result, source.extent), window(source))
        core.issue(
            moves.FILL_PAD, result.view((rows, width - columns), strides, columns * strides[1]), pad
        )
        core.issue(
            moves.FILL_PAD, result.view((height - rows, width), strides, rows * strides[0]), pad
        )

    emit_op("fillpad", Pipe.V, lower, out, src)


def _fused(name: str, doc: str, order: Sequence[int]) -> Operation:
    def operation(out: Any, lhs: Any, rhs: Any) -> None:
        _elementwise(name, arithmetic.MUL_ADD, out, *((out, lhs, rhs)[index] for index in order))

    return named(operation, name, doc)


OPERATIONS: dict[str, Operation] = {
    "neg": _unary("neg", arithmetic.NEG),
    "abs": _unary("abs", arithmetic.ABS),
    "exp": _unary("exp", arithmetic.EXP),
    "log": _unary("log", arithmetic.LN),
    "sqrt": _unary("sqrt", arithmetic.SQRT),
    "rsqrt": _unary("rsqrt", arithmetic.RSQRT),
    "recip": _unary("recip", arithmetic.RECIPROCAL),
    "relu": _unary("relu", arithmetic.RELU),
    "move": _unary("move", moves.COPY),
    **{name: _binary(name, BINARY[name]) for name in ("add", "sub", "mul", "div")},
    "and_": _binary("and_", arithmetic.AND),
    "shl": _binary("shl", arithmetic.SHIFT_LEFT),
    "shr": _binary("shr", arithmetic.SHIFT_RIGHT),
    "add_relu": _binary("add_relu", arithmetic.ADD_RELU),
    "sub_relu": _binary("sub_relu", arithmetic.SUB_RELU),
    "axpy": _fused("axpy", "`out += lhs * rhs`, where `rhs` is a number.", (1, 2, 0)),
    "mul_add_dst": _fused("mul_add_dst", "`out += lhs * rhs`.", (1, 2, 0)),
    "fused_mul_add": _fused("fused_mul_add", "`out = lhs * out + rhs`.", (1, 0, 2)),
    "maximum": _extreme("maximum", "max"),
    "minimum": _extreme("minimum", "min"),
    **{f"expand_{kind}": _expand(kind) for kind in BINARY},
    **{each.__name__: each for each in (sum, cast, expands, fillpad)},
    **{each.__name__: each for each in (argmax, argmin, fill_index, transpose, xor)},
}
# The older spellings, which are the names of the operations in PyPTO's own IR.
for _prefix, _dim in (("row", 0), ("col", 1)):
    for _old, _new in (("max", "maximum"), ("min", "minimum"), ("sum", "sum")):
        OPERATIONS[f"{_prefix}_{_old}"] = partial(OPERATIONS[_new], dim=_dim)
    for _old in BINARY:
        OPERATIONS[f"{_prefix}_expand_{_old}"] = partial(OPERATIONS[f"expand_{_old}"], dim=_dim)
for _old, _new in zip(BINARY, ("add", "sub", "mul", "div", "maximum", "minimum"), strict=True):
    OPERATIONS[f"{_old}s"] = OPERATIONS[_new]
