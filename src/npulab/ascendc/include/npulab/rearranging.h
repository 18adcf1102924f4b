// The vector calls that put elements in another order: gathers, transposes and sorts.
#pragma once

#include "vector.h"

namespace AscendC {

// Offsets and the base count bytes.
template <class T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets,
            uint32_t base, uint32_t count, NPULAB_AT) {
    npulab::record("Gather", at, npulab::counted(count), dst, src, offsets, base);
}
template <class T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets,
            uint32_t base, npulab::MaskArgument mask, int64_t repeatTime, uint16_t dstRepStride, NPULAB_AT) {
    npulab::Repeats extent{mask.in_force(true), repeatTime, dstRepStride};
    npulab::record("Gather", at, extent, dst, src, offsets, base);
}

struct GatherRepeatParams {
    GatherRepeatParams() = default;
    GatherRepeatParams(uint8_t dstBlk, uint8_t dstRep) : dstBlkStride(dstBlk), dstRepStride(dstRep) {}
    uint8_t dstBlkStride = 1, dstRepStride = 8;
    NPULAB_FIELDS(GatherRepeatParams, it.dstBlkStride, it.dstRepStride)
};
template <class T>
void Gatherb(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets,
             int64_t repeatTime, const GatherRepeatParams& strides, NPULAB_AT) {
    npulab::record("Gatherb", at, dst, src, offsets, repeatTime, strides);
}

enum class TransposeType : uint8_t {
    TRANSPOSE_TYPE_NONE, TRANSPOSE_ND2ND_B16 = 10, TRANSPOSE_NCHW2NHWC, TRANSPOSE_NHWC2NCHW
};
struct TransposeParamsExt {
    uint16_t nSize = 0, cSize = 0, hSize = 0, wSize = 0;
    TransposeType transposeType = TransposeType::TRANSPOSE_ND2ND_B16;
    TransposeParamsExt() = default;
    TransposeParamsExt(uint16_t n, uint16_t c, uint16_t h, uint16_t w, TransposeType type)
        : nSize(n), cSize(c), hSize(h), wSize(w), transposeType(type) {}
};
template <class T> void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, NPULAB_AT) {
    npulab::record("TransposeBlock", at, dst, src);
}
template <class T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&,
               const TransposeParamsExt& params, NPULAB_AT) {
    uint32_t plane = params.hSize * params.wSize;
    if (params.transposeType == TransposeType::TRANSPOSE_ND2ND_B16) Transpose(dst, src, at);
    if (params.transposeType == TransposeType::TRANSPOSE_NCHW2NHWC)
        npulab::record("TransposeMatrices", at, dst, src, params.nSize, params.cSize, plane);
    if (params.transposeType == TransposeType::TRANSPOSE_NHWC2NCHW)
        npulab::record("TransposeMatrices", at, dst, src, params.nSize, plane, params.cSize);
}

constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = 16;
struct TransDataTo5HDParams {
    TransDataTo5HDParams() = default;
    TransDataTo5HDParams(bool dstHigh, bool srcHigh, uint8_t repeats, uint16_t dstRep, uint16_t srcRep)
        : dstHighHalf(dstHigh), srcHighHalf(srcHigh), repeatTimes(repeats), dstRepStride(dstRep), srcRepStride(srcRep) {}
    bool dstHighHalf = false, srcHighHalf = false;
    uint8_t repeatTimes = 1;
    uint16_t dstRepStride = 0, srcRepStride = 0;
    NPULAB_FIELDS(TransDataTo5HDParams, it.dstHighHalf, it.srcHighHalf, it.repeatTimes, it.dstRepStride, it.srcRepStride)
};
// Its blocks are given by their addresses, or as tensors.
template <class T, class Block>
void TransDataTo5HD(const Block* dstList, const Block* srcList, const TransDataTo5HDParams& params, NPULAB_AT) {
    npulab::begin("TransDataTo5HD", at);
    put(npulab::Record{}, npulab::dtype<T>), put(npulab::Record{}, params);
    for (int i = 0; i < NCHW_CONV_ADDR_LIST_SIZE; ++i) put(npulab::Record{}, dstList[i]);
    for (int i = 0; i < NCHW_CONV_ADDR_LIST_SIZE; ++i) put(npulab::Record{}, srcList[i]);
    npulab::end();
}
template <class T>
void TransDataTo5HD(const LocalTensor<T>* dstList, const LocalTensor<T>* srcList,
                    const TransDataTo5HDParams& params, NPULAB_AT) {
    TransDataTo5HD<T, LocalTensor<T>>(dstList, srcList, params, at);
}
template <class T>
void TransDataTo5HD(const LocalTensor<uint64_t>& dst, const LocalTensor<uint64_t>& src,
                    const TransDataTo5HDParams& params, NPULAB_AT) {
    uint64_t dstList[NCHW_CONV_ADDR_LIST_SIZE], srcList[NCHW_CONV_ADDR_LIST_SIZE];
    for (int i = 0; i < NCHW_CONV_ADDR_LIST_SIZE; ++i) dstList[i] = dst.GetValue(i, at), srcList[i] = src.GetValue(i, at);
    TransDataTo5HD<T>(dstList, srcList, params, at);
}

// A sort's results are records of 8 bytes: a value, then its index.
template <class T>
void Sort32(const LocalTensor<T>& dst, const LocalTensor<T>& values, const LocalTensor<uint32_t>& indices,
            int32_t repeatTime, NPULAB_AT) {
    npulab::record("Sort32", at, dst, values, indices, repeatTime);
}

constexpr int32_t MRG_SORT_ELEMENT_LEN = 4;
template <class T> struct MrgSortSrcList {
    MrgSortSrcList() = default;
    MrgSortSrcList(const LocalTensor<T>& a, const LocalTensor<T>& b, const LocalTensor<T>& c, const LocalTensor<T>& d)
        : src1(a), src2(b), src3(c), src4(d) {}
    LocalTensor<T> src1, src2, src3, src4;
};
struct MrgSort4Info {
    MrgSort4Info() = default;
    MrgSort4Info(const uint16_t lengths[MRG_SORT_ELEMENT_LEN], bool suspends, uint16_t valid, uint16_t repeats)
        : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]}, ifExhaustedSuspension(suspends),
          validBit(valid), repeatTimes(repeats) {}
    uint16_t elementLengths[MRG_SORT_ELEMENT_LEN] = {};
    bool ifExhaustedSuspension = false;
    uint16_t validBit = 0, repeatTimes = 1;
};
template <class T>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& src, const MrgSort4Info& params, NPULAB_AT) {
    const LocalTensor<T>* lists[] = {&src.src1, &src.src2, &src.src3, &src.src4};
    npulab::begin(params.ifExhaustedSuspension ? "MrgSortUntilExhausted" : "MrgSort", at);
    put(npulab::Record{}, dst), put(npulab::Record{}, params.repeatTimes);
    for (int i = 0; i < MRG_SORT_ELEMENT_LEN; ++i) {
        uint16_t length = npulab::core.merged[i] = params.validBit >> i & 1 ? params.elementLengths[i] : 0;
        if (params.validBit >> i & 1) npulab::put_fields(*lists[i], length);
    }
    npulab::end();
    if (!params.ifExhaustedSuspension) return;
    uint64_t counts = npulab::ask();
    std::memcpy(npulab::core.merged, &counts, sizeof counts);
}
// How many records the last MrgSort took from each list.
inline void GetMrgSortResult(uint16_t& first, uint16_t& second, uint16_t& third, uint16_t& fourth) {
    const uint16_t* merged = npulab::core.merged;
    first = merged[0], second = merged[1], third = merged[2], fourth = merged[3];
}

}  // namespace AscendC
