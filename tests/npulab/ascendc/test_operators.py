"""An operator project: its real OpDef and tiling function run, and then its kernel."""

import pytest
import torch

import npulab
import npulab.ascendc as ac

FILES = {
    "op_host/scale_custom_tiling.h": """\
#include "register/tilingdata_base.h"
namespace optiling {
BEGIN_TILING_DATA_DEF(ScaleTiling)
  TILING_DATA_FIELD_DEF(uint8_t, small);
  TILING_DATA_FIELD_DEF(uint64_t, length);
  TILING_DATA_FIELD_DEF_ARR(float, 2, terms);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(ScaleCustom, ScaleTiling)
}
""",
    "op_host/scale_custom.cpp": """\
#include "scale_custom_tiling.h"
#include "register/op_def_registry.h"
namespace optiling {
static ge::graphStatus TilingFunc(gert::TilingContext* context) {
    ScaleTiling tiling;
    auto total = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
    if (total > 10000) return ge::GRAPH_FAILED;
    const gert::RuntimeAttrs* attrs = context->GetAttrs();
    float terms[2] = {*attrs->GetFloat(0), 0};
    for (size_t i = 0; i < attrs->GetListInt(1)->GetSize(); ++i)
        terms[1] += attrs->GetListInt(1)->GetData()[i];
    tiling.set_length(total / 4);
    tiling.set_terms(terms);
    context->SetBlockDim(4);
    context->SetTilingKey(std::string(attrs->GetStr(2)) == "relu" ? 2 : 1);
    context->GetWorkspaceSizes(1)[0] = total * 4;
    auto data = context->GetRawTilingData();
    tiling.SaveToBuffer(data->GetData(), data->GetCapacity());
    data->SetDataSize(tiling.GetDataSize());
    return ge::GRAPH_SUCCESS;
}
}
namespace ops {
class ScaleCustom : public OpDef {
public:
    explicit ScaleCustom(const char* name) : OpDef(name) {
        this->Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT16, ge::DT_FLOAT});
        this->Output("y").ParamType(REQUIRED).DataType({ge::DT_FLOAT16, ge::DT_FLOAT});
        this->Attr("factor").AttrType(REQUIRED).Float();
        this->Attr("offsets").AttrType(OPTIONAL).ListInt({1, 2});
        this->Attr("after").AttrType(OPTIONAL).String("nothing");
        this->SetInferShape([](gert::InferShapeContext* context) {
            *context->GetOutputShape(0) = {context->GetInputShape(0)->GetShapeSize()};
            return ge::GRAPH_SUCCESS;
        });
        this->AICore().SetTiling(optiling::TilingFunc).AddConfig("ascend910b");
    }
};
OP_ADD(ScaleCustom);
}
""",
    "op_kernel/scale_custom.cpp": """\
#include "kernel_operator.h"
using namespace AscendC;
extern "C" __global__ __aicore__ void scale_custom(
    GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
    GET_TILING_DATA(data, tiling);
    using T = DTYPE_X;
    int n = data.length, first = GetBlockIdx() * n;
    GlobalTensor<T> xGm, yGm, workGm;
    xGm.SetGlobalBuffer((__gm__ T*)x + first);
    yGm.SetGlobalBuffer((__gm__ T*)y + first);
    workGm.SetGlobalBuffer((__gm__ T*)GetUserWorkspace(workspace) + first);
    LocalTensor<T> a(TPosition::VECCALC, 0, n);
    DataCopy(a, xGm, n); PipeBarrier<PIPE_ALL>();
    DataCopy(workGm, a, n); PipeBarrier<PIPE_ALL>();
    DataCopy(a, workGm, n); PipeBarrier<PIPE_ALL>();
    Muls(a, a, T(data.terms[0]), n);
    Adds(a, a, T(data.terms[1]), n);
    if (TILING_KEY_IS(2)) Relu(a, a, n);
    PipeBarrier<PIPE_ALL>();
    DataCopy(yGm, a, n);
}
""",
}
X = torch.arange(-256.0, 256.0).view(4, 128)


def project(folder, *changes, encoding="utf-8"):
    for name, text in FILES.items():
        for old, new in changes:
            text = text.replace(old, new)
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding=encoding)
    return ac.load(folder)


