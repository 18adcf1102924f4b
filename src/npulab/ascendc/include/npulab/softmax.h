// SoftMax, SimpleSoftMax, SoftmaxFlash and SoftmaxFlashV2.
// `T` is the data's type, and `S` the statistics': the same, or float where `T` is half.
#pragma once

#include "scratch.h"
#include "softmax_tiling.h"
#include "vector.h"

namespace AscendC {

enum class SoftmaxMode { SOFTMAX_NORMAL, SOFTMAX_OUTPUT_WITHOUT_BRC };
struct SoftmaxConfig {
    bool isCheckTiling = true;
    uint32_t oriSrcM = 0, oriSrcK = 0;
    SoftmaxMode mode = SoftmaxMode::SOFTMAX_NORMAL;
};
inline constexpr SoftmaxConfig SOFTMAX_DEFAULT_CFG{};

constexpr ::SoftMaxTiling SoftMaxFlashV2TilingFunc(const SoftMaxShapeInfo& shape, uint32_t dataTypeSize1,
                                                   uint32_t dataTypeSize2, uint32_t localWorkSpaceSize,
                                                   bool = false, bool = false, bool = false, bool = false) {
    return npulab::softmax_tiling(shape.srcM, shape.srcK, dataTypeSize1, dataTypeSize2, localWorkSpaceSize);
}

}  // namespace AscendC

namespace npulab {

// What a softmax call is told, apart from its tensors. `calls/softmax.py` has the same fields.
struct SoftmaxPlan {
    template <class T>
    SoftmaxPlan(const AscendC::LocalTensor<T>& src, const SoftMaxTiling& tiling, AscendC::SoftMaxShapeInfo given,
                bool basic, bool nz = false, const AscendC::SoftmaxConfig& config = {})
        : shape(given), basic(basic && !config.oriSrcK), nz(nz),
          compact(config.mode == AscendC::SoftmaxMode::SOFTMAX_OUTPUT_WITHOUT_BRC) {
        if (config.oriSrcM && config.oriSrcK) {
            uint32_t padded = whole_blocks(config.oriSrcK * sizeof(T)) / sizeof(T);
            shape = {config.oriSrcM, padded, config.oriSrcM, config.oriSrcK};
        }
        if (AscendC::ShapeInfo own = src.GetShapeInfo(); own.shapeDim && !(shape.srcM && shape.srcK)) {
            uint32_t rows = 1, columns = own.shape[own.shapeDim - 1];
            for (int axis = 0; axis + 1 < own.shapeDim; ++axis) rows *= own.shape[axis];
            shape = {rows, columns, rows, own.originalShapeDim ? own.originalShape[own.originalShapeDim - 1] : columns};
        }
        if (!shape.srcM || !shape.srcK) shape = {tiling.srcM, tiling.srcK, tiling.srcM, tiling.srcK};
        // A tiling for another shape is worked out again.
        split = tiling.srcM == shape.srcM && tiling.srcK == shape.srcK ? tiling.splitM : 0;
        row_bytes = softmax_row_bytes(shape.srcK, sizeof(T));
        suits_basic = is_basic_block(shape.srcM, shape.srcK, sizeof(T));
    }
    AscendC::SoftMaxShapeInfo shape;
    uint32_t split, row_bytes;
    bool basic, suits_basic, nz, compact;
    NPULAB_FIELDS(SoftmaxPlan, it.shape.srcM, it.shape.srcK, it.shape.oriSrcK, it.split, it.row_bytes,
                  it.basic && !it.suits_basic, it.nz, it.compact)
};

template <class... Operands>
void softmax(const char* name, Site at, Scratch scratch, const SoftmaxPlan& plan, const Operands&... operands) {
    uint64_t rows = plan.split && !plan.compact ? plan.split : plan.shape.srcM;
    record(name, at, scratch.up_to(rows * plan.row_bytes, at), plan, operands...);
}

template <class T, class S>
using IfStatistics = std::enable_if_t<std::is_same_v<T, S> || (std::is_same_v<T, half> && std::is_same_v<S, float>)>;

}  // namespace npulab

