#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "graph/dim.h"
#include "ridgeline/tensor.h"

namespace ridgeline {

// What is known about a tensor before a run.
struct Fact {
  // Contents are tracked for int32, int64 and bool tensors of rank 0 or 1 up to this length.
  static constexpr int64_t kMaxContents = 2 * kMaxRank;

  DataType type = DataType::kUndefined;
  std::optional<Dims> shape;     // Absent if the rank is unknown.
  std::optional<Dims> contents;  // The elements of a small integer tensor, such as a shape.
  Tensor constant;               // If defined, the elements: perhaps strided or misaligned.

  // Everything about `tensor`, its contents included.
  static Fact Of(Tensor tensor);
  // The type and shape alone.
  static Fact Of(const Layout& layout);

  bool is_constant() const { return constant.defined(); }

  // These throw an UnsupportedError if the rank is unknown.
  const Dims& dims() const;
  size_t rank() const { return dims().size(); }

  // The shape, if every size is known.
  std::optional<Shape> KnownShape() const;
  // The contents, if every element is known.
  std::optional<std::vector<int64_t>> KnownIntegers() const;
  // The value of a constant that has one element, of any rank and real type.
  std::optional<double> KnownScalar() const;

  // Such as "float32[x.0, 384]".
  std::string ToString() const;
};

// Equal only for equal tensors, while both live. Small ones go by their bytes, others by address.
std::string KeyOfConstant(const Tensor& constant);

}  // namespace ridgeline
