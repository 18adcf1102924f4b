// How a kernel gets what the host's tiling function worked out. For an operator project,
// `operator.py` defines NPULAB_TILING_CLASS and TILING_KEY_VAR, as the vendor's build does.
#pragma once

#include "types.h"

#define REGISTER_TILING_DEFAULT(...) static_assert(true)
#define REGISTER_TILING_FOR_TILINGKEY(...) static_assert(true)
#define REGISTER_NONE_TILING static_assert(true)
#define GET_TILING_DATA_WITH_STRUCT(Class, name, pointer) Class name = *reinterpret_cast<const Class*>(pointer)
#define GET_TILING_DATA_PTR_WITH_STRUCT(Class, name, pointer) auto* name = reinterpret_cast<const Class*>(pointer)
#define GET_TILING_DATA_MEMBER(Class, member, name, pointer) auto& name = reinterpret_cast<const Class*>(pointer)->member
#define GET_TILING_DATA(name, pointer) GET_TILING_DATA_WITH_STRUCT(NPULAB_TILING_CLASS, name, pointer);
#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))

namespace AscendC {

// The system's part of the workspace serves only the cube, so a kernel is given just its own.
inline GM_ADDR GetUserWorkspace(GM_ADDR workspace) { return workspace; }
inline void SetSysWorkspace(GM_ADDR) {}
inline void SetSysWorkSpace(GM_ADDR) {}

}  // namespace AscendC
