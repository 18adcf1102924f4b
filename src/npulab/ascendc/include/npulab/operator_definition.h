// OpDef: an operator's inputs, outputs and attributes, and its host functions.
#pragma once

#include "../log/log.h"
#include "contexts.h"
#include "library_tiling.h"
#include "tiling_data.h"

namespace npulab {

// The functions may be given in the OpDef, or apart from it by IMPL_OP_OPTILING and its like.
struct HostFunctions {
    HostFunctions& Tiling(ge::graphStatus (*function)(gert::TilingContext*), size_t = 0, NPULAB_AT) {
        return tiling = function, tiling_site = at, *this;
    }
    template <class CompileInfo> HostFunctions& TilingParse(ge::graphStatus (*function)(gert::TilingParseContext*)) {
        return parse = function, *this;
    }
    HostFunctions& InferShape(ge::graphStatus (*function)(gert::InferShapeContext*)) { return shapes = function, *this; }
    HostFunctions& InferDataType(ge::graphStatus (*function)(gert::InferDataTypeContext*)) { return types = function, *this; }
    HostFunctions& InputsDataDependency(std::initializer_list<int32_t>) { return *this; }
    HostFunctions& TilingInputsDataDependency(std::initializer_list<int32_t>) { return *this; }

    ge::graphStatus (*tiling)(gert::TilingContext*);
    ge::graphStatus (*parse)(gert::TilingParseContext*);
    ge::graphStatus (*shapes)(gert::InferShapeContext*);
    ge::graphStatus (*types)(gert::InferDataTypeContext*);
    Site tiling_site;
};
inline HostFunctions host_functions;

}  // namespace npulab

#define NPULAB_IMPLEMENT(op) static auto& NPULAB_NUMBERED(npulab_##op, __COUNTER__) = ::npulab::host_functions
#define IMPL_OP(op) NPULAB_IMPLEMENT(op)
#define IMPL_OP_OPTILING(op) NPULAB_IMPLEMENT(op)
#define DEVICE_IMPL_OP_OPTILING(op) NPULAB_IMPLEMENT(op)
#define IMPL_OP_INFERSHAPE(op) NPULAB_IMPLEMENT(op)
#define OP_ADD(Class, ...) static Class npulab_definition_of_##Class(#Class)
// A setting that changes nothing on the virtual core.
#define NPULAB_IGNORED(Class, name) \
    template <class... T> Class& name(T&&...) { return *this; }

