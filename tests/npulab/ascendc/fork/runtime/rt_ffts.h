// The address serves flags between cores, which none of the recorded kernels sets.
#pragma once

#include <cstdint>

inline void rtGetC2cCtrlAddr(uint64_t*, uint32_t*) {}
