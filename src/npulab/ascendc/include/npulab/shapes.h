// The host's shapes and types.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

namespace ge {

using graphStatus = uint32_t;
constexpr graphStatus GRAPH_SUCCESS = 0, GRAPH_FAILED = 0xFFFFFFFF, GRAPH_PARAM_INVALID = 50331649;

enum DataType {
    DT_FLOAT, DT_FLOAT16, DT_INT8, DT_INT32, DT_UINT8, DT_INT16 = 6, DT_UINT16, DT_UINT32, DT_INT64,
    DT_UINT64, DT_DOUBLE, DT_BOOL, DT_COMPLEX64 = 16, DT_BF16 = 27, DT_UNDEFINED, DT_INT4
};
enum Format { FORMAT_NCHW, FORMAT_NHWC, FORMAT_ND, FORMAT_NC1HWC0, FORMAT_FRACTAL_NZ = 29, FORMAT_NCDHW, FORMAT_NCL = 47 };

inline int GetSizeByDataType(DataType type) {
    switch (type) {
        case DT_INT8: case DT_UINT8: case DT_BOOL: return 1;
        case DT_FLOAT16: case DT_BF16: case DT_INT16: case DT_UINT16: return 2;
        case DT_FLOAT: case DT_INT32: case DT_UINT32: return 4;
        case DT_INT64: case DT_UINT64: case DT_DOUBLE: case DT_COMPLEX64: return 8;
        default: return -1;
    }
}

struct TypeUtils {
    static bool GetDataTypeLength(DataType type, uint32_t& bytes) {
        bytes = GetSizeByDataType(type);
        return GetSizeByDataType(type) > 0;
    }
};

}  // namespace ge

namespace gert {

class Shape {
public:
    static constexpr size_t kMaxDimNum = 25;
    static constexpr int64_t kInvalidDimValue = INT64_MIN;
    Shape() = default;
    Shape(std::initializer_list<int64_t> lengths) {
        for (int64_t length : lengths) AppendDim(length);
    }
    int64_t GetShapeSize() const {
        int64_t size = 1;
        for (size_t axis = 0; axis < rank; ++axis) size *= dims[axis];
        return size;
    }
    bool IsScalar() const { return rank == 0; }
    void SetScalar() { rank = 0; }
    size_t GetDimNum() const { return rank; }
    void SetDimNum(size_t count) { rank = std::min(count, kMaxDimNum); }
    int64_t GetDim(size_t axis) const { return axis < kMaxDimNum ? dims[axis] : kInvalidDimValue; }
    void SetDim(size_t axis, int64_t length) {
        if (axis < kMaxDimNum) dims[axis] = length;
    }
    Shape& AppendDim(int64_t length) {
        if (rank < kMaxDimNum) dims[rank++] = length;
        return *this;
    }
    const int64_t& operator[](size_t axis) const { return dims[axis]; }
    int64_t& operator[](size_t axis) { return dims[axis]; }
    bool operator==(const Shape& other) const { return std::equal(dims, dims + rank, other.dims, other.dims + other.rank); }
    bool operator!=(const Shape& other) const { return !(*this == other); }

private:
    size_t rank = 0;
    int64_t dims[kMaxDimNum] = {};
};

}  // namespace gert

namespace ge {

struct Shape : gert::Shape {
    Shape() = default;
    Shape(const std::vector<int64_t>& lengths) {
        for (int64_t length : lengths) AppendDim(length);
    }
    Shape(std::initializer_list<int64_t> lengths) : gert::Shape(lengths) {}
    std::vector<int64_t> GetDims() const { return {&(*this)[0], &(*this)[0] + GetDimNum()}; }
};

}  // namespace ge

namespace gert {

// Tensors are always in ND format here, so the two shapes are one.
struct StorageShape {
    const Shape& GetOriginShape() const { return shape; }
    const Shape& GetStorageShape() const { return shape; }
    const Shape& GetShape() const { return shape; }
    Shape shape;
};

struct StorageFormat {
    ge::Format GetOriginFormat() const { return ge::FORMAT_ND; }
    ge::Format GetStorageFormat() const { return ge::FORMAT_ND; }
};

struct Tensor : StorageFormat {
    const Shape& GetOriginShape() const { return shapes.shape; }
    const Shape& GetStorageShape() const { return shapes.shape; }
    const StorageShape& GetShape() const { return shapes; }
    const StorageFormat& GetFormat() const { return *this; }
    int64_t GetShapeSize() const { return shapes.shape.GetShapeSize(); }
    size_t GetSize() const { return GetShapeSize() * ge::GetSizeByDataType(type); }
    ge::DataType GetDataType() const { return type; }
    // Null unless the input is declared with ValueDepend.
    template <class T> const T* GetData() const { return static_cast<const T*>(data); }

    StorageShape shapes;
    ge::DataType type = ge::DT_UNDEFINED;
    const void* data = nullptr;
};
using CompileTimeTensorDesc = Tensor;

}  // namespace gert
