// A tensor is a place, never the data: UB exists only in the virtual core.
#pragma once

#include "types.h"

namespace npulab {

// `tensor(i)`, which may be read or assigned to.
template <class Tensor, class T> struct Element {
    operator T() const { return tensor.GetValue(index.value, index.at); }
    Element& operator=(T value) {
        tensor.SetValue(index.value, value, index.at);
        return *this;
    }
    Element& operator=(const Element& other) { return *this = T(other); }
    Tensor tensor;
    Located<uint64_t> index;
};

// `a + b` or `a < b`, which is carried out when it is assigned to a tensor.
template <class Tensor> struct Pending {
    const char* call;
    Tensor left;
    Located<Tensor> right;
    AscendC::CMPMODE mode;
};

struct LocalPlace {
    int buffer = -1;
    int64_t offset = 0, bytes = 0;
    AscendC::TPosition position = AscendC::TPosition::VECCALC;
};
void put_local(const LocalPlace& place, const char* type);
void put_global(int allocation, const void* pointer, const char* type);

}  // namespace npulab

namespace AscendC {

#ifndef K_MAX_SHAPE_DIM
#define K_MAX_SHAPE_DIM 8
#endif
constexpr int32_t K_MAX_DIM = 8;
enum class DataFormat : uint8_t { ND, NZ, NCHW, NC1HWC0, NHWC };
// A note that a tensor carries. It has no effect on where the elements lie.
struct ShapeInfo {
    ShapeInfo() = default;
    ShapeInfo(uint8_t rank, const uint32_t* lengths, uint8_t originalRank, const uint32_t* original, DataFormat format)
        : shapeDim(rank), originalShapeDim(originalRank), dataFormat(format) {
        for (int axis = 0; axis < rank && axis < K_MAX_DIM; ++axis) shape[axis] = lengths[axis];
        for (int axis = 0; axis < originalRank && axis < K_MAX_DIM; ++axis) originalShape[axis] = original[axis];
    }
    ShapeInfo(uint8_t rank, const uint32_t* lengths, DataFormat format = DataFormat::ND)
        : ShapeInfo(rank, lengths, rank, lengths, format) {}
    uint8_t shapeDim = 0, originalShapeDim = 0;
    uint32_t shape[K_MAX_DIM] = {}, originalShape[K_MAX_DIM] = {};
    DataFormat dataFormat = DataFormat::ND;
};
inline int GetShapeSize(const ShapeInfo& info) {
    int size = 1;
    for (int axis = 0; axis < info.shapeDim; ++axis) size *= info.shape[axis];
    return size;
}
using TTagType = int32_t;

template <class T> class LocalTensor {
public:
    using PrimType = T;
    LocalTensor() = default;
    explicit LocalTensor(npulab::LocalPlace place) : place(place) {
        if (place.buffer >= 0 && !npulab::buffer(place.buffer).type)
            npulab::buffer(place.buffer).type = npulab::dtype<T>;
    }
    LocalTensor(TPosition position, uint32_t address, uint32_t count, NPULAB_AT)
        : LocalTensor(npulab::LocalPlace{npulab::define_buffer(at, address, count * sizeof(T)), 0,
                                         int64_t(count * sizeof(T)), position}) {}

    LocalTensor operator[](uint32_t count) const {
        LocalTensor rest = *this;
        // A negative index has wrapped round.
        int64_t skipped = int32_t(count) * int64_t(sizeof(T)) / (std::is_same_v<T, int4b_t> ? 2 : 1);
        rest.place.offset += skipped;
        rest.place.bytes -= skipped;
        return rest;
    }
    npulab::Element<LocalTensor, T> operator()(npulab::Located<uint64_t> index) const {
        return {*this, index};
    }
    template <class U> LocalTensor<U> ReinterpretCast() const { return LocalTensor<U>(place); }

#define NPULAB_OPERATOR(sign, call, mode) \
    npulab::Pending<LocalTensor> operator sign(npulab::Located<LocalTensor> right) const { \
        return {call, *this, right, CMPMODE::mode}; \
    }
    NPULAB_OPERATOR(+, "Add", EQ) NPULAB_OPERATOR(-, "Sub", EQ) NPULAB_OPERATOR(*, "Mul", EQ)
    NPULAB_OPERATOR(/, "Div", EQ) NPULAB_OPERATOR(&, "And", EQ) NPULAB_OPERATOR(|, "Or", EQ)
    NPULAB_OPERATOR(<, nullptr, LT) NPULAB_OPERATOR(>, nullptr, GT) NPULAB_OPERATOR(==, nullptr, EQ)
    NPULAB_OPERATOR(<=, nullptr, LE) NPULAB_OPERATOR(>=, nullptr, GE) NPULAB_OPERATOR(!=, nullptr, NE)
#undef NPULAB_OPERATOR
    template <class Source> void operator=(const npulab::Pending<Source>& it) const {
        const auto& [right, at] = it.right;
        if (it.call) npulab::record(it.call, at, npulab::counted(GetSize()), *this, it.left, right);
        else npulab::record("Compare", at, npulab::counted(it.left.GetSize()), *this, it.left, right, it.mode);
    }

    T GetValue(uint32_t index, NPULAB_AT) const {
        npulab::record("GetValue", at, (*this)[index]);
        return npulab::answer<T>();
    }
    template <class U> void SetValue(uint32_t index, U value, NPULAB_AT) const {
        npulab::record("SetValue", at, (*this)[index], npulab::Number(T(value)));
    }

    uint32_t GetSize() const { return place.bytes / sizeof(T); }
    uint32_t GetLength() const { return place.bytes; }
    void SetSize(uint32_t count) { place.bytes = count * sizeof(T); }
    void SetBufferLen(uint32_t bytes) { place.bytes = bytes; }
    void SetShapeInfo(const ShapeInfo& info) { shapeInfo = info; }
    ShapeInfo GetShapeInfo() const { return shapeInfo; }
    void SetUserTag(TTagType tag) const { npulab::buffer(place.buffer).tag = tag; }
    TTagType GetUserTag() const { return npulab::buffer(place.buffer).tag; }
    template <class U> void SetAddrWithOffset(const LocalTensor<U>& source, uint32_t count) { place = source[count].place; }
    int32_t GetPosition() const { return int32_t(place.position); }
    uint64_t GetPhyAddr(uint32_t index = 0) const {
        return npulab::buffer(place.buffer).address + place.offset + index * sizeof(T);
    }

    friend void put(npulab::Record, const LocalTensor& it) {
        npulab::put_local(it.place, npulab::dtype<T>);
    }
    npulab::LocalPlace place;
    ShapeInfo shapeInfo;
};

enum class CacheMode { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL, CACHE_MODE_LAST, CACHE_MODE_PERSISTENT };
enum class CacheRwMode { READ = 1, WRITE, RW };

template <class T> class GlobalTensor {
public:
    using PrimType = T;
    void SetGlobalBuffer(T* buffer, uint64_t count = 0) {
        pointer = buffer, size = count, allocation = npulab::allocation_of(buffer);
        if (allocation >= 0 && !npulab::allocation(allocation).type)
            npulab::allocation(allocation).type = npulab::dtype<T>;
    }
    GlobalTensor operator[](uint64_t count) const {
        return {pointer + count, size - count, allocation};
    }
    npulab::Element<GlobalTensor, T> operator()(npulab::Located<uint64_t> index) const {
        return {*this, index};
    }
    template <class U> GlobalTensor<U> ReinterpretCast() const {
        return {reinterpret_cast<U*>(pointer), size * sizeof(T) / sizeof(U), allocation};
    }

    T GetValue(uint64_t index, NPULAB_AT) const {
        // An input can be read here and now, which lets the blocks still run together.
        bool is_input = allocation >= 0 && !npulab::allocation(allocation).written &&
                        npulab::allocation(allocation).holds(pointer + index, sizeof(T));
        npulab::record(is_input ? "ReadInput" : "GetValue", at, (*this)[index]);
        return is_input ? pointer[index] : npulab::answer<T>();
    }
    void SetValue(uint64_t index, T value, NPULAB_AT) const {
        npulab::record("SetValue", at, (*this)[index].to_write(), npulab::Number(value));
    }

    uint64_t GetSize() const { return size; }
    void SetShapeInfo(const ShapeInfo& info) { shapeInfo = info; }
    ShapeInfo GetShapeInfo() const { return shapeInfo; }
    T* GetPhyAddr(uint64_t index = 0) const { return pointer + index; }
    template <CacheRwMode = CacheRwMode::RW> void SetL2CacheHint(CacheMode) {}

    const GlobalTensor& to_write() const {
        if (allocation >= 0) npulab::allocation(allocation).written = true;
        return *this;
    }
    friend void put(npulab::Record, const GlobalTensor& it) {
        npulab::put_global(it.allocation, it.pointer, npulab::dtype<T>);
    }
    T* pointer = nullptr;
    uint64_t size = 0;
    int allocation = -1;
    ShapeInfo shapeInfo;
};

template <class T> using PrimT = T;

// Hands out UB from address 0, for kernels that place their own flags.
template <Hardware = Hardware::UB> class LocalMemAllocator {
public:
    template <TPosition position, class T> LocalTensor<T> Alloc(uint32_t count, NPULAB_AT) {
        LocalTensor<T> tensor(position, next, count, at);
        next += npulab::whole_blocks(count * sizeof(T));
        return tensor;
    }
    template <TPosition position, class T, uint32_t count> LocalTensor<T> Alloc(NPULAB_AT) {
        return Alloc<position, T>(count, at);
    }
    template <class T> LocalTensor<T> Alloc(uint32_t count, NPULAB_AT) {
        return Alloc<TPosition::VECCALC, T>(count, at);
    }
    template <class T, uint32_t count> LocalTensor<T> Alloc(NPULAB_AT) { return Alloc<T>(count, at); }
    uint32_t GetCurAddr() const { return next; }

private:
    uint32_t next = 0;
};

}  // namespace AscendC
