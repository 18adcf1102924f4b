// How much scratch the library's calls take. The host and the kernel share it.
// The reference gives the functions that report these sizes, and no figures: ours are assumptions.
#pragma once

#include <cstdint>

// For the calls that work lane by lane: the bytes of scratch for each byte of the source, in half
// and in float. The least scratch is that for one repeat.
#define NPULAB_UNARY_ROUTINES(each) \
    each(Sigmoid, 1, 1) each(Tanh, 4, 1) each(Sinh, 4, 1) each(Cosh, 6, 2) each(Sin, 2, 2) each(Cos, 2, 2) \
    each(Tan, 10, 4) each(Asin, 6, 2) each(Acos, 6, 2) each(Atan, 12, 5) each(Asinh, 3, 3) each(Acosh, 2, 2) \
    each(Atanh, 4, 1) each(Erf, 8, 3) each(Erfc, 12, 5) each(Lgamma, 8, 4) each(Digamma, 8, 4) \
    each(Log, 0, 0) each(Log2, 2, 0) each(Log10, 0, 0) each(Sign, 3, 3) each(Floor, 2, 0) each(Ceil, 2, 0) \
    each(Round, 1, 0) each(Rint, 1, 0) each(Trunc, 2, 0) each(Frac, 4, 0)
#define NPULAB_BINARY_ROUTINES(each) \
    each(Power, 2, 2) each(Fmod, 8, 3) each(Xor, 1, 1) each(GeGLU, 4, 0) each(ReGlu, 6, 0)
#define NPULAB_OTHER_ROUTINES(each) \
    each(Gelu, 2, 2) each(SwiGLU, 6, 0) each(Clamp, 0, 0) each(Exp, 0, 0) each(Axpy, 0, 0) each(Silu, 0, 0)

namespace npulab {

struct Factors {
    uint32_t of_half, of_float;
    constexpr uint32_t of(uint32_t itemsize) const { return itemsize == 2 ? of_half : of_float; }
    constexpr uint32_t least(uint32_t itemsize) const { return 256 * of(itemsize); }
    constexpr uint64_t most(uint64_t count, uint32_t itemsize) const {
        return (count * itemsize < 256 ? 256 : count * itemsize) * of(itemsize);
    }
};

namespace factors {
#define NPULAB_FACTORS(name, of_half, of_float) constexpr Factors name{of_half, of_float};
NPULAB_UNARY_ROUTINES(NPULAB_FACTORS) NPULAB_BINARY_ROUTINES(NPULAB_FACTORS) NPULAB_OTHER_ROUTINES(NPULAB_FACTORS)
#undef NPULAB_FACTORS
}  // namespace factors

// A reduction first folds the far part of its axis onto the near part, in the scratch.
constexpr uint32_t reduction_bytes(uint32_t rows, uint32_t columns, uint32_t itemsize, bool along_rows, bool adds) {
    uint32_t kept = 1, row_bytes = (columns * itemsize + 31) / 32 * 32;
    while (2 * kept < (along_rows ? columns : rows)) kept *= 2;
    if (!along_rows) return rows > 2 ? kept * row_bytes : 0;
    return row_bytes <= 256 ? 0 : rows * (adds ? kept * itemsize : 256);
}

// Sum and Mean keep one partial sum for each repeat of a row.
constexpr uint32_t partial_sums_bytes(uint32_t count, uint32_t itemsize) {
    uint32_t repeats = (count * itemsize + 255) / 256;
    return repeats > 1 ? (repeats * itemsize + 31) / 32 * 32 : 0;
}

// Along a row, each value is first spread over a block.
constexpr uint32_t broadcast_bytes(bool along_rows) { return along_rows ? 256 : 0; }

// One row of a norm: its squares, the row in float32 if it is half, and two statistics.
constexpr uint32_t norm_row_bytes(uint32_t columns, uint32_t itemsize) {
    return (itemsize == 2 ? 8 : 4) * columns + 128;
}

}  // namespace npulab
