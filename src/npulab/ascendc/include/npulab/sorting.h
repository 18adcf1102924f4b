// The library's sort, made of Sort32 and MrgSort. It puts the largest value first.
#pragma once

#include "copies.h"
#include "rearranging.h"
#include "selection.h"
#include "system.h"

namespace AscendC {

// In elements of T: a sorted record takes 8 bytes.
template <class T> uint32_t GetSortLen(uint32_t count) { return count * 8 / sizeof(T); }
template <class T> uint32_t GetSortOffset(uint32_t count) { return GetSortLen<T>(count); }

// The A2 sorts the values as they lie, so there is nothing to prepare.
template <class T> void Concat(LocalTensor<T>& concat, const LocalTensor<T>& src, const LocalTensor<T>&, int32_t) { concat = src; }

template <class T, bool isFullSort>
void Sort(const LocalTensor<T>& dst, const LocalTensor<T>& concat, const LocalTensor<uint32_t>& index,
          const LocalTensor<T>& tmp, int32_t repeatTime, NPULAB_AT) {
    uint32_t count = 32 * repeatTime, passes = 0;
    for (uint32_t run = 32; isFullSort && run < count; run *= 4) ++passes;
    // Each pass merges four runs into the other tensor, and the last must end in dst.
    LocalTensor<T> from = passes % 2 ? tmp : dst, to = passes % 2 ? dst : tmp;
    Sort32(from, concat, index, repeatTime, at);
    for (uint32_t run = 32; passes--; run *= 4, std::swap(from, to)) {
        PipeBarrier<PIPE_V>(at);
        for (uint32_t start = 0; start < count; start += 4 * run) {
            uint16_t lengths[4] = {}, valid = 0;
            LocalTensor<T> runs[4];
            for (uint32_t i = 0, first = start; i < 4 && first < count; ++i, first += run) {
                lengths[i] = count - first < run ? count - first : run;
                runs[i] = from[GetSortOffset<T>(first)], valid |= 1 << i;
            }
            LocalTensor<T> merged = to[GetSortOffset<T>(start)];
            if (valid == 1) DataCopy(merged, runs[0], GetSortLen<T>(lengths[0]), at);
            else MrgSort<T>(merged, {runs[0], runs[1], runs[2], runs[3]}, {lengths, false, valid, 1}, at);
        }
    }
}

template <class T>
void Extract(const LocalTensor<T>& values, const LocalTensor<uint32_t>& indices, const LocalTensor<T>& sorted,
             int32_t repeatTime, NPULAB_AT) {
    constexpr uint8_t EVEN = 1, ODD = 2, FIRST_OF_FOUR = 3;
    uint64_t kept;
    GatherMaskParams rows(1, repeatTime, 8, 0);
    GatherMask(values, sorted, sizeof(T) == 4 ? EVEN : FIRST_OF_FOUR, false, 0, rows, kept, at);
    GatherMask(indices, sorted.template ReinterpretCast<uint32_t>(), ODD, false, 0, rows, kept, at);
}

}  // namespace AscendC
