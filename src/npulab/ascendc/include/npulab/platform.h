// What the host can ask about the chip: an Atlas A2, with the figures of `isa/chips.py`.
#pragma once

#include <cstdint>

namespace fe {
struct PlatFormInfos {};
}  // namespace fe

namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM };
enum class SocVersion { ASCEND910, ASCEND910B, ASCEND310P, ASCEND310B, ASCEND910_93, ASCEND950, RESERVED_VERSION };

class PlatformAscendC {
public:
    explicit PlatformAscendC(fe::PlatFormInfos* = nullptr) {}
    uint32_t GetCoreNum() const { return GetCoreNumAiv(); }
    uint32_t GetCoreNumAiv() const { return NPULAB_VECTOR_CORES; }
    uint32_t GetCoreNumAic() const { return NPULAB_VECTOR_CORES / 2; }
    uint32_t GetCoreNumVector() const { return 0; }
    SocVersion GetSocVersion() const { return SocVersion::ASCEND910B; }
    uint32_t GetLibApiWorkSpaceSize() const { return NPULAB_SYSTEM_WORKSPACE; }
    // The virtual core has no other memory on the chip.
    void GetCoreMemSize(CoreMemType type, uint64_t& bytes) const {
        bytes = type == CoreMemType::UB ? NPULAB_UB_CAPACITY : 0;
    }
    uint32_t CalcTschNumBlocks(uint32_t slices, uint32_t cubes, uint32_t vectors) const {
        return cubes && vectors > cubes ? (slices + vectors / cubes - 1) / (vectors / cubes) : slices;
    }
    uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cubes, uint32_t vectors) const {
        return CalcTschNumBlocks(slices, cubes, vectors);
    }
};

struct PlatformAscendCManager {
    static PlatformAscendC* GetInstance(const char* = nullptr) {
        static PlatformAscendC platform;
        return &platform;
    }
};

}  // namespace platform_ascendc
