#pragma once

#include <vector>

#include "quant/layers.h"

namespace ridgeline::quant {

// Throws if one is wrong, and settles those that follow from others.
QuantizeOptions Checked(QuantizeOptions options);

// For each layer, the one that applies, or null. Throws if one matches no layer.
std::vector<const LayerOverride*> MatchOverrides(const std::vector<Layer>& layers,
                                                 const QuantizeOptions& options);

}  // namespace ridgeline::quant
