// An operator's log. As on a real host by default, only errors are shown.
#pragma once

#include <cstdio>

#define OP_LOGD(...)
#define OP_LOGI(...)
#define OP_LOGW(...)
#define OP_LOGE(where, ...) (std::fprintf(stderr, __VA_ARGS__), std::fputc('\n', stderr))
#define OP_CHECK_IF(condition, log, leave) \
    do { \
        if (condition) { \
            log; \
            leave; \
        } \
    } while (0)
#define OP_CHECK_NULL_WITH_CONTEXT(context, pointer) \
    OP_CHECK_IF((pointer) == nullptr, OP_LOGE(context, "%s is null", #pointer), return ge::GRAPH_FAILED)
