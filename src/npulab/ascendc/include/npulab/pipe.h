// TPipe hands out UB, and a queue turns the handing over of a tensor into flags.
#pragma once

#include <utility>

#include "tensors.h"

namespace npulab {

int free_event(AscendC::HardEvent pipes);
int take_event(AscendC::HardEvent pipes);
void release_event(AscendC::HardEvent pipes, int event);

class Queue {
public:
    static constexpr int MAX_BUFFERS = 64;
    Queue(AscendC::TPosition from, AscendC::TPosition to, int depth);
    void add(int buffer) { buffers[n_buffers++] = buffer; }
    LocalPlace alloc(const char* type, Site at);
    void free(const LocalPlace& tensor, Site at);
    void enqueue(const LocalPlace& tensor, AscendC::HardEvent pipes, Site at);
    LocalPlace dequeue(AscendC::HardEvent pipes, Site at);
    bool has_idle_buffer() const;

    // The flag that says a buffer has been filled, and the one that says it has been emptied.
    AscendC::HardEvent filled, emptied;
    int n_buffers = 0, n_waiting = 0, depth;

private:
    Buffer& held(const LocalPlace& tensor, const char* call, Site at);
    AscendC::TPosition position;
    int buffers[MAX_BUFFERS], next = 0;
    LocalPlace waiting[MAX_BUFFERS];
};

// The flag between the pipes that work at two positions; MAX if they need none.
AscendC::HardEvent flag_between(AscendC::TPosition from, AscendC::TPosition to);

// A stretch of UB, given out from its start.
class Pool {
public:
    void give(Queue& queue, int count, uint32_t bytes, Site at);
    LocalPlace give(AscendC::TPosition position, uint32_t bytes, Site at);
    // Waits for the flags that FreeTensor left set, and starts again.
    void reset(Site at);
    uint32_t start = 0, next = 0, stop = UB_BYTES;
    Site last{};

private:
    int define(uint32_t bytes, int slot, Site at);
    struct Given { int buffer; AscendC::HardEvent emptied; } given[Queue::MAX_BUFFERS];
    int n_given = 0;
};

}  // namespace npulab

