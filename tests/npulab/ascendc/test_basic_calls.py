"""The rest of the basic API against NumPy. One kernel holds many cases, to share a build."""

import numpy as np
import pytest
import torch

import npulab
from npulab.ascendc import run_program
from npulab.diagnostics.errors import KernelError

N = 1024
X = np.random.default_rng(0).standard_normal(N).astype(np.float32)
H = (4 * X).astype(np.float16)
A, B = X[:128], X[128:256]
ORDER = np.argsort(-X[:64], kind="stable")
BITS = "auto bits = c.template ReinterpretCast<uint8_t>();"
INTS = "auto ints = c.template ReinterpretCast<int32_t>();"
OFFSETS = INTS + "auto at = c.template ReinterpretCast<uint32_t>();"
RUNS = (
    OFFSETS + "CreateVecIndex(ints, 0, 64); Sort32(c[64], a, at, 2); uint16_t sizes[4] = {32, 32};"
)
BLOCKS = "LocalTensor<T> to[16], from[16]; for (int i = 0; i < 16; ++i) to[i] = b[i * 32 / sizeof(T)], from[i] = a[i * 32];"  # noqa: E501


def records(order):
    return np.stack([X[order], order.astype(np.int32).view(np.float32)], -1)


def rows(values, width):
    return np.pad(values, ((0, 0), (0, width - values.shape[1])))


