// Which core this is, its caches, printing and assertions.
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
#define ascendc_assert(condition, ...) \
    ((condition) ? void() : (::AscendC::printf("" __VA_ARGS__), ::npulab::fail_assertion()))
#ifndef assert
#define assert ascendc_assert
#endif

namespace npulab {

template <class T> T printable(T value) { return value; }
template <int BITS> double printable(Float16<BITS> value) { return value.exact(); }
inline void fail_assertion(NPULAB_AT) {
    if (launch.running) refuse("Assertion", at);
    __builtin_abort();
}

}  // namespace npulab

// Built into the kernel's compiler.
inline const int64_t &block_idx = npulab::core.index, &block_num = npulab::launch.blocks;
inline int64_t get_block_idx() { return block_idx; }
inline int64_t get_block_num() { return block_num; }
constexpr int32_t g_coreType = 2;

namespace AscendC {

inline int64_t GetBlockIdx() { return npulab::core.index; }
inline int64_t GetBlockNum() { return npulab::launch.blocks; }
inline int64_t GetTaskRatio() { return npulab::launch.vector_cores_a_block; }
inline int64_t GetTaskRation() { return GetTaskRatio(); }
inline int64_t GetSubBlockNum() { return GetTaskRatio(); }
inline int64_t GetSubBlockIdx() { return GetBlockIdx() % GetTaskRatio(); }
constexpr uint32_t GetDataBlockSizeInBytes() { return npulab::BLOCK_BYTES; }
constexpr uint32_t GetUBSizeInBytes() { return npulab::UB_BYTES; }
inline void InitSocState() {
    npulab::core.mask = {};
    npulab::core.counts = false;
    npulab::core.atomic = "none";
}

inline void GetArchVersion(uint32_t& version) { version = 220; }
constexpr int32_t MIX = 0, AIC = 1, AIV = 2;
// Cycles are modelled only after the launch, so a kernel's clock stands still.
inline int64_t GetSystemCycle() { return 0; }

// The virtual core has no caches, and a launch starts only when the last has ended.
enum class CacheLine { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };
enum class MemDsbT { ALL, DDR, UB, SEQ };
template <class T, CacheLine, DcciDst = DcciDst::CACHELINE_ALL, class Tensor> void DataCacheCleanAndInvalid(const Tensor&) {}
template <class T> void DataCachePreload(const GlobalTensor<uint64_t>&, T) {}
template <MemDsbT> void DataSyncBarrier() {}
inline void ICachePreLoad(int64_t) {}
inline int64_t GetICachePreloadStatus() { return 0; }
template <pipe_t = PIPE_MTE3, pipe_t = PIPE_FIX> void SetNextTaskStart() {}
inline void WaitPreTaskEnd() {}
inline void MetricsProfStart() {}
inline void MetricsProfStop() {}
inline void PrintTimeStamp(uint32_t) {}
template <class T> T ReadGmByPassDCache(T* address, NPULAB_AT) {
    return GlobalTensor<T>{address, 1, npulab::allocation_of(address)}.GetValue(0, at);
}
template <class T> void WriteGmByPassDCache(T* address, PrimT<std::decay_t<T>> value, NPULAB_AT) {
    GlobalTensor<T>{address, 1, npulab::allocation_of(address)}.SetValue(0, value, at);
}
inline void Trap(NPULAB_AT) { npulab::refuse("Assertion", at); }

// Blocks run one after another, so their lines come out in order. %f takes a half too.
template <class... Values> void printf(const char* format, Values... values) {
    std::printf(format, npulab::printable(values)...);
}
template <class... Values> void PRINTF(const char* format, Values... values) {
    AscendC::printf(format, values...);
}

template <class Tensor>
void DumpTensor(const Tensor& tensor, uint32_t desc, uint32_t count, const ShapeInfo& info = {}, NPULAB_AT) {
    npulab::begin("DumpTensor", at);
    put(npulab::Record{}, tensor), put(npulab::Record{}, desc), put(npulab::Record{}, count);
    for (int axis = 0; axis < info.shapeDim; ++axis) put(npulab::Record{}, info.shape[axis]);
    npulab::end();
    npulab::ask();
}
template <class Tensor>
void DumpAccChkPoint(const Tensor& tensor, uint32_t desc, uint32_t first, uint32_t count, NPULAB_AT) {
    DumpTensor(tensor[first], desc, count, {}, at);
}

// A result that overflows is always infinite here.
struct AscendCUtils { static void SetOverflow(uint64_t) {} };

}  // namespace AscendC
