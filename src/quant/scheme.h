// The formats of all the tensors of a model, for given widths of its layers.
//
// Tensors that are only moved from one another share a format. It has 16 bits if a norm, a softmax,
// a table or a 16-bit layer reads it, if it is added into such a tensor, or if only floats do.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "quant/format.h"
#include "quant/layers.h"

namespace ridgeline::quant {

// For each layer; absent for one that stays in float.
using Widths = std::vector<std::optional<LayerBits>>;

// Empty figures for each tensor that a Scheme asks about.
Calibration PrepareCalibration(const std::vector<Layer>& layers);

class Scheme {
 public:
  // The arguments must outlive it.
  Scheme(const std::vector<Layer>& layers, const Widths& widths, const Calibration& calibration,
         const QuantizeOptions& options);

  // Of a layer's operand or output.
  const Format& Stored(const Value* value) const { return families_[Root(value)].format; }

  // The format that a product's input is converted to, if it needs one.
  std::optional<Format> Narrowed(size_t layer, size_t input) const;

  // The largest Euclidean norm that a column of the layer's integer weights should have.
  double WeightNormLimit(size_t layer) const;

  const std::vector<Layer>& layers;
  const Widths& widths;
  const Calibration& calibration;
  const QuantizeOptions& options;

 private:
  struct Use {
    size_t layer;
    size_t operand;  // In Layer::Operands.
    const Value* value;
  };

  struct Family {
    size_t parent;
    bool keeps_channels = true;  // Whether its members are joined only by pooling.
    std::vector<size_t> producers;
    std::vector<Use> uses;
    Format format = {8};
  };

  size_t Root(const Value* value) const;
  bool AddMember(const Value* value);
  void JoinSources(const Value* operand);
  bool Needs16Bits(const Use& use) const;
  bool TakesChannels(const Use& use, int64_t axis) const;
  bool IsByChannel(const Family& family) const;
  bool IsProbabilities(const Family& family) const;
  double LeastStep(const Use& use) const;
  void ChooseFormat(Family& family) const;

  std::unordered_map<const Value*, size_t> members_;
  std::vector<Family> families_;
};

}  // namespace ridgeline::quant
