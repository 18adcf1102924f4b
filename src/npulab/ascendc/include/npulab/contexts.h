// What an operator's host functions are given: its tensors and attributes, and room for answers.
#pragma once

#include "platform.h"
#include "recorder.h"
#include "shapes.h"

namespace gert {

struct ContinuousVector {
    size_t GetSize() const { return size; }
    const void* GetData() const { return data; }
    size_t size = 0;
    const void* data = nullptr;
};
template <class T> struct TypedContinuousVector : ContinuousVector {
    const T* GetData() const { return static_cast<const T*>(data); }
};

struct RuntimeAttrs {
    template <class T> const T* GetAttrPointer(size_t index) const {
        return index < count ? static_cast<const T*>(values[index]) : nullptr;
    }
    const int64_t* GetInt(size_t index) const { return GetAttrPointer<int64_t>(index); }
    const float* GetFloat(size_t index) const { return GetAttrPointer<float>(index); }
    const bool* GetBool(size_t index) const { return GetAttrPointer<bool>(index); }
    const char* GetStr(size_t index) const { return GetAttrPointer<char>(index); }
    auto GetListInt(size_t index) const { return GetAttrPointer<TypedContinuousVector<int64_t>>(index); }
    auto GetListFloat(size_t index) const { return GetAttrPointer<TypedContinuousVector<float>>(index); }
    size_t GetAttrNum() const { return count; }

    const void* values[64];
    size_t count = 0;
};

struct TilingData {
    void* GetData() { return bytes; }
    size_t GetCapacity() const { return sizeof bytes; }
    size_t GetDataSize() const { return size; }
    void SetDataSize(size_t count) { size = count; }
    template <class T> ge::graphStatus Append(const T& value) { return Append(&value, 1); }
    template <class T> ge::graphStatus Append(const T* values, size_t count) {
        if (size + count * sizeof(T) > sizeof bytes) return ge::GRAPH_FAILED;
        std::memcpy(bytes + size, values, count * sizeof(T));
        size += count * sizeof(T);
        return ge::GRAPH_SUCCESS;
    }

    alignas(8) unsigned char bytes[32 * 1024] = {};
    size_t size = 0;
};

struct Node {
    const char* GetNodeName() const { return name; }
    const char* GetNodeType() const { return name; }
    const RuntimeAttrs* GetAttrs() const { return &attributes; }
    size_t GetComputeNodeInputNum() const { return n_inputs; }
    size_t GetComputeNodeOutputNum() const { return n_outputs; }
    // Null for an optional input that was left out.
    const Tensor* GetInputTensor(size_t index) const {
        return index < n_inputs && inputs[index].type != ge::DT_UNDEFINED ? inputs + index : nullptr;
    }
    const Tensor* GetInputDesc(size_t index) const { return GetInputTensor(index); }
    const Tensor* GetOutputDesc(size_t index) const { return index < n_outputs ? outputs + index : nullptr; }
#define NPULAB_ALSO_BY_KIND(Result, What) \
    Result GetOptionalInput##What(size_t index) const { return GetInput##What(index); } \
    Result GetRequiredInput##What(size_t index) const { return GetInput##What(index); }
    NPULAB_ALSO_BY_KIND(const Tensor*, Tensor)
    NPULAB_ALSO_BY_KIND(const Tensor*, Desc)

    const char* name;
    Tensor inputs[64], outputs[64];
    size_t n_inputs, n_outputs;
    RuntimeAttrs attributes;
};

struct InferShapeContext : Node {
    const Shape* GetInputShape(size_t index) const {
        return GetInputTensor(index) ? &inputs[index].shapes.shape : nullptr;
    }
    NPULAB_ALSO_BY_KIND(const Shape*, Shape)
    Shape* GetOutputShape(size_t index) { return index < n_outputs ? &outputs[index].shapes.shape : nullptr; }
};

struct InferDataTypeContext : Node {
    ge::DataType GetInputDataType(size_t index) const { return index < n_inputs ? inputs[index].type : ge::DT_UNDEFINED; }
    NPULAB_ALSO_BY_KIND(ge::DataType, DataType)
    ge::graphStatus SetOutputDataType(size_t index, ge::DataType type) {
        if (index < n_outputs) outputs[index].type = type;
        return index < n_outputs ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
    }
};

struct TilingParseContext : Node {
    fe::PlatFormInfos* GetPlatformInfo() const { return &platform; }
    template <class T> T* GetCompiledInfo() { return reinterpret_cast<T*>(compile_info); }

    static inline fe::PlatFormInfos platform;
    alignas(8) unsigned char compile_info[4096] = {};
};

struct TilingContext : TilingParseContext {
    const StorageShape* GetInputShape(size_t index) const { return GetInputTensor(index) ? &inputs[index].shapes : nullptr; }
    NPULAB_ALSO_BY_KIND(const StorageShape*, Shape)
    const StorageShape* GetOutputShape(size_t index) const { return index < n_outputs ? &outputs[index].shapes : nullptr; }
    template <class T = void> const T* GetCompileInfo() const { return reinterpret_cast<const T*>(compile_info); }

    ge::graphStatus SetBlockDim(uint32_t count) { return blocks = count, ge::GRAPH_SUCCESS; }
    ge::graphStatus SetSimdNumBlocks(uint32_t count) { return SetBlockDim(count); }
    uint32_t GetBlockDim() const { return blocks; }
    ge::graphStatus SetTilingKey(uint64_t value) { return key = value, ge::GRAPH_SUCCESS; }
    uint64_t GetTilingKey() const { return key; }
    ge::graphStatus SetScheduleMode(uint32_t) { return ge::GRAPH_SUCCESS; }
    size_t* GetWorkspaceSizes(size_t) { return workspaces; }
    TilingData* GetRawTilingData() { return &data; }
    template <class T> T* GetTilingData() {
        data.size = sizeof(T);
        return sizeof(T) <= data.GetCapacity() ? static_cast<T*>(data.GetData()) : nullptr;
    }

    uint32_t blocks = 0;
    uint64_t key = 0;
    size_t workspaces[16] = {};
    TilingData data;
};
#undef NPULAB_ALSO_BY_KIND

}  // namespace gert