#: The lines, and how `b` must begin. The rest of it must stay zero.
FLOATS = {
    BITS + "Compare(bits, a, a[128], CMPMODE::LT, 128);"
    "Select(b, bits, a, a[128], SELMODE::VSEL_TENSOR_TENSOR_MODE, 100);": np.minimum(A, B)[:100],
    BITS + "CompareScalar(bits, a, 0.0f, CMPMODE::GE, 64, 2, {1, 1, 8, 8});"
    "Select(b, bits, a, 7.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 50, 2, {});": rows(
        np.where(A >= 0, A, 7).reshape(2, 64)[:, :50], 64
    ),
    BITS + "Compares(bits, a, 0.0f, CMPMODE::GT, 64);"
    "Select(b, bits, a, a[128], SELMODE::VSEL_CMPMASK_SPR, 128);": np.where(
        np.tile(A[:64] > 0, 2), A, B
    ),
    "Compare(a, a[128], CMPMODE::GT, 64, BinaryRepeatParams());"
    "Select<T, SELMODE::VSEL_CMPMASK_SPR>(b, a, a[128], 1, {});": np.maximum(A, B)[:64],
    BITS + "auto words = c[64].template ReinterpretCast<uint32_t>();"
    "Compare(bits, a, a[128], CMPMODE::GT, 128); Duplicate(words, uint32_t(c.GetPhyAddr()), 8);"
    "SetCmpMask(words); Select<T, SELMODE::VSEL_TENSOR_TENSOR_MODE>(b, a, a[128], 2, {});": (
        np.maximum(A, B)
    ),
    BITS + "Compares(bits, a, 0.0f, CMPMODE::GT, 128); uint64_t kept;"
    "GatherMask(b, a, c.template ReinterpretCast<uint32_t>(), true, 100, {1, 1, 8, 0}, kept);"
    "b.SetValue(kept, 9.0f);": np.append(A[:100][A[:100] > 0], 9),
    "uint64_t kept; GatherMask(b, a, 5, false, 0, {1, 2, 8, 0}, kept); b(kept) = 9;": np.append(
        A[2::4], 9
    ),
    OFFSETS + "CreateVecIndex(ints, 0, 40); Muls(ints, ints, 12, 40); Gather(b, a, at, 8, 40);": (
        X[2:122:3]
    ),
    OFFSETS
    + "CreateVecIndex(ints, 0, 8); Muls(ints, ints, 64, 8); Gatherb(b, a, at, 1, {1, 8});": (
        A.reshape(8, 16)[:, :8]
    ),
    "Copy(b, a, 8, 4, {1, 1, 1, 8});": X.reshape(-1, 64)[:4, :8],
    "SetMaskCount(); SetVectorMask<T>(80); Copy<T, false>(b, a, 0, 1, {1, 2, 8, 8});": (
        X.reshape(-1, 16)[:10, :8]
    ),
    "Adds(b, a, 0.0f, 128); FusedMulAdd(b, a[128], a, 128);": A * B + A,
    "Adds(b, a, 0.0f, 128); MulAddRelu(b, a[128], a, 128);": np.maximum(A * B + A, 0),
    "AddRelu(b, a, a[128], 128); SubRelu(b[128], a, a[128], 128);": np.maximum([A + B, A - B], 0),
    "Fill(yGm, 13, 2.5f); DataCopyPad(b, yGm, {1, 52, 0, 0, 0}, {});": np.full(13, 2.5),
    "c = a * a; b = c - a;": X * X - X,
    "PairReduceSum(b, a, 2, 64, 1, 1, 8);": A[::2] + A[1::2],
    "uint64_t mask[2] = {0xF0F0, 0}; ReduceDataBlock<ReduceType::MAX>(b, a, mask, 1, 1, 1, 8);": (
        A[:16].reshape(2, 8)[:, 4:].max(-1)
    ),
    "ReduceRepeat<ReduceType::MIN>(b, a, 64, 2, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE);": (
        A.reshape(2, 64).min(-1)
    ),
    "ReduceMax(c, a, b, 128);": np.stack(
        [A.reshape(2, 64).max(-1), np.int32(A.reshape(2, 64).argmax(-1)).view(np.float32)], -1
    ),
    "ReduceSum(c, a, c, 2); b(0) = GetAccVal<T>();": A[:1] + A[1],
    RUNS + "MrgSort(b, {c[64], c[128], c, c}, {sizes, false, 3, 1});": records(ORDER),
    RUNS + "MrgSort(b, {c[64], c[128], c, c}, {sizes, true, 3, 1});": records(
        ORDER[: min(np.flatnonzero(ORDER < 32)[-1], np.flatnonzero(ORDER >= 32)[-1]) + 1]
    ),
    **{
        OFFSETS + f"CreateVecIndex(ints, 0, {n}); Sort<T, true>(b, a, at, c[{n}], {n // 32});": (
            records(np.argsort(-X[:n], kind="stable"))
        )
        for n in (32, 96, 160)
    },
    OFFSETS + "CreateVecIndex(ints, 0, 64); Sort<T, true>(c[64], a, at, c[192], 2);"
    "Extract(b, b[64].template ReinterpretCast<uint32_t>(), c[64], 2);": records(ORDER).T,
    BLOCKS + "TransDataTo5HD(to, from, {});": X.reshape(-1, 32)[:16, :8].T,
    "SliceInfo to[] = {{0, 15, 0, 1, 16}, {0, 1, 0, 1, 2}}, from[] = {{3, 20, 2, 1, 50}, {0, 2, 1, 1, 3}};"  # noqa: E501
    "DataCopy(b, xGm, to, from, 2);": X[:150].reshape(3, 50)[::2][:, np.r_[3:11, 13:21]],
    "b(0) = ScalarCast<float, int32_t, RoundMode::CAST_ROUND>(-2.5f); b(1) = GetSFFValue<1>(24);"
    "b(2) = ScalarCast<float, half, RoundMode::CAST_ODD>(2048.5f); b(3) = GetBitCount<0>(7);": (
        [-3, 3, 2050, 61]
    ),
}
HALVES = {
    "Transpose(b, a);": H[:256].reshape(16, 16).T,
    BITS + "Transpose(b, a, bits, {2, 3, 2, 8, TransposeType::TRANSPOSE_NCHW2NHWC});": (
        H[:96].reshape(2, 3, 16).swapaxes(1, 2)
    ),
    BLOCKS + "TransDataTo5HD(to, from, {});": H.reshape(-1, 32)[:16, :16].T,
    INTS + "Cast(ints, a, RoundMode::CAST_FLOOR, 64); SetDeqScale(half(0.5));"
    "Cast(b, ints, RoundMode::CAST_NONE, 64); AddDeqRelu(b[64], ints, ints, 64);": (
        [np.floor(H[:64]) / 2, np.maximum(np.floor(H[:64]), 0)]
    ),
    "auto bytes = c.template ReinterpretCast<int8_t>(); MulCast(bytes, a, a, 64);"
    "Cast(b, bytes, RoundMode::CAST_NONE, 64);": np.rint(H[:64].astype(float) ** 2).clip(max=127),
    "auto small = c.template ReinterpretCast<int4b_t>(); Cast(small, a, RoundMode::CAST_CEIL, 128);"
    "Cast(b, small, RoundMode::CAST_NONE, 128);": np.ceil(H[:128]).clip(-8, 7),
}
MISTAKES = {
    INTS + "Cast(ints, a, RoundMode::CAST_NONE, 64);": "cast-mode-missing",
    "Cast(b, a, RoundMode::CAST_NONE, 64);": "cast-does-not-copy",
    "Cast(b.ReinterpretCast<int8_t>(), a, RoundMode::CAST_RINT, 64);": "ascendc-cast-missing",
    INTS + "Cast(b.ReinterpretCast<half>(), ints, RoundMode::CAST_NONE, 8);": "deq-scale-unset",
    BITS + "Compare(bits, a, a, CMPMODE::EQ, 100);": "compare-drops-tail",
    BITS + INTS + "Compare(bits, ints, ints, CMPMODE::LT, 64);": "compare-integers",
    INTS + "And(ints, ints, ints, 64);": "bitwise-on-32-bits",
    "ReduceMax(b, a, c[n - 8], n);": "work-too-small",
    "b(0) = float(bfloat16_t(a.GetValue(0)));": "scalar-bfloat16-cast",
    'ascendc_assert(n < 5, "n is %d", n);': "kernel-assertion",
}


