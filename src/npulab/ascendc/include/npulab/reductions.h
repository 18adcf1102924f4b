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
// Of each two neighbours.
NPULAB_BLOCK_REDUCE(PairReduceSum, "pair")
#undef NPULAB_BLOCK_REDUCE

template <class T, bool isSetMask = true>
void RepeatReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeatTime, int32_t mask,
                     int32_t, int32_t srcBlkStride, int32_t dstRepStride, int32_t srcRepStride, NPULAB_AT) {
    WholeReduceSum<T, isSetMask>(dst, src, mask, repeatTime, dstRepStride, srcBlkStride, srcRepStride,
                                 ReduceOrder::ORDER_ONLY_VALUE, at);
}

// The result of the last ReduceSum that was given a count.
template <class T> T GetReduceRepeatSumSpr(NPULAB_AT) {
    npulab::record("ReadSum", at);
    return npulab::answer<T>();
}
template <class T> T GetAccVal(NPULAB_AT) { return GetReduceRepeatSumSpr<T>(at); }

// The newer names, which take the kind as a template argument, and the mask before the repeats.
enum class ReduceType { SUM, MAX, MIN };
#define NPULAB_KIND (type == ReduceType::SUM ? "sum" : type == ReduceType::MAX ? "max" : "min")
#define NPULAB_TYPED_REDUCE(name, ...) \
    template <ReduceType type, class T, class U = T, bool isSetMask = true> \
    void name(const LocalTensor<T>& dst, const LocalTensor<U>& src, npulab::MaskArgument mask, \
              int32_t repeatTime, int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride, __VA_ARGS__)
#define NPULAB_EXTENT \
    npulab::Repeats{mask.in_force(isSetMask), repeatTime, ReductionStrides{dstRepStride, srcBlkStride, srcRepStride}}
NPULAB_TYPED_REDUCE(ReduceRepeat, ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, NPULAB_AT) {
    if (type == ReduceType::SUM) order = ReduceOrder::ORDER_ONLY_VALUE;
    npulab::record("WholeReduce", at, NPULAB_KIND, dst, src, order, NPULAB_EXTENT);
}
NPULAB_TYPED_REDUCE(ReduceDataBlock, NPULAB_AT) {
    npulab::record("BlockReduce", at, NPULAB_KIND, dst, src, NPULAB_EXTENT);
}
NPULAB_TYPED_REDUCE(ReducePairElem, NPULAB_AT) {
    static_assert(type == ReduceType::SUM, "ReducePairElem only adds");
    npulab::record("BlockReduce", at, "pair", dst, src, NPULAB_EXTENT);
}
#undef NPULAB_EXTENT
#undef NPULAB_TYPED_REDUCE
#undef NPULAB_KIND

}  // namespace AscendC
