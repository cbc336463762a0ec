#pragma once

#include <utility>

#include "graph/op.h"
#include "ops/window.h"

namespace ridgeline {

// Pooling of x[batch, channels, spatial...]. Global pooling is a Reduce. An average of int32 is
// rounded towards zero.
class Pool final : public PlainOp {
 public:
  enum class Kind : uint8_t {
    kMax,            // Keeps NaN. A window with no input in it gives the type's lowest value.
    kAverage,        // Divides by the taps inside the input.
    kPaddedAverage,  // Divides by the taps inside the input and its declared padding.
    kSum,
  };

  Pool(Kind kind, Window window) : kind(kind), window(std::move(window)) {}

  std::string_view Name() const override { return "pool"; }
  std::string Attributes() const override;
  std::vector<Fact> Infer(Facts inputs) const override;
  void Compute(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const override;

  // One axis's factor of what an output's sum is divided by.
  int64_t Divisor(const WindowAxis& axis, int64_t position) const;

  Kind kind;
  Window window;
};

// Where max pooling finds each result: the int64 index into all of x of the first largest element,
// or -1 for a window with no input in it. `column_major` reverses the order of the spatial axes.
class MaxPoolIndices final : public PlainOp {
 public:
  MaxPoolIndices(Window window, bool column_major)
      : window(std::move(window)), column_major(column_major) {}

  std::string_view Name() const override { return "max_pool_indices"; }
  std::string Attributes() const override;
  std::vector<Fact> Infer(Facts inputs) const override;
  void Compute(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const override;

  Window window;
  bool column_major;
};

}  // namespace ridgeline
