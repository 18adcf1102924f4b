// The vector calls whose every result comes from one lane of each source.
// A record has the call's extent, then its destination and its sources.
#pragma once

#include "masks.h"

namespace AscendC {

#define NPULAB_LIST(...) __VA_ARGS__
// Defines a call in both forms. `types`, `parameters` and `operands` are lists in brackets.
#define NPULAB_VECTOR_CALL(name, types, Strides, parameters, operands) \
    template <NPULAB_LIST types, bool isSetMask = true> \
    void name(NPULAB_LIST parameters, int32_t count, NPULAB_AT) { \
        npulab::record(#name, at, npulab::counted(count), NPULAB_LIST operands); \
    } \
    template <NPULAB_LIST types, bool isSetMask = true> \
    void name(NPULAB_LIST parameters, npulab::MaskArgument mask, int64_t repeatTime, \
              const Strides& strides, NPULAB_AT) { \
        npulab::Repeats extent{mask.in_force(isSetMask), repeatTime, strides}; \
        npulab::record(#name, at, extent, NPULAB_LIST operands); \
    }
#define NPULAB_UNARY(name) \
    NPULAB_VECTOR_CALL(name, (class T), UnaryRepeatParams, \
                       (const LocalTensor<T>& dst, const LocalTensor<T>& src), (dst, src))
#define NPULAB_BINARY(name) \
    NPULAB_VECTOR_CALL(name, (class T), BinaryRepeatParams, \
                       (const LocalTensor<T>& dst, const LocalTensor<T>& src0, \
                        const LocalTensor<T>& src1), (dst, src0, src1))
#define NPULAB_WITH_SCALAR(name) \
    NPULAB_VECTOR_CALL(name, (class T), UnaryRepeatParams, \
                       (const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalar), \
                       (dst, src, npulab::Number(scalar)))

NPULAB_UNARY(Exp) NPULAB_UNARY(Ln) NPULAB_UNARY(Abs) NPULAB_UNARY(Reciprocal) NPULAB_UNARY(Sqrt)
NPULAB_UNARY(Rsqrt) NPULAB_UNARY(Relu) NPULAB_UNARY(Not)
NPULAB_BINARY(Add) NPULAB_BINARY(Sub) NPULAB_BINARY(Mul) NPULAB_BINARY(Div) NPULAB_BINARY(Max)
NPULAB_BINARY(Min) NPULAB_BINARY(And) NPULAB_BINARY(Or)
NPULAB_WITH_SCALAR(Adds) NPULAB_WITH_SCALAR(Muls) NPULAB_WITH_SCALAR(Maxs) NPULAB_WITH_SCALAR(Mins)
NPULAB_WITH_SCALAR(LeakyRelu) NPULAB_WITH_SCALAR(ShiftLeft) NPULAB_WITH_SCALAR(ShiftRight)

// With `roundEn`, a signed result is rounded by the last bit that is shifted out.
template <class T, bool isSetMask = true>
void ShiftRight(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalar, npulab::MaskArgument mask,
                int64_t repeatTime, const UnaryRepeatParams& strides, bool roundEn, NPULAB_AT) {
    npulab::Repeats extent{mask.in_force(isSetMask), repeatTime, strides};
    bool rounds = roundEn && std::is_signed_v<T> && scalar > 0;
    npulab::record(rounds ? "RoundedShiftRight" : "ShiftRight", at, extent, dst, src, npulab::Number(scalar));
}

NPULAB_VECTOR_CALL(Axpy, (class T, class U), UnaryRepeatParams,
                   (const LocalTensor<T>& dst, const LocalTensor<U>& src, const U& scalar),
                   (dst, src, npulab::Number(scalar)))
NPULAB_VECTOR_CALL(MulAddDst, (class T, class U), BinaryRepeatParams,
                   (const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1),
                   (dst, src0, src1))

enum class RoundMode { CAST_NONE, CAST_RINT, CAST_FLOOR, CAST_CEIL, CAST_ROUND, CAST_TRUNC, CAST_ODD };
// A conversion from int32_t to half multiplies by this.
inline void SetDeqScale(half scale) { npulab::core.scale = scale.bits; }
NPULAB_VECTOR_CALL(Cast, (class T, class U), UnaryRepeatParams,
                   (const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode),
                   (dst, src, mode, npulab::core.scale, std::is_same_v<T, int4b_t>, std::is_same_v<U, int4b_t>))

NPULAB_BINARY(AddRelu) NPULAB_BINARY(SubRelu) NPULAB_BINARY(FusedMulAdd) NPULAB_BINARY(MulAddRelu)
NPULAB_BINARY(FusedMulAddRelu)
#define NPULAB_CONVERTING(name, ...) \
    NPULAB_VECTOR_CALL(name, (class T, class U), BinaryRepeatParams, \
                       (const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1), \
                       (__VA_ARGS__))
NPULAB_CONVERTING(AddReluCast, dst, src0, src1) NPULAB_CONVERTING(SubReluCast, dst, src0, src1)
NPULAB_CONVERTING(MulCast, dst, src0, src1) NPULAB_CONVERTING(AddDeqRelu, dst, src0, src1, npulab::core.scale)
#undef NPULAB_CONVERTING

struct CopyRepeatParams {
    CopyRepeatParams() = default;
    CopyRepeatParams(uint16_t dstBlk, uint16_t srcBlk, uint16_t dstRep, uint16_t srcRep)
        : dstStride(dstBlk), srcStride(srcBlk), dstRepeatSize(dstRep), srcRepeatSize(srcRep) {}
    uint16_t dstStride = 1, srcStride = 1, dstRepeatSize = 8, srcRepeatSize = 8;
    NPULAB_FIELDS(CopyRepeatParams, it.dstStride, it.srcStride, it.dstRepeatSize, it.srcRepeatSize)
};
NPULAB_VECTOR_CALL(Copy, (class T), CopyRepeatParams, (const LocalTensor<T>& dst, const LocalTensor<T>& src), (dst, src))

struct DestinationStrides {
    uint16_t block;
    uint8_t repeat;
    NPULAB_FIELDS(DestinationStrides, it.block, it.repeat)
};
#define NPULAB_FILLING(name) \
    template <class T, bool isSetMask = true> \
    void name(const LocalTensor<T>& dst, const T& value, int32_t count, NPULAB_AT) { \
        npulab::record(#name, at, npulab::counted(count), dst, npulab::Number(value)); \
    } \
    template <class T, bool isSetMask = true> \
    void name(const LocalTensor<T>& dst, const T& value, npulab::MaskArgument mask, \
                   int64_t repeatTime, uint16_t dstBlockStride, uint8_t dstRepeatStride, NPULAB_AT) { \
        DestinationStrides strides{dstBlockStride, dstRepeatStride}; \
        npulab::Repeats extent{mask.in_force(isSetMask), repeatTime, strides}; \
        npulab::record(#name, at, extent, dst, npulab::Number(value)); \
    }
NPULAB_FILLING(Duplicate) NPULAB_FILLING(CreateVecIndex)
#undef NPULAB_FILLING

struct BrcbRepeatParams {
    BrcbRepeatParams() = default;
    BrcbRepeatParams(uint16_t dstBlk, uint16_t dstRep) : dstBlkStride(dstBlk), dstRepStride(dstRep) {}
    uint16_t dstBlkStride = 1, dstRepStride = 8;
    NPULAB_FIELDS(BrcbRepeatParams, it.dstBlkStride, it.dstRepStride)
};
template <class T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, int64_t repeatTime,
          const BrcbRepeatParams& strides, NPULAB_AT) {
    npulab::record("Brcb", at, dst, src, repeatTime, strides);
}

}  // namespace AscendC
