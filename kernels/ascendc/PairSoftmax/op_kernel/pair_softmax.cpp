// The softmax of two scores, element by element: y = e^a / (e^a + e^b) = 1 / (1 + e^(b - a)).
//
// Takes a and b of one shape, in half or float. UB: 3 x BUFFER_NUM + 1 tiles.
#include "kernel_operator.h"
using namespace AscendC;

constexpr int32_t BUFFER_NUM = 2;

template <typename T> class KernelPairSoftmax {
public:
    __aicore__ inline void Init(GM_ADDR a, GM_ADDR b, GM_ADDR y, uint32_t totalLength,
                                uint32_t coreLength, uint32_t tileLength)
    {
        uint32_t start = GetBlockIdx() * coreLength;
        ownLen = totalLength - start < coreLength ? totalLength - start : coreLength;
        tileLen = tileLength;
        aGm.SetGlobalBuffer((__gm__ T*)a + start, ownLen);
        bGm.SetGlobalBuffer((__gm__ T*)b + start, ownLen);
        yGm.SetGlobalBuffer((__gm__ T*)y + start, ownLen);
        pipe.InitBuffer(aQueue, BUFFER_NUM, tileLen * sizeof(T));
        pipe.InitBuffer(bQueue, BUFFER_NUM, tileLen * sizeof(T));
        pipe.InitBuffer(yQueue, BUFFER_NUM, tileLen * sizeof(T));
        pipe.InitBuffer(onesBuf, tileLen * sizeof(T));
        Duplicate(onesBuf.Get<T>(), T(1.0f), tileLen);
    }

    __aicore__ inline void Process()
    {
        for (uint32_t done = 0; done < ownLen; done += tileLen) {
            uint32_t len = ownLen - done < tileLen ? ownLen - done : tileLen;
            CopyIn(done, len);
            Compute(len);
            CopyOut(done, len);
        }
    }

private:
    __aicore__ inline void CopyIn(uint32_t done, uint32_t len)
    {
        LocalTensor<T> aLocal = aQueue.AllocTensor<T>();
        LocalTensor<T> bLocal = bQueue.AllocTensor<T>();
        DataCopyExtParams bytes{1, uint32_t(len * sizeof(T)), 0, 0, 0};
        DataCopyPadExtParams<T> noPadding{false, 0, 0, 0};
        DataCopyPad(aLocal, aGm[done], bytes, noPadding);
        DataCopyPad(bLocal, bGm[done], bytes, noPadding);
        aQueue.EnQue(aLocal);
        bQueue.EnQue(bLocal);
    }

    __aicore__ inline void Compute(uint32_t len)
    {
        LocalTensor<T> aLocal = aQueue.DeQue<T>();
        LocalTensor<T> bLocal = bQueue.DeQue<T>();
        LocalTensor<T> yLocal = yQueue.AllocTensor<T>();
        LocalTensor<T> ones = onesBuf.Get<T>();

        Sub(yLocal, bLocal, aLocal, len);
        Exp(yLocal, yLocal, len);  // if this overflows, 1 / inf is 0, which is as good as right
        Add(yLocal, yLocal, ones, len);
        Div(yLocal, ones, yLocal, len);

        yQueue.EnQue(yLocal);
        aQueue.FreeTensor(aLocal);
        bQueue.FreeTensor(bLocal);
    }

    __aicore__ inline void CopyOut(uint32_t done, uint32_t len)
    {
        LocalTensor<T> yLocal = yQueue.DeQue<T>();
        DataCopyExtParams bytes{1, uint32_t(len * sizeof(T)), 0, 0, 0};
        DataCopyPad(yGm[done], yLocal, bytes);
        yQueue.FreeTensor(yLocal);
    }

    TPipe pipe;
    TQue<TPosition::VECIN, BUFFER_NUM> aQueue, bQueue;
    TQue<TPosition::VECOUT, BUFFER_NUM> yQueue;
    TBuf<TPosition::VECCALC> onesBuf;
    GlobalTensor<T> aGm, bGm, yGm;
    uint32_t ownLen, tileLen;
};

extern "C" __global__ __aicore__ void pair_softmax(GM_ADDR a, GM_ADDR b, GM_ADDR y, GM_ADDR workspace,
                                                   GM_ADDR tiling)
{
    GET_TILING_DATA(plan, tiling);
    KernelPairSoftmax<DTYPE_Y> op;
    op.Init(a, b, y, plan.totalLength, plan.coreLength, plan.tileLength);
    op.Process();
}
