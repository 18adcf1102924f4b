// A tiling class for the host. Its fields are recorded, and `operator.py` makes the kernel's struct.
#pragma once

#include "recorder.h"

namespace npulab {

template <class... Operands> bool declare(const char* name, Site at, const Operands&... operands) {
    record(name, at, operands...);
    return true;
}

}  // namespace npulab

#define BEGIN_TILING_DATA_DEF(Class) \
    struct Class { \
        static constexpr const char* npulab_name = #Class; \
        size_t GetDataSize() const { return sizeof *this; } \
        void SaveToBuffer(void* buffer, size_t room) const { \
            if (room >= sizeof *this) std::memcpy(buffer, this, sizeof *this); \
        }
#define NPULAB_FIELD(type, name, count) \
    static inline const bool npulab_##name = ::npulab::declare( \
        "Field", ::npulab::here(), npulab_name, #name, #type, ::npulab::dtype<type> ? ::npulab::dtype<type> : "", count, sizeof(type));
#define TILING_DATA_FIELD_DEF(type, name) \
    NPULAB_FIELD(type, name, 0) \
    void set_##name(type value) { name##_ = value; } \
    type get_##name() const { return name##_; } \
    type name##_ = {};
#define TILING_DATA_FIELD_DEF_ARR(type, count, name) \
    NPULAB_FIELD(type, name, count) \
    void set_##name(const type* values) { std::memcpy(name##_, values, sizeof name##_); } \
    type* get_##name() { return name##_; } \
    type name##_[count] = {};
#define TILING_DATA_FIELD_DEF_STRUCT(type, name) \
    NPULAB_FIELD(type, name, 0) \
    type name = {};
#define END_TILING_DATA_DEF }
// `op` is the operator's name, with "_" and a tiling key after it if the class is for that key alone.
#define REGISTER_TILING_DATA_CLASS(op, Class) \
    static const bool npulab_class_of_##op = ::npulab::declare("TilingClass", ::npulab::here(), #op, #Class);
