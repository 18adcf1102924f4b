// The tilings of the library's other calls. Only the shapes in them matter here.
#pragma once

#include <cstdint>

namespace AscendC::tiling {

struct LayerNormTiling {
    uint32_t bLength = 0, sLength = 0, hLength = 0, originalHLength = 0, inputXSize = 0, meanVarSize = 0;
    uint32_t numberOfTmpBuf = 0, meanTmpTensorPos = 0, meanTmpTensorSize = 0, varianceTmpTensorPos = 0;
    uint32_t varianceTmpTensorSize = 0, tmpBufSize = 0, oneTmpSize = 0, firstTmpStartPos = 0;
    uint32_t secondTmpStartPos = 0, thirdTmpStartPos = 0, loopRound = 0, inputRoundSize = 0, inputTailSize = 0;
    uint32_t inputTailPos = 0, meanVarRoundSize = 0, meanVarTailSize = 0, meanVarTailPos = 0;
    uint32_t bshCurLength = 0, bsCurLength = 0;
    float lastDimValueBack = 0;
};

struct RmsNormTiling {
    uint32_t bLength = 0, sLength = 0, hLength = 0, originalHLength = 0;
    float reciprocalOfHLength = 0;
    uint32_t mainBshLength = 0, mainBsLength = 0, mainBsLengthAlign = 0, loopRound = 0, inputTailPos = 0;
    uint32_t tailBshLength = 0, tailBsLength = 0;
};

using DeepNormTiling = LayerNormTiling;
struct LayerNormSeparateTiling { uint32_t aLength = 0, rLength = 0; };
struct PadTiling { uint32_t srcHeight = 0, srcWidth = 0, srcOriWidth = 0; };
struct UnPadTiling { uint32_t srcHeight = 0, srcWidth = 0; };
struct TopkTiling { int32_t tmpLocalSize = 0; };

}  // namespace AscendC::tiling

namespace AscendC {
enum class ReducePattern { AR, RA };
enum class TopKMode { TOPK_NORMAL, TOPK_NSMALL };
}  // namespace AscendC

using AscendC::tiling::DeepNormTiling;
using AscendC::tiling::PadTiling;
using AscendC::tiling::TopkTiling;
using AscendC::tiling::UnPadTiling;
using AscendC::tiling::LayerNormSeparateTiling;
using AscendC::tiling::LayerNormTiling;
using AscendC::tiling::RmsNormTiling;
