// float16 and bfloat16 for scalars, which differ only in how many of their bits are the fraction.
#include "npulab/types.h"

namespace npulab {

uint16_t round_to_16_bits(double value, int fraction_bits) {
    int bias = (1 << (14 - fraction_bits)) - 1;
    int sign = __builtin_signbit(value) ? 0x8000 : 0, infinity = 0x7FFF >> fraction_bits << fraction_bits;
    if (value != value) return 0x7FFF;
    if (value == 0 || __builtin_isinf(value)) return sign | (value == 0 ? 0 : infinity);
    int exponent = __builtin_ilogb(value) < 1 - bias ? 1 - bias : __builtin_ilogb(value);
    // The leading one carries into the exponent, as does a fraction that rounds up.
    int64_t units = __builtin_rint(__builtin_ldexp(__builtin_fabs(value), fraction_bits - exponent));
    int64_t bits = (int64_t(exponent + bias - 1) << fraction_bits) + units;
    return sign | (bits < infinity ? bits : infinity);
}

float value_of_16_bits(uint16_t bits, int fraction_bits) {
    int bias = (1 << (14 - fraction_bits)) - 1;
    int exponent = (bits & 0x7FFF) >> fraction_bits, fraction = bits & ((1 << fraction_bits) - 1);
    int units = exponent ? fraction + (1 << fraction_bits) : 2 * fraction;
    float size = exponent <= 2 * bias ? __builtin_ldexpf(units, exponent - bias - fraction_bits)
                 : fraction           ? __builtin_nanf("")
                                      : __builtin_inff();
    return bits & 0x8000 ? -size : size;
}

}  // namespace npulab
