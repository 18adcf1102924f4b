// The mock exam's tiling header. The task is at the top of 12_exam_kernel.cpp.
#include "register/tilingdata_base.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(SoftsignTilingData)
    #error "TODO: the fields that the kernel needs"
END_TILING_DATA_DEF;

REGISTER_TILING_DATA_CLASS(SoftsignCustom, SoftsignTilingData)

}  // namespace optiling
