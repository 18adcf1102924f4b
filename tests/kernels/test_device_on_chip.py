"""The chip against the virtual core. These tests have never run: they need an Ascend NPU.

On an A2 or A3 the fork displaces the virtual core, so SOFTMAX_COURSE_VIRTUAL_PYTHON must name the
Python of a second environment, with mainline TileLang. This file runs there as a script.
"""

import os
import subprocess
import sys
from importlib import import_module

import pytest
import torch

import softmax_kernels as sk
from npulab import toolchain
from softmax_course import accuracy
from softmax_kernels._runtime import device
from softmax_kernels._runtime.catalog import CATALOG

pytestmark = pytest.mark.npu
CASES = [(n, dtype) for n, e in CATALOG.items() if e.chip and not e.cpp for dtype in e.dtypes]


@pytest.fixture(scope="module")
def chip():
    if not os.environ.get("ASCEND_HOME_PATH"):
        pytest.skip("needs an Ascend NPU, and CANN's environment is not loaded")
    try:
        torch_npu = import_module("torch_npu")
    except (ImportError, OSError, RuntimeError) as error:
        pytest.skip(f"needs an Ascend NPU, and torch_npu does not load: {error}")
    if not torch_npu.npu.is_available():
        pytest.skip("needs an Ascend NPU, and torch_npu finds none")
    return device.chip_of(torch.zeros(1, device="npu"))


def scores(dtype, shape=(37, 1001)):
    x = -3 * torch.rand(shape, generator=torch.Generator().manual_seed(0))  # naive takes these
    return x.to(getattr(torch, dtype))


def on_the_virtual_core():
    return {case: sk.softmax(scores(case[1]), kernel=case[0]) for case in CASES}


@pytest.fixture(scope="module")
def virtual(chip, tmp_path_factory):
    if not toolchain.fork_is_installed():
        return on_the_virtual_core()
    if not (python := os.environ.get("SOFTMAX_COURSE_VIRTUAL_PYTHON")):
        pytest.skip("the virtual core needs mainline TileLang: set SOFTMAX_COURSE_VIRTUAL_PYTHON")
    file = tmp_path_factory.mktemp("virtual") / "results.pt"
    subprocess.run([python, __file__, file], check=True)
    return torch.load(file, weights_only=True)


@pytest.mark.parametrize(("kernel", "dtype"), CASES)
def test_the_chip_agrees_with_the_virtual_core(kernel, dtype, chip, virtual):
    if CATALOG[kernel].chip != chip:
        pytest.skip(f"{kernel} is for the other chip")
    if kernel == "simt":
        pytest.importorskip("pypto_pro")
    x = scores(dtype)
    y, expected = sk.softmax(x.npu(), kernel=kernel).cpu(), virtual[kernel, dtype]

    if kernel in ("naive", "safe") and dtype == "float16":
        torch.testing.assert_close(y, expected, rtol=0.01, atol=2**-24)
    else:
        assert accuracy.meets_rule(y, x)
        assert accuracy.error_ratio(y, expected.double()).max() <= 1


def test_a_launch_is_ordered_with_its_stream(chip):
    x, stream = scores("float32", (512, 50_257)), torch.npu.Stream()
    with torch.npu.stream(stream):
        moved = 2 * x.npu()
        y = sk.softmax(moved, out=moved).clone()
    stream.synchronize()

    assert accuracy.meets_rule(y.cpu(), 2 * x)


if __name__ == "__main__":
    torch.save(on_the_virtual_core(), sys.argv[1])
