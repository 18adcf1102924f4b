/*
Take any length.

This ReLU is right when every block gets whole tiles, and drops the rest otherwise. Make it work for
any length from 1 up. The checker launches 8 blocks on a float32 tensor of `total` elements.

Goal: every element is written, and by one block only.

Size: about 9 lines, in four places.

Check: softmax-course check exercises/12_tail.cpp
Stuck? Add `--hint 1` to that command, then `--hint 2`.
*/
#include "kernel_operator.h"

using namespace AscendC;

constexpr uint32_t TILE = 256;

class Rectifier {
public:
    __aicore__ inline void Init(GM_ADDR x, GM_ADDR y, uint32_t total) {
        // TODO: this division drops its remainder
        length = total / GetBlockNum();
        uint32_t first = GetBlockIdx() * length;
        xGm.SetGlobalBuffer((__gm__ float*)x + first, length);
        yGm.SetGlobalBuffer((__gm__ float*)y + first, length);
        pipe.InitBuffer(inQueue, 2, TILE * sizeof(float));
        pipe.InitBuffer(outQueue, 2, TILE * sizeof(float));
    }

    __aicore__ inline void Process() {
        // TODO: and so does this loop
        for (uint32_t start = 0; start + TILE <= length; start += TILE) {
            uint32_t count = TILE;
            CopyIn(start, count);
            Compute(count);
            CopyOut(start, count);
        }
    }

private:
    __aicore__ inline void CopyIn(uint32_t start, uint32_t count) {
        LocalTensor<float> x = inQueue.AllocTensor<float>();
        DataCopy(x, xGm[start], count);
        inQueue.EnQue(x);
    }

    __aicore__ inline void Compute(uint32_t count) {
        LocalTensor<float> x = inQueue.DeQue<float>();
        LocalTensor<float> y = outQueue.AllocTensor<float>();
        Relu(y, x, count);
        outQueue.EnQue(y);
        inQueue.FreeTensor(x);
    }

    __aicore__ inline void CopyOut(uint32_t start, uint32_t count) {
        LocalTensor<float> y = outQueue.DeQue<float>();
        DataCopy(yGm[start], y, count);
        outQueue.FreeTensor(y);
    }

    TPipe pipe;
    TQue<TPosition::VECIN, 1> inQueue;
    TQue<TPosition::VECOUT, 1> outQueue;
    GlobalTensor<float> xGm, yGm;
    uint32_t length;
};

extern "C" __global__ __aicore__ void relu(GM_ADDR x, GM_ADDR y, uint32_t total) {
    Rectifier op;
    op.Init(x, y, total);
    op.Process();
}
