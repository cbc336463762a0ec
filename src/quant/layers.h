// Cutting a float model into the layers that fixed point computes with one rounding each.
#pragma once

#include <cmath>
#include <string_view>
#include <vector>

#include "passes/channelwise.h"
#include "quant/masks.h"
#include "ridgeline/quantize.h"

namespace ridgeline::quant {

// output = clamp(gain * head(inputs) + addend_gain * addend + offset, low, high).
struct Layer {
  enum class Kind : uint8_t {
    kConv,
    kMatMul,
    kEmbedding,
    kAdd,  // The head is its input.
    kMultiply,
    kTable,
    kSoftmax,
    kNorm,
    kMean,
    kPool,
    kResize,
  };

  std::string_view KindName() const;
  bool is_product() const { return kind == Kind::kConv || kind == Kind::kMatMul; }
  // Of a product's input: the axis that it sums over, from the end.
  int64_t DepthAxis(size_t input) const;
  // The inputs and the addend.
  std::vector<const Value*> Operands() const;
  // The model's nodes that it stands for.
  std::vector<std::string> NodeNames() const;

  Kind kind;
  const Node* head;
  std::vector<const Value*> inputs;
  Tensor weights;                     // Constant ones, of a product or an embedding.
  const Value* indices = nullptr;     // Of an embedding.
  std::vector<const Node*> function;  // Of a table.
  std::vector<MaskStep> masks;        // Of a softmax, as is the next.
  bool zeroes_masked = false;
  bool drops_axes = false;  // Of a mean.

  // The output's axis of channels, from the end, or 0. Only along it may factors and formats vary.
  int64_t axis = 0;
  Channelwise gain = {{1}};
  const Value* addend = nullptr;
  Channelwise addend_gain = {{1}};
  Channelwise offset;
  double low = -HUGE_VAL;
  double high = HUGE_VAL;
  const Value* output = nullptr;
  std::vector<const Node*> nodes;
  std::vector<std::string> synonyms;     // The file's other names for the output.
  std::vector<std::string> inner_names;  // Its names for tensors inside that have the same shape.
};

struct Layers {
  std::vector<Layer> layers;
  std::vector<FloatNode> floats;
};

Layers FindLayers(const Dataflow& flow);

}  // namespace ridgeline::quant
