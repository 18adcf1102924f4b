// The library's calls that choose, pad or quantise the elements of a matrix. They use no scratch here.
#pragma once

#include "rows.h"
#include "vector.h"

namespace npulab {

// An operand of a matrix call: the distances, in elements, between its rows and between its columns.
template <class T> struct Strided {
    AscendC::LocalTensor<T> tensor;
    uint32_t pitch, step = 1;
    NPULAB_FIELDS(Strided, it.tensor, it.pitch, it.step)
};
template <class T> Strided(AscendC::LocalTensor<T>, uint32_t, uint32_t = 1) -> Strided<T>;

// A factor that is one number, or one row for every row.
template <class T> Number for_each_row(T value) { return Number(value); }
template <class T> Strided<T> for_each_row(const AscendC::LocalTensor<T>& row) { return {row, 0}; }

template <class... Operands>
void on_matrix(const char* name, Site at, uint32_t rows, uint32_t columns, const Operands&... operands) {
    record("MatrixRoutine", at, name, counted(rows), columns, operands...);
}

}  // namespace npulab

namespace AscendC {

struct SelectWithBytesMaskShapeInfo { uint32_t firstAxis = 0, srcLastAxis = 0, maskLastAxis = 0; };
#define NPULAB_BYTES_SELECT(name) \
    template <class T, class U, bool isReuseMask = true> \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, npulab::Scalar<T> src1, const LocalTensor<U>& mask, \
              const npulab::Bytes&, const SelectWithBytesMaskShapeInfo& info, NPULAB_AT) { \
        npulab::on_matrix("Select", at, info.firstAxis, info.srcLastAxis, npulab::Strided{dst, info.srcLastAxis}, \
                          npulab::Strided{mask, info.maskLastAxis}, npulab::Number(src1), npulab::Strided{src0, info.srcLastAxis}); \
    } \
    template <class T, class U, bool isReuseMask = true> \
    void name(const LocalTensor<T>& dst, npulab::Scalar<T> src0, const LocalTensor<T>& src1, const LocalTensor<U>& mask, \
              const npulab::Bytes&, const SelectWithBytesMaskShapeInfo& info, NPULAB_AT) { \
        npulab::on_matrix("Select", at, info.firstAxis, info.srcLastAxis, npulab::Strided{dst, info.srcLastAxis}, \
                          npulab::Strided{mask, info.maskLastAxis}, npulab::Strided{src1, info.srcLastAxis}, npulab::Number(src0)); \
    }
NPULAB_BYTES_SELECT(Select) NPULAB_BYTES_SELECT(SelectWithBytesMask)

// A mask that is narrower than the source has one bit for each element, and not one byte.
struct DropOutShapeInfo { uint32_t firstAxis = 0, srcLastAxis = 0, maskLastAxis = 0; };
#define NPULAB_DROP_OUT(name, shared, scratch) \
    template <class T, bool isInitBitMode = false, uint32_t dropOutMode = 0> \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const npulab::Bytes& mask, shared() float keepProb, \
              const DropOutShapeInfo& info, NPULAB_AT) { \
        bool bits = dropOutMode ? dropOutMode > 2 : info.maskLastAxis < info.srcLastAxis; \
        npulab::record(#name, at, npulab::Matrix{info.firstAxis, info.srcLastAxis, info.srcLastAxis}, \
                       info.maskLastAxis, bits, dst, src, mask, npulab::Number(T(1 / keepProb))); \
    }
NPULAB_EITHER_SCRATCH(NPULAB_DROP_OUT, DropOut)

struct PadParams {
    uint16_t leftPad = 0, rightPad = 0;
    int32_t padValue = 0;
};
struct UnPadParams { uint16_t leftPad = 0, rightPad = 0; };
#define NPULAB_PADDING(unused, shared, scratch) \
    template <class T> \
    void Pad(const LocalTensor<T>& dst, const LocalTensor<T>& src, const PadParams& pad, shared() const ::PadTiling& tiling, NPULAB_AT) { \
        uint32_t rows = tiling.srcHeight, real = tiling.srcOriWidth, width = npulab::whole_blocks(tiling.srcWidth * sizeof(T)) / sizeof(T); \
        npulab::Number value{T(pad.padValue)}; \
        npulab::on_matrix("Pad", at, rows, real, npulab::Strided{dst[pad.leftPad], width}, npulab::Strided{src, tiling.srcWidth}); \
        npulab::on_matrix("Pad", at, rows, pad.leftPad, npulab::Strided{dst, width}, value); \
        npulab::on_matrix("Pad", at, rows, pad.rightPad, npulab::Strided{dst[pad.leftPad + real], width}, value); \
    } \
    template <class T> \
    void UnPad(const LocalTensor<T>& dst, const LocalTensor<T>& src, const UnPadParams& pad, shared() const ::UnPadTiling& tiling, \
               NPULAB_AT) { \
        uint32_t width = tiling.srcWidth - pad.rightPad; \
        npulab::on_matrix("UnPad", at, tiling.srcHeight, width, npulab::Strided{dst, width}, npulab::Strided{src, tiling.srcWidth}); \
    }
