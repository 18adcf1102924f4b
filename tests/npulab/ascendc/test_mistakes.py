"""Each mistake is reported on its C++ line, in the learner's names."""

import pytest
import torch

import npulab

RIGHT = """\
#include "kernel_operator.h"
using namespace AscendC;

class Doubler {
public:
    __aicore__ inline void Init(GM_ADDR x, GM_ADDR y, uint32_t total) {
        length = total / GetBlockNum();
        xGm.SetGlobalBuffer((__gm__ float*)x + GetBlockIdx() * length, length);
        yGm.SetGlobalBuffer((__gm__ float*)y + GetBlockIdx() * length, length);
        pipe.InitBuffer(inQueue, 2, TILE * sizeof(float));
        pipe.InitBuffer(outQueue, 2, TILE * sizeof(float));
    }
    __aicore__ inline void Process() {
        for (uint32_t i = 0; i < length / TILE; ++i) { CopyIn(i); Compute(); CopyOut(i); }
    }

private:
    __aicore__ inline void CopyIn(uint32_t i) {
        LocalTensor<float> loaded = inQueue.AllocTensor<float>();
        DataCopy(loaded, xGm[i * TILE], TILE);
        inQueue.EnQue(loaded);
    }
    __aicore__ inline void Compute() {
        LocalTensor<float> a = inQueue.DeQue<float>();
        LocalTensor<float> b = outQueue.AllocTensor<float>();
        Add(b, a, a, TILE);
        outQueue.EnQue(b);
        inQueue.FreeTensor(a);
    }
    __aicore__ inline void CopyOut(uint32_t i) {
        LocalTensor<float> result = outQueue.DeQue<float>();
        DataCopy(yGm[i * TILE], result, TILE);
        outQueue.FreeTensor(result);
    }
    static constexpr uint32_t TILE = 128;
    TPipe pipe;
    TQue<TPosition::VECIN, 2> inQueue;
    TQue<TPosition::VECOUT, 2> outQueue;
    GlobalTensor<float> xGm, yGm;
    uint32_t length;
};

extern "C" __global__ __aicore__ void twice(GM_ADDR x, GM_ADDR y, uint32_t total) {
    Doubler op;
    op.Init(x, y, total);
    op.Process();
}
"""
ADD = "Add(b, a, a, TILE);"
STORE = "DataCopy(yGm[i * TILE], result, TILE);"
X = torch.arange(1024.0)


def launch(library, x=X):
    y = torch.full_like(x, -1)
    library.twice[2](x, y, len(x))
    return y


def test_the_kernel_is_right(compiled):
    assert torch.equal(launch(compiled(RIGHT)), 2 * X)


