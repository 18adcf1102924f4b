import pytest
import torch
from torch.nn import functional

import npulab

N = 640
ODD = torch.arange(N) % 2 == 1
PLAIN = "Sigmoid Tanh Sinh Cosh Sin Cos Tan Atan Asinh Erf Erfc Sign Floor Ceil Round Trunc Frac"


def rows(x):
    return x.view(5, 128)


def layer_norm(x):
    return functional.layer_norm(rows(x), [128], x[:128], x[128:256], 2**-10)


#: Each line, and its result from the input. `c` holds |a| / 8 + 0.25, and `t` is scratch.
CASES = {
    **{f"{name}(b, a, n)": getattr(torch, name.lower()) for name in PLAIN.split()},
    **{
        f"{name}(b, c, t, n)": lambda x, name=name: getattr(torch, name.lower())(small(x))
        for name in ("Asin", "Acos", "Atanh", "Log2", "Log10", "Lgamma", "Digamma")
    },
    "Log(b, c)": lambda x: small(x).log(),
    "Log(b, c, LocalTensor<uint8_t>(), n)": lambda x: small(x).log(),
    "Rint(b, a, t)": torch.round,
    "Adds(c, c, T(1), n); Acosh(b, c)": lambda x: (small(x) + 1).acosh(),
    "Exp<T, 10, false>(b, a, t, n)": torch.exp,
    "Power(b, c, a, n)": lambda x: small(x) ** x,
    "Power(b, a, T(3), t)": lambda x: x**3,
    "Power(b, T(2), a)": lambda x: 2**x,
    "Fmod(b, a, c, t, n)": lambda x: x.fmod(small(x)),
    "ClampMax(b, a, t, T(1), n)": lambda x: x.clamp(max=1),
    "ClampMin(b, a, T(1), n)": lambda x: x.clamp(min=1),
    "Gelu<T, true>(b, a, n)": lambda x: functional.gelu(x, approximate="tanh"),
    "FasterGelu(b, a, t, n)": lambda x: x * (1.702 * x).sigmoid(),
    "Silu(b, a, n)": functional.silu,
    "Swish(b, a, n, T(2))": lambda x: x * (2 * x).sigmoid(),
    "GeGLU(b, c, a, n)": lambda x: small(x) * functional.gelu(x, approximate="tanh"),
    "SwiGLU(b, c, a, 1.0f, t, n)": lambda x: small(x) * functional.silu(x),
    "ReGlu(b, c, a, n)": lambda x: small(x) * x.relu(),
    "Arange(b, T(3), T(0.5), n)": lambda x: 3 + torch.arange(N) / 2,
    "ReduceSum<T, AR>(b, c, t, ragged, true)": lambda x: rows(small(x))[:, :125].sum(1),
    "ReduceMax<T, RA>(b, a, shape, true)": lambda x: rows(x).amax(0),
    "ReduceMin<T, AR, true>(b, a, ragged, true)": lambda x: rows(x)[:, :125].amin(1),
    "ReduceMean<T, RA>(b, c, shape, true)": lambda x: rows(small(x)).mean(0),
    "ReduceProd<T, RA>(b, c, shape, true)": lambda x: rows(small(x)).prod(0),
    "Sum(b, c, t, {5, 128, 100})": lambda x: rows(small(x))[:, :100].sum(1),
    "Mean(b, c, {5, 128, 100})": lambda x: rows(small(x))[:, :100].mean(1),
    "Mean<T, float>(b, c, {5, 128, 100})": lambda x: rows(small(x))[:, :100].mean(1),
    "CumSum(b, c, a, {5, 128})": lambda x: rows(x).cumsum(1),
    "Broadcast<T, 2, 1>(b, a, shape, column, t)": lambda x: x[:5, None].expand(5, 128),
    "BroadCast<T, 2, 0>(b, a, shape, row)": lambda x: x[:128].expand(5, 128),
    "LayerNorm(b, c, c[16], a, a, a[128], t, T(0x1p-10), layers)": layer_norm,
    "LayerNorm(c, b[16], b, a, a, a, t, T(1), layers)": lambda x: rows(x).var(1, correction=0),
    "auto f = c.template ReinterpretCast<float>();"
    "LayerNorm(b, f, f[16], a, a, a[128], 0x1p-10f, t, {5, 128, 128}, {})": layer_norm,
    "auto f = c.template ReinterpretCast<float>(); Duplicate(f, 0.5f, 16);"
    "Normalize<T, T, false, NLCFG_NOOPT>(b, f[16], f, f[8], a, a, a, t, 3.5f, {5, 128, 128})": (
        lambda x: (x - 0.5) / 2
    ),
    "auto f = tBuf.Get<float>()[704];"
    "LayerNorm(c, f, f[8], a, a, a, 1.0f, LayerNormPara{5, 128, 128}, {});"
    "Duplicate(i, 1, 8); AscendDequant(b, i, f[8], {1, 8, 5})": (
        lambda x: (rows(x).var(1, correction=0) + 1).rsqrt()
    ),
    "RmsNorm(b, a, c, T(0x1p-10), {1, 5, 128, 128, 1.0f / 128})": lambda x: functional.rms_norm(
        rows(x), [128], small(x)[:128], 2**-10
    ),
    "DeepNorm(b, c, c[16], a, a, a[128], a, t, T(-2), T(0x1p-10), layers)": lambda x: (
        2 * x[128:256] - layer_norm(x)
    ),
    "SoftmaxGrad(b, a, c, t, {}, false, {5, 128, 5, 128})": lambda x: (
        (rows(x) - rows(x * small(x)).sum(1, keepdim=True)) * rows(small(x))
    ),
    "SoftmaxGradFront(b, c, c, t, {}, {1, 128, 1, 128})": lambda x: (small(x)[:128] ** 2).sum(),
    "AdjustSoftMaxRes(b, b[512], 0, T(7), {2, 16, 2, 16})": lambda x: torch.full([32], 7),
    "Pad(b, a, {1, 2, 9}, {5, 13, 13})": lambda x: functional.pad(
        x[:65].view(5, 13), [1, 2], value=9
    ),
    "UnPad(b, a, {0, 3}, t, {5, 128})": lambda x: rows(x)[:, :125],
    "mask(0x0100); Select(b, a, T(5), t, t[1024], {5, 128, 128})": lambda x: x.where(~ODD, 5),
    "mask(0x0100); Select(b, T(5), a, t, t[1024], {5, 128, 128})": lambda x: x.where(ODD, 5),
    "mask(0x0100); DropOut(b, a, t, 0.5f, {5, 128, 128})": lambda x: 2 * x * ODD,
    "mask(0xaaaa); DropOut(b, a, t, 0.5f, {5, 128, 32})": lambda x: 2 * x * ODD,
    "TopK(b, i, a, i, {}, 16, {}, {5, 128, 100})": lambda x: rows(x)[:, :100].topk(16).values,
    "TopK(c, i, a, i, {}, 8, {}, {5, 128, 128}, false); AscendDequant(b, i, one(), {1, 40, 40})": (
        lambda x: rows(x).argsort(stable=True)[:, :8]
    ),
    "AscendQuant(q, a, 8, 1, n); AscendAntiQuant<int8_t, T, false>(b, q, T(-1), T(0.125), 5)": (
        lambda x: ((8 * x + 1).round() - 1) / 8
    ),
    "AscendQuant(q, a, 8, 0); c.SetSize(128); AscendAntiQuant<int8_t, T, false>(b, q, c, c, 5)": (
        lambda x: (rows(8 * x).round() + small(x)[:128]) * small(x)[:128]
    ),
    "LogSoftMax(b, c, c[128], a, t, {}, {5, 128, 5, 128})": lambda x: rows(x).softmax(1).log10(),
}
NEAR_GELU = "FasterGeluV2(b, a, n)"
MISTAKES = {
    "Tanh(b, a, cBuf.Get<uint8_t>(32), n)": "shared-scratch-too-small",
    "Tanh(b, a, bBuf.Get<uint8_t>(), n)": "library-operands-overlap",
    "Silu(a, a, n)": "library-operands-overlap",
    "Sigmoid(a[16], a, 64)": "library-operands-overlap",
    "Sigmoid(b, a, n + 16)": "count-past-tensor",
    "fill(0); Sigmoid(b, a, n)": "stack-too-small",
    "TopK(b, i, a, i, {}, 33, {}, {5, 32, 32})": "top-k-count",
    "Sum(b, a, {5, 100, 128})": "library-shape",
    "Broadcast<T, 2, 0>(b, a, shape, column)": "broadcast-axis",
}
LAST_REPEAT = "fill(256); Sigmoid(b, a, n)"
SPOILED = "Sigmoid(b, a, cBuf.Get<uint8_t>(), n); Adds(b, c, T(0), n)"
LINES = [*CASES, *MISTAKES, NEAR_GELU, LAST_REPEAT, SPOILED]
START = """\
using namespace Pattern::Reduce;
TBuf<> tBuf, rest; pipe.InitBuffer(tBuf, 3072); auto t = tBuf.Get<uint8_t>();
auto fill = [&](int left) { pipe.InitBuffer(rest, 196608 - 3072 - 3 * n * sizeof(T) - left); };
uint32_t shape[] = {5, 128}, ragged[] = {5, 125}, column[] = {5, 1}, row[] = {1, 128};
LayerNormTiling layers{1, 5, 128, 128}; layers.lastDimValueBack = 1.0f / 128;
auto i = tBuf.Get<int32_t>(); auto q = tBuf.Get<int8_t>(n);
auto mask = [&](uint16_t bits) { Duplicate(tBuf.Get<uint16_t>(), bits, 512); };
auto one = [&] { auto ones = tBuf.Get<float>()[512]; Duplicate(ones, 1.0f, 40); return ones; };
Abs(c, a, n); Muls(c, c, T(0.125), n); Adds(c, c, T(0.25), n);
"""


