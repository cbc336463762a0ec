// The FPGAs that a design can be made for.
#pragma once

#include <string_view>

#include "ridgeline/hls.h"

namespace ridgeline::hls {

struct Part {
  std::string_view name;
  std::string_view platform;  // Of Vitis 2023.1.
  std::string_view memory;    // The tag for `sp` of each of its four banks or ports.
  HlsResources whole;         // Of the chip.

  // The rest is for the platform's own logic, and for routing.
  HlsResources Budget() const {
    return {whole.dsps * 7 / 10, whole.block_rams * 7 / 10, whole.ultra_rams * 7 / 10};
  }
};

inline constexpr Part kParts[] = {
    {"u200", "xilinx_u200_gen3x16_xdma_2_202110_1", "DDR[{}]", {6840, 2160, 960}},
    {"u250", "xilinx_u250_gen3x16_xdma_4_1_202210_1", "DDR[{}]", {12288, 2688, 1280}},
    {"zcu102", "xilinx_zcu102_base_202310_1", "HP{}", {2520, 912, 0}},
    {"zcu104", "xilinx_zcu104_base_202310_1", "HP{}", {1728, 312, 96}},
};

}  // namespace ridgeline::hls
