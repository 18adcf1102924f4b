// The library's calls that work along the rows or the columns of a matrix.
#pragma once

#include "library_structs.h"
#include "routines.h"

namespace npulab {

struct Matrix {
    // `pitch` is the distance between rows, in elements.
    uint32_t rows, columns, pitch;
    NPULAB_FIELDS(Matrix, it.rows, it.columns, it.pitch)
};

template <class... Operands>
void with_scratch(const char* name, Site at, Scratch scratch, uint32_t least, uint64_t most, const Operands&... operands) {
    record(name, at, scratch.up_to(most, at), least, operands...);
}

template <class T, class Tiling, class... Operands>
void norm(const char* name, Site at, Scratch scratch, const Tiling& tiling, float reciprocal, const Operands&... operands) {
    Matrix matrix{tiling.bLength * tiling.sLength, tiling.originalHLength, tiling.hLength};
    uint32_t row_bytes = norm_row_bytes(tiling.hLength, sizeof(T));
    with_scratch(name, at, scratch, row_bytes, uint64_t(matrix.rows) * row_bytes, matrix, Number(reciprocal), operands...);
}

template <class Para> ::LayerNormTiling as_tiling(const Para& para) {
    return {1, para.aLength, para.rLengthWithPadding, para.rLength};
}

// An operand that a configuration leaves out is recorded as 0.
template <bool is_left_out, class Operand> auto unless(const Operand& operand) {
    if constexpr (is_left_out) return 0;
    else return operand;
}

}  // namespace npulab

namespace AscendC {

// A is the axis that stays, and R the one that is reduced.
namespace Pattern::Reduce {
struct AR { static constexpr int axis = -1; };
struct RA { static constexpr int axis = -2; };
}  // namespace Pattern::Reduce

#define NPULAB_PATTERN_REDUCE(name, adds, shared, scratch) \
    template <class T, class pattern, bool isReuseSource = false> \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, shared() const uint32_t srcShape[], \
              bool srcInnerPad, NPULAB_AT) { \
        uint32_t rows = srcShape[0], columns = srcShape[1]; \
        uint32_t folded = npulab::reduction_bytes(rows, columns, sizeof(T), pattern::axis == -1, adds); \
        uint32_t bytes = isReuseSource ? 0 : folded; \
        npulab::Matrix matrix{rows, columns, uint32_t(npulab::whole_blocks(columns * sizeof(T)) / sizeof(T))}; \
        npulab::with_scratch("PatternReduce", at, scratch, bytes, bytes, #name, matrix, pattern::axis, \
                             isReuseSource && folded, dst, src); \
    }
NPULAB_EITHER_SCRATCH(NPULAB_PATTERN_REDUCE, ReduceSum, true)
NPULAB_EITHER_SCRATCH(NPULAB_PATTERN_REDUCE, ReduceMean, true)
NPULAB_EITHER_SCRATCH(NPULAB_PATTERN_REDUCE, ReduceProd, true)
NPULAB_EITHER_SCRATCH(NPULAB_PATTERN_REDUCE, ReduceMax, false)
NPULAB_EITHER_SCRATCH(NPULAB_PATTERN_REDUCE, ReduceMin, false)
NPULAB_EITHER_SCRATCH(NPULAB_PATTERN_REDUCE, ReduceAny, false)
NPULAB_EITHER_SCRATCH(NPULAB_PATTERN_REDUCE, ReduceAll, false)

struct SumParams { uint32_t outter = 1, inner, n; };
struct MeanParams { uint32_t outter = 1, inner, n; };
#define NPULAB_OF_ROWS(name, options, Accumulator, shared, scratch) \
    template <class T, NPULAB_UNBRACKETED options> \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, shared() const name##Params& params, NPULAB_AT) { \
        uint32_t bytes = npulab::partial_sums_bytes(params.n, sizeof(Accumulator)); \
        npulab::with_scratch(#name, at, scratch, bytes, bytes, npulab::Matrix{params.outter, params.n, params.inner}, \
                             npulab::dtype<Accumulator>, dst, src); \
    }
