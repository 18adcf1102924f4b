// Compare, Select and GatherMask. Their masks have one bit an element, lowest bit first.
#pragma once

#include "vector.h"

namespace AscendC {

enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };

NPULAB_VECTOR_CALL(Compare, (class T, class U), BinaryRepeatParams,
                   (const LocalTensor<U>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
                    CMPMODE mode), (dst, src0, src1, mode))
#define NPULAB_COMPARE_SCALAR(name) \
    NPULAB_VECTOR_CALL(name, (class T, class U), UnaryRepeatParams, \
                       (const LocalTensor<U>& dst, const LocalTensor<T>& src, T scalar, CMPMODE mode), \
                       (dst, src, npulab::Number(scalar), mode))
NPULAB_COMPARE_SCALAR(Compares) NPULAB_COMPARE_SCALAR(CompareScalar)
#undef NPULAB_COMPARE_SCALAR

NPULAB_VECTOR_CALL(Select, (class T, class U), BinaryRepeatParams,
                   (const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0,
                    const LocalTensor<T>& src1, SELMODE mode), (dst, selMask, src0, src1, mode))
NPULAB_VECTOR_CALL(Select, (class T, class U), BinaryRepeatParams,
                   (const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0,
                    T src1, SELMODE mode), (dst, selMask, src0, npulab::Number(src1), mode))

// The forms that go through the 128-bit compare register.
template <class T, bool isSetMask = true>
void Compare(const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE mode,
             npulab::MaskArgument mask, const BinaryRepeatParams& strides, NPULAB_AT) {
    npulab::Repeats extent{mask.in_force(isSetMask), 1, strides};
    npulab::record("CompareToRegister", at, extent, src0, src1, mode);
}
template <class T> void GetCmpMask(const LocalTensor<T>& dst, NPULAB_AT) { npulab::record("GetCmpMask", at, dst); }
template <class T> void SetCmpMask(const LocalTensor<T>& src, NPULAB_AT) { npulab::record("SetCmpMask", at, src); }

// The register holds the mask itself, or in VSEL_TENSOR_TENSOR_MODE its address.
template <class T, SELMODE mode>
void Select(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
            int64_t repeatTime, const BinaryRepeatParams& strides, NPULAB_AT) {
    npulab::Repeats extent{npulab::MaskArgument(0).in_force(false), repeatTime, strides};
    uint32_t address = 0;
    if (mode != SELMODE::VSEL_CMPMASK_SPR) {
        npulab::record("ReadCmpMask", at, "uint32");
        address = npulab::answer<uint32_t>();
    }
    npulab::record("SelectByRegister", at, extent, dst, src0, src1, mode, address);
}
// The register holds the scalar.
template <class T, class U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0,
            int64_t repeatTime, const BinaryRepeatParams& strides, NPULAB_AT) {
    npulab::record("ReadCmpMask", at, npulab::dtype<T>);
    Select<T, U, false>(dst, selMask, src0, npulab::answer<T>(), SELMODE::VSEL_TENSOR_SCALAR_MODE, 0,
                        repeatTime, strides, at);
}

struct GatherMaskParams {
    GatherMaskParams() = default;
    GatherMaskParams(uint8_t src0Blk, uint16_t repeats, uint16_t src0Rep, uint8_t src1Rep)
        : src0BlockStride(src0Blk), repeatTimes(repeats), src0RepeatStride(src0Rep), src1RepeatStride(src1Rep) {}
    uint8_t src0BlockStride = 1;
    uint16_t repeatTimes = 0, src0RepeatStride = 8;
    uint8_t src1RepeatStride = 8;
    NPULAB_FIELDS(GatherMaskParams, it.src0BlockStride, it.repeatTimes, it.src0RepeatStride, it.src1RepeatStride)
};
// With `reduceMode`, a repeat has `mask` elements. `kept` is how many it keeps in all.
template <class T, class U>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& pattern,
                bool reduceMode, uint32_t mask, const GatherMaskParams& params, uint64_t& kept, NPULAB_AT) {
    uint32_t width = npulab::counted(reduceMode ? mask : ONE_REPEAT_BYTE_SIZE / sizeof(T));
    npulab::record("GatherMask", at, dst, src, pattern, width, params);
    kept = npulab::answer<uint32_t>();
}
// Patterns 1 and 2 keep one element of every two, 3 to 6 one of every four, and 7 all.
template <class T>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t pattern, bool reduceMode,
                uint32_t mask, const GatherMaskParams& params, uint64_t& kept, NPULAB_AT) {
    uint32_t width = npulab::counted(reduceMode ? mask : ONE_REPEAT_BYTE_SIZE / sizeof(T));
    uint32_t step = pattern < 3 ? 2 : pattern < 7 ? 4 : 1, first = (pattern + 1) % step;
    npulab::record("GatherPattern", at, dst, src, pattern, first, step, width, params);
    kept = uint64_t(params.repeatTimes) * ((width + step - 1 - first) / step);
}

}  // namespace AscendC
