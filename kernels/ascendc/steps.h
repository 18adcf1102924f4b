// What brcb.cpp and online.cpp share: the casts, and a row's arithmetic with one 32-byte block.
#pragma once

#include "kernel_operator.h"
using namespace AscendC;

constexpr int32_t BLOCK = 8;  // floats in a block

// Float has no cast to itself, so it is copied.
template <typename T>
__aicore__ inline void Widen(const LocalTensor<float>& dst, const LocalTensor<T>& src, uint32_t len)
{
    if constexpr (sizeof(T) == sizeof(float)) {
        Adds(dst, src, 0.0f, len);
    } else {
        Cast(dst, src, RoundMode::CAST_NONE, len);
    }
}

template <typename T>
__aicore__ inline void Narrow(const LocalTensor<T>& dst, const LocalTensor<float>& src, uint32_t len)
{
    if constexpr (sizeof(T) == sizeof(float)) {
        Adds(dst, src, 0.0f, len);
    } else {
        Cast(dst, src, RoundMode::CAST_RINT, len);
    }
}

// Both strides of the second source are 0, so all of the row meets the same block. In counter mode
// the mask is a number of elements, and the chip works out the repeats and the ragged end.
__aicore__ inline void SubBlock(const LocalTensor<float>& row, const LocalTensor<float>& block, uint32_t len)
{
    SetMaskCount();
    SetVectorMask<float, MaskMode::COUNTER>(0, len);
    Sub<float, false>(row, row, block, MASK_PLACEHOLDER, 1, {1, 1, 0, 8, 8, 0});
    SetMaskNorm();
    ResetMask();
}

__aicore__ inline void DivBlock(const LocalTensor<float>& row, const LocalTensor<float>& block, uint32_t len)
{
    SetMaskCount();
    SetVectorMask<float, MaskMode::COUNTER>(0, len);
    Div<float, false>(row, row, block, MASK_PLACEHOLDER, 1, {1, 1, 0, 8, 8, 0});
    SetMaskNorm();
    ResetMask();
}
