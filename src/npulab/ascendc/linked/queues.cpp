// The state of queues and pools, which decides the flags that a kernel's records get.
#include "npulab/pipe.h"

namespace npulab {

using AscendC::HardEvent;
using AscendC::TPosition;

namespace {

bool in_ub(TPosition position) {
    return position == TPosition::VECIN || position == TPosition::VECOUT || position == TPosition::VECCALC;
}

HardEvent reversed(HardEvent pipes) {
    return pipes == HardEvent::MAX ? pipes : HardEvent(int(pipes) % 8 * 8 + int(pipes) / 8);
}

void set_guard(Buffer& it, HardEvent pipes, Site at) {
    if (pipes != HardEvent::MAX) record("Flag", at, "set", pipes, it.event = take_event(pipes), true);
}

void await_guard(Buffer& it, HardEvent pipes, Site at) {
    if (it.event < 0) return;
    record("Flag", at, "wait", pipes, it.event, true);
    release_event(pipes, it.event);
    it.event = -1;
}

}  // namespace

int free_event(HardEvent pipes) { return __builtin_ctzll(~core.events[int(pipes)] | 1ull << 63); }

int take_event(HardEvent pipes) {
    int event = free_event(pipes);
    core.events[int(pipes)] |= 1ull << event;
    return event;
}

void release_event(HardEvent pipes, int event) { core.events[int(pipes)] &= ~(1ull << event); }

HardEvent flag_between(TPosition from, TPosition to) {
    if (from == TPosition::GM) return HardEvent::MTE2_V;
    if (to == TPosition::GM) return HardEvent::V_MTE3;
    if (from == TPosition::VECIN && to == TPosition::VECOUT) return HardEvent::MTE2_MTE3;
    if (from == TPosition::VECOUT && to == TPosition::VECIN) return HardEvent::MTE3_MTE2;
    return HardEvent::MAX;
}

Queue::Queue(TPosition from, TPosition to, int depth)
    : filled(flag_between(from, to)), emptied(reversed(filled)), depth(depth),
      position(from == TPosition::GM ? to : from) {}

LocalPlace Queue::alloc(const char* type, Site at) {
    if (!in_ub(position)) refuse("CubeMemory", at);
    if (n_buffers == 0) refuse("QueueWithoutBuffers", at);
    for (int slot = 0; slot < n_buffers; ++slot)
        if (!buffer(buffers[slot]).type) buffer(buffers[slot]).type = type;
    for (int tried = 0; tried < n_buffers; ++tried) {
        int number = buffers[next];
        next = (next + 1) % n_buffers;
        if (Buffer& it = buffer(number); it.state == Buffer::FREE) {
            await_guard(it, emptied, at);
            it.state = Buffer::HELD, it.since = at;
            return {number, 0, it.bytes, position};
        }
    }
    const Buffer& oldest = buffer(buffers[next]);
    refuse("NoFreeBuffer", at, buffers[next], n_buffers, oldest.state == Buffer::QUEUED, oldest.since);
}

Buffer& Queue::held(const LocalPlace& tensor, const char* call, Site at) {
    if (tensor.buffer < 0) refuse("NoTensor", at);
    Buffer& it = buffer(tensor.buffer);
    if (it.queue != this || it.state == Buffer::PLAIN) refuse("WrongQueue", at, call, tensor.buffer);
    if (it.state == Buffer::FREE) refuse("AlreadyFree", at, tensor.buffer, it.since);
    if (it.state == Buffer::QUEUED) refuse("StillQueued", at, call, tensor.buffer, it.since);
    return it;
}

void Queue::free(const LocalPlace& tensor, Site at) {
    Buffer& it = held(tensor, "FreeTensor", at);
    set_guard(it, emptied, at);
    it.state = Buffer::FREE, it.since = at;
}

void Queue::enqueue(const LocalPlace& tensor, HardEvent pipes, Site at) {
    Buffer& it = held(tensor, "EnQue", at);
    if (depth > 0 && n_waiting == depth) refuse("QueueFull", at, tensor.buffer, depth);
    set_guard(it, pipes, at);
    it.state = Buffer::QUEUED, it.since = at;
    waiting[n_waiting++] = tensor;
}

LocalPlace Queue::dequeue(HardEvent pipes, Site at) {
    if (n_buffers == 0) refuse("QueueWithoutBuffers", at);
    if (n_waiting == 0) {
        for (int slot = 0; slot < n_buffers; ++slot)
            if (const Buffer& it = buffer(buffers[slot]); it.state == Buffer::HELD)
                refuse("QueueEmpty", at, buffers[slot], it.since);
        refuse("QueueEmpty", at, buffers[0]);
    }
    int number = waiting[0].buffer;
    std::memmove(static_cast<void*>(waiting), waiting + 1, --n_waiting * sizeof *waiting);
    Buffer& it = buffer(number);
    await_guard(it, pipes, at);
    it.state = Buffer::HELD, it.since = at;
    return {number, 0, it.bytes, position};
}

bool Queue::has_idle_buffer() const {
    for (int slot = 0; slot < n_buffers; ++slot)
        if (buffer(buffers[slot]).state == Buffer::FREE) return true;
    return false;
}

int Pool::define(uint32_t bytes, int slot, Site at) {
    if (n_given == Queue::MAX_BUFFERS) refuse("TooManyBuffers", at, Queue::MAX_BUFFERS);
    int number = define_buffer(last = at, next, bytes, slot);
    next += buffer(number).bytes;
    if (next > stop) refuse("PoolOverflow", at, number, next - start, stop - start);
    given[n_given++] = {number, HardEvent::MAX};
    return number;
}

void Pool::give(Queue& queue, int count, uint32_t bytes, Site at) {
    queue.n_buffers = queue.n_waiting = 0;
    for (int slot = 0; slot < count; ++slot) {
        int number = define(bytes, count > 1 ? slot : -1, at);
        buffer(number).state = Buffer::FREE, buffer(number).since = at, buffer(number).queue = &queue;
        given[n_given - 1].emptied = queue.emptied;
        queue.add(number);
    }
}

LocalPlace Pool::give(TPosition position, uint32_t bytes, Site at) {
    // The cube's memories may be declared. A tensor there has no buffer, and is refused when used.
    if (!in_ub(position)) return {-2, 0, bytes, position};
    int number = define(bytes, -1, at);
    return {number, 0, buffer(number).bytes, position};
}

void Pool::reset(Site at) {
    for (int n = 0; n < n_given; ++n)
        if (Buffer& it = buffer(given[n].buffer); it.state == Buffer::FREE) await_guard(it, given[n].emptied, at);
    n_given = 0, next = start;
}

}  // namespace npulab