namespace AscendC {

template <HardEvent pipes> void SetFlag(int32_t event, NPULAB_AT) {
    npulab::record("Flag", at, "set", pipes, event, false);
}
template <HardEvent pipes> void WaitFlag(int32_t event, NPULAB_AT) {
    npulab::record("Flag", at, "wait", pipes, event, false);
}
template <pipe_t pipe> void PipeBarrier(NPULAB_AT) { npulab::record("PipeBarrier", at, pipe); }

template <pipe_t from, pipe_t to> struct TQueSync {
    void SetFlag(TEventID event, NPULAB_AT) { AscendC::SetFlag<HardEvent(from * 8 + to)>(event, at); }
    void WaitFlag(TEventID event, NPULAB_AT) { AscendC::WaitFlag<HardEvent(from * 8 + to)>(event, at); }
};

// A pool of the kernel's own passes these on. The virtual core needs only the addresses.
using TBufHandle = uint8_t*;
#define EXTERN_IMPL_BUFPOOL(Name, position, most) \
public: \
    void Init() {} \
    void Reset(NPULAB_AT) { pool.reset(at), npulab_count = 0; } \
    ::AscendC::TBufHandle GetBufHandle(uint8_t) { return nullptr; } \
    void SetCurAddr(uint32_t address) { pool.next = address; } \
    uint32_t GetCurAddr() const { return pool.next; } \
    void SetCurBufSize(uint8_t count) { npulab_count = count; } \
    uint8_t GetCurBufSize() const { return npulab_count; } \
    ::npulab::Pool pool; \
    uint8_t npulab_count = 0

template <TPosition from, TPosition to, int32_t depth, auto mask = 0> class TQueBind {
public:
    template <class T> LocalTensor<T> AllocTensor(NPULAB_AT) {
        return LocalTensor<T>(queue.alloc(npulab::dtype<T>, at));
    }
    template <class T> void AllocTensor(LocalTensor<T>& tensor, NPULAB_AT) { tensor = AllocTensor<T>(at); }
    template <class T> void FreeTensor(const LocalTensor<T>& tensor, NPULAB_AT) {
        queue.free(tensor.place, at);
    }
    template <class T> bool EnQue(const LocalTensor<T>& tensor, NPULAB_AT) {
        queue.enqueue(tensor.place, queue.filled, at);
        return true;
    }
    template <TPosition source, TPosition target, class T>
    bool EnQue(const LocalTensor<T>& tensor, NPULAB_AT) {
        queue.enqueue(tensor.place, npulab::flag_between(source, target), at);
        return true;
    }
    template <class T> LocalTensor<T> DeQue(NPULAB_AT) {
        return LocalTensor<T>(queue.dequeue(queue.filled, at));
    }
    template <TPosition source, TPosition target, class T> LocalTensor<T> DeQue(NPULAB_AT) {
        return LocalTensor<T>(queue.dequeue(npulab::flag_between(source, target), at));
    }
    template <class T> void DeQue(LocalTensor<T>& tensor, NPULAB_AT) { tensor = DeQue<T>(at); }
    bool VacantInQue() const { return queue.n_waiting < depth; }
    bool HasTensorInQue() const { return queue.n_waiting > 0; }
    int32_t GetTensorCountInQue() const { return queue.n_waiting; }
    bool HasIdleBuffer() const { return queue.has_idle_buffer(); }
    void InitStartBufHandle(TBufHandle, uint8_t, uint32_t) {}
    template <class Own>
    void InitBufHandle(Own* own, uint32_t, TBufHandle, uint32_t address, uint32_t bytes, NPULAB_AT) {
        uint32_t next = std::exchange(own->pool.next, address);
        own->pool.give(queue, 1, bytes, at);
        own->pool.next = next;
    }

    npulab::Queue queue{from, to, depth};
};

template <TPosition position, int32_t depth, auto mask = 0>
class TQue : public TQueBind<position == TPosition::VECIN ? TPosition::GM : position,
                             position == TPosition::VECOUT ? TPosition::GM : position, depth> {};

template <TPosition position = TPosition::VECCALC> class TBuf {
public:
    template <class T> LocalTensor<T> Get() const { return LocalTensor<T>(place); }
    template <class T> LocalTensor<T> Get(uint32_t count) const { return GetWithOffset<T>(count, 0); }
    template <class T> LocalTensor<T> GetWithOffset(uint32_t count, uint32_t offset) const {
        return LocalTensor<T>({place.buffer, offset, int64_t(count * sizeof(T)), position});
    }
    template <class T> LocalTensor<T> AllocTensor() const { return Get<T>(); }
    template <class T> void FreeTensor(const LocalTensor<T>&) const {}
    void InitStartBufHandle(TBufHandle, uint8_t, uint32_t) {}
    template <class Own>
    void InitBufHandle(Own* own, uint32_t, TBufHandle, uint32_t address, uint32_t bytes, NPULAB_AT) {
        uint32_t next = std::exchange(own->pool.next, address);
        place = own->pool.give(position, bytes, at);
        own->pool.next = next;
    }

    npulab::LocalPlace place;
};

template <TPosition = TPosition::VECCALC, uint32_t = 4> class TBufPool {
public:
    template <class Que> bool InitBuffer(Que& que, uint8_t count, uint32_t bytes, NPULAB_AT) {
        pool.give(que.queue, count, bytes, at);
        return true;
    }
    template <TPosition position> bool InitBuffer(TBuf<position>& buf, uint32_t bytes, NPULAB_AT) {
        buf.place = pool.give(position, bytes, at);
        return true;
    }
    template <class Inner> bool InitBufPool(Inner& inner, uint32_t bytes) {
        inner.pool.start = inner.pool.next = pool.next;
        inner.pool.stop = pool.next += npulab::whole_blocks(bytes);
        return true;
    }
    template <class Inner, class Other> bool InitBufPool(Inner& inner, uint32_t bytes, Other& shared) {
        inner.pool.start = inner.pool.next = shared.pool.start;
        inner.pool.stop = shared.pool.start + npulab::whole_blocks(bytes);
        return true;
    }
    void Reset(NPULAB_AT) { pool.reset(at); }
    ~TBufPool() { pool.reset(pool.last); }

    npulab::Pool pool;
};

class TPipe : public TBufPool<> {
public:
    TPipe() { npulab::core.pipe = this; }
    ~TPipe() {
        if (pool.last.file) pool.reset(pool.last), npulab::core.drain = pool.last;
    }
    void Init() { npulab::core.pipe = this; }
    void Destroy(NPULAB_AT) {
        pool.reset(at);
        npulab::record("PipeBarrier", at, PIPE_ALL);
        pool.last = {};
    }
    template <HardEvent pipes> TEventID AllocEventID() { return npulab::take_event(pipes); }
    template <HardEvent pipes> void ReleaseEventID(TEventID event) { npulab::release_event(pipes, event); }
    template <HardEvent pipes> TEventID FetchEventID() { return npulab::free_event(pipes); }
    TEventID FetchEventID(HardEvent pipes) { return npulab::free_event(pipes); }
};

// All the UB that InitBuffer has left. The library's calls take their scratch from here.
template <class T, TPosition position = TPosition::VECCALC>
bool PopStackBuffer(LocalTensor<T>& tensor, NPULAB_AT) {
    uint32_t used = npulab::core.pipe ? static_cast<TPipe*>(npulab::core.pipe)->pool.next : 0;
    tensor = LocalTensor<T>(position, used, (npulab::UB_BYTES - used) / sizeof(T), at);
    return true;
}

// Waits until every block has got this far. The form with a workspace needs none here.
template <bool isAIVOnly = true> void SyncAll(NPULAB_AT) { npulab::meet(at); }
template <bool isAIVOnly = true>
void SyncAll(const GlobalTensor<int32_t>&, const LocalTensor<int32_t>&, int32_t = 0, NPULAB_AT) {
    npulab::meet(at);
}

}  // namespace AscendC

inline AscendC::TPipe* GetTPipePtr() { return static_cast<AscendC::TPipe*>(npulab::core.pipe); }
namespace AscendC { using ::GetTPipePtr; }

inline void pipe_barrier(pipe_t pipe, NPULAB_AT) { npulab::record("PipeBarrier", at, pipe); }
inline void set_flag(pipe_t from, pipe_t to, int event, NPULAB_AT) {
    npulab::record("Flag", at, "set", from * 8 + to, event, false);
}
inline void wait_flag(pipe_t from, pipe_t to, int event, NPULAB_AT) {
    npulab::record("Flag", at, "wait", from * 8 + to, event, false);
}
