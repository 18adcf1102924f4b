// The library's calls that work lane by lane. With no count, they take all of the source.
#pragma once

#include "scratch.h"
#include "scratch_sizes.h"

namespace npulab {

inline constexpr int NO_CONFIG = 0;

template <class T, class... Sources>
void routine(const char* name, Site at, Factors factors, Scratch scratch, uint32_t count,
             const AscendC::LocalTensor<T>& dst, const Sources&... sources) {
    Scratch taken = scratch.up_to(factors.most(count, sizeof(T)), at);
    record("Routine", at, name, taken, factors.least(sizeof(T)), count, dst, sources...);
}

template <class T> struct Identity { using Type = T; };
// A scalar takes its type from the tensors beside it.
template <class T> using Scalar = typename Identity<T>::Type;

}  // namespace npulab

namespace AscendC {

// These choose between algorithms on the 950 alone.
enum class PowerAlgo { INTRINSIC, DOUBLE_FLOAT_TECH };
struct PowerConfig { PowerAlgo algo = PowerAlgo::INTRINSIC; };
constexpr uint32_t FMOD_ITERATION_NUM_MAX = 11;
enum class FmodAlgo { NORMAL, ITERATION_COMPENSATION };
struct FmodConfig {
    FmodAlgo algo = FmodAlgo::NORMAL;
    uint32_t iterationNum = FMOD_ITERATION_NUM_MAX;
};

#define NPULAB_UNBRACKETED(...) __VA_ARGS__
#define NPULAB_ROUTINE(name, parameters, operands, whole, shared, scratch) \
    template <class T, bool isReuseSource = false, const auto& config = npulab::NO_CONFIG> \
    void name(const LocalTensor<T>& dst, NPULAB_UNBRACKETED parameters, shared() uint32_t calCount, NPULAB_AT) { \
        npulab::routine(#name, at, npulab::factors::name, scratch, calCount, dst, NPULAB_UNBRACKETED operands); \
    } \
    template <class T, bool isReuseSource = false, const auto& config = npulab::NO_CONFIG> \
    void name(const LocalTensor<T>& dst, NPULAB_UNBRACKETED parameters, shared() NPULAB_AT) { \
        npulab::routine(#name, at, npulab::factors::name, scratch, whole.GetSize(), dst, NPULAB_UNBRACKETED operands); \
    }
#define NPULAB_UNARY_ROUTINE(name, ...) \
    NPULAB_EITHER_SCRATCH(NPULAB_ROUTINE, name, (const LocalTensor<T>& src), (src), src)
#define NPULAB_BINARY_ROUTINE(name, ...) \
    NPULAB_EITHER_SCRATCH(NPULAB_ROUTINE, name, (const LocalTensor<T>& src0, const LocalTensor<T>& src1), (src0, src1), src0)
NPULAB_UNARY_ROUTINES(NPULAB_UNARY_ROUTINE)
NPULAB_BINARY_ROUTINES(NPULAB_BINARY_ROUTINE)
NPULAB_EITHER_SCRATCH(NPULAB_ROUTINE, Power, (const LocalTensor<T>& base, const npulab::Scalar<T>& exponent),
                      (base, npulab::Number(exponent)), base)
NPULAB_EITHER_SCRATCH(NPULAB_ROUTINE, Power, (const npulab::Scalar<T>& base, const LocalTensor<T>& exponent),
                      (npulab::Number(base), exponent), exponent)
NPULAB_EITHER_SCRATCH(NPULAB_ROUTINE, SwiGLU, (const LocalTensor<T>& src0, const LocalTensor<T>& src1, float beta),
                      (src0, src1, npulab::Number(beta)), src0)

#define NPULAB_GELU(name, shared, scratch) \
    template <class T, bool highPrecision = false, bool highPerformance = false> \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, shared() uint32_t dataSize, NPULAB_AT) { \
        npulab::routine(#name, at, npulab::factors::Gelu, scratch, dataSize, dst, src); \
    }
NPULAB_EITHER_SCRATCH(NPULAB_GELU, Gelu)
NPULAB_EITHER_SCRATCH(NPULAB_GELU, FasterGelu)
NPULAB_EITHER_SCRATCH(NPULAB_GELU, FasterGeluV2)

#define NPULAB_CLAMP(name, shared, scratch) \
    template <class T, bool isReuseSource = false> \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, shared() npulab::Scalar<T> scalar, \
              uint32_t calCount, NPULAB_AT) { \
        npulab::routine(#name, at, npulab::factors::Clamp, scratch, calCount, dst, src, npulab::Number(scalar)); \
    }
NPULAB_EITHER_SCRATCH(NPULAB_CLAMP, ClampMax)
NPULAB_EITHER_SCRATCH(NPULAB_CLAMP, ClampMin)

#define NPULAB_TAYLOR_EXP(name, shared, scratch) \
    template <class T, uint8_t taylorExpandLevel, bool isReuseSource = false> \
    void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, shared() uint32_t calCount, NPULAB_AT) { \
        npulab::routine(#name, at, npulab::factors::Exp, scratch, calCount, dst, src); \
    }
NPULAB_EITHER_SCRATCH(NPULAB_TAYLOR_EXP, Exp)

template <class T, class U, bool isReuseSource = false>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, npulab::Scalar<U> scalar, const npulab::Bytes&,
          uint32_t calCount, NPULAB_AT) {
    npulab::record("Axpy", at, npulab::counted(calCount), dst, src, npulab::Number(scalar));
}

template <class T, bool isReuseSource = false>
void Silu(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t dataSize, NPULAB_AT) {
    npulab::routine("Silu", at, npulab::factors::Silu, {}, dataSize, dst, src);
}
template <class T, bool isReuseSource = false>
void Swish(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t dataSize, npulab::Scalar<T> beta, NPULAB_AT) {
    npulab::routine("Swish", at, npulab::factors::Silu, {}, dataSize, dst, src, npulab::Number(beta));
}

#define NPULAB_PROGRESSION(name) \
    template <class T> \
    void name(const LocalTensor<T>& dst, npulab::Scalar<T> first, npulab::Scalar<T> step, int32_t count, NPULAB_AT) { \
        npulab::routine(#name, at, {}, {}, count, dst, npulab::Number(first), npulab::Number(step)); \
    }
NPULAB_PROGRESSION(Arange) NPULAB_PROGRESSION(ArithProgression)

}  // namespace AscendC
