// safe.cpp in float32, with the max and the sum kept in the vector unit by Brcb.
//
// Takes (nRows, nCols) in half, bfloat16_t or float, a row at a time.
// UB: four rows of that type and one of float, + room for a reduction. Stops where those do not fit.
#include "steps.h"

#ifndef DTYPE_X  // an operator's build defines it, as the type of the input x
#define DTYPE_X half
#endif

constexpr int32_t BUFFER_NUM = 2;

template <typename T> class KernelSoftmax {
public:
    __aicore__ inline void Init(GM_ADDR x, GM_ADDR y, uint32_t nCols)
    {
        len = nCols;
        xGm.SetGlobalBuffer((__gm__ T*)x);
        yGm.SetGlobalBuffer((__gm__ T*)y);
        pipe.InitBuffer(inQueue, BUFFER_NUM, len * sizeof(T));
        pipe.InitBuffer(outQueue, BUFFER_NUM, len * sizeof(T));
        pipe.InitBuffer(rowBuf, len * sizeof(float));
        pipe.InitBuffer(workBuf, (len / 32 + 16) * sizeof(float));  // two values for each repeat
        pipe.InitBuffer(reducedBuf, 32);
        pipe.InitBuffer(blocksBuf, 8 * 32);
        Duplicate(reducedBuf.Get<float>(), 0.0f, BLOCK);  // Brcb reads 8 values; we use the first
    }

    __aicore__ inline void Process(uint32_t nRows)
    {
        for (uint64_t row = GetBlockIdx(); row < nRows; row += GetBlockNum()) {
            CopyIn(row * len);
            Compute();
            CopyOut(row * len);
        }
    }

private:
    __aicore__ inline void CopyIn(uint64_t start)
    {
        LocalTensor<T> xLocal = inQueue.AllocTensor<T>();
        DataCopyExtParams bytes{1, uint32_t(len * sizeof(T)), 0, 0, 0};
        DataCopyPad(xLocal, xGm[start], bytes, DataCopyPadExtParams<T>{false, 0, 0, 0});
        inQueue.EnQue(xLocal);
    }

    __aicore__ inline void Compute()
    {
        LocalTensor<T> xLocal = inQueue.DeQue<T>();
        LocalTensor<T> yLocal = outQueue.AllocTensor<T>();
        LocalTensor<float> row = rowBuf.Get<float>();
        LocalTensor<float> work = workBuf.Get<float>();
        LocalTensor<float> reduced = reducedBuf.Get<float>();
        LocalTensor<float> blocks = blocksBuf.Get<float>();

        Widen(row, xLocal, len);
        ReduceMax(reduced, row, work, len);
        Brcb(blocks, reduced, 1, {1, 8});
        SubBlock(row, blocks, len);
        Exp(row, row, len);
        ReduceSum(reduced, row, work, len);
        Brcb(blocks, reduced, 1, {1, 8});
        DivBlock(row, blocks, len);
        Narrow(yLocal, row, len);

        outQueue.EnQue(yLocal);
        inQueue.FreeTensor(xLocal);
    }

    __aicore__ inline void CopyOut(uint64_t start)
    {
        LocalTensor<T> yLocal = outQueue.DeQue<T>();
        DataCopyExtParams bytes{1, uint32_t(len * sizeof(T)), 0, 0, 0};
        DataCopyPad(yGm[start], yLocal, bytes);
        outQueue.FreeTensor(yLocal);
    }

    TPipe pipe;
    TQue<TPosition::VECIN, BUFFER_NUM> inQueue;
    TQue<TPosition::VECOUT, BUFFER_NUM> outQueue;
    TBuf<TPosition::VECCALC> rowBuf, workBuf, reducedBuf, blocksBuf;
    GlobalTensor<T> xGm, yGm;
    uint32_t len;
};

extern "C" __global__ __aicore__ void softmax(GM_ADDR x, GM_ADDR y, uint32_t nRows, uint32_t nCols)
{
    KernelSoftmax<DTYPE_X> op;
    op.Init(x, y, nCols);
    op.Process(nRows);
}
