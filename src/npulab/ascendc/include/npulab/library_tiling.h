// The host's side of the high-level library: how much scratch a call takes, and its tiling.
#pragma once

#include "shapes.h"
#include "softmax_tiling.h"

namespace optiling {
using AscendC::tiling::LogSoftMaxTiling;
using AscendC::tiling::SoftMaxTiling;
}  // namespace optiling

namespace npulab {

inline uint32_t columns_of(const ge::Shape& shape) { return shape.GetDimNum() ? shape[shape.GetDimNum() - 1] : 1; }
inline uint32_t rows_of(const ge::Shape& shape) { return shape.GetShapeSize() / std::max(columns_of(shape), 1u); }

}  // namespace npulab

namespace AscendC {

using TensorShape = ge::Shape;
using TensorDataType = ge::DataType;

// Where a size is that of the statistics, the data may still be half.
#define NPULAB_SOFTMAX_SIZES(name, itemsize) \
    inline uint32_t Get##name##MinTmpSize(const TensorShape& shape, uint32_t dataTypeSize, uint32_t = 0, \
                                          bool = false, bool = false, bool isFlashOutputBrc = false) { \
        uint32_t rows = isFlashOutputBrc ? std::min(16u, npulab::rows_of(shape)) : 1; \
        return rows * npulab::softmax_row_bytes(npulab::columns_of(shape), itemsize); \
    } \
    inline uint32_t Get##name##MaxTmpSize(const TensorShape& shape, uint32_t dataTypeSize, uint32_t = 0, \
                                          bool = false, bool = false, bool = false) { \
        return npulab::rows_of(shape) * Get##name##MinTmpSize(shape, dataTypeSize); \
    }
NPULAB_SOFTMAX_SIZES(SoftMax, 2) NPULAB_SOFTMAX_SIZES(SoftMaxFlash, 2)
NPULAB_SOFTMAX_SIZES(SoftMaxFlashV2, dataTypeSize)
#undef NPULAB_SOFTMAX_SIZES

inline void SoftMaxTilingFunc(const TensorShape& shape, uint32_t dataTypeSize, uint32_t localWorkSpaceSize,
                              ::SoftMaxTiling& tiling) {
    tiling = npulab::softmax_tiling(npulab::rows_of(shape), npulab::columns_of(shape), 2, dataTypeSize, localWorkSpaceSize);
}
inline void SoftMaxFlashTilingFunc(const TensorShape& shape, uint32_t dataTypeSize, uint32_t localWorkSpaceSize,
                                   ::SoftMaxTiling& tiling, bool = false) {
    SoftMaxTilingFunc(shape, dataTypeSize, localWorkSpaceSize, tiling);
}
inline void SoftMaxFlashV2TilingFunc(const TensorShape& shape, uint32_t dataTypeSize1, uint32_t dataTypeSize2,
                                     uint32_t localWorkSpaceSize, ::SoftMaxTiling& tiling, bool, bool = false,
                                     bool = false) {
    tiling = npulab::softmax_tiling(npulab::rows_of(shape), npulab::columns_of(shape), dataTypeSize1, dataTypeSize2,
                                    localWorkSpaceSize);
}

}  // namespace AscendC
