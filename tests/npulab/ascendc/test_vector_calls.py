"""The vector calls against loops in Python that follow the API reference word for word."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

N = 4096
X = torch.rand(N, generator=torch.Generator().manual_seed(0)) + 0.5
STRIDES = ", int mask, int repeats, int d, int s, int t, int dr, int sr, int tr"


def run(launch, *numbers, x=X, dtype=None):
    y = torch.empty_like(x, dtype=dtype)
    launch(x, y, len(x), *numbers)
    return y


def position(repeat, lane, block_stride, repeat_stride):
    return (repeat * repeat_stride + lane // 8 * block_stride) * 8 + lane % 8


@pytest.fixture(scope="module")
def strided_add(around):
    lines = """
    uint64_t bits[2] = {uint64_t(mask) * 0x9E3779B97F4A7C15, 0};
    BinaryRepeatParams strides(d, s, t, dr, sr, tr);
    if (mask > 64) Add(b, a, b, bits, repeats, strides);
    else Add(b, a, b, mask, repeats, strides);
    """
    return around(lines, parameters=STRIDES)


@settings(max_examples=60)
@given(st.integers(1, 100), st.integers(0, 5), st.integers(1, 3), st.integers(0, 3), st.data())
def test_masks_repeats_and_strides(strided_add, mask, repeats, d, s, data):
    dr, sr = (data.draw(st.sampled_from([0, 1, 8, 24])) for _ in range(2))
    bits = mask * 0x9E3779B97F4A7C15 if mask > 64 else 2**mask - 1
    lanes = [lane for lane in range(64) if bits >> lane & 1]
    expected = np.zeros(N, np.float32)
    for repeat in range(repeats):
        out = [position(repeat, lane, d, dr) for lane in lanes]
        expected[out] += X.numpy()[[position(repeat, lane, s, sr) for lane in lanes]]
    assert np.array_equal(run(strided_add, mask, repeats, d, s, d, dr, sr, dr), expected)


def test_counter_mode(around):
    lines = """
    SetMaskCount();
    SetVectorMask<float, MaskMode::COUNTER>(0, 150);
    Muls<float, false>(b, a, 3.0f, MASK_PLACEHOLDER, 1, {1, 1, 8, 8});
    SetMaskNorm();
    """
    assert torch.equal(run(around(lines)), torch.where(torch.arange(N) < 150, 3 * X, 0))


def test_reductions(around):
    lines = """
    ReduceMax(b, a, c, 1000, true);
    ReduceSum(b[8], a, c, 60, 3, 16);
    WholeReduceMin(b[16], a, 64, 4, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE);
    BlockReduceSum(b[24], a, 2, 64, 1, 1, 8);
    """
    y = run(around(lines))
    assert (y[0], y.view(torch.int32)[1]) == (X[:1000].max(), X[:1000].argmax())
    torch.testing.assert_close(y[8], X.view(-1, 128)[:3, :60].sum())
    assert torch.equal(y[16:20], X.view(-1, 64)[:4].amin(-1))
    torch.testing.assert_close(y[24:40], X.view(-1, 8)[:16].sum(-1))


def test_a_padded_load(around):
    lines = "DataCopyPad(b, xGm[3], {2, 5 * sizeof(float), 4, 1, 0}, {true, 2, 1, -7.0f});"
    pad = torch.tensor([-7.0])
    rows = [torch.cat([pad, pad, X[at : at + 5], pad, torch.zeros(8)]) for at in (3, 9)]
    assert torch.equal(run(around(lines))[:32], torch.cat(rows))


def test_a_value_steers_the_kernel(around):
    lines = "for (int i = 0; a.GetValue(i) < 1.4f; ++i) b(i) = a(i) + xGm.GetValue(i);"
    count = int((X >= 1.4).nonzero()[0])
    assert count and torch.equal(run(around(lines)), torch.where(torch.arange(N) < count, 2 * X, 0))


@pytest.mark.parametrize(
    ("name", "dtype"), [("half", torch.float16), ("bfloat16_t", torch.bfloat16)]
)
def test_scalars_round_as_torch_does(around, name, dtype):
    bits = torch.randint(-(2**31), 2**31, (N // 8,), generator=torch.Generator().manual_seed(1))
    ends = [
        0.0,
        -0.0,
        65504,
        65519.99,
        65520,
        2**-24,
        2**-25,
        3 * 2**-25,
        2049,
        2051,
        np.inf,
        3.4e38,
    ]
    x = torch.cat([torch.tensor(ends), bits.int().view(torch.float32).nan_to_num(1), X / 2**15])[
        :1024
    ]
    lines = f"for (int i = 0; i < n; ++i) b.SetValue(i, {name}(xGm.GetValue(i)).exact());"
    assert torch.equal(
        run(around(lines), x=x).view(torch.int32), x.to(dtype).float().view(torch.int32)
    )
