// What the host tells the kernel. All three count elements.
#pragma once

#include "register/tilingdata_base.h"

namespace optiling {
BEGIN_TILING_DATA_DEF(PairSoftmaxTilingData)
    TILING_DATA_FIELD_DEF(uint32_t, totalLength);
    TILING_DATA_FIELD_DEF(uint32_t, coreLength);  // one core's share; the last core may get less
    TILING_DATA_FIELD_DEF(uint32_t, tileLength);  // one turn's worth; the last tile may be shorter
END_TILING_DATA_DEF;

REGISTER_TILING_DATA_CLASS(PairSoftmax, PairSoftmaxTilingData)
}  // namespace optiling
