// Which core this is, printing, and the scalar unit's helpers.
#pragma once

#include <cstdio>

#include "tensors.h"

enum KernelMetaType {
    KERNEL_TYPE_AIV_ONLY, KERNEL_TYPE_MIX_AIV_1_0, KERNEL_TYPE_MIX_VECTOR_CORE,
    KERNEL_TYPE_MIX_AIC_1_1, KERNEL_TYPE_MIX_AIC_1_2
};
#define KERNEL_TASK_TYPE_DEFAULT(type) \
    ::npulab::launch.vector_cores_a_block = (type) == KERNEL_TYPE_MIX_AIC_1_2 ? 2 : 1
// Empty in a release build.
#define ASSERT(...)
#define ASCENDC_ASSERT(...)

namespace AscendC {

inline int64_t GetBlockIdx() { return npulab::core.index; }
inline int64_t GetBlockNum() { return npulab::launch.blocks; }
inline int64_t GetTaskRatio() { return npulab::launch.vector_cores_a_block; }
inline int64_t GetSubBlockNum() { return GetTaskRatio(); }
inline int64_t GetSubBlockIdx() { return GetBlockIdx() % GetTaskRatio(); }
constexpr uint32_t GetDataBlockSizeInBytes() { return npulab::BLOCK_BYTES; }
constexpr uint32_t GetUBSizeInBytes() { return npulab::UB_BYTES; }
inline void InitSocState() {
    npulab::core.mask = {};
    npulab::core.counts = false;
    npulab::core.atomic = "none";
}

constexpr int32_t DivCeil(int32_t a, int32_t b) { return b ? (a + b - 1) / b : 0; }
constexpr int32_t CeilDivision(int32_t a, int32_t b) { return DivCeil(a, b); }
constexpr int32_t AlignUp(int32_t a, int32_t b) { return DivCeil(a, b) * b; }
inline float ToFloat(bfloat16_t value) { return value; }
inline bfloat16_t ToBfloat16(float value) { return value; }

// Blocks run one after another, so their lines come out in order. %f takes a half too.
template <class... Values> void printf(const char* format, Values... values) {
    std::printf(format, std::conditional_t<std::is_class_v<Values>, double, Values>(values)...);
}
template <class... Values> void PRINTF(const char* format, Values... values) {
    AscendC::printf(format, values...);
}

template <class Tensor> void DumpTensor(const Tensor& tensor, uint32_t desc, uint32_t count, NPULAB_AT) {
    npulab::record("DumpTensor", at, tensor, desc, count);
    npulab::ask();
}

}  // namespace AscendC