@pytest.mark.parametrize(
    ("old", "new", "code", "line", "words"),
    [
        ("inQueue.EnQue(loaded);", "", "queue-empty", "inQueue.DeQue", "inQueue.EnQue(tensor)"),
        ("inQueue.FreeTensor(a);", "", "tensor-never-freed", "inQueue.AllocTensor", "inQueue"),
        (ADD, f"inQueue.FreeTensor(a);\n{ADD}", "use-after-free", ADD, "inQueue"),
        (
            "inQueue.FreeTensor(a)",
            "outQueue.FreeTensor(a)",
            "wrong-queue",
            "FreeTensor(a)",
            "inQueue",
        ),
        (
            "inQueue, 2, TILE * sizeof(float)",
            "inQueue, 2, TILE",
            "init-buffer-takes-bytes",
            "InitBuffer(inQueue",
            "512 bytes",
        ),
        (
            "pipe.InitBuffer(inQueue, 2, TILE * sizeof(float));",
            "",
            "queue-without-buffers",
            "inQueue.Alloc",
            "InitBuffer",
        ),
        (
            "xGm[i * TILE], TILE",
            "xGm[i * TILE], TILE - 3",
            "copy-not-whole-blocks",
            "TILE - 3",
            "last 5",
        ),
        (ADD, "Add(b, a[4], a, 8);", "misaligned-operand", "a[4]", "inQueue[0]"),
        (ADD, "Add(b, a, a, TILE + 8);", "count-past-tensor", "TILE + 8", "element 135"),
        (ADD, "Add(b, a, a, TILE / 2);", "read-before-write", STORE, "outQueue[0]"),
        (ADD, "Add(b, a, a, 64, 256, {});", "repeat-count", "256, {}", "255"),
        (ADD, "Add(b, a, a, 128, 1, {});", "mask-too-long", "128, 1", "64 lanes"),
        (
            "outQueue, 2, TILE",
            "outQueue, 2, 200 * TILE",
            "buffer-past-ub",
            "200 * TILE",
            "outQueue[1]",
        ),
        ("y + GetBlockIdx() * length", "y", "cores-clash", STORE, "GetBlockIdx()"),
        (
            "i < length / TILE",
            "i < (length - 1) / TILE",
            "output-partly-unwritten",
            STORE,
            "remainder",
        ),
        ("yGm[i * TILE]", "yGm[(i + 1) * TILE]", "write-outside", "(i + 1)", "1,024 elements"),
        (
            "yGm.SetGlobalBuffer",
            "xGm.SetGlobalBuffer",
            "global-tensor-unset",
            STORE,
            "SetGlobalBuffer",
        ),
        (ADD, "half h = 2.0h;\nh = h * h;", "scalar-half-arithmetic", "h * h", "float16"),
        (
            ADD,
            f"{ADD}\nDataCopy(yGm, b, TILE);",
            "race-read-after-write",
            "DataCopy(yGm, b",
            "HardEvent::V_MTE3",
        ),
        (
            ADD,
            "WaitFlag<HardEvent::MTE2_V>(3);",
            "wait-without-set",
            "WaitFlag",
            "SetFlag<HardEvent::MTE2_V>(3)",
        ),
        (ADD, "Add(b, a, xGm, TILE);", "does-not-compile", "a, xGm", "'Add"),
        (ADD, "Muls(b, a, 2, TILE);", "does-not-compile", "Muls", "'Muls"),
        (ADD, f"{ADD[:-1]}\n\n// next", "does-not-compile", ADD[:-1], "expected ';'"),
        (ADD, "Add(b，a, a, TILE);", "does-not-compile", "Add(b，", "full-width"),
        ('#include "kernel_operator.h"', "", "does-not-compile", "using", "begin the file"),
        (ADD, "Brcb(b, a, 1, TILE);", "brcb-arguments", "Brcb", "{1, 8}"),
        (ADD, "AscendC::Ad(b, a, a, TILE);", "ascendc-name-unknown", "Ad(b", "has no Ad."),
        (ADD, "AscendC::MicroAPI::RegTensor<float> r;", "ascendc-lacks", "RegTensor", "950"),
        ('h"\n', 'h"\n#include "lib/matmul_intf.h"\n', "ascendc-lacks", "matmul_intf", "cube"),
        (ADD, f"{ADD}\nlength /= GetBlockIdx();", "kernel-crash", "length /=", "divided by zero"),
        (ADD, f"{ADD}\n*(volatile int*)0 = 1;", "kernel-crash", "volatile", "bad pointer"),
        (ADD, f"for (;;) {ADD}", "block-does-not-end", "for (;;)", "calls"),
        pytest.param(
            ADD,
            f"{ADD}\nwhile (length) {{}}",
            "block-does-not-end",
            "while",
            "seconds",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_mistake(compiled, old, new, code, line, words):
    assert RIGHT.count(old) == 1
    with pytest.raises(npulab.KernelError) as caught:
        launch(compiled(RIGHT.replace(old, new)))
    error, report = caught.value, " ".join(caught.value.report.split())
    assert error.code == code, report
    assert any(line in site.text for site in error.sites), report
    assert words in report and "of kernel.cpp" in report and "npulab" not in report


def test_a_failed_launch_leaves_the_tensors_alone(compiled):
    y = torch.zeros(1024)
    with pytest.raises(npulab.FlagError):
        compiled(RIGHT.replace("outQueue.FreeTensor(result);", "")).twice[2](X, y, 1024)
    assert not y.any()


@pytest.mark.parametrize(
    ("call", "code"),
    [
        (lambda k: k.thrice, "no-such-kernel"),
        (lambda k: k.twice(X, X, 1024), "blocks-missing"),
        (lambda k: k.twice[2.5], "blocks-not-whole"),
        (lambda k: k.twice[0](X, X.clone(), 1024), "launch-block-count"),
        (lambda k: k.twice[65_536](X, X.clone(), 1024), "launch-block-count"),
        (lambda k: k.twice[2](X, 1024), "ascendc-argument-count"),
        (lambda k: k.twice[2](X, X.clone(), -1), "argument-out-of-range"),
        (lambda k: k.twice[2](X, X.clone(), "8"), "argument-not-a-number"),
        (lambda k: k.twice[2](X.numpy(), X.clone(), 1024), "argument-not-a-tensor"),
        (lambda k: k.twice[2](X[::2], X.clone(), 512), "argument-strided"),
        (lambda k: k.twice[2](X.half(), X.clone(), 512), "tensor-read-as-other-type"),
        (lambda k: k.twice[2](X, None, 1024), "global-tensor-unset"),
    ],
)
def test_a_wrong_call(library, call, code):
    with pytest.raises(npulab.KernelError) as caught:
        call(library)
    assert caught.value.code == code


@pytest.fixture(scope="module")
def library(compiled):
    return compiled(RIGHT)


def test_in_place(library):
    x = X.clone()
    library.twice[2](x, x, 1024)
    assert torch.equal(x, 2 * X)


def test_two_buffers_let_a_load_overlap_the_work(compiled, library):
    single = compiled(RIGHT.replace("Queue, 2,", "Queue, 1,"))
    x = torch.randn(8192)
    runs = [each.twice[1].profile(x, torch.empty_like(x), 8192) for each in (library, single)]
    assert runs[0].cycles < 0.8 * runs[1].cycles
    assert [run.ub_bytes for run in runs] == [4 * 512, 2 * 512]
    assert [each.name for each in runs[1].layout.placements] == ["inQueue", "outQueue"]