namespace ops {

enum Option { IGNORE, OPTIONAL, REQUIRED, DYNAMIC, VIRTUAL };
enum class DependScope { ALL, TILING };
enum class FollowType { ALL, DTYPE, FORMAT, SHAPE };

// Each setting is recorded with the name of the parameter that it belongs to.
class OpParamDef {
public:
    explicit OpParamDef(const char* name) : name(name) {}
    OpParamDef& ParamType(Option option, NPULAB_AT) { return note("Option", at, option); }
    OpParamDef& DataType(std::initializer_list<ge::DataType> types, NPULAB_AT) {
        for (ge::DataType type : types) note("DataType", at, type);
        return *this;
    }
    OpParamDef& DataType(const std::vector<ge::DataType>& types, NPULAB_AT) {
        for (ge::DataType type : types) note("DataType", at, type);
        return *this;
    }
    OpParamDef& DataTypeList(const std::vector<ge::DataType>& types, NPULAB_AT) {
        return DataType(types, at), note("AnyColumn", at, 0);
    }
    OpParamDef& Follow(const char* other, FollowType type = FollowType::ALL, NPULAB_AT) {
        return type == FollowType::ALL || type == FollowType::DTYPE ? note("Follow", at, other) : *this;
    }
    OpParamDef& ValueDepend(Option, DependScope = DependScope::ALL, NPULAB_AT) { return note("ValueDepend", at, 0); }
    OpParamDef& InitValue(uint64_t, NPULAB_AT) { return note("StartsAtZero", at, 0); }
    OpParamDef& Format(const std::vector<ge::Format>&) { return *this; }
    OpParamDef& FormatList(const std::vector<ge::Format>&) { return *this; }
    OpParamDef& UnknownShapeFormat(const std::vector<ge::Format>&) { return *this; }
    NPULAB_IGNORED(OpParamDef, AutoContiguous) NPULAB_IGNORED(OpParamDef, IgnoreContiguous)
    NPULAB_IGNORED(OpParamDef, Scalar) NPULAB_IGNORED(OpParamDef, Comment) NPULAB_IGNORED(OpParamDef, Version)
    NPULAB_IGNORED(OpParamDef, OutputShapeDependOnCompute)

private:
    template <class T> OpParamDef& note(const char* setting, npulab::Site at, T value) {
        npulab::record(setting, at, name, value);
        return *this;
    }
    const char* name;
};

class OpAttrDef {
public:
    explicit OpAttrDef(const char* name) : name(name) {}
    OpAttrDef& AttrType(Option option, NPULAB_AT) { return npulab::record("Option", at, name, option), *this; }
#define NPULAB_ATTRIBUTE(Kind, T, Stored) \
    OpAttrDef& Kind(NPULAB_AT) { return npulab::record("Kind", at, name, #Kind), *this; } \
    OpAttrDef& Kind(T value, NPULAB_AT) { return note<Stored>(value, at), Kind(at); } \
    OpAttrDef& List##Kind(NPULAB_AT) { return npulab::record("Kind", at, name, "List" #Kind), *this; } \
    OpAttrDef& List##Kind(std::initializer_list<T> values, NPULAB_AT) { \
        for (T value : values) note<Stored>(value, at); \
        return List##Kind(at); \
    }
    NPULAB_ATTRIBUTE(Int, int64_t, npulab::Number) NPULAB_ATTRIBUTE(Float, float, npulab::Number)
    NPULAB_ATTRIBUTE(Bool, bool, npulab::Number) NPULAB_ATTRIBUTE(String, const char*, const char*)
#undef NPULAB_ATTRIBUTE
    NPULAB_IGNORED(OpAttrDef, Comment) NPULAB_IGNORED(OpAttrDef, Version)

private:
    template <class Stored, class T> void note(T value, npulab::Site at) { npulab::record("Default", at, name, Stored(value)); }
    const char* name;
};

struct OpAICoreConfig {
    OpAICoreConfig(const char* = nullptr) {}
    NPULAB_IGNORED(OpAICoreConfig, DynamicCompileStaticFlag) NPULAB_IGNORED(OpAICoreConfig, DynamicFormatFlag)
    NPULAB_IGNORED(OpAICoreConfig, DynamicRankSupportFlag) NPULAB_IGNORED(OpAICoreConfig, DynamicShapeSupportFlag)
    NPULAB_IGNORED(OpAICoreConfig, NeedCheckSupportFlag) NPULAB_IGNORED(OpAICoreConfig, PrecisionReduceFlag)
    NPULAB_IGNORED(OpAICoreConfig, ExtendCfgInfo)
};

// An operator runs here as on an A2, whichever chips it is configured for.
struct OpAICoreDef {
    OpAICoreDef& SetTiling(ge::graphStatus (*function)(gert::TilingContext*), NPULAB_AT) {
        return npulab::host_functions.Tiling(function, 0, at), *this;
    }
    NPULAB_IGNORED(OpAICoreDef, AddConfig) NPULAB_IGNORED(OpAICoreDef, SetCheckSupport)
    NPULAB_IGNORED(OpAICoreDef, LaunchWithZeroEleOutputTensors)
};

class OpDef {
public:
    explicit OpDef(const char*) {}
    OpParamDef& Input(const char* name, NPULAB_AT) { return npulab::record("Input", at, name), *new OpParamDef(name); }
    OpParamDef& Output(const char* name, NPULAB_AT) { return npulab::record("Output", at, name), *new OpParamDef(name); }
    OpAttrDef& Attr(const char* name, NPULAB_AT) { return npulab::record("Attribute", at, name), *new OpAttrDef(name); }
    OpDef& SetInferShape(ge::graphStatus (*function)(gert::InferShapeContext*)) {
        return npulab::host_functions.InferShape(function), *this;
    }
    OpDef& SetInferDataType(ge::graphStatus (*function)(gert::InferDataTypeContext*)) {
        return npulab::host_functions.InferDataType(function), *this;
    }
    OpAICoreDef& AICore() { return core; }
    NPULAB_IGNORED(OpDef, Comment) NPULAB_IGNORED(OpDef, EnableFallBack) NPULAB_IGNORED(OpDef, SetInferShapeRange)

private:
    OpAICoreDef core;
};

}  // namespace ops
