#include "ops/parameters.h"

#include <algorithm>
#include <functional>

#include "base/check.h"
#include "ops/indexing.h"

namespace ridgeline {

void RequireInputCount(Facts inputs, size_t least, size_t most) {
  RIDGELINE_REQUIRE(inputs.size() >= least, "{} inputs are too few", inputs.size());
  RIDGELINE_REQUIRE(inputs.size() <= most, "{} inputs are too many", inputs.size());
}

void RequireType(const Fact& input, DataType type, std::string_view name) {
  RIDGELINE_REQUIRE(input.type == type, "{} must be {}, not {}", name, NameOf(type),
                    NameOf(input.type));
}

void RequireShape(const Fact& input, const Dims& shape, std::string_view name) {
  RIDGELINE_REQUIRE(!input.shape || std::ranges::equal(*input.shape, shape, std::not_fn(Conflict)),
                    "{} must have shape {}, not {}", name, ToString(shape), input.ToString());
}

void RequireOneElement(const Fact& input, std::string_view name) {
  RIDGELINE_REQUIRE(!input.shape || !Conflict(Product(*input.shape), 1),
                    "{} must have one element, not be {}", name, input.ToString());
}

std::optional<size_t> ListLength(const Fact& list, std::string_view name) {
  RequireType(list, DataType::kI64, name);
  if (!list.shape) return std::nullopt;
  RIDGELINE_REQUIRE(list.rank() <= 1, "{} must be a list, not {}", name, list.ToString());
  const Dim length = Product(*list.shape);
  if (!length.known()) return std::nullopt;
  RIDGELINE_REQUIRE(length.value() <= Fact::kMaxContents,
                    "{} has {} elements, but a tensor has at most {} axes", name, length.value(),
                    kMaxRank);
  return length.value();
}

Axes NormalizeAxes(Axes axes, size_t rank) {
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    *axis = NormalizeAxis(*axis, rank);
    RIDGELINE_REQUIRE(std::find(axes.begin(), axis, *axis) == axis, "axis {} is given twice",
                      *axis);
  }
  return axes;
}

Dims UnknownDims(size_t rank) {
  Dims dims(rank);
  std::generate(dims.begin(), dims.end(), Dim::Unknown);
  return dims;
}

bool TracksContents(const std::optional<Dims>& shape) {
  if (!shape || shape->size() > 1) return false;
  const Dim length = Product(*shape);
  return length.known() && length.value() <= Fact::kMaxContents;
}

Fact ListFact(Dims elements) {
  Dims shape = {static_cast<int64_t>(elements.size())};
  return {DataType::kI64, std::move(shape), std::move(elements)};
}

}  // namespace ridgeline
