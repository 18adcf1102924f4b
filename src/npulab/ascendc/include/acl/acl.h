// The host's runtime. A launch has finished when it returns, so streams have nothing to order.
#pragma once

#include <cstdlib>

#include "../npulab/core.h"

using aclError = int;
using aclrtStream = void*;
using aclrtContext = void*;
using aclrtEvent = void*;
using aclFloat16 = uint16_t;

constexpr aclError ACL_SUCCESS = 0, ACL_ERROR_NONE = 0, ACL_ERROR_INVALID_PARAM = 100000;
constexpr aclError ACL_ERROR_BAD_ALLOC = 200000;
enum aclrtMemMallocPolicy { ACL_MEM_MALLOC_HUGE_FIRST, ACL_MEM_MALLOC_HUGE_ONLY, ACL_MEM_MALLOC_NORMAL_ONLY };
enum aclrtMemcpyKind {
    ACL_MEMCPY_HOST_TO_HOST, ACL_MEMCPY_HOST_TO_DEVICE, ACL_MEMCPY_DEVICE_TO_HOST, ACL_MEMCPY_DEVICE_TO_DEVICE
};

namespace npulab {
inline aclError make_handle(void** handle) {
    *handle = &launch;
    return ACL_SUCCESS;
}
uint16_t round_to_16_bits(double value, int fraction_bits);
float value_of_16_bits(uint16_t bits, int fraction_bits);
}  // namespace npulab

inline aclError aclInit(const char*) { return ACL_SUCCESS; }
inline aclError aclFinalize() { return ACL_SUCCESS; }
inline aclError aclrtSetDevice(int32_t) { return ACL_SUCCESS; }
inline aclError aclrtResetDevice(int32_t) { return ACL_SUCCESS; }
inline aclError aclrtCreateContext(aclrtContext* context, int32_t) { return npulab::make_handle(context); }
inline aclError aclrtSetCurrentContext(aclrtContext) { return ACL_SUCCESS; }
inline aclError aclrtDestroyContext(aclrtContext) { return ACL_SUCCESS; }
inline aclError aclrtCreateStream(aclrtStream* stream) { return npulab::make_handle(stream); }
inline aclError aclrtDestroyStream(aclrtStream) { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeStream(aclrtStream) { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeDevice() { return ACL_SUCCESS; }
inline const char* aclGetRecentErrMsg() { return nullptr; }

inline aclError aclrtMalloc(void** pointer, size_t bytes, aclrtMemMallocPolicy) {
    if (bytes == 0) return ACL_ERROR_INVALID_PARAM;
    *pointer = npulab::allocate(bytes);
    return *pointer ? ACL_SUCCESS : ACL_ERROR_BAD_ALLOC;
}
inline aclError aclrtFree(void* pointer) {
    int number = npulab::allocation_of(pointer);
    if (number < 0) return ACL_ERROR_INVALID_PARAM;
    npulab::allocation(number).live = false;
    return ACL_SUCCESS;
}
inline aclError aclrtMallocHost(void** pointer, size_t bytes) {
    *pointer = std::malloc(bytes);
    return *pointer ? ACL_SUCCESS : ACL_ERROR_BAD_ALLOC;
}
inline aclError aclrtFreeHost(void* pointer) {
    std::free(pointer);
    return ACL_SUCCESS;
}
inline aclError aclrtMemcpy(void* dst, size_t room, const void* src, size_t bytes, aclrtMemcpyKind) {
    if (bytes > room || !dst || !src) return ACL_ERROR_INVALID_PARAM;
    std::memmove(dst, src, bytes);
    return ACL_SUCCESS;
}
inline aclError aclrtMemcpyAsync(void* dst, size_t room, const void* src, size_t bytes,
                                 aclrtMemcpyKind kind, aclrtStream) {
    return aclrtMemcpy(dst, room, src, bytes, kind);
}
inline aclError aclrtMemset(void* dst, size_t room, int32_t value, size_t bytes) {
    if (bytes > room || !dst) return ACL_ERROR_INVALID_PARAM;
    std::memset(dst, value, bytes);
    return ACL_SUCCESS;
}

inline float aclFloat16ToFloat(aclFloat16 value) { return npulab::value_of_16_bits(value, 10); }
inline aclFloat16 aclFloatToFloat16(float value) { return npulab::round_to_16_bits(value, 10); }
