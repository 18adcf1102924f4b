"""Cores that wait for each other."""

import pytest
import torch

from npulab.diagnostics.errors import KernelError

#: In each round, a block stores its row, and adds its neighbour's to it.
RING = """\
#include "kernel_operator.h"
using namespace AscendC;
extern "C" __global__ __aicore__ void ring(GM_ADDR x, GM_ADDR y, int absent, int skipped) {
    int own = GetBlockIdx(), next = (own + 1) % GetBlockNum();
    if (own == absent) return;
    GlobalTensor<float> xGm, yGm;
    xGm.SetGlobalBuffer((__gm__ float*)x); yGm.SetGlobalBuffer((__gm__ float*)y);
    TPipe pipe; TQue<TPosition::VECIN, 1> in; TBuf<> other;
    pipe.InitBuffer(in, 1, 64); pipe.InitBuffer(other, 64);
    auto row = in.AllocTensor<float>();
    DataCopy(row, xGm[own * 16], 16);
    in.EnQue(row); row = in.DeQue<float>();
    for (int round = 0; round < 2; ++round) {
        PipeBarrier<PIPE_ALL>();
        DataCopy(yGm[own * 16], row, 16);
        SyncAll();
        DataCopy(other.Get<float>(), yGm[next * 16], 16);
        if (round == skipped) PipeBarrier<PIPE_ALL>(); else SyncAll();
        Add(row, row, other.Get<float>(), 16);
    }
    PipeBarrier<PIPE_ALL>();
    DataCopy(yGm[own * 16], row, 16);
    PipeBarrier<PIPE_ALL>();
    in.FreeTensor(row);
}
"""


@pytest.fixture(scope="module")
def ring(compiled):
    return compiled(RING).ring


@pytest.mark.parametrize("blocks", [1, 5])
def test_each_core_sees_what_the_others_stored(ring, blocks):
    x = torch.arange(blocks * 16.0).view(blocks, 16)
    y = torch.empty_like(x)
    assert ring[blocks].profile(x, y, -1, -1).cycles > 0
    assert torch.equal(y, x + 2 * x.roll(-1, 0) + x.roll(-2, 0))


@pytest.mark.parametrize(
    ("blocks", "absent", "skipped", "code"),
    [
        (3, 0, -1, "cores-never-meet"),
        (3, 2, -1, "cores-never-meet"),
        (3, -1, 1, "cores-race"),
        (49, -1, -1, "too-many-to-meet"),
    ],
)
def test_mistakes(ring, blocks, absent, skipped, code):
    with pytest.raises(KernelError, match=f"Code: {code}"):
        ring[blocks](torch.ones(blocks, 16), torch.empty(blocks, 16), absent, skipped)
