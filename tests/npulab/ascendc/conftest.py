from textwrap import indent

import pytest

import npulab.ascendc as ac

#: `x` and `y` are loaded into and stored from `a` and `b`, around the lines under test.
FRAME = """\
#include "kernel_operator.h"
using namespace AscendC;
extern "C" __global__ __aicore__ void kernel(GM_ADDR x, GM_ADDR y, int n{parameters}) {{
    using T = {source}; using U = {result};
    GlobalTensor<T> xGm; xGm.SetGlobalBuffer((__gm__ T*)x);
    GlobalTensor<U> yGm; yGm.SetGlobalBuffer((__gm__ U*)y);
    TPipe pipe; TBuf<> aBuf, bBuf, cBuf;
    pipe.InitBuffer(aBuf, n * sizeof(T));
    pipe.InitBuffer(bBuf, n * sizeof(U));
    pipe.InitBuffer(cBuf, n * sizeof(T));
    auto a = aBuf.Get<T>(); auto b = bBuf.Get<U>(); auto c = cBuf.Get<T>();
    DataCopy(a, xGm, n);
    Duplicate(b.ReinterpretCast<uint16_t>(), uint16_t(0), n * sizeof(U) / 2);
    PipeBarrier<PIPE_ALL>();
{body}
    PipeBarrier<PIPE_ALL>();
    DataCopy(yGm, b, n);
}}
"""


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """The library of a file with this text."""

    def load(text, name="kernel.cpp"):
        path = tmp_path_factory.mktemp("ascendc") / name
        path.write_text(text, encoding="utf-8")
        return ac.load(path)

    return load


@pytest.fixture(scope="session")
def around(compiled):
    """A launch `(x, y, n, ...)` that loads x into `a`, runs the lines, and stores `b` in y."""

    def launch(body, source="float", result=None, parameters=""):
        fields = {"source": source, "result": result or source, "parameters": parameters}
        return compiled(FRAME.format(body=indent(body, "    "), **fields)).kernel[1]

    return launch
