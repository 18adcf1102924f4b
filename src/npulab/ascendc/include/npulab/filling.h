// Fills global memory with one value, through the UB that InitBuffer has left.
#pragma once

#include "copies.h"
#include "scratch.h"
#include "vector.h"

namespace AscendC {

template <class T> void Fill(const GlobalTensor<T>& dst, uint64_t count, std::decay_t<T> value, NPULAB_AT) {
    if (count == 0) return;
    auto tile = npulab::Scratch().up_to(npulab::whole_blocks(count * sizeof(T)), at).tensor.ReinterpretCast<T>();
    uint64_t length = tile.GetSize() ? tile.GetSize() : 1;
    PipeBarrier<PIPE_ALL>(at);
    Duplicate(tile, value, length, at);
    PipeBarrier<PIPE_ALL>(at);
    for (uint64_t done = 0; done < count; done += length) {
        uint32_t bytes = (count - done < length ? count - done : length) * sizeof(T);
        DataCopyPad(dst[done], tile, DataCopyExtParams(1, bytes, 0, 0, 0), at);
    }
    PipeBarrier<PIPE_ALL>(at);
}
// Its older names.
template <class T> void InitGlobalMemory(const GlobalTensor<T>& dst, uint64_t count, std::decay_t<T> value, NPULAB_AT) {
    Fill(dst, count, value, at);
}
template <class T> void InitOutput(const GlobalTensor<T>& dst, uint32_t count, std::decay_t<T> value = 0, NPULAB_AT) {
    Fill(dst, count, value, at);
}

}  // namespace AscendC