def small(x):
    return x.abs() / 8 + 0.25


@pytest.fixture(scope="module", params=["float", "half"])
def run(request, around):
    body = "".join(f"if (line == {n}) {{ {line}; }}\n" for n, line in enumerate(LINES))
    launch = around(START + body, request.param, parameters=", int line")
    # In 64ths, so that `c` is exact in half too.
    x = torch.randint(-190, 190, (N,), generator=torch.Generator().manual_seed(0)) / 64
    x = x.to(getattr(torch, request.param))

    def of_line(line):
        y = torch.empty_like(x)
        launch(x, y, N, LINES.index(line))
        return x.double(), y

    return of_line


@pytest.mark.parametrize("line", CASES)
def test_a_call_matches_float64(run, line):
    x, y = run(line)
    want = CASES[line](x).flatten().double()
    tolerance = 2e-3 if y.dtype == torch.float16 else 1e-5
    torch.testing.assert_close(y[: len(want)].double(), want, rtol=tolerance, atol=tolerance / 10)


def test_faster_gelu_v2_is_only_near_to_gelu(run):
    x, y = run(NEAR_GELU)
    assert 0.005 < (y - functional.gelu(x)).abs().max() < 0.03


def test_anti_quant_rounds_the_sum_to_half_before_it_scales(around):
    lines = (
        "auto q = c.template ReinterpretCast<int8_t>();"
        "Duplicate(c.template ReinterpretCast<uint16_t>(), uint16_t(0x6464), n / 2); q.SetSize(n);"
        "AscendAntiQuant<int8_t, T, false>(b, q, T(0.03), T(10), 5);"
    )
    x, y = torch.zeros(2, N, dtype=torch.float16)
    around(lines, "half")(x, y, N)
    assert y.unique().tolist() == [1000]  # 100 + 0.03 is 100 in half; rounded once, 1000.5


def test_one_repeat_of_stack_is_enough_for_sigmoid(run):
    assert torch.equal(run(LAST_REPEAT)[1], run("Sigmoid(b, a, n)")[1])


def test_a_shared_buffer_does_not_survive_the_call(run):
    assert run(SPOILED)[1][0].isnan()


@pytest.mark.parametrize("line", MISTAKES)
def test_a_mistake_is_reported_on_its_line(run, line):
    with pytest.raises(npulab.KernelError) as caught:
        run(line)
    assert caught.value.diagnostic.code == MISTAKES[line]
    assert line in caught.value.report


def test_xor(around):
    x = torch.randint(-(2**15), 2**15, (64,), generator=torch.Generator().manual_seed(0)).short()
    y = torch.empty_like(x)
    around("Duplicate(c, T(0x5a5a), n); Xor(b, a, c);", "int16_t")(x, y, 64)
    assert torch.equal(y, x ^ 0x5A5A)
