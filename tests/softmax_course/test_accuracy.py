"""The accuracy rule, at its edges."""

import math

import pytest
import torch

from softmax_course.accuracy import error_ratio, meets_rule


@pytest.mark.parametrize(
    ("dtype", "exact", "got", "passes"),
    [
        (torch.float32, 0.5, 0.500009, True),
        (torch.float32, 0.5, 0.500011, False),
        (torch.float32, 1e-30, 0.0, False),
        (torch.float32, 1e-39, 0.0, True),
        (torch.float32, 0.0, 1e-37, False),
        (torch.float16, 0.75, 0.75 + 2**-11, True),
        (torch.float16, 0.75, 0.75 + 2**-10, False),
        (torch.float16, 2**-16, 2**-16 + 2**-24, True),
        (torch.float16, 2**-16, 0.0, False),
        (torch.bfloat16, 0.75, 0.75 + 2**-8, True),
        (torch.bfloat16, 0.75, 0.75 + 2**-7, False),
        (torch.float32, math.nan, math.nan, True),
        (torch.float32, math.nan, 0.0, False),
        (torch.float32, 0.5, math.nan, False),
        (torch.float16, 0.5, math.inf, False),
    ],
)
def test_one_element(dtype, exact, got, passes):
    ratio = error_ratio(torch.tensor(got, dtype=dtype), torch.tensor(exact, dtype=torch.float64))
    assert bool(ratio <= 1) is passes


def test_zeros_the_wrong_dtype_and_the_wrong_shape_fail():
    x = torch.rand(2, 32_768, generator=torch.Generator().manual_seed(0))
    y = torch.softmax(x, -1)
    assert meets_rule(y, x)
    assert not any(meets_rule(wrong, x) for wrong in (torch.zeros_like(y), y.half(), y[:1]))
