// What the program knows of the core that it runs on, and of the memories.
#pragma once

#include "recorder.h"

namespace npulab {

constexpr uint32_t BLOCK_BYTES = 32, UB_BYTES = 192 * 1024;

constexpr uint64_t whole_blocks(uint64_t bytes) {
    return (bytes + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

// Which lanes of each repeat take part: the first `low`, those whose bit is set, or, in counter
// mode, `low` elements in all.
struct Mask {
    enum Kind { FIRST, BITS, COUNTER } kind = BITS;
    uint64_t low = ~0ull, high = ~0ull;
    NPULAB_FIELDS(Mask, it.kind, it.low, it.high)
};

// A core's registers. Each block starts with these values.
struct Core {
    int64_t index = 0;
    Mask mask;
    bool counts = false;
    const char* atomic = "none";
    Number pad{int64_t{0}};
    // What SetDeqScale set, as the bits of a half, or -1.
    int64_t scale = -1;
    // How many records the last MrgSort took from each list.
    uint16_t merged[4] = {};
    // For each pair of pipes, one bit for each event id that is taken.
    uint64_t events[64] = {};
    void* pipe = nullptr;
    // Where a TPipe has ended. That drains the pipes, which matters only if more calls follow.
    Site drain{};
};
extern Core core;

// A call that is given a count leaves the core in normal mode, with every lane on.
inline int64_t counted(int64_t count) {
    core.counts = false;
    core.mask = {};
    return count;
}

struct Launch {
    bool running = false;
    int64_t blocks = 0;
    int vector_cores_a_block = 1;
};
extern Launch launch;

// A stretch of UB. The same line gets the same number for the same bytes, in every block.
struct Buffer {
    enum State { PLAIN, FREE, HELD, QUEUED };
    Site at;
    uint32_t address, bytes;
    // Its place among its queue's buffers, or -1.
    int slot;
    int64_t first_core;
    const char* type;
    State state;
    // The line that last changed the state, and the event that guards the buffer, or -1.
    Site since;
    int event;
    const void* queue;
    int32_t tag;
};
int define_buffer(Site at, uint32_t address, uint32_t bytes, int slot = -1);
Buffer& buffer(int number);

// Global memory is shared with the virtual core. An allocation is a tensor, or an aclrtMalloc.
struct Allocation {
    uint8_t* start;
    uint64_t bytes;
    const char* type;
    bool live;
    // Whether this launch has stored to it, so that its bytes here may be out of date.
    bool written;
    bool holds(const void* first, size_t count) const {
        return first >= start && static_cast<const uint8_t*>(first) + count <= start + bytes;
    }
};
void* allocate(uint64_t bytes);
// A tensor that Python has put there.
void* adopt(uint64_t offset, uint64_t bytes);
// -1 for memory that is not the device's.
int allocation_of(const void* pointer);
Allocation& allocation(int number);

// From now on, the program is stopped if it computes for too long.
void limit_time();

// Returns when every other block has come here too.
void meet(Site at);

// Runs `body` once for each vector core. `pointers` has the kernel's arguments that are pointers.
void run_blocks(const char* name, Site at, int64_t blocks, void (*body)(void*), void* context,
                const void* const* pointers, int n_arguments);

}  // namespace npulab
