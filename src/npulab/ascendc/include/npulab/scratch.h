// Where a call of the high-level library keeps its working values.
#pragma once

#include "masks.h"
#include "pipe.h"

namespace npulab {

using Bytes = AscendC::LocalTensor<uint8_t>;

// The caller's sharedTmpBuffer, or else the UB that InitBuffer has left.
struct Scratch {
    Scratch() = default;
    Scratch(const Bytes& shared) : tensor(shared), is_shared(true) {}

    // Of the UB that is left, a call takes no more than it can use.
    Scratch up_to(uint64_t most, Site at) const {
        counted(0);
        if (is_shared && tensor.place.buffer != -1) return *this;
        // Where a call needs no scratch, its sharedTmpBuffer may be left unset.
        if (is_shared) return Scratch(Bytes(AscendC::TPosition::VECCALC, 0, 0, at));
        uint32_t used = core.pipe ? GetTPipePtr()->pool.next : 0, left = UB_BYTES - used;
        Scratch stack;
        stack.tensor = Bytes(AscendC::TPosition::VECCALC, used, most < left ? most : left, at);
        return stack;
    }
    Bytes tensor;
    bool is_shared = false;
    NPULAB_FIELDS(Scratch, it.tensor, it.is_shared)
};

// A call has two forms. `define` gets the parameter and the scratch of each, after its own arguments.
#define NPULAB_NO_PARAMETER()
#define NPULAB_SHARED_PARAMETER() const ::npulab::Bytes& sharedTmpBuffer,
#define NPULAB_EITHER_SCRATCH(define, ...) \
    define(__VA_ARGS__, NPULAB_NO_PARAMETER, ::npulab::Scratch()) \
    define(__VA_ARGS__, NPULAB_SHARED_PARAMETER, ::npulab::Scratch(sharedTmpBuffer))

}  // namespace npulab
