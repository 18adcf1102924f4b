"""Ascend C in a notebook: the `%%ascendc` cell, and C++ in `show`."""

import pytest
import torch
from IPython.core.error import UsageError

import npulab
import softmax_kernels as sk
from softmax_course import show
from softmax_course._magic import run_cell

TWICE = """#include "kernel_operator.h"
using namespace AscendC;
extern "C" __global__ __aicore__ void twice(GM_ADDR x, GM_ADDR y) {
    TPipe pipe;
    TBuf<TPosition::VECCALC> buffer;
    pipe.InitBuffer(buffer, 32);
    GlobalTensor<float> xGm, yGm;
    xGm.SetGlobalBuffer((__gm__ float*)x);
    yGm.SetGlobalBuffer((__gm__ float*)y);
    LocalTensor<float> local = buffer.Get<float>();
    DataCopy(local, xGm, 8);
    PipeBarrier<PIPE_ALL>();
    Add(local, local, local, 8);
    PipeBarrier<PIPE_ALL>();
    DataCopy(yGm, local, 8);
}
"""


@pytest.mark.parametrize("name", ["", "mine"])
def test_a_cells_kernels_become_python_names(name):
    names, x, y = {}, torch.arange(8.0), torch.empty(8)
    run_cell(name, TWICE, names)
    assert list(names) == [name or "twice"]
    (names[name].twice if name else names["twice"])[1](x, y)
    assert torch.equal(y, 2 * x)


@pytest.mark.parametrize("wrong", ["Add(local, local, local, 16)", "Add(local, nothing, local, 8)"])
def test_a_report_counts_lines_as_the_notebook_does(wrong):
    names = {}
    with pytest.raises(npulab.KernelError) as caught:
        run_cell("", TWICE.replace("Add(local, local, local, 8)", wrong), names)
        names["twice"][1](torch.arange(8.0), torch.empty(8))
    assert "line 14 of your cell" in caught.value.report and wrong in caught.value.report


def test_a_main_runs(capsys):
    run_cell("", '#include <cstdio>\nint main() { std::printf("%d\\n", 6 * 7); return 3; }', {})
    assert capsys.readouterr().out == "42\nmain() returned 3.\n"


@pytest.mark.parametrize(("name", "cell"), [("two words", TWICE), ("", "// int main() {}")])
def test_a_cell_that_cannot_be_used_says_so(name, cell):
    with pytest.raises(UsageError):
        run_cell(name, cell, {})


def test_one_function_of_a_file_keeps_its_line_numbers():
    lines = sk.source("ascendc_safe").splitlines()
    shown = show.source("ascendc_safe", only="Compute").plain.splitlines()
    assert "void Compute()" in shown[0] and shown[-1].endswith("    }")
    assert all(lines[int(line[:3]) - 1] == line[5:] for line in shown)
    with pytest.raises(ValueError, match="no C\\+\\+ function Nothing"):
        show.source("ascendc_safe", only="Nothing")


def test_cpp_is_highlighted_as_cpp():
    assert '<span class="cp">#pragma once' in show.source("ascendc/steps.h").rich


def test_a_diff_of_cpp_leaves_out_the_heading():
    plain = show.diff("ascendc_safe", "ascendc/brcb.cpp").plain
    assert "+        Brcb(blocks" in plain and "// Takes" not in plain
