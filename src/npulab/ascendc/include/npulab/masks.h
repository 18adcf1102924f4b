// Which elements a vector call works on: a count, or a mask, a number of repeats and strides.
#pragma once

#include "tensors.h"

namespace AscendC {

enum class MaskMode { NORMAL, COUNTER };
constexpr uint64_t MASK_PLACEHOLDER = 0;
constexpr uint64_t MASK_PLACEHOLDER_LIST[2] = {0, 0};

inline void SetMaskCount() { npulab::core.counts = true; }
inline void SetMaskNorm() { npulab::core.counts = false; }
inline void ResetMask() { npulab::core.mask = {}; }
template <class T, MaskMode = MaskMode::NORMAL> void SetVectorMask(uint64_t high, uint64_t low) {
    npulab::core.mask = {npulab::Mask::BITS, low, high};
}
template <class T, MaskMode = MaskMode::NORMAL> void SetVectorMask(int32_t count) {
    npulab::core.mask = {npulab::Mask::FIRST, uint64_t(count), 0};
}

// Strides count blocks, and are as narrow as the chip's fields. In a record, each operand's block
// stride comes first, then each one's repeat stride.
struct UnaryRepeatParams {
    UnaryRepeatParams() = default;
    UnaryRepeatParams(uint16_t dstBlk, uint16_t srcBlk, uint8_t dstRep, uint8_t srcRep, bool = false)
        : dstBlkStride(dstBlk), srcBlkStride(srcBlk), dstRepStride(dstRep), srcRepStride(srcRep) {}
    uint32_t blockNumber = 8;
    uint16_t dstBlkStride = 1, srcBlkStride = 1;
    uint8_t dstRepStride = 8, srcRepStride = 8;
    NPULAB_FIELDS(UnaryRepeatParams, it.dstBlkStride, it.srcBlkStride, it.dstRepStride, it.srcRepStride)
};

struct BinaryRepeatParams {
    BinaryRepeatParams() = default;
    BinaryRepeatParams(uint8_t dstBlk, uint8_t src0Blk, uint8_t src1Blk, uint8_t dstRep,
                       uint8_t src0Rep, uint8_t src1Rep)
        : dstBlkStride(dstBlk), src0BlkStride(src0Blk), src1BlkStride(src1Blk),
          dstRepStride(dstRep), src0RepStride(src0Rep), src1RepStride(src1Rep) {}
    uint32_t blockNumber = 8;
    uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1;
    uint8_t dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;
    NPULAB_FIELDS(BinaryRepeatParams, it.dstBlkStride, it.src0BlkStride, it.src1BlkStride,
                  it.dstRepStride, it.src0RepStride, it.src1RepStride)
};

}  // namespace AscendC

namespace npulab {

// A call's `mask` argument: a number of lanes, or two words of bits.
struct MaskArgument {
    template <class T, class = std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>>>
    MaskArgument(T count) : mask{Mask::FIRST, uint64_t(count), 0} {}
    MaskArgument(const uint64_t* bits) : mask{Mask::BITS, bits[0], bits[1]} {}

    // The mask that the call runs under. A call with `isSetMask` leaves its own in the register.
    Mask in_force(bool sets) const {
        if (sets) core.mask = mask;
        return core.counts ? Mask{Mask::COUNTER, core.mask.low, 0} : core.mask;
    }
    Mask mask;
};

template <class Strides> struct Repeats {
    Mask mask;
    // Wider than the chip's 8 bits, so that a count that would wrap can be reported.
    int64_t count;
    Strides strides;
    NPULAB_FIELDS(Repeats, it.mask, it.count, it.strides)
};
template <class Strides> Repeats(Mask, int64_t, Strides) -> Repeats<Strides>;

}  // namespace npulab
