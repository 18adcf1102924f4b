// How the softmax calls split their rows to fit their scratch. The host and the kernel share it.
#pragma once

#include <cstdint>

namespace AscendC::tiling {

#define NPULAB_TILING_FIELD(name) \
    uint32_t name = 0; \
    constexpr uint32_t get_##name() const { return name; } \
    constexpr void set_##name(uint32_t value) { name = value; }
#define NPULAB_SOFTMAX_FIELDS \
    NPULAB_TILING_FIELD(srcM) NPULAB_TILING_FIELD(srcK) NPULAB_TILING_FIELD(srcSize) \
    NPULAB_TILING_FIELD(outMaxM) NPULAB_TILING_FIELD(outMaxK) NPULAB_TILING_FIELD(outMaxSize) \
    NPULAB_TILING_FIELD(splitM) NPULAB_TILING_FIELD(splitK) NPULAB_TILING_FIELD(splitSize) \
    NPULAB_TILING_FIELD(reduceM) NPULAB_TILING_FIELD(reduceK) NPULAB_TILING_FIELD(reduceSize) \
    NPULAB_TILING_FIELD(rangeM) NPULAB_TILING_FIELD(tailM) NPULAB_TILING_FIELD(tailSplitSize) \
    NPULAB_TILING_FIELD(tailReduceSize)
struct SoftMaxTiling { NPULAB_SOFTMAX_FIELDS };
using LogSoftMaxTiling = SoftMaxTiling;
#undef NPULAB_SOFTMAX_FIELDS

}  // namespace AscendC::tiling
using AscendC::tiling::LogSoftMaxTiling;
using AscendC::tiling::SoftMaxTiling;

namespace npulab {

// The scratch for one row: a repeat, a block, and for half the row itself in float32.
constexpr uint32_t softmax_row_bytes(uint32_t columns, uint32_t itemsize) {
    return 256 + 32 + (itemsize == 2 ? 4 * columns : 0);
}

// SoftmaxGrad keeps the products too, and has two sources.
constexpr uint32_t gradient_row_bytes(uint32_t columns, uint32_t itemsize) {
    return 64 + (itemsize == 2 ? 12 : 4) * columns;
}

constexpr SoftMaxTiling softmax_tiling(uint32_t rows, uint32_t columns, uint32_t itemsize,
                                       uint32_t statistic_size, uint32_t scratch_bytes) {
    uint32_t lanes = 32 / statistic_size, fit = scratch_bytes / softmax_row_bytes(columns, itemsize);
    uint32_t split = fit >= rows ? rows : fit >= 8 ? fit / 8 * 8 : fit;
    split = split ? split : 1;
    uint32_t tail = rows % split;
    return {rows, columns, rows * columns, rows, lanes, rows * lanes, split, columns, split * columns,
            split, lanes, split * lanes, rows / split, tail, tail * columns, tail * lanes};
}

constexpr bool is_basic_block(uint32_t rows, uint32_t columns, uint32_t itemsize) {
    return rows % 8 == 0 && columns % 64 == 0 && columns * itemsize >= 256 && columns < 2048;
}

}  // namespace npulab

namespace AscendC {

struct SoftMaxShapeInfo {
    uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0;
};

constexpr bool IsBasicBlockInSoftMax(const ::SoftMaxTiling& tiling, uint32_t dataTypeSize = 2) {
    return tiling.tailM % 8 == 0 && npulab::is_basic_block(tiling.splitM, tiling.splitK, dataTypeSize);
}

}  // namespace AscendC
