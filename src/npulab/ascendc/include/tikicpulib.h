// The vendor's CPU debugger's way to launch a kernel.
#pragma once

#include "acl/acl.h"
#include "kernel_operator.h"

enum class KernelMode { MIX_MODE, AIC_MODE, AIV_MODE, MIX_AIC_1_1 };
#define ICPU_RUN_KF(kernel, blocks, ...) \
    ::npulab::launcher(#kernel, ::npulab::here(), [](auto... arguments) { kernel(arguments...); }, blocks)(__VA_ARGS__)

namespace AscendC {

using ::KernelMode;
inline void SetKernelMode(KernelMode) {}
inline void* GmAlloc(size_t bytes) { return npulab::allocate(bytes); }
inline void GmFree(void* pointer) { aclrtFree(pointer); }

}  // namespace AscendC
