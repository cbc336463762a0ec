// Chooses between direct convolution and the kinds of Winograd's, by estimating their times.
#pragma once

#include <cstdint>
#include <optional>

#include "devices/cpu/winograd_weights.h"
#include "ops/conv.h"

namespace ridgeline::cpu {

struct WinogradPlan {
  TileScheme scheme;
  WeightForm form;
};

// Which convolutions may run in fixed point, if the machine allows it at all.
enum class Rounding : uint8_t { kNone, kDirect, kAny };

// The fastest for an image of this shape, or nothing if that is direct convolution.
std::optional<WinogradPlan> PlanWinograd(const Machine& machine, const Conv& op,
                                         const Shape& weights, const Shape& image,
                                         Rounding rounding);

// Whether the window slides along just one axis, whose length is unknown.
bool IsOpenSequence(const Window& window, const Fact& image);

// The shape of `image`, with usual sizes for those that are unknown.
Shape LikelyShape(const Window& window, const Fact& image);

}  // namespace ridgeline::cpu
