// Ascend C's keywords, element types and enumerations.
#pragma once

#include "core.h"

#define __global__
#define __aicore__
#define __vector__
#define __host__
#define __gm__
#define __ubuf__
#define __inline__ inline
#define __forceinline__ inline
#define __schedmode__(mode)
#define GM_ADDR uint8_t*
#define __NPU_ARCH__ 2201
#define __CCE_AICORE__ 220
#define __DAV_C220_VEC__
#define ASCEND_IS_AIV constexpr(true)
#define ASCEND_IS_AIC constexpr(false)
#define ASCEND_IS_NOT_AIV constexpr(false)
#define ASCEND_IS_NOT_AIC constexpr(true)

namespace npulab {

uint16_t round_to_16_bits(double value, int fraction_bits);
float value_of_16_bits(uint16_t bits, int fraction_bits);

// Not every compiler has 16-bit floats. The host may compute with these; the scalar unit may not.
template <int FRACTION_BITS> struct Float16 {
    Float16() = default;
    template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
    Float16(T value) : bits(round_to_16_bits(value, FRACTION_BITS)) {}
    template <int OTHER> explicit Float16(Float16<OTHER> value) : Float16(float(value)) {}
    float exact() const { return value_of_16_bits(bits, FRACTION_BITS); }
    operator float() const {
        if (FRACTION_BITS == 7 && launch.running) record("ScalarBfloat16Cast", last_call());
        return exact();
    }

    // Only another 16-bit float converts to this, so mixed arithmetic is done in float.
    struct Operand {
        template <class T, class = std::enable_if_t<std::is_same_v<T, Float16>>>
        Operand(T value, NPULAB_AT) : value(value.exact()) {
            if (launch.running) record("ScalarHalfArithmetic", at, dtype<T>);
        }
        float value;
    };
#define NPULAB_ARITHMETIC(sign) \
    Float16 operator sign(Operand right) const { return exact() sign right.value; } \
    Float16& operator sign##=(Operand right) { return *this = *this sign right; }
    NPULAB_ARITHMETIC(+) NPULAB_ARITHMETIC(-) NPULAB_ARITHMETIC(*) NPULAB_ARITHMETIC(/)
#undef NPULAB_ARITHMETIC
    Float16 operator-() const { return -exact(); }

    uint16_t bits;
};
NPULAB_DTYPE(Float16<10>, "float16") NPULAB_DTYPE(Float16<7>, "bfloat16")

}  // namespace npulab

using half = npulab::Float16<10>;
using bfloat16_t = npulab::Float16<7>;

// The vector core's pipes come first, in the order of `npulab.ir.hardware.Pipe`.
enum pipe_t { PIPE_S, PIPE_V, PIPE_MTE2, PIPE_MTE3, PIPE_M, PIPE_MTE1, PIPE_FIX, PIPE_ALL };
enum event_t {
    EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7
};

namespace AscendC {

// Two to a byte, the first in the low bits. Only Cast takes them.
struct int4b_t { uint8_t pair; };

using TEventID = int8_t;

enum class TPosition {
    GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, LCM = VECCALC, SPM, TSCM, MAX
};
using QuePosition = TPosition;
enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class Hardware { GM, UB, L1, L0A, L0B, L0C, BIAS, FIXBUF, MAX };

// Eight times the pipe that sets the flag, plus the pipe that waits for it.
#define NPULAB_EVENTS(from) \
    from##_S = PIPE_##from * 8, from##_V, from##_MTE2, from##_MTE3, from##_M, from##_MTE1, from##_FIX
enum class HardEvent {
    NPULAB_EVENTS(S), NPULAB_EVENTS(V), NPULAB_EVENTS(MTE2), NPULAB_EVENTS(MTE3),
    NPULAB_EVENTS(M), NPULAB_EVENTS(MTE1), NPULAB_EVENTS(FIX), MAX
};
#undef NPULAB_EVENTS

constexpr uint32_t ONE_BLK_SIZE = 32, ONE_REPEAT_BYTE_SIZE = 256, MAX_REPEAT_TIMES = 255;
constexpr uint32_t DEFAULT_BLK_NUM = 8, DEFAULT_BLK_STRIDE = 1, DEFAULT_REPEAT_STRIDE = 8;
constexpr uint32_t HALF_DEFAULT_REPEAT_STRIDE = 4, ONE_FOURTH_DEFAULT_REPEAT_STRIDE = 2, BLOCK_CUBE = 16;
constexpr uint32_t TOTAL_UB_SIZE = npulab::UB_BYTES, TOTAL_VEC_LOCAL_SIZE = TOTAL_UB_SIZE - 8 * 1024;

}  // namespace AscendC

namespace npulab {
NPULAB_DTYPE(AscendC::int4b_t, "uint8")
}
