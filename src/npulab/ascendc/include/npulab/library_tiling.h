// The host's side of the high-level library: how much scratch a call takes, and its tiling.
#pragma once

#include <tuple>

#include "library_structs.h"
#include "platform.h"
#include "scratch_sizes.h"
#include "shapes.h"
#include "softmax_tiling.h"

namespace optiling {
using namespace AscendC::tiling;
}  // namespace optiling

namespace npulab {

using Platform = platform_ascendc::PlatformAscendC;

inline uint32_t columns_of(const ge::Shape& shape) { return shape.GetDimNum() ? shape[shape.GetDimNum() - 1] : 1; }
inline uint32_t rows_of(const ge::Shape& shape) { return shape.GetShapeSize() / std::max(columns_of(shape), 1u); }

inline void sizes(Factors factors, const ge::Shape& shape, uint32_t itemsize, uint32_t& most, uint32_t& least) {
    most = factors.most(shape.GetShapeSize(), itemsize), least = factors.least(itemsize);
}

inline void norm_sizes(const ge::Shape& shape, uint32_t itemsize, uint32_t& most, uint32_t& least) {
    least = norm_row_bytes(columns_of(shape), itemsize), most = least * rows_of(shape);
}

// A shape is [B, S, H], and a fourth length, if there is one, is H without its padding.
template <class Tiling> Tiling norm_tiling(const ge::Shape& shape) {
    size_t rank = shape.GetDimNum(), last = std::min<size_t>(rank, 3) - 1;
    return {uint32_t(rank > 2 ? shape[0] : 1), uint32_t(rank > 1 ? shape[last - 1] : 1), uint32_t(shape[last]),
            columns_of(shape)};
}

}  // namespace npulab

namespace AscendC {

using TensorShape = ge::Shape;
using TensorDataType = ge::DataType;

#define NPULAB_ROUTINE_SIZES(name, ...) \
    inline bool Get##name##MaxMinTmpSize(const TensorShape& shape, uint32_t typeSize, bool, uint32_t& maxValue, \
                                         uint32_t& minValue) { \
        return npulab::sizes(npulab::factors::name, shape, typeSize, maxValue, minValue), true; \
    } \
    inline void Get##name##MaxMinTmpSize(const npulab::Platform&, const TensorShape& shape, uint32_t typeSize, bool, \
                                         uint32_t& maxValue, uint32_t& minValue) { \
        npulab::sizes(npulab::factors::name, shape, typeSize, maxValue, minValue); \
    } \
    inline void Get##name##TmpBufferFactorSize(uint32_t typeSize, uint32_t& maxLiveNodeCount, uint32_t& extraBuf) { \
        maxLiveNodeCount = npulab::factors::name.of(typeSize), extraBuf = 0; \
    } \
    inline void Get##name##TmpBufferFactorSize(const npulab::Platform&, uint32_t typeSize, uint32_t& count, uint32_t& extraBuf) { \
        Get##name##TmpBufferFactorSize(typeSize, count, extraBuf); \
    }
NPULAB_UNARY_ROUTINES(NPULAB_ROUTINE_SIZES) NPULAB_BINARY_ROUTINES(NPULAB_ROUTINE_SIZES)
NPULAB_OTHER_ROUTINES(NPULAB_ROUTINE_SIZES)
#undef NPULAB_ROUTINE_SIZES

inline void GetPowerMaxMinTmpSize(const TensorShape& base, const TensorShape& exponent, bool, uint32_t typeSize, bool,
                                  uint32_t& maxValue, uint32_t& minValue) {
    const TensorShape& larger = base.GetShapeSize() > exponent.GetShapeSize() ? base : exponent;
    npulab::sizes(npulab::factors::Power, larger, typeSize, maxValue, minValue);
}
inline void GetPowerTmpBufferFactorSize(bool, bool, bool, uint32_t typeSize, uint32_t& count, uint32_t& extraBuf) {
    GetPowerTmpBufferFactorSize(typeSize, count, extraBuf);
}
inline void GetSwiGLUMaxMinTmpSize(const TensorShape& shape, uint32_t typeSize, uint32_t& maxValue, uint32_t& minValue, bool) {
    npulab::sizes(npulab::factors::SwiGLU, shape, typeSize, maxValue, minValue);
}
inline void GetGeluMaxMinTmpSize(const TensorShape& shape, uint32_t typeSize, uint32_t& maxValue, uint32_t& minValue) {
    npulab::sizes(npulab::factors::Gelu, shape, typeSize, maxValue, minValue);
}
inline uint32_t GetGeluMinTmpSize(const TensorShape&, uint32_t typeSize) { return npulab::factors::Gelu.least(typeSize); }
inline uint32_t GetGeluMaxTmpSize(const TensorShape& shape, uint32_t typeSize) {
    return npulab::factors::Gelu.most(shape.GetShapeSize(), typeSize);
}