NPULAB_EITHER_SCRATCH(NPULAB_OF_ROWS, Sum, (int32_t reduceDim = -1, bool isReuseSource = false, bool isBasicBlock = false), T)
NPULAB_EITHER_SCRATCH(NPULAB_OF_ROWS, Mean,
                      (class accType = T, bool isReuseSource = false, bool isBasicBlock = false, int32_t reduceDim = -1), accType)

enum class CumSumAlgorithm { CUMSUM_ALGORITHM_LINEBYLINE, CUMSUM_ALGORITHM_SKLANSKY };
struct CumSumConfig {
    bool isLastAxis = true, isReuseSource = false, outputLastRow = false;
    CumSumAlgorithm algorithm = CumSumAlgorithm::CUMSUM_ALGORITHM_LINEBYLINE;
};
inline constexpr CumSumConfig defaultCumSumConfig{true, false, true};
struct CumSumInfo { uint32_t outter = 0, inner = 0; };
#define NPULAB_CUMSUM(name, shared, scratch) \
    template <class T, const CumSumConfig& config = defaultCumSumConfig> \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& lastRow, const LocalTensor<T>& src, \
              shared() const CumSumInfo& info, NPULAB_AT) { \
        npulab::Matrix matrix{info.outter, info.inner, info.inner}; \
        int axis = config.isLastAxis ? -1 : -2; \
        if (config.outputLastRow) npulab::with_scratch(#name, at, scratch, 0, 0, matrix, axis, dst, src, lastRow); \
        else npulab::with_scratch(#name, at, scratch, 0, 0, matrix, axis, dst, src); \
    }
NPULAB_EITHER_SCRATCH(NPULAB_CUMSUM, CumSum)

#define NPULAB_BROADCAST(name, shared, scratch) \
    template <class T, int32_t dim, int32_t axis, bool isReuseSource = false> \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* dstShape, \
              const uint32_t* srcShape, shared() NPULAB_AT) { \
        static_assert((dim == 1 || dim == 2) && 0 <= axis && axis < dim, "dim is 1 or 2, and axis is below it"); \
        auto matrix = [](const uint32_t* shape) { \
            return npulab::Matrix{dim == 2 ? shape[0] : 1, shape[dim - 1], shape[dim - 1]}; \
        }; \
        uint32_t bytes = npulab::broadcast_bytes(dim == 2 && axis == 1); \
        npulab::with_scratch("Broadcast", at, scratch, bytes, bytes, axis + 2 - dim, matrix(dstShape), \
                             matrix(srcShape), dst, src); \
    }
NPULAB_EITHER_SCRATCH(NPULAB_BROADCAST, Broadcast)
NPULAB_EITHER_SCRATCH(NPULAB_BROADCAST, BroadCast)

#define NPULAB_LAYER_NORM(name, shared, scratch) \
    template <class T, bool isReuseSource = false> \
    void name(const LocalTensor<T>& output, const LocalTensor<T>& mean, const LocalTensor<T>& variance, \
              const LocalTensor<T>& x, const LocalTensor<T>& gamma, const LocalTensor<T>& beta, \
              shared() npulab::Scalar<T> epsilon, const ::LayerNormTiling& tiling, NPULAB_AT) { \
        npulab::norm<T>(#name, at, scratch, tiling, tiling.lastDimValueBack, npulab::Number(float(epsilon)), \
                        output, x, gamma, beta, mean, variance); \
    }
NPULAB_EITHER_SCRATCH(NPULAB_LAYER_NORM, LayerNorm)

struct LayerNormPara { uint32_t aLength, rLength, rLengthWithPadding; };
using NormalizePara = LayerNormPara;
struct LayerNormConfig { bool isNoBeta = false, isNoGamma = false, isOnlyOutput = false, isOutputRstd = true; };
struct NormalizeConfig {
    ReducePattern reducePattern = ReducePattern::AR;
    int32_t aLength = -1;
    bool isNoBeta = false, isNoGamma = false, isOnlyOutput = false;
};
inline constexpr LayerNormConfig LNCFG_NORM;
inline constexpr NormalizeConfig NLCFG_NORM, NLCFG_NOBETA{ReducePattern::AR, -1, true},
    NLCFG_NOGAMMA{ReducePattern::AR, -1, false, true}, NLCFG_NOOPT{ReducePattern::AR, -1, true, true};

#define NPULAB_RSTD_NORMS(unused, shared, scratch) \
    template <class U, class T, bool isReuseSource = false, const LayerNormConfig& config = LNCFG_NORM> \
    void LayerNorm(const LocalTensor<T>& output, const LocalTensor<float>& mean, const LocalTensor<float>& rstd, \
                   const LocalTensor<T>& x, const LocalTensor<U>& gamma, const LocalTensor<U>& beta, float epsilon, \
                   shared() const LayerNormPara& para, const ::LayerNormSeparateTiling&, NPULAB_AT) { \
        static_assert(!config.isOnlyOutput && config.isOutputRstd, "the A2's LayerNorm gives the mean and the rstd"); \
        npulab::norm<T>("LayerNorm", at, scratch, npulab::as_tiling(para), 1.0f / para.rLength, npulab::Number(epsilon), \
                        output, x, npulab::unless<config.isNoGamma>(gamma), npulab::unless<config.isNoBeta>(beta), mean, 0, rstd); \
    } \
    template <class U, class T, bool isReuseSource = false, const NormalizeConfig& config = NLCFG_NORM> \
    void Normalize(const LocalTensor<T>& output, const LocalTensor<float>& rstd, const LocalTensor<float>& mean, \
                   const LocalTensor<float>& variance, const LocalTensor<T>& x, const LocalTensor<U>& gamma, \
                   const LocalTensor<U>& beta, shared() float epsilon, const NormalizePara& para, NPULAB_AT) { \
        npulab::norm<T>("Normalize", at, scratch, npulab::as_tiling(para), 1.0f / para.rLength, npulab::Number(epsilon), \
                        output, x, npulab::unless<config.isNoGamma>(gamma), npulab::unless<config.isNoBeta>(beta), \
                        mean, variance, npulab::unless<config.isOnlyOutput>(rstd), true); \
    }
NPULAB_EITHER_SCRATCH(NPULAB_RSTD_NORMS, )

#define NPULAB_DEEP_NORM(name, shared, scratch) \
    template <class T, bool isReuseSrc = false, bool isBasicBlock = false> \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& mean, const LocalTensor<T>& variance, \
              const LocalTensor<T>& x, const LocalTensor<T>& gx, const LocalTensor<T>& beta, const LocalTensor<T>& gamma, \
              shared() npulab::Scalar<T> alpha, npulab::Scalar<T> epsilon, const ::DeepNormTiling& tiling, NPULAB_AT) { \
        uint32_t count = tiling.bLength * tiling.sLength * tiling.hLength; \
        npulab::record("Muls", at, count, dst, x, npulab::Number(alpha)); \
        npulab::record("Add", at, count, dst, dst, gx); \
        npulab::norm<T>(#name, at, scratch, tiling, tiling.lastDimValueBack, npulab::Number(float(epsilon)), \
                        dst, dst, gamma, beta, mean, variance); \
    }
NPULAB_EITHER_SCRATCH(NPULAB_DEEP_NORM, DeepNorm)

#define NPULAB_RMS_NORM(name, shared, scratch) \
    template <class T, bool isBasicBlock = false> \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& gamma, \
              shared() npulab::Scalar<T> epsilon, const ::RmsNormTiling& tiling, NPULAB_AT) { \
        npulab::norm<T>(#name, at, scratch, tiling, tiling.reciprocalOfHLength, npulab::Number(float(epsilon)), \
                        dst, src, gamma); \
    }
NPULAB_EITHER_SCRATCH(NPULAB_RMS_NORM, RmsNorm)

}  // namespace AscendC
