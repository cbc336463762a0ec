// Attention masks are not data: calibrating on their huge values would leave the scores no bits.
#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "quant/dataflow.h"

namespace ridgeline::quant {

// A score under this stands for minus infinity.
inline constexpr double kMaskLevel = -9000;

struct MaskStep {
  enum class Kind : uint8_t { kAdd, kKeepWhere, kMaskWhere };

  Kind kind;
  const Value* operand;  // A bias, or a condition.
};

// What lies between some scores and their softmax.
struct MaskedScores {
  const Value* scores;
  std::vector<MaskStep> steps;
  std::vector<const Node*> nodes;
};

struct Masks {
  explicit Masks(const Dataflow& flow);

  std::unordered_set<const Value*> activations;  // Whatever follows from a product or a norm.
  std::unordered_map<const Node*, MaskedScores> by_softmax;
  std::unordered_set<const Node*> applying;  // The nodes of those.
  std::unordered_set<const Value*> values;   // The masks, and what they are computed from.
};

}  // namespace ridgeline::quant
