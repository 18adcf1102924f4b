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

NPULAB_VECTOR_CALL(Axpy, (class T, class U), UnaryRepeatParams,
                   (const LocalTensor<T>& dst, const LocalTensor<U>& src, const U& scalar),
                   (dst, src, npulab::Number(scalar)))
NPULAB_VECTOR_CALL(MulAddDst, (class T, class U), BinaryRepeatParams,
                   (const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1),
                   (dst, src0, src1))

enum class RoundMode { CAST_NONE, CAST_RINT, CAST_FLOOR, CAST_CEIL, CAST_ROUND, CAST_TRUNC, CAST_ODD };
NPULAB_VECTOR_CALL(Cast, (class T, class U), UnaryRepeatParams,
                   (const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode),
                   (dst, src, mode))

struct DestinationStrides {
    uint16_t block;
    uint8_t repeat;
    NPULAB_FIELDS(DestinationStrides, it.block, it.repeat)
};
template <class T, bool isSetMask = true>
void Duplicate(const LocalTensor<T>& dst, const T& value, int32_t count, NPULAB_AT) {
    npulab::record("Duplicate", at, npulab::counted(count), dst, npulab::Number(value));
}
template <class T, bool isSetMask = true>
void Duplicate(const LocalTensor<T>& dst, const T& value, npulab::MaskArgument mask,
               int64_t repeatTime, uint16_t dstBlockStride, uint8_t dstRepeatStride, NPULAB_AT) {
    DestinationStrides strides{dstBlockStride, dstRepeatStride};
    npulab::Repeats extent{mask.in_force(isSetMask), repeatTime, strides};
    npulab::record("Duplicate", at, extent, dst, npulab::Number(value));
}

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