NPULAB_EITHER_SCRATCH(NPULAB_PADDING, )

enum class DeQuantMode { DEQUANT_WITH_SINGLE_ROW, DEQUANT_WITH_MULTI_ROW };
struct DequantParams { uint32_t m, n, calCount; };
#define NPULAB_QUANTISING(unused, shared, scratch) \
    template <class T, bool isReuseSource = false> \
    void AscendQuant(const LocalTensor<int8_t>& dst, const LocalTensor<T>& src, shared() float scale, float offset, \
                     uint32_t calCount = 0, NPULAB_AT) { \
        npulab::on_matrix("AscendQuant", at, 1, calCount ? calCount : src.GetSize(), npulab::Strided{dst, 0}, \
                          npulab::Strided{src, 0}, npulab::Number(scale), npulab::Number(offset)); \
    } \
    template <class T, class Scale, DeQuantMode mode = DeQuantMode::DEQUANT_WITH_SINGLE_ROW> \
    void AscendDequant(const LocalTensor<T>& dst, const LocalTensor<int32_t>& src, const LocalTensor<Scale>& scale, \
                       shared() DequantParams shape, NPULAB_AT) { \
        static_assert(!std::is_integral_v<Scale>, "the virtual core takes AscendDequant's scales as floats only"); \
        uint32_t lanes = 32 / sizeof(T), count = shape.calCount; \
        if (mode == DeQuantMode::DEQUANT_WITH_SINGLE_ROW && shape.m == 1 && count % lanes == 0 && shape.n % count == 0) \
            shape = {shape.n / count, count, count}; \
        npulab::on_matrix("AscendDequant", at, shape.m, count, npulab::Strided{dst, (shape.n + lanes - 1) / lanes * lanes}, \
                          npulab::Strided{src, shape.n}, npulab::Strided{scale, 0}); \
    } \
    template <class In, class Out, bool isTranspose, class Factor> \
    void AscendAntiQuant(const LocalTensor<Out>& dst, const LocalTensor<In>& src, const Factor& offset, const Factor& scale, \
                         shared() uint32_t k, NPULAB_AT) { \
        static_assert(!isTranspose, "the virtual core does not support AscendAntiQuant with isTranspose"); \
        uint32_t n = src.GetSize() / k; \
        npulab::record("AntiQuant", at, npulab::Matrix{k, n, n}, dst, src, npulab::for_each_row(offset), npulab::for_each_row(scale)); \
    }
NPULAB_EITHER_SCRATCH(NPULAB_QUANTISING, )

struct TopKInfo { int32_t outter = 1, inner, n; };
#define NPULAB_TOP_K(name, shared, scratch) \
    template <class T, bool isInitIndex = false, bool isHasfinish = false, bool isReuseSrc = false, \
              TopKMode mode = TopKMode::TOPK_NORMAL> \
    void name(const LocalTensor<T>& values, const LocalTensor<int32_t>& indices, const LocalTensor<T>& src, \
              const LocalTensor<int32_t>& srcIndices, const LocalTensor<bool>& finished, shared() int32_t k, \
              const ::TopkTiling&, const TopKInfo& info, bool isLargest = true, NPULAB_AT) { \
        npulab::Matrix matrix{uint32_t(info.outter), uint32_t(info.n), uint32_t(info.inner)}; \
        bool small = mode == TopKMode::TOPK_NSMALL; \
        if (isInitIndex) npulab::record(#name, at, matrix, k, isLargest, small, values, indices, src, srcIndices); \
        else npulab::record(#name, at, matrix, k, isLargest, small, values, indices, src); \
        for (int32_t row = 0; isHasfinish && row < info.outter; ++row) \
            if (finished.GetValue(row, at)) Duplicate(indices[row * ((k + 7) / 8 * 8)], info.n, k, at); \
    }
NPULAB_EITHER_SCRATCH(NPULAB_TOP_K, TopK)

}  // namespace AscendC
