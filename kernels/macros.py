"""Steps that several A2 kernels share. The compiler pastes a macro in where it is called."""

import npulab.a2.language as T

LANES = 64  # one repeat covers 64 floats
LOWEST = -3.4028234e38  # the lowest finite float32


def summable_width(n_cols, dtype):
    """How wide a row must be for `sum_row`: in float16, whole slices of 128."""
    return T.ceildiv(n_cols, 128) * 128 if dtype == "float16" else n_cols


@T.macro
def sum_row(row_ub, row_sum):
    if str(row_ub.dtype) == "float16":  # a float16 sum covers 128 elements at most
        lanes = T.alloc_ub((1, 128), "float16")
        T.tile.fill(lanes, 0.0)
        for k in T.serial(T.ceildiv(row_ub.shape[1], 128)):
            # By keyword: the vendor's parser takes a positional slice for one element.
            T.tile.add(lanes, lanes, src1=row_ub[:, k * 128 : (k + 1) * 128])
        T.reduce_sum(lanes, row_sum, dim=-1)
    else:
        T.reduce_sum(row_ub, row_sum, dim=-1)


@T.macro
def load_as_float32(part_gm, io_ub, x_ub, pad_value=None):
    if str(io_ub.dtype) == "float32":
        T.copy(part_gm, x_ub, pad_value=pad_value)
    else:
        T.copy(part_gm, io_ub, pad_value=pad_value)
        T.tile.cast(x_ub, io_ub, "CAST_NONE", x_ub.shape[0] * x_ub.shape[1])


@T.macro
def store_rounded(y_ub, io_ub, part_gm):
    if str(io_ub.dtype) == "float32":
        T.copy(y_ub, part_gm)
    else:
        T.tile.cast(io_ub, y_ub, "CAST_RINT", y_ub.shape[0] * y_ub.shape[1])
        T.copy(io_ub, part_gm)


def piece(tile, k):
    """The k-th slice of 64 columns: what one repeat covers of each row."""
    return tile[:, k * LANES : (k + 1) * LANES]
