// The copies with a bound that CANN's host code uses. They give 0 if all is well.
#pragma once

#include <cstring>

using errno_t = int;
#define EOK 0

inline errno_t memcpy_s(void* dst, size_t room, const void* src, size_t bytes) {
    if (bytes > room || !dst || !src) return -1;
    std::memcpy(dst, src, bytes);
    return EOK;
}
inline errno_t memset_s(void* dst, size_t room, int value, size_t bytes) {
    if (bytes > room || !dst) return -1;
    std::memset(dst, value, bytes);
    return EOK;
}
