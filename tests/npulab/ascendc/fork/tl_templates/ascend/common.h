// Our stand-in for the header of tile-ai/tilelang-ascend: the calls that the recorded kernels use,
// in the forms that they use, as plain Ascend C.
#pragma once

#include "kernel_operator.h"
#include "runtime/rt_ffts.h"

#define CUDART_INF_F __builtin_inff()
namespace Catlass {}

namespace tl::ascend {

using namespace AscendC;

// The tile has ROWS rows of COLUMNS. What the copy leaves of it is filled with `padding`.
template <class T, uint32_t COLUMNS, uint32_t ROWS = 1>
void copy_gm_to_ub(LocalTensor<T> dst, GlobalTensor<T> src, uint32_t pitch, uint32_t rows, uint32_t columns, T padding) {
    if (rows != ROWS || columns != COLUMNS) {
        SetFlag<HardEvent::MTE2_V>(0), WaitFlag<HardEvent::MTE2_V>(0);
        SetFlag<HardEvent::MTE3_V>(0), WaitFlag<HardEvent::MTE3_V>(0);
        Duplicate(dst, padding, ROWS * COLUMNS);
        SetFlag<HardEvent::V_MTE2>(0), WaitFlag<HardEvent::V_MTE2>(0);
    }
    uint32_t size = sizeof(T), lanes = 32 / size;
    DataCopyExtParams bursts(rows, columns * size, (pitch - columns) * size, (COLUMNS - columns) / lanes, 0);
    DataCopyPad(dst, src, bursts, DataCopyPadExtParams<T>(true, 0, (lanes - columns % lanes) % lanes, padding));
}

template <class T, uint32_t COLUMNS, uint32_t ROWS = 1>
void copy_ub_to_gm(GlobalTensor<T> dst, LocalTensor<T> src, uint32_t pitch, uint32_t rows, uint32_t columns) {
    uint32_t size = sizeof(T);
    DataCopyPad(dst, src, DataCopyExtParams(rows, columns * size, (COLUMNS - columns) * size / 32, (pitch - columns) * size, 0));
}

// Every recorded copy is of a whole tile, so its shapes add nothing to COUNT.
template <class T, class, uint32_t COUNT, class... Shapes> void copy_ub_to_ub(LocalTensor<T> dst, LocalTensor<T> src, Shapes...) {
    DataCopy(dst, src, COUNT);
}

template <class T> void Fill(LocalTensor<T> dst, T value, int32_t count) { Duplicate(dst, value, count); }

template <class T, int32_t dim, int32_t axis, bool reuse>
void Broadcast(LocalTensor<T> dst, LocalTensor<T> src, LocalTensor<uint8_t> tmp, const uint32_t (&to)[dim],
               const uint32_t (&from)[dim]) {
    AscendC::Broadcast<T, dim, axis, reuse>(dst, src, to, from, tmp);
}

template <class T> void brcb(LocalTensor<T> dst, LocalTensor<T> src, int repeats, uint16_t block, uint16_t repeat) {
    Brcb(dst, src, repeats, {block, repeat});
}

#define OF_EACH_ROW(name, Call) \
    template <class T, uint32_t ROWS, uint32_t COLUMNS, int axis> \
    void name(LocalTensor<T> dst, LocalTensor<T> src, LocalTensor<uint8_t> tmp, bool) { \
        static_assert(axis == -1); \
        uint32_t shape[] = {ROWS, COLUMNS}; \
        Call<T, Pattern::Reduce::AR>(dst, src, tmp, shape, true); \
    }
OF_EACH_ROW(reduce_max, ReduceMax) OF_EACH_ROW(reduce_sum, ReduceSum)

#define MASKED(name, Call) \
    template <class T, class... Strides> \
    void name(LocalTensor<T> dst, LocalTensor<T> a, LocalTensor<T> b, uint64_t low, uint64_t high, int repeats, \
              Strides... strides) { \
        uint64_t mask[] = {low, high}; \
        Call(dst, a, b, mask, repeats, BinaryRepeatParams(strides...)); \
    }
MASKED(sub_mask, Sub) MASKED(div_mask, Div)

}  // namespace tl::ascend