// These calls use no scratch here. Whatever else they are given, the two sizes come last.
#define NPULAB_NO_SCRATCH(name) \
    template <class... Arguments> bool name(Arguments&&... arguments) { \
        auto given = std::forward_as_tuple(arguments...); \
        std::get<sizeof...(arguments) - 2>(given) = std::get<sizeof...(arguments) - 1>(given) = 0; \
        return true; \
    }
NPULAB_NO_SCRATCH(GetSiluTmpSize) NPULAB_NO_SCRATCH(GetSwishTmpSize) NPULAB_NO_SCRATCH(GetCumSumMaxMinTmpSize)
NPULAB_NO_SCRATCH(GetArangeMaxMinTmpSize) NPULAB_NO_SCRATCH(GetArithProgressionMaxMinTmpSize)
NPULAB_NO_SCRATCH(GetSelectMaxMinTmpSize) NPULAB_NO_SCRATCH(GetSelectWithBytesMaskMaxMinTmpSize)
NPULAB_NO_SCRATCH(GetDropOutMaxMinTmpSize) NPULAB_NO_SCRATCH(GetTopKMaxMinTmpSize)
NPULAB_NO_SCRATCH(GetPadMaxMinTmpSize) NPULAB_NO_SCRATCH(GetUnPadMaxMinTmpSize)
NPULAB_NO_SCRATCH(GetAscendQuantMaxMinTmpSize) NPULAB_NO_SCRATCH(GetAscendDequantMaxMinTmpSize)
NPULAB_NO_SCRATCH(GetAscendAntiQuantMaxMinTmpSize) NPULAB_NO_SCRATCH(GetSortMaxMinTmpSize)
#undef NPULAB_NO_SCRATCH

inline void PadTilingFunc(const TensorShape& shape, const TensorShape& origin, uint32_t, uint32_t, ::PadTiling& tiling) {
    tiling = {npulab::rows_of(shape), npulab::columns_of(shape), npulab::columns_of(origin)};
}
inline void UnPadTilingFunc(const TensorShape& shape, uint32_t, uint32_t, ::UnPadTiling& tiling) {
    tiling = {npulab::rows_of(shape), npulab::columns_of(shape)};
}
inline bool TopKTilingFunc(const npulab::Platform&, int32_t inner, int32_t, int32_t k, uint32_t, bool, TopKMode, bool,
                           ::TopkTiling&) {
    return inner % 32 == 0 && 0 < k && k <= inner;
}

enum class SortType { RADIX_SORT, MERGE_SORT };
struct SortConfig { SortType type = SortType::RADIX_SORT; bool isDescend = false, hasSrcIndex = false, hasDstIndex = false; };
inline uint32_t GetSortTmpSize(const npulab::Platform&, uint32_t count, uint32_t) { return 8 * count; }
inline uint32_t GetConcatTmpSize(const npulab::Platform&, uint32_t, uint32_t) { return 0; }

#define NPULAB_REDUCTION_SIZES(name, adds) \
    inline void Get##name##MaxMinTmpSize(const TensorShape& shape, TensorDataType type, ReducePattern pattern, bool, \
                                         bool isReuseSource, uint32_t& maxValue, uint32_t& minValue) { \
        uint32_t bytes = npulab::reduction_bytes(npulab::rows_of(shape), npulab::columns_of(shape), \
                                                 ge::GetSizeByDataType(type), pattern == ReducePattern::AR, adds); \
        maxValue = minValue = isReuseSource ? 0 : bytes; \
    }
NPULAB_REDUCTION_SIZES(ReduceSum, true) NPULAB_REDUCTION_SIZES(ReduceMean, true) NPULAB_REDUCTION_SIZES(ReduceProd, true)
NPULAB_REDUCTION_SIZES(ReduceMax, false) NPULAB_REDUCTION_SIZES(ReduceMin, false)
NPULAB_REDUCTION_SIZES(ReduceAny, false) NPULAB_REDUCTION_SIZES(ReduceAll, false)
#undef NPULAB_REDUCTION_SIZES

inline void GetSumMaxMinTmpSize(uint32_t n, uint32_t typeSize, bool, uint32_t& maxSize, uint32_t& minSize) {
    maxSize = minSize = npulab::partial_sums_bytes(n, typeSize);
}
inline void GetMeanMaxMinTmpSize(uint32_t n, uint32_t, uint32_t accTypeSize, bool, uint32_t& maxSize, uint32_t& minSize) {
    maxSize = minSize = npulab::partial_sums_bytes(n, accTypeSize);
}
inline void GetBroadCastMaxMinTmpSize(const npulab::Platform&, const TensorShape& src, const TensorShape&, uint32_t, bool,
                                      uint32_t& maxValue, uint32_t& minValue) {
    maxValue = minValue = npulab::broadcast_bytes(src.GetDimNum() == 2 && src[1] == 1);
}