def switch(around, cases, source, x):
    lines = "\n".join(f"if (which == {n}) {{ {each} }}" for n, each in enumerate(cases))
    launch = around(lines, source, parameters=", int which")

    def run(case):
        y = torch.empty_like(torch.from_numpy(x))
        launch(torch.from_numpy(x), y, N, list(cases).index(case))
        return y.numpy()

    return run


@pytest.fixture(scope="module")
def on_floats(around):
    return switch(around, FLOATS | MISTAKES, "float", X)


@pytest.fixture(scope="module")
def on_halves(around):
    return switch(around, HALVES, "half", H)


def assert_begins(result, expected):
    expected = np.ravel(expected).astype(result.dtype)
    np.testing.assert_array_equal(result, np.pad(expected, (0, N - len(expected))))


@pytest.mark.parametrize("lines", FLOATS, ids=range(len(FLOATS)))
def test_on_floats(on_floats, lines):
    assert_begins(on_floats(lines), FLOATS[lines])


@pytest.mark.parametrize("lines", HALVES, ids=range(len(HALVES)))
def test_on_halves(on_halves, lines):
    assert_begins(on_halves(lines), HALVES[lines])


@pytest.mark.parametrize("lines", MISTAKES, ids=MISTAKES.values())
def test_mistakes(on_floats, lines):
    with pytest.raises(KernelError, match=f"Code: {MISTAKES[lines]}"):
        on_floats(lines)


def test_reciprocal_is_good_to_only_three_digits(around):
    x, y = torch.from_numpy(X), torch.empty(N)
    around("Reciprocal(b, a, n);")(x, y, N)
    assert 1e-3 < (x * y - 1).abs().max() < 4e-3


def test_a_chip_forgives_storing_the_rest_of_a_result_s_block(around):
    lines = "ReduceSum(c, a, c, 2); PipeBarrier<PIPE_ALL>(); DataCopy(yGm, c, count); return;"
    launch, x, y = around(lines, parameters=", int count"), torch.from_numpy(X), torch.zeros(8 * N)
    with npulab.options(faults="tolerate"):
        with pytest.warns(match="read-before-write"):
            launch(x, y, N, 8)
        assert y[0] == x[0] + x[1]
        with pytest.raises(KernelError, match="read-before-write"):
            launch(x, y, N, 16)


PROGRAM = """\
#include "tikicpulib.h"
#include "kernel_operator_list_tensor_intf.h"
using namespace AscendC;
struct OwnPool { EXTERN_IMPL_BUFPOOL(OwnPool, TPosition::VECCALC, 4); };
__global__ __aicore__ void second(uint64_t* list, float* y) {
    TPipe pipe; OwnPool pool; TBuf<> buf; TensorDesc<float> desc; uint64_t shape[1];
    pipe.InitBufPool(pool, 256);
    buf.InitBufHandle(&pool, 0, pool.GetBufHandle(0), 64, 32);
    desc.SetShapeAddr(shape);
    ListTensorDesc(list).GetDesc(desc, ListTensorDesc(list).GetSize() - 1);
    DataCopy(buf.Get<float>(), desc.GetDataObj(), shape[0]);
    WriteGmByPassDCache(y, buf.Get<float>().GetValue(7) + buf.Get<float>().GetPhyAddr());
}
int main() {
    auto x = (float*)GmAlloc(64), y = (float*)GmAlloc(4);
    for (int i = 0; i < 16; ++i) x[i] = i;
    uint64_t words[] = {40, 1, 3, 1 + (1ull << 32), 8, uint64_t(x), uint64_t(x + 8)};
    auto list = (uint64_t*)GmAlloc(sizeof words);
    memcpy_s(list, sizeof words, words, sizeof words);
    ICPU_RUN_KF(second, 1, list, y);
    return *y;
}
"""


def test_a_list_of_tensors_and_a_pool_of_the_kernel_s_own(tmp_path):
    (path := tmp_path / "main.cpp").write_text(PROGRAM)
    assert run_program(path) == 15 + 64
