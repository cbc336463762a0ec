// Chooses between direct convolution and the kinds of Winograd's, by estimating their times.
#pragma once

#include <optional>

#include "devices/cpu/winograd_weights.h"
#include "ops/conv.h"

namespace ridgeline::cpu {

struct WinogradPlan {
  TileScheme scheme;
  WeightForm form;
};

// The fastest for an image of this shape, or nothing if that is direct convolution.
std::optional<WinogradPlan> PlanWinograd(const Machine& machine, const Conv& op,
                                         const Shape& weights, const Shape& image);

// The shape of `image`, with usual sizes for those that are unknown.
Shape LikelyShape(const Window& window, const Fact& image);

}  // namespace ridgeline::cpu
