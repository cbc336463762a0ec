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

// The fastest for an image of this shape, or nothing if that is direct convolution. It is in fixed
// point only if the machine and `may_round` both allow that.
std::optional<WinogradPlan> PlanWinograd(const Machine& machine, const Conv& op,
                                         const Shape& weights, const Shape& image, bool may_round);

// Whether the window slides along just one axis, whose length is unknown.
bool IsOpenSequence(const Window& window, const Fact& image);

// The shape of `image`, with usual sizes for those that are unknown.
Shape LikelyShape(const Window& window, const Fact& image);

}  // namespace ridgeline::cpu
