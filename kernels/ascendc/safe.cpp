// Softmax with the row's max subtracted first. The max and the sum are read back with GetValue.
//
// Takes (nRows, nCols) in half or float, a row at a time, and computes in that type.
// UB: five rows, + room for a reduction. Stops working where those no longer fit.
#include "kernel_operator.h"
using namespace AscendC;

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
        pipe.InitBuffer(copiesBuf, len * sizeof(T));
        pipe.InitBuffer(workBuf, (len / 32 + 16) * sizeof(T));  // two values for each repeat
        pipe.InitBuffer(reducedBuf, 32);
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
        LocalTensor<T> copies = copiesBuf.Get<T>();
        LocalTensor<T> work = workBuf.Get<T>();
        LocalTensor<T> reduced = reducedBuf.Get<T>();

        ReduceMax(reduced, xLocal, work, len);
        Duplicate(copies, reduced.GetValue(0), len);
        Sub(yLocal, xLocal, copies, len);
        Exp(yLocal, yLocal, len);
        ReduceSum(reduced, yLocal, work, len);
        Duplicate(copies, reduced.GetValue(0), len);
        Div(yLocal, yLocal, copies, len);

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
    TBuf<TPosition::VECCALC> copiesBuf, workBuf, reducedBuf;
    GlobalTensor<T> xGm, yGm;
    uint32_t len;
};

extern "C" __global__ __aicore__ void softmax(GM_ADDR x, GM_ADDR y, uint32_t nRows, uint32_t nCols)
{
    KernelSoftmax<DTYPE_X> op;
    op.Init(x, y, nCols);
    op.Process(nRows);
}
