// The `main` of an operator's host code. `host.py` gives it its task on the command line.
#pragma once

#include <cstdlib>

#include "core.h"
#include "operator_definition.h"
#include "template_keys.h"

namespace npulab {

uint64_t note_template_arguments(std::initializer_list<uint64_t> arguments) {
    uint64_t key = 0, shift = 0;
    for (uint64_t each : arguments) key += each << shift % 64, shift += 8;
    begin("TemplateKey", here());
    put(Record{}, key);
    for (uint64_t each : arguments) put(Record{}, each);
    end();
    return key;
}

class Request {
public:
    explicit Request(char** words) : words(words) {}
    const char* word() { return *words++; }
    int64_t number() { return std::atoll(word()); }

    // Each is its type, its shape, and perhaps where its values are.
    size_t tensors(gert::Tensor* tensors) {
        size_t count = number();
        for (gert::Tensor* it = tensors; it < tensors + count; ++it) {
            it->type = ge::DataType(number());
            for (int64_t rank = number(); rank; --rank) it->shapes.shape.AppendDim(number());
            it->data = values();
        }
        return count;
    }
    // Each is its length if it is a list, or else -1, and where its values are.
    void attributes(gert::RuntimeAttrs& attributes) {
        for (size_t count = number(); attributes.count < count;) {
            int64_t length = number();
            const void* data = values();
            attributes.values[attributes.count++] = length < 0 ? data : new gert::ContinuousVector{size_t(length), data};
        }
    }

private:
    const void* values() {
        int64_t offset = number();
        return offset ? adopt(offset, 0) : nullptr;
    }
    char** words;
};

template <class Context> Context& context_of(const gert::Node& node) {
    static Context context;
    static_cast<gert::Node&>(context) = node;
    return context;
}

// Whatever the two functions leave unset stays a scalar, or of an undefined type.
inline void infer(const gert::Node& node) {
    auto& shapes = context_of<gert::InferShapeContext>(node);
    auto& types = context_of<gert::InferDataTypeContext>(node);
    if (host_functions.shapes && host_functions.shapes(&shapes)) record("Failure", here(), "InferShape");
    if (host_functions.types && host_functions.types(&types)) record("Failure", here(), "InferDataType");
    for (size_t index = 0; index < node.n_outputs; ++index) {
        const gert::Shape& shape = shapes.outputs[index].shapes.shape;
        begin("Inferred", here());
        put(Record{}, types.outputs[index].type);
        for (size_t axis = 0; axis < shape.GetDimNum(); ++axis) put(Record{}, shape[axis]);
        end();
    }
}

inline void tile(const gert::Node& node) {
    if (!host_functions.tiling) return;
    auto& context = context_of<gert::TilingContext>(node);
    Site at = host_functions.tiling_site;
    if ((host_functions.parse && host_functions.parse(&context)) || host_functions.tiling(&context))
        record("Failure", at, "TilingFunc");
    begin("Tiling", at);
    put_fields(context.blocks, context.key, context.workspaces[0], context.data.size);
    const auto* data = static_cast<const int64_t*>(context.data.GetData());
    for (size_t n = 0; n * 8 < std::min(context.data.size, context.data.GetCapacity()); ++n) put(Record{}, data[n]);
    end();
}

inline int serve_host(int argc, char** argv) {
    if (argc > 1) {
        static gert::Node node;
        Request request(argv + 1);
        bool tiling = !std::strcmp(request.word(), "tile");
        node.name = request.word();
        node.n_inputs = request.tensors(node.inputs);
        node.n_outputs = request.tensors(node.outputs);
        request.attributes(node.attributes);
        limit_time();
        tiling ? tile(node) : infer(node);
    }
    ask();
    return 0;
}

}  // namespace npulab

int main(int argc, char** argv) { return npulab::serve_host(argc, argv); }
