"""`softmax-course run` on a program with a main() of its own."""

import pytest

from softmax_course import cli

PROGRAM = r"""
#include <vector>
#include "acl/acl.h"
#include "kernel_operator.h"
using namespace AscendC;
#ifndef STORED
#define STORED 64
#endif
struct Terms { float scale; int count; };

template <class T> __global__ __vector__ void scale(GM_ADDR x, GM_ADDR y, Terms terms) {
    GlobalTensor<T> xGm, yGm;
    xGm.SetGlobalBuffer((__gm__ T*)x + GetBlockIdx() * terms.count);
    yGm.SetGlobalBuffer((__gm__ T*)y + GetBlockIdx() * terms.count);
    LocalMemAllocator<Hardware::UB> ub;
    LocalTensor<T> a = ub.Alloc<T>(terms.count);
    DataCopy(a, xGm, terms.count);
    PipeBarrier<PIPE_ALL>();
    Muls(a, a, T(terms.scale), terms.count);
    PipeBarrier<PIPE_ALL>();
    DataCopy(yGm, a, STORED);
    AscendC::printf("block %ld <<<not a launch>>> %.1f\n", GetBlockIdx(), 1.5h);
}

int main(int argc, char** argv) {
    std::vector<float> host(128, 1.0f);
    uint8_t *x, *y;
    aclrtMalloc((void**)&x, 512, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMalloc((void**)&y, 512, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemcpy(x, 512, host.data(), 512, ACL_MEMCPY_HOST_TO_DEVICE);
    scale<float><<<2,
        nullptr, nullptr>>>(x, y, Terms{3, 64});
    if (STORED == 64) scale<float><<<2>>>(y, x, Terms{5, 64});
    aclrtMemcpy(host.data(), 512, x, 512, ACL_MEMCPY_DEVICE_TO_HOST);
    std::printf("last %g\n", host[127]);
    return argc > 1 ? std::atoi(argv[1]) : 0;
}
"""


@pytest.fixture
def run(tmp_path, capsys):
    def run(*options, text=PROGRAM, args=()):
        (path := tmp_path / "scale.asc").write_text(text, encoding="utf-8")
        status = cli.main(["run", *options, str(path), *args])
        return status, *capsys.readouterr()

    return run


def test_two_launches_and_the_programs_own_status(run):
    blocks = "block 0 <<<not a launch>>> 1.5\nblock 1 <<<not a launch>>> 1.5\n"
    assert run(args=["7"]) == (7, blocks * 2 + "last 15\n", "")


def test_a_fault_keeps_its_line_and_goes_on_the_page(run, tmp_path):
    text = PROGRAM.replace("PipeBarrier<PIPE_ALL>();", "", 1)
    status, _, errors = run("--report", str(page := tmp_path / "page.html"), text=text)
    line = text.splitlines().index("    Muls(a, a, T(terms.scale), terms.count);") + 1
    assert status == 1 and f"In scale, line {line} of scale.asc" in errors
    assert "race-read-after-write" in page.read_text(encoding="utf-8")


def test_an_allocation_left_unwritten_is_a_warning(run):
    status, _, errors = run("-D", "STORED=32")
    assert status == 0 and "Warning: UnwrittenOutputError: part of y" in errors
    assert run("--strict", "-DSTORED=32")[0] == 1


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("int main(", "int other(", "no-main"),
        ("(x, y, Terms{3", "((uint8_t*)host.data(), y, Terms{3", "global-tensor-unset"),
        ("host[127]", "host.at(128)", "host-crash"),
    ],
)
def test_a_wrong_program(run, old, new, code):
    status, _, errors = run(text=PROGRAM.replace(old, new))
    assert status == 1 and f"Code: {code}" in errors and "Traceback" not in errors