namespace AscendC {

#define NPULAB_SOFTMAX_OPTIONS \
    bool isReuseSource = false, bool isBasicBlock = false, bool isDataFormatNZ = false, \
    const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG, class S
#define NPULAB_SOFTMAX_PLAN {src, tiling, shape, isBasicBlock, isDataFormatNZ, config}

#define NPULAB_SOFTMAX(name, shared, scratch) \
    template <class T, NPULAB_SOFTMAX_OPTIONS> npulab::IfStatistics<T, S> \
    name(const LocalTensor<T>& dst, const LocalTensor<S>& sum, const LocalTensor<S>& max, \
         const LocalTensor<T>& src, shared() const ::SoftMaxTiling& tiling, \
         const SoftMaxShapeInfo& shape = {}, NPULAB_AT) { \
        npulab::softmax(#name, at, scratch, NPULAB_SOFTMAX_PLAN, dst, src, sum, max); \
    }
NPULAB_EITHER_SCRATCH(NPULAB_SOFTMAX, SoftMax)
NPULAB_EITHER_SCRATCH(NPULAB_SOFTMAX, SimpleSoftMax)
NPULAB_EITHER_SCRATCH(NPULAB_SOFTMAX, LogSoftMax)

#define NPULAB_BARE_SOFTMAX(name, shared, scratch) \
    template <class T, bool isReuseSource = false, bool isBasicBlock = false, \
              const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG> \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, shared() const ::SoftMaxTiling& tiling, \
              const SoftMaxShapeInfo& shape = {}, NPULAB_AT) { \
        npulab::softmax(#name, at, scratch, {src, tiling, shape, isBasicBlock, false, config}, dst, src); \
    }
NPULAB_EITHER_SCRATCH(NPULAB_BARE_SOFTMAX, SoftMax)

#define NPULAB_FLASH_TENSORS \
    const LocalTensor<S>& sum, const LocalTensor<S>& max, const LocalTensor<T>& src, \
    const LocalTensor<T>& expMax, const LocalTensor<S>& inSum, const LocalTensor<S>& inMax

#define NPULAB_FLASH(name, shared, scratch) \
    template <class T, bool isReuseSource = false, bool isBasicBlock = false, class S> npulab::IfStatistics<T, S> \
    name(const LocalTensor<T>& dst, NPULAB_FLASH_TENSORS, shared() const ::SoftMaxTiling& tiling, \
         bool isUpdate = false, const SoftMaxShapeInfo& shape = {}, NPULAB_AT) { \
        npulab::SoftmaxPlan plan{src, tiling, shape, isBasicBlock}; \
        if (isUpdate) npulab::softmax(#name, at, scratch, plan, dst, src, sum, max, expMax, inSum, inMax); \
        else npulab::softmax(#name, at, scratch, plan, dst, src, sum, max); \
    }
NPULAB_EITHER_SCRATCH(NPULAB_FLASH, SoftmaxFlash)

#define NPULAB_FLASH_V2(name, shared, scratch) \
    template <class T, bool isUpdate = false, NPULAB_SOFTMAX_OPTIONS> npulab::IfStatistics<T, S> \
    name(const LocalTensor<T>& dst, NPULAB_FLASH_TENSORS, shared() const ::SoftMaxTiling& tiling, \
         const SoftMaxShapeInfo& shape = {}, NPULAB_AT) { \
        npulab::SoftmaxPlan plan NPULAB_SOFTMAX_PLAN; \
        if (isUpdate) npulab::softmax(#name, at, scratch, plan, dst, src, sum, max, expMax, inSum, inMax); \
        else npulab::softmax(#name, at, scratch, plan, dst, src, sum, max); \
    } \
    template <class T, bool isUpdate = false, NPULAB_SOFTMAX_OPTIONS> npulab::IfStatistics<T, S> \
    name(const LocalTensor<T>& dst, const LocalTensor<T>& reduceMax, NPULAB_FLASH_TENSORS, \
         shared() const ::SoftMaxTiling& tiling, const SoftMaxShapeInfo& shape = {}, NPULAB_AT) { \
        static_assert(config.mode == SoftmaxMode::SOFTMAX_OUTPUT_WITHOUT_BRC, \
                      "with outReduceMax, the call does nothing unless its mode is SOFTMAX_OUTPUT_WITHOUT_BRC"); \
        npulab::SoftmaxPlan plan NPULAB_SOFTMAX_PLAN; \
        if (isUpdate) npulab::softmax(#name, at, scratch, plan, dst, src, sum, max, expMax, inSum, inMax, reduceMax); \
        else npulab::softmax(#name, at, scratch, plan, dst, src, sum, max); \
    }
NPULAB_EITHER_SCRATCH(NPULAB_FLASH_V2, SoftmaxFlashV2)

#define NPULAB_SOFTMAX_GRAD(name, shared, scratch) \
    template <class T, bool isReuseSource = false, bool isDataFormatNZ = false> \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& grad, const LocalTensor<T>& src, \
              shared() const ::SoftMaxTiling& tiling, bool isFront = false, const SoftMaxShapeInfo& shape = {}, NPULAB_AT) { \
        npulab::SoftmaxPlan plan{src, tiling, shape, false, isDataFormatNZ}; \
        plan.split = 0, plan.row_bytes = npulab::gradient_row_bytes(plan.shape.srcK, sizeof(T)); \
        npulab::softmax(#name, at, scratch, plan, dst, src, grad, isFront); \
    } \
    template <class T, bool isBasicBlock = false, bool isDataFormatNZ = false> \
    void name##Front(const LocalTensor<T>& dst, const LocalTensor<T>& grad, const LocalTensor<T>& src, \
                     shared() const ::SoftMaxTiling& tiling, const SoftMaxShapeInfo& shape = {}, NPULAB_AT) { \
        npulab::SoftmaxPlan plan{src, tiling, shape, isBasicBlock, isDataFormatNZ}; \
        plan.split = 0, plan.row_bytes = npulab::gradient_row_bytes(plan.shape.srcK, sizeof(T)); \
        npulab::softmax(#name, at, scratch, plan, dst, src, grad, true); \
    }
NPULAB_EITHER_SCRATCH(NPULAB_SOFTMAX_GRAD, SoftmaxGrad)

// Fills each row whose max has the bits `from`. The result says whether there was one.
template <class T, class S, bool isDataFormatNZ = false, uint8_t stepSizeMode = 0>
bool AdjustSoftMaxRes(const LocalTensor<T>& results, const LocalTensor<S>& max, uint32_t from, T to,
                      const SoftMaxShapeInfo& shape, NPULAB_AT) {
    static_assert(!isDataFormatNZ, "the virtual core does not support data in the NZ format");
    auto bits = max.template ReinterpretCast<std::conditional_t<sizeof(S) == 2, uint16_t, uint32_t>>();
    bool found = false;
    for (uint32_t row = 0; row < shape.srcM; ++row) {
        if (bits.GetValue(row * (stepSizeMode ? 1 : 32 / sizeof(S)), at) != from) continue;
        Duplicate(results[row * shape.srcK], to, shape.srcK, at);
        found = true;
    }
    return found;
}

}  // namespace AscendC
