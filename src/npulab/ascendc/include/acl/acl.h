// The host's runtime. A launch has finished when it returns, so streams have nothing to order.
#pragma once

#include <cstdlib>

#include "../npulab/core.h"
#include "../securec.h"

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
enum aclrtRunMode { ACL_DEVICE, ACL_HOST };
enum aclrtLastErrLevel { ACL_RT_THREAD_LEVEL };
enum aclrtDevAttr { ACL_DEV_ATTR_AICORE_CORE_NUM, ACL_DEV_ATTR_CUBE_CORE_NUM, ACL_DEV_ATTR_VECTOR_CORE_NUM };
constexpr uint32_t ACL_EVENT_SYNC = 1, ACL_EVENT_TIME_LINE = 8;
enum aclDataType {
    ACL_DT_UNDEFINED = -1, ACL_FLOAT, ACL_FLOAT16, ACL_INT8, ACL_INT32, ACL_UINT8, ACL_INT16 = 6, ACL_UINT16,
    ACL_UINT32, ACL_INT64, ACL_UINT64, ACL_DOUBLE, ACL_BOOL, ACL_BF16 = 27
};
enum aclFormat { ACL_FORMAT_UNDEFINED = -1, ACL_FORMAT_NCHW, ACL_FORMAT_NHWC, ACL_FORMAT_ND };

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
inline aclError aclrtSynchronizeStreamWithTimeout(aclrtStream, int32_t) { return ACL_SUCCESS; }
inline aclError aclrtGetCurrentContext(aclrtContext* context) { return npulab::make_handle(context); }
inline aclError aclrtCreateEvent(aclrtEvent* event) { return npulab::make_handle(event); }
inline aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t) { return aclrtCreateEvent(event); }
inline aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t) { return aclrtCreateEvent(event); }
inline aclError aclrtRecordEvent(aclrtEvent, aclrtStream) { return ACL_SUCCESS; }
inline aclError aclrtStreamWaitEvent(aclrtStream, aclrtEvent) { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeEvent(aclrtEvent) { return ACL_SUCCESS; }
inline aclError aclrtDestroyEvent(aclrtEvent) { return ACL_SUCCESS; }
inline aclError aclrtGetLastError(aclrtLastErrLevel) { return ACL_SUCCESS; }
inline aclError aclrtGetDeviceCount(uint32_t* count) { return *count = 1, ACL_SUCCESS; }
inline aclError aclrtGetDevice(int32_t* device) { return *device = 0, ACL_SUCCESS; }
inline aclError aclrtGetRunMode(aclrtRunMode* mode) { return *mode = ACL_HOST, ACL_SUCCESS; }
inline aclError aclrtGetDeviceInfo(uint32_t, aclrtDevAttr attribute, int64_t* value) {
    *value = attribute == ACL_DEV_ATTR_VECTOR_CORE_NUM ? NPULAB_VECTOR_CORES : NPULAB_VECTOR_CORES / 2;
    return ACL_SUCCESS;
}
inline const char* aclrtGetSocName() { return "Ascend910B1"; }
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
inline aclError aclrtMemsetAsync(void* dst, size_t room, int32_t value, size_t bytes, aclrtStream) {
    return aclrtMemset(dst, room, value, bytes);
}

inline float aclFloat16ToFloat(aclFloat16 value) { return npulab::value_of_16_bits(value, 10); }
inline aclFloat16 aclFloatToFloat16(float value) { return npulab::round_to_16_bits(value, 10); }