@pytest.fixture(scope="module")
def scale(tmp_path_factory):
    folder = tmp_path_factory.mktemp("算子 project")
    return project(folder, ("using namespace", "// 核函数\r\nusing namespace"), encoding="gbk")


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_types_shapes_and_default_attributes(scale, dtype):
    assert torch.equal(scale(X.to(dtype), factor=2), (2 * X + 3).to(dtype).flatten())


def test_attributes_choose_the_key(scale):
    out = torch.empty_like(X)
    assert scale(X, out=out, factor=0.5, offsets=[], after="relu") is out
    assert torch.equal(out, (X / 2).relu())


def test_the_tiling_can_be_read(scale):
    tiling = scale.tiling(X, factor=2)
    assert (tiling.blocks, tiling.key, tiling.workspace_bytes) == (4, 1, 2048)
    assert tiling.fields == {"small": 0, "length": 128, "terms": [2, 3]}


@pytest.mark.parametrize(
    ("call", "code"),
    [
        (lambda op: op(X), "attribute-missing"),
        (lambda op: op(X, factor="2"), "attribute-type"),
        (lambda op: op(X, factor=1, offsets=[0.5]), "attribute-type"),
        (lambda op: op(X, factor=1, scale=2), "no-such-attribute"),
        (lambda op: op(X, X, factor=1), "operator-tensors"),
        (lambda op: op(X.int(), factor=1), "operator-dtype"),
        (lambda op: op(X, out=X.half(), factor=1), "operator-dtype"),
        (lambda op: op(torch.ones(20_000), factor=1), "host-refuses"),
        (lambda op: op(torch.ones(515), factor=1), "output-partly-unwritten"),
    ],
)
def test_a_wrong_call(scale, call, code):
    with pytest.raises(npulab.KernelError) as caught:
        call(scale)
    assert caught.value.code == code


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("context->SetBlockDim(4);", "", "tiling-sets-no-blocks"),
        ("data->SetDataSize(tiling.GetDataSize());", "", "tiling-data-not-saved"),
        ("GetInputShape(0)->GetStorage", "GetInputShape(1)->GetStorage", "host-crash"),
        ("GM_ADDR y, GM_ADDR workspace", "GM_ADDR y", "kernel-parameters"),
        ("OP_ADD(ScaleCustom);", "", "no-operator"),
    ],
)
def test_a_wrong_project(tmp_path, old, new, code):
    with pytest.raises(npulab.KernelError) as caught:
        project(tmp_path, (old, new))(X, factor=1)
    assert caught.value.code == code


def test_a_crash_in_the_tiling_function_has_its_line(tmp_path):
    with pytest.raises(npulab.KernelSourceError, match="divided by zero") as caught:
        project(tmp_path, ("total / 4", "total / (total - 512)"))(X, factor=1)
    [site] = caught.value.sites
    assert (site.function, site.text) == ("TilingFunc", "tiling.set_length(total / (total - 512));")


def test_a_tiling_key_chooses_template_arguments(tmp_path):
    keys = '#include "ascendc/host_api/tiling/template_argument.h"\nnamespace optiling {\nstatic'
    operator = project(
        tmp_path,
        ("namespace optiling {\nstatic", keys),
        ("context->GetWork", "ASCENDC_TPL_SEL_PARAM(context, C_DT_FLOAT, 5); context->GetWork"),
        ('extern "C" __global__', "template <typename Element, int EXTRA> __global__"),
        ("= DTYPE_X", "= Element"),
        ("data.terms[1]", "data.terms[1] + EXTRA"),
    )
    assert torch.equal(operator(X, factor=1), X.flatten() + 8)


def test_files_side_by_side_and_a_required_attribute_with_a_default(tmp_path):
    for name, text in FILES.items():
        flat = name.replace("op_host/", "").replace("op_kernel/", "kernel_")
        (tmp_path / flat).write_text(text.replace(".Float()", ".Float(3)"), encoding="utf-8")
    torch.testing.assert_close(ac.load(tmp_path)(X, offsets=[]), 3 * X.flatten())
