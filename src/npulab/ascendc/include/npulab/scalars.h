// The scalar unit's own arithmetic, and the few type traits that kernels use.
#pragma once

#include "vector.h"

// Built into the kernel's compiler. The unused pack lets any other function of the name win.
template <class A, class B, class... None> constexpr std::common_type_t<A, B> min(A a, B b, None...) { return b < a ? b : a; }
template <class A, class B, class... None> constexpr std::common_type_t<A, B> max(A a, B b, None...) { return a < b ? b : a; }
template <class T, class... None> constexpr std::enable_if_t<std::is_signed_v<T>, T> abs(T value, None...) {
    return value < 0 ? -value : value;
}
template <class T, class... None> std::enable_if_t<std::is_same_v<T, float>, T> sqrt(T value, None...) {
    return __builtin_sqrtf(value);
}
#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif

namespace AscendC {

namespace Std {
using ::abs, ::max, ::min, ::sqrt;
using std::bool_constant, std::conditional, std::conditional_t, std::enable_if, std::enable_if_t;
using std::false_type, std::integral_constant, std::is_same, std::is_same_v, std::true_type;
#define NPULAB_TEST(name) using std::is_##name, std::is_##name##_v;
NPULAB_TEST(array) NPULAB_TEST(base_of) NPULAB_TEST(const) NPULAB_TEST(convertible) NPULAB_TEST(floating_point)
NPULAB_TEST(integral) NPULAB_TEST(pointer) NPULAB_TEST(reference) NPULAB_TEST(void)
#undef NPULAB_TEST
#define NPULAB_CHANGE(name) using std::name, std::name##_t;
NPULAB_CHANGE(add_const) NPULAB_CHANGE(add_cv) NPULAB_CHANGE(add_lvalue_reference) NPULAB_CHANGE(add_pointer)
NPULAB_CHANGE(add_rvalue_reference) NPULAB_CHANGE(add_volatile) NPULAB_CHANGE(remove_const) NPULAB_CHANGE(remove_cv)
NPULAB_CHANGE(remove_pointer) NPULAB_CHANGE(remove_reference) NPULAB_CHANGE(remove_volatile)
#undef NPULAB_CHANGE
}  // namespace Std
template <class A, class B> using IsSameType = std::is_same<A, B>;
template <bool condition, class A, class B> using Conditional = std::conditional<condition, A, B>;
template <class T, class... Types> constexpr bool SupportType() { return (std::is_same_v<T, Types> || ...); }

constexpr int32_t DivCeil(int32_t a, int32_t b) { return b ? (a + b - 1) / b : 0; }
constexpr int32_t CeilDivision(int32_t a, int32_t b) { return DivCeil(a, b); }
constexpr int32_t AlignUp(int32_t a, int32_t b) { return DivCeil(a, b) * b; }

inline float ToFloat(bfloat16_t value) { return value.exact(); }
inline bfloat16_t ToBfloat16(float value) { return value; }
inline float Cast(bfloat16_t value) { return ToFloat(value); }
inline bfloat16_t Cast(float value) { return ToBfloat16(value); }

// From float to int32_t, or to half by CAST_ODD.
template <class T, class U, RoundMode mode> U ScalarCast(T value) {
    if constexpr (std::is_same_v<U, half>) {
        static_assert(mode == RoundMode::CAST_ODD, "a scalar is cast to half only by CAST_ODD");
        half result = value;
        if (value == value && result != value && result.bits % 2 == 0)
            result.bits += __builtin_fabsf(result) < __builtin_fabsf(value) ? 1 : -1;
        return result;
    } else {
        double whole = mode == RoundMode::CAST_FLOOR   ? __builtin_floor(value)
                       : mode == RoundMode::CAST_CEIL  ? __builtin_ceil(value)
                       : mode == RoundMode::CAST_ROUND ? __builtin_round(value)
                       : mode == RoundMode::CAST_TRUNC ? __builtin_trunc(value)
                                                       : __builtin_rint(value);
        return whole != whole ? 0 : whole < INT32_MIN ? INT32_MIN : whole > INT32_MAX ? INT32_MAX : U(whole);
    }
}
template <class T, class U, RoundMode mode> U Cast(T value) { return ScalarCast<T, U, mode>(value); }

template <int bit> int64_t GetBitCount(uint64_t value) { return __builtin_popcountll(bit ? value : ~value); }
// The position of the lowest such bit, or -1.
template <int bit> int64_t GetSFFValue(uint64_t value) { return __builtin_ffsll(bit ? value : ~value) - 1; }
inline int64_t CountLeadingZero(uint64_t value) { return value ? __builtin_clzll(value) : 64; }
inline int64_t CountBitsCntSameAsSignBit(int64_t value) {
    return value == 0 || value == -1 ? -1 : __builtin_clrsbll(value);
}
// Their older names.
template <int bit> int64_t ScalarGetCountOfValue(uint64_t value) { return GetBitCount<bit>(value); }
template <int bit> int64_t ScalarGetSFFValue(uint64_t value) { return GetSFFValue<bit>(value); }
inline int64_t ScalarCountLeadingZero(uint64_t value) { return CountLeadingZero(value); }

}  // namespace AscendC
