// brcb.cpp, walking the row tile by tile with a running max and a running sum.
//
// Takes (nRows, nCols) in half, bfloat16_t or float. The price is a second read of the row.
// UB: as brcb.cpp for one tile, + five blocks, whatever the row's length.
#include "steps.h"

#ifndef DTYPE_X  // an operator's build defines it, as the type of the input x
#define DTYPE_X half
#endif

constexpr int32_t BUFFER_NUM = 2;
constexpr float LOWEST = -3.40282347e38f;  // -inf would give -inf - -inf = NaN on a masked tile
constexpr uint32_t MANY_TILES = 64;        // past this, the running sum's roundings would pile up

template <typename T> class KernelSoftmax {
public:
    __aicore__ inline void Init(GM_ADDR x, GM_ADDR y, uint32_t nCols, uint32_t tileCols)
    {
        rowLen = nCols;
        tileLen = nCols < tileCols ? nCols : tileCols;
        isLong = rowLen / tileLen > MANY_TILES;
        xGm.SetGlobalBuffer((__gm__ T*)x);
        yGm.SetGlobalBuffer((__gm__ T*)y);
        pipe.InitBuffer(inQueue, BUFFER_NUM, tileLen * sizeof(T));
        pipe.InitBuffer(outQueue, BUFFER_NUM, tileLen * sizeof(T));
        pipe.InitBuffer(tileBuf, tileLen * sizeof(float));
        pipe.InitBuffer(workBuf, (tileLen / 32 + 16) * sizeof(float));  // two values for each repeat
        pipe.InitBuffer(reducedBuf, 32);
        pipe.InitBuffer(blocksBuf, 8 * 32);
        pipe.InitBuffer(stateBuf, 5 * 32);
        tile = tileBuf.Get<float>();
        work = workBuf.Get<float>();
        reduced = reducedBuf.Get<float>();
        blocks = blocksBuf.Get<float>();
        rowMax = stateBuf.Get<float>();  // each of these five is a block: one value, eight times
        rowSum = rowMax[BLOCK];
        newMax = rowMax[2 * BLOCK];
        rescale = rowMax[3 * BLOCK];
        lost = rowMax[4 * BLOCK];
        Duplicate(reduced, 0.0f, BLOCK);  // Brcb reads 8 values; we use the first
    }

    __aicore__ inline void Process(uint32_t nRows)
    {
        for (uint64_t row = GetBlockIdx(); row < nRows; row += GetBlockNum()) {
            Duplicate(rowMax, LOWEST, BLOCK);
            Duplicate(rowSum, 0.0f, BLOCK);
            Duplicate(lost, 0.0f, BLOCK);
            for (uint32_t col = 0; col < rowLen; col += tileLen) {
                CopyIn(row * rowLen + col, LengthAt(col));
                Accumulate(LengthAt(col));
            }
            for (uint32_t col = 0; col < rowLen; col += tileLen) {
                CopyIn(row * rowLen + col, LengthAt(col));
                Compute(LengthAt(col));
                CopyOut(row * rowLen + col, LengthAt(col));
            }
        }
    }

private:
    __aicore__ inline uint32_t LengthAt(uint32_t col)
    {
        return rowLen - col < tileLen ? rowLen - col : tileLen;
    }

    __aicore__ inline void CopyIn(uint64_t start, uint32_t len)
    {
        LocalTensor<T> xLocal = inQueue.AllocTensor<T>();
        DataCopyExtParams bytes{1, uint32_t(len * sizeof(T)), 0, 0, 0};
        DataCopyPad(xLocal, xGm[start], bytes, DataCopyPadExtParams<T>{false, 0, 0, 0});
        inQueue.EnQue(xLocal);
    }

    __aicore__ inline void Accumulate(uint32_t len)
    {
        LocalTensor<T> xLocal = inQueue.DeQue<T>();
        Widen(tile, xLocal, len);
        inQueue.FreeTensor(xLocal);

        ReduceMax(reduced, tile, work, len);
        Brcb(blocks, reduced, 1, {1, 8});
        if (isLong) {  // up to a whole number, so that the sum is seldom rescaled
            Cast(blocks, blocks, RoundMode::CAST_CEIL, BLOCK);
        }
        Max(newMax, blocks, rowMax, BLOCK);
        Sub(rescale, rowMax, newMax, BLOCK);
        Exp(rescale, rescale, BLOCK);
        Mul(rowSum, rowSum, rescale, BLOCK);  // the old sum, as seen from the new max
        DataCopy(rowMax, newMax, BLOCK);

        SubBlock(tile, rowMax, len);
        Exp(tile, tile, len);
        ReduceSum(reduced, tile, work, len);
        Brcb(blocks, reduced, 1, {1, 8});
        if (isLong) {
            AddCarefully(blocks);
        } else {
            Add(rowSum, rowSum, blocks, BLOCK);
        }
    }

    // Kahan's sum: what this addition rounds away is kept, and joins the next one.
    __aicore__ inline void AddCarefully(const LocalTensor<float>& tileSum)
    {
        MulAddDst(tileSum, lost, rescale, BLOCK);
        DataCopy(lost, rowSum, BLOCK);
        Add(rowSum, rowSum, tileSum, BLOCK);
        Sub(lost, lost, rowSum, BLOCK);
        Add(lost, lost, tileSum, BLOCK);
    }

    __aicore__ inline void Compute(uint32_t len)
    {
        LocalTensor<T> xLocal = inQueue.DeQue<T>();
        Widen(tile, xLocal, len);
        inQueue.FreeTensor(xLocal);

        SubBlock(tile, rowMax, len);
        Exp(tile, tile, len);
        DivBlock(tile, rowSum, len);

        LocalTensor<T> yLocal = outQueue.AllocTensor<T>();
        Narrow(yLocal, tile, len);
        outQueue.EnQue(yLocal);
    }

    __aicore__ inline void CopyOut(uint64_t start, uint32_t len)
    {
        LocalTensor<T> yLocal = outQueue.DeQue<T>();
        DataCopyExtParams bytes{1, uint32_t(len * sizeof(T)), 0, 0, 0};
        DataCopyPad(yGm[start], yLocal, bytes);
        outQueue.FreeTensor(yLocal);
    }

    TPipe pipe;
    TQue<TPosition::VECIN, BUFFER_NUM> inQueue;
    TQue<TPosition::VECOUT, BUFFER_NUM> outQueue;
    TBuf<TPosition::VECCALC> tileBuf, workBuf, reducedBuf, blocksBuf, stateBuf;
    GlobalTensor<T> xGm, yGm;
    LocalTensor<float> tile, work, reduced, blocks, rowMax, rowSum, newMax, rescale, lost;
    uint32_t rowLen, tileLen;
    bool isLong;
};

extern "C" __global__ __aicore__ void softmax(GM_ADDR x, GM_ADDR y, uint32_t nRows, uint32_t nCols,
                                              uint32_t tileCols)
{
    KernelSoftmax<DTYPE_X> op;
    op.Init(x, y, nCols, tileCols);
    op.Process(nRows);
}
