import pytest
import torch

import npulab

SOURCE = """\
#include "kernel_operator.h"
using namespace AscendC;
enum { SOFTMAX, SIMPLE, FLASH, FLASH_V2, BASIC, ALIASED, STACK, COMPACT };
constexpr SoftmaxConfig ONE_A_ROW{false, 0, 0, SoftmaxMode::SOFTMAX_OUTPUT_WITHOUT_BRC};

// x holds two blocks of columns. `stats` gets the sum and the max.
template <class T, class S>
void run(GM_ADDR x, GM_ADDR y, GM_ADDR stats, GM_ADDR factor, int call, uint32_t m, uint32_t k,
         uint32_t real, int bytes) {
    GlobalTensor<T> xGm, yGm, factorGm; GlobalTensor<S> statsGm;
    xGm.SetGlobalBuffer((T*)x); yGm.SetGlobalBuffer((T*)y);
    statsGm.SetGlobalBuffer((S*)stats); factorGm.SetGlobalBuffer((T*)factor);
    TPipe pipe; TBuf<> xBuf, statsBuf, factorBuf, tmpBuf;
    pipe.InitBuffer(xBuf, 2 * m * k * sizeof(T)); pipe.InitBuffer(statsBuf, 64 * m);
    pipe.InitBuffer(factorBuf, 32 * m); pipe.InitBuffer(tmpBuf, bytes);
    auto a = xBuf.Get<T>(), b = a[m * k], e = factorBuf.Get<T>();
    auto sum = statsBuf.Get<S>(), max = sum[32 * m / sizeof(S)];
    auto tmp = tmpBuf.Get<uint8_t>();
    DataCopy(a, xGm, 2 * m * k);
    Duplicate(e, T(0), 32 * m / sizeof(T)); Duplicate(sum, S(0), 64 * m / sizeof(S));
    PipeBarrier<PIPE_ALL>();
    SoftMaxShapeInfo shape{m, k, m, real};
    SoftMaxTiling tiling = SoftMaxFlashV2TilingFunc(shape, sizeof(T), sizeof(S), bytes);
    if (call == SOFTMAX || call == SIMPLE) SoftMax<T>(a, sum, max, a, tmp, tiling, shape);
    if (call == SOFTMAX) SoftMax<T>(b, b, tiling, shape);
    if (call == SIMPLE) SimpleSoftMax<T>(b, sum, max, b, tmp, tiling, shape);
    if (call == FLASH) {
        SoftmaxFlash<T>(a, sum, max, a, e, sum, max, tiling, false, shape);
        SoftmaxFlash<T>(b, sum, max, b, e, sum, max, tmp, tiling, true, shape);
    }
    if (call == FLASH_V2) {
        SoftmaxFlashV2<T, false>(a, sum, max, a, e, sum, max, tiling, shape);
        SoftmaxFlashV2<T, true>(b, sum, max, b, e, sum, max, tmp, tiling, shape);
    }
    if (call == COMPACT) {
        SoftmaxFlashV2<T, false, false, false, false, ONE_A_ROW>(
            a, sum, max, a, e, sum, max, tiling, shape);
        SoftmaxFlashV2<T, true, false, false, false, ONE_A_ROW>(
            b, sum, max, b, e, sum, max, tiling, shape);
    }
    if (call == BASIC) SoftMax<T, false, true>(a, a, tiling, shape);
    if (call == ALIASED) SoftMax<T>(a, sum, sum, a, tiling, shape);
    if (call == STACK) SoftMax<T>(a, a, SoftMaxTiling{}, shape);
    PipeBarrier<PIPE_ALL>();
    DataCopy(yGm, a, 2 * m * k); DataCopy(statsGm, sum, 64 * m / sizeof(S));
    DataCopy(factorGm, e, 32 * m / sizeof(T));
}
#define ARGUMENTS x, y, stats, factor, call, m, k, real, bytes
extern "C" __global__ __aicore__ void kernel(GM_ADDR x, GM_ADDR y, GM_ADDR stats, GM_ADDR factor,
        int types, int call, int m, int k, int real, int bytes) {
    if (types == 0) run<float, float>(ARGUMENTS);
    if (types == 1) run<half, float>(ARGUMENTS);
    if (types == 2) run<half, half>(ARGUMENTS);
}
"""
SOFTMAX, SIMPLE, FLASH, FLASH_V2, BASIC, ALIASED, STACK, COMPACT = range(8)
TYPES = [(torch.float32,) * 2, (torch.float16, torch.float32), (torch.float16,) * 2]