inline void GetLayerNormMaxMinTmpSize(const TensorShape& shape, uint32_t typeSize, bool, uint32_t& maxValue, uint32_t& minValue) {
    auto tiling = npulab::norm_tiling<::LayerNormTiling>(shape);
    npulab::norm_sizes({tiling.bLength, tiling.sLength, tiling.hLength}, typeSize, maxValue, minValue);
}
inline void GetLayerNormNDTilingInfo(const TensorShape& shape, uint32_t, uint32_t, bool, ::LayerNormTiling& tiling) {
    tiling = npulab::norm_tiling<::LayerNormTiling>(shape);
    tiling.meanVarSize = tiling.bLength * tiling.sLength;
    tiling.inputXSize = tiling.meanVarSize * tiling.hLength;
    tiling.lastDimValueBack = 1.0f / tiling.originalHLength;
}
inline void GetLayerNormMaxMinTmpSize(const TensorShape& shape, uint32_t typeSize, bool, bool, bool, uint32_t& maxValue,
                                      uint32_t& minValue) {
    npulab::norm_sizes({npulab::rows_of(shape), (npulab::columns_of(shape) + 15) / 16 * 16}, typeSize, maxValue, minValue);
}
inline void GetNormalizeMaxMinTmpSize(const TensorShape& shape, uint32_t, uint32_t typeSize, bool, bool, bool,
                                      uint32_t& maxValue, uint32_t& minValue) {
    GetLayerNormMaxMinTmpSize(shape, typeSize, false, true, false, maxValue, minValue);
}
inline void GetLayerNormNDTilingInfo(const TensorShape& shape, uint32_t, uint32_t, bool, bool, ::LayerNormSeparateTiling& tiling) {
    tiling = {npulab::rows_of(shape), npulab::columns_of(shape)};
}
inline constexpr auto GetLayerNormNDTillingInfo = [](auto&&... arguments) { GetLayerNormNDTilingInfo(arguments...); };
inline bool GetDeepNormMaxMinTmpSize(const TensorShape& shape, uint32_t typeSize, bool, bool, uint32_t& maxValue,
                                     uint32_t& minValue) {
    return npulab::norm_sizes(shape, typeSize, maxValue, minValue), true;
}
inline bool GetDeepNormTilingInfo(const TensorShape& shape, const TensorShape& origin, uint32_t stackBufferSize,
                                  uint32_t typeSize, bool, bool, ::DeepNormTiling& tiling) {
    GetLayerNormNDTilingInfo({shape[0], shape[1], shape[2], origin[2]}, stackBufferSize, typeSize, false, tiling);
    return stackBufferSize >= npulab::norm_row_bytes(tiling.hLength, typeSize);
}
inline bool GetRmsNormMaxMinTmpSize(const TensorShape& shape, uint32_t typeSize, uint32_t& maxValue, uint32_t& minValue,
                                    bool = false) {
    return npulab::norm_sizes(shape, typeSize, maxValue, minValue), true;
}
inline bool GetRmsNormTilingInfo(const TensorShape& shape, const TensorShape& origin, uint32_t stackBufferByteSize,
                                 uint32_t typeSize, ::RmsNormTiling& tiling, bool = false) {
    tiling = npulab::norm_tiling<::RmsNormTiling>(shape);
    tiling.originalHLength = npulab::columns_of(origin);
    tiling.reciprocalOfHLength = 1.0f / tiling.originalHLength;
    return stackBufferByteSize >= npulab::norm_row_bytes(tiling.hLength, typeSize);
}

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
NPULAB_SOFTMAX_SIZES(LogSoftMax, 2) NPULAB_SOFTMAX_SIZES(SoftMaxFlashV2, dataTypeSize)
#undef NPULAB_SOFTMAX_SIZES

inline void SoftMaxTilingFunc(const TensorShape& shape, uint32_t dataTypeSize, uint32_t localWorkSpaceSize,
                              ::SoftMaxTiling& tiling) {
    tiling = npulab::softmax_tiling(npulab::rows_of(shape), npulab::columns_of(shape), 2, dataTypeSize, localWorkSpaceSize);
}
inline constexpr auto LogSoftMaxTilingFunc = SoftMaxTilingFunc;
inline void SoftMaxFlashTilingFunc(const TensorShape& shape, uint32_t dataTypeSize, uint32_t localWorkSpaceSize,
                                   ::SoftMaxTiling& tiling, bool = false) {
    SoftMaxTilingFunc(shape, dataTypeSize, localWorkSpaceSize, tiling);
}
inline uint32_t GetSoftMaxGradMinTmpSize(const TensorShape& shape, uint32_t dataTypeSize, bool, bool) {
    return npulab::gradient_row_bytes(npulab::columns_of(shape), dataTypeSize);
}
inline uint32_t GetSoftMaxGradMaxTmpSize(const TensorShape& shape, uint32_t dataTypeSize, bool, bool) {
    return npulab::rows_of(shape) * GetSoftMaxGradMinTmpSize(shape, dataTypeSize, false, false);
}
inline void SoftMaxGradTilingFunc(const TensorShape& shape, uint32_t dataTypeSize, uint32_t localWorkSpaceSize,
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
