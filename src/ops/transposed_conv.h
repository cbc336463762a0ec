#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "graph/op.h"

namespace ridgeline {

// Transposed convolution on one or two spatial axes, with one group and no dilation. Each pixel of
// x[batch, channels, spatial...] times weights[channels, kernel..., filters] is a patch, and the
// patches add up to [batch, filters, spatial...].
class TransposedConv final : public PlainOp {
 public:
  // Tap t of input i goes to position i * stride + t. The output is the positions from `begin`,
  // which is not negative, to input * stride + `end`.
  struct Axis {
    int64_t kernel = 1;
    int64_t stride = 1;
    int64_t begin = 0;
    int64_t end = 0;
  };

  explicit TransposedConv(std::vector<Axis> axes) : axes(std::move(axes)) {}

  std::string_view Name() const override { return "transposed_conv"; }
  std::string Attributes() const override;
  std::vector<Fact> Infer(Facts inputs) const override;
  void Compute(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const override;

  // With one axis the image is a single column.
  Axis Horizontal() const { return axes.size() > 1 ? axes[1] : Axis(); }

  std::vector<Axis> axes;
};

}  // namespace ridgeline