@pytest.fixture(scope="module")
def launch(compiled):
    kernel = compiled(SOURCE).kernel[1]

    def run(call, types=0, m=11, k=80, real=75, scratch=2048):
        data, statistic = TYPES[types]
        x = (torch.randn(2, m, k, generator=torch.Generator().manual_seed(0)) * 3).to(data)
        x[..., real:] = 50
        y, factor = torch.empty_like(x), torch.empty(m, 32 // data.itemsize, dtype=data)
        stats = torch.empty(2, m, 32 // statistic.itemsize, dtype=statistic)
        profile = kernel.profile(x, y, stats, factor, types, call, m, k, real, scratch)
        return x[..., :real].double(), y[..., :real], stats, factor, profile

    return run


def close(got, want, types):
    tolerance = {"rtol": 2e-3, "atol": 1e-7} if types else {"rtol": 1e-5, "atol": 0}
    torch.testing.assert_close(got.double(), want.expand_as(got), **tolerance)


@pytest.mark.parametrize("types", range(3))
def test_softmax_and_simple_softmax(launch, types):
    x, y, (row_sum, row_max), *_ = launch(SOFTMAX, types)
    most = x[0].amax(-1, keepdim=True)
    total = (x[0] - most).exp().sum(-1, keepdim=True)
    close(y, x.softmax(-1), types)
    close(row_max, most, types)
    close(row_sum, total, types)
    close(launch(SIMPLE, types)[1], (x - most).exp() / total, types)


@pytest.mark.parametrize("types", range(3))
@pytest.mark.parametrize("call", [FLASH, FLASH_V2, COMPACT])
def test_two_flash_calls_give_the_softmax_of_both_blocks(launch, call, types):
    x, y, (row_sum, _), factor, _ = launch(call, types)
    row_sum, factor = (
        each.flatten()[:11, None] if call == COMPACT else each[:, -1:] for each in (row_sum, factor)
    )
    got = torch.cat([y[0].double() * factor, y[1].double()], -1)
    close(got if call == FLASH else got / row_sum, torch.cat([*x], -1).softmax(-1), types)


def test_less_scratch_costs_more_cycles(launch):
    assert launch(FLASH_V2, scratch=288)[-1].cycles > launch(FLASH_V2, scratch=4096)[-1].cycles


def test_a_basic_block_is_accepted(launch):
    x, y, *_ = launch(BASIC, m=8, k=64, real=64)
    close(y[0], x[0].softmax(-1), 0)


@pytest.mark.parametrize(
    ("call", "options", "code"),
    [
        (BASIC, {}, "not-a-basic-block"),
        (ALIASED, {}, "library-operands-overlap"),
        (SOFTMAX, {"scratch": 256}, "shared-scratch-too-small"),
        (STACK, {"scratch": 196_608 - 11 * (640 + 96) - 32}, "stack-too-small"),
        (SOFTMAX, {"k": 76, "m": 8}, "softmax-row-not-whole-blocks"),
        (SOFTMAX, {"real": 0}, "softmax-shape"),
    ],
)
def test_a_broken_rule_is_reported_on_its_line(launch, call, options, code):
    with pytest.raises(npulab.KernelError) as caught:
        launch(call, **options)
    assert caught.value.diagnostic.code == code
    assert "SoftMax<T" in caught.value.report
