// The vector calls that make one value of many.
#pragma once

#include "masks.h"

namespace AscendC {

enum class ReduceOrder { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };

// Of all the elements. `work` holds the partial results.
#define NPULAB_REDUCE(name, kind) \
    template <class T, bool isSetMask = true> \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work, \
              int32_t count, bool calIndex = false, NPULAB_AT) { \
        npulab::record("Reduce", at, kind, dst, src, work, calIndex, npulab::counted(count)); \
    } \
    template <class T> \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work, \
              npulab::MaskArgument mask, int32_t repeatTime, int32_t srcRepStride, \
              bool calIndex = false, NPULAB_AT) { \
        npulab::Repeats extent{mask.in_force(true), repeatTime, srcRepStride}; \
        npulab::record("Reduce", at, kind, dst, src, work, calIndex, extent); \
    }
NPULAB_REDUCE(ReduceMax, "max") NPULAB_REDUCE(ReduceMin, "min") NPULAB_REDUCE(ReduceSum, "sum")
#undef NPULAB_REDUCE

struct ReductionStrides {
    int32_t dstRep, srcBlk, srcRep;
    NPULAB_FIELDS(ReductionStrides, it.dstRep, it.srcBlk, it.srcRep)
};

// Of each repeat.
#define NPULAB_WHOLE_REDUCE(name, kind, usual) \
    template <class T, bool isSetMask = true> \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, npulab::MaskArgument mask, \
              int32_t repeatTime, int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride, \
              ReduceOrder order = ReduceOrder::usual, NPULAB_AT) { \
        ReductionStrides strides{dstRepStride, srcBlkStride, srcRepStride}; \
        npulab::Repeats extent{mask.in_force(isSetMask), repeatTime, strides}; \
        npulab::record("WholeReduce", at, kind, dst, src, order, extent); \
    }
NPULAB_WHOLE_REDUCE(WholeReduceMax, "max", ORDER_VALUE_INDEX)
NPULAB_WHOLE_REDUCE(WholeReduceMin, "min", ORDER_VALUE_INDEX)
NPULAB_WHOLE_REDUCE(WholeReduceSum, "sum", ORDER_ONLY_VALUE)
#undef NPULAB_WHOLE_REDUCE

// Of each 32-byte block.
#define NPULAB_BLOCK_REDUCE(name, kind) \
    template <class T, bool isSetMask = true> \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeatTime, \
              npulab::MaskArgument mask, int32_t dstRepStride, int32_t srcBlkStride, \
              int32_t srcRepStride, NPULAB_AT) { \
        ReductionStrides strides{dstRepStride, srcBlkStride, srcRepStride}; \
        npulab::Repeats extent{mask.in_force(isSetMask), repeatTime, strides}; \
        npulab::record("BlockReduce", at, kind, dst, src, extent); \
    }
NPULAB_BLOCK_REDUCE(BlockReduceMax, "max") NPULAB_BLOCK_REDUCE(BlockReduceMin, "min")
NPULAB_BLOCK_REDUCE(BlockReduceSum, "sum")
#undef NPULAB_BLOCK_REDUCE

}  // namespace AscendC
