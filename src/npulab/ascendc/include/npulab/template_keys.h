// Tiling keys that stand for a kernel's template arguments. The host notes the arguments that it
// chooses, and the kernel is compiled for just those, so the declarations have nothing to do.
#pragma once

#include <cstdint>
#include <initializer_list>

#define ASCENDC_TPL_ARGS_DECL(...) static_assert(true)
#define ASCENDC_TPL_SEL(...) static_assert(true)
#define GET_TPL_TILING_KEY(...) ::npulab::key_of_arguments(__VA_ARGS__)
#define ASCENDC_TPL_SEL_PARAM(context, ...) (context)->SetTilingKey(GET_TPL_TILING_KEY(__VA_ARGS__))

// The numbers of ge::DataType and ge::Format.
enum { C_DT_FLOAT, C_DT_FLOAT16, C_DT_INT8, C_DT_INT32, C_DT_UINT8, C_DT_INT16 = 6, C_DT_UINT16,
       C_DT_UINT32, C_DT_INT64, C_DT_UINT64, C_DT_DOUBLE, C_DT_BOOL, C_DT_BF16 = 27 };
enum { C_FORMAT_NCHW, C_FORMAT_NHWC, C_FORMAT_ND };

namespace npulab {

uint64_t note_template_arguments(std::initializer_list<uint64_t> arguments);
template <class... T> uint64_t key_of_arguments(T... arguments) {
    return note_template_arguments({uint64_t(arguments)...});
}

}  // namespace npulab
