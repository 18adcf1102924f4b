// Reads a list of tensors that the host has laid out in global memory, in 64-bit words: the byte
// offset of the pointers; for each tensor its rank and index, then its shape; then the pointers.
#pragma once

#include "kernel_operator.h"

namespace AscendC {

template <class T> struct TensorDesc {
    void SetShapeAddr(uint64_t* room) { shape = room; }
    uint64_t GetDim() const { return rank; }
    uint64_t GetIndex() const { return index; }
    uint64_t GetShape(uint32_t axis) const { return shape[axis]; }
    T* GetDataPtr() const { return data; }
    GlobalTensor<T> GetDataObj() const {
        uint64_t size = 1;
        for (uint32_t axis = 0; axis < rank; ++axis) size *= shape[axis];
        GlobalTensor<T> tensor;
        tensor.SetGlobalBuffer(data, size);
        return tensor;
    }

    uint32_t rank = 0, index = 0;
    uint64_t* shape = nullptr;
    T* data = nullptr;
};

class ListTensorDesc {
public:
    ListTensorDesc(void* data = nullptr, uint32_t = ~0u, uint32_t = ~0u) { Init(data); }
    void Init(void* data, uint32_t = ~0u, uint32_t = ~0u) { words = static_cast<const uint64_t*>(data); }
    uint32_t GetSize() const { return (words[0] / 8 - 1) / words_each(); }
    template <class T> T* GetDataPtr(uint32_t index) const { return reinterpret_cast<T*>(words[words[0] / 8 + index]); }
    template <class T> void GetDesc(TensorDesc<T>& desc, uint32_t index) const {
        const uint64_t* own = words + 1 + index * words_each();
        desc.rank = uint32_t(own[0]), desc.index = own[0] >> 32, desc.data = GetDataPtr<T>(index);
        std::memcpy(desc.shape, own + 1, desc.rank * sizeof *own);
    }

private:
    // A tensor of rank 0 still has one word for its shape.
    uint32_t words_each() const { return 1 + max(uint32_t(words[1]), 1u); }
    const uint64_t* words;
};

}  // namespace AscendC
