// DataCopy moves whole 32-byte blocks; DataCopyPad moves any number of bytes.
#pragma once

#include "tensors.h"

namespace AscendC {

// The fields are as narrow as the chip's, so that a value that is too large wraps as it does there.
struct DataCopyParams {
    DataCopyParams() = default;
    DataCopyParams(uint16_t count, uint16_t length, uint16_t srcGap, uint16_t dstGap)
        : blockCount(count), blockLen(length), srcStride(srcGap), dstStride(dstGap) {}
    uint16_t blockCount = 1, blockLen = 0;
    union { uint16_t srcStride = 0, srcGap; };
    union { uint16_t dstStride = 0, dstGap; };
    NPULAB_FIELDS(DataCopyParams, it.blockCount, it.blockLen, it.srcStride, it.dstStride)
};

struct DataCopyExtParams {
    DataCopyExtParams() = default;
    DataCopyExtParams(uint16_t count, uint32_t bytes, uint32_t srcGap, uint32_t dstGap, uint32_t)
        : blockCount(count), blockLen(bytes), srcStride(srcGap), dstStride(dstGap) {}
    uint16_t blockCount = 1;
    uint32_t blockLen = 0, srcStride = 0, dstStride = 0, rsv = 0;
    NPULAB_FIELDS(DataCopyExtParams, it.blockCount, it.blockLen, it.srcStride, it.dstStride)
};

template <class T> struct DataCopyPadExtParams {
    DataCopyPadExtParams() = default;
    DataCopyPadExtParams(bool isPad, uint8_t left, uint8_t right, T value)
        : isPad(isPad), leftPadding(left), rightPadding(right), paddingValue(value) {}
    bool isPad = false;
    uint8_t leftPadding = 0, rightPadding = 0;
    T paddingValue = 0;
    NPULAB_FIELDS(DataCopyPadExtParams, it.leftPadding, it.rightPadding,
                  it.isPad ? npulab::Number(it.paddingValue) : npulab::core.pad)
};
// Its padding value is the bits of one element.
using DataCopyPadParams = DataCopyPadExtParams<uint64_t>;

template <class T, TPosition = TPosition::MAX> void SetPadValue(T value) {
    npulab::core.pad = npulab::Number(value);
}

#define NPULAB_COPIES(Amount) \
    template <class T> \
    void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, Amount amount, NPULAB_AT) { \
        npulab::record("DataCopy", at, dst, src, amount); \
    } \
    template <class T> \
    void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, Amount amount, NPULAB_AT) { \
        npulab::record("DataCopy", at, dst.to_write(), src, amount, npulab::core.atomic); \
    } \
    template <class T> \
    void DataCopy(const LocalTensor<T>& dst, const LocalTensor<T>& src, Amount amount, NPULAB_AT) { \
        npulab::record("DataCopy", at, dst, src, amount); \
    }
NPULAB_COPIES(uint32_t)
NPULAB_COPIES(const DataCopyParams&)
#undef NPULAB_COPIES

#define NPULAB_PADDED_COPIES(Params, Padding) \
    template <class T> \
    void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Params& params, \
                     const Padding& padding, NPULAB_AT) { \
        npulab::record("PaddedLoad", at, dst, src, params, padding); \
    } \
    template <class T> \
    void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const Params& params, \
                     NPULAB_AT) { \
        npulab::record("PaddedStore", at, dst.to_write(), src, params, npulab::core.atomic); \
    }
NPULAB_PADDED_COPIES(DataCopyParams, DataCopyPadParams)
NPULAB_PADDED_COPIES(DataCopyExtParams, DataCopyPadExtParams<T>)
#undef NPULAB_PADDED_COPIES

// One axis of a slice, the innermost first. It takes `burstLen` blocks, or one row, then skips `stride`.
struct SliceInfo {
    SliceInfo() = default;
    SliceInfo(uint32_t start, uint32_t end, uint32_t stride, uint32_t burstLen, uint32_t length = 0)
        : startIndex(start), endIndex(end), stride(stride), burstLen(burstLen), shapeValue(length) {}
    uint32_t startIndex = 0, endIndex = ONE_BLK_SIZE - 1, stride = 0, burstLen = 1, shapeValue = 0;
    NPULAB_FIELDS(SliceInfo, it.startIndex, it.endIndex, it.stride, it.burstLen, it.shapeValue)
};
template <class To, class From>
void DataCopy(const To& dst, const From& src, const SliceInfo* dstSlice, const SliceInfo* srcSlice,
              uint32_t rank = 1, NPULAB_AT) {
    npulab::begin("CopySlices", at);
    if constexpr (std::is_same_v<To, GlobalTensor<typename To::PrimType>>) dst.to_write();
    put(npulab::Record{}, dst), put(npulab::Record{}, src);
    for (uint32_t axis = 0; axis < rank; ++axis) npulab::put_fields(dstSlice[axis], srcSlice[axis]);
    npulab::end();
}

// From here on, a store combines its data with what the tensor holds.
template <class T = float> void SetAtomicAdd() { npulab::core.atomic = "add"; }
template <class T = float> void SetAtomicMax() { npulab::core.atomic = "max"; }
template <class T = float> void SetAtomicMin() { npulab::core.atomic = "min"; }
template <class T> void SetAtomicType() {}
inline void SetAtomicNone() { npulab::core.atomic = "none"; }
inline void DisableDmaAtomic() { SetAtomicNone(); }

}  // namespace AscendC
