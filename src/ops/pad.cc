#include "ops/pad.h"

#include <algorithm>

#include "base/check.h"
#include "ops/dense_padding.h"
#include "ops/parameters.h"

namespace ridgeline {
namespace {

// The axes that the pads cover, if known. The rank of x is known.
std::optional<Axes> PaddedAxes(Facts inputs) {
  const size_t rank = inputs[Pad::kX]->rank();
  if (inputs.size() <= Pad::kAxes) return RowMajorOrder(rank);
  ListLength(*inputs[Pad::kAxes], "the axes");
  std::optional<Axes> axes = inputs[Pad::kAxes]->KnownIntegers();
  if (!axes) return std::nullopt;
  return NormalizeAxes(std::move(*axes), rank);
}

}  // namespace

std::optional<Pad::Amounts> Pad::Resolve(Facts inputs) {
  const std::optional<size_t> length = ListLength(*inputs[kPads], "the pads");
  const std::optional<Axes> axes = inputs[kX]->shape ? PaddedAxes(inputs) : std::nullopt;
  if (!length || !axes) return std::nullopt;
  RIDGELINE_REQUIRE(*length == 2 * axes->size(), "{} axes need {} pads, not {}", axes->size(),
                    2 * axes->size(), *length);
  const std::optional<Dims>& pads = inputs[kPads]->contents;
  if (!pads) return std::nullopt;
  Amounts amounts{Dims(inputs[kX]->rank()), Dims(inputs[kX]->rank())};
  for (size_t entry = 0; entry < axes->size(); ++entry) {
    amounts.begin[(*axes)[entry]] = (*pads)[entry];
    amounts.end[(*axes)[entry]] = (*pads)[axes->size() + entry];
  }
  return amounts;
}

std::string Pad::Attributes() const {
  constexpr const char* kNames[] = {"constant", "reflect", "edge", "wrap"};
  return kNames[static_cast<size_t>(mode)];
}

std::vector<Fact> Pad::Infer(Facts inputs) const {
  RequireInputCount(inputs, 3, 4);
  const Fact& x = *inputs[kX];
  RequireType(*inputs[kFill], x.type, "the fill value");
  RequireOneElement(*inputs[kFill], "the fill value");
  const std::optional<Amounts> pads = Resolve(inputs);
  if (!x.shape) return {{x.type}};
  Dims shape = x.dims();
  if (!pads) {
    for (const int64_t axis : PaddedAxes(inputs).value_or(RowMajorOrder(x.rank()))) {
      shape[axis] = Dim::Unknown();
    }
    return {{x.type, std::move(shape)}};
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Dim kept = shape[axis] + Min(pads->begin[axis], 0) + Min(pads->end[axis], 0);
    shape[axis] = shape[axis] + pads->begin[axis] + pads->end[axis];
    if (!kept.known() || !shape[axis].known()) continue;
    RIDGELINE_REQUIRE(shape[axis].value() >= 0, "the pads crop more than axis {} of {} has", axis,
                      x.ToString());
    RIDGELINE_REQUIRE(mode == Mode::kConstant || kept.value() > 0 || shape[axis] == 0,
                      "{} padding finds no element on axis {} of {}", Attributes(), axis,
                      x.ToString());
  }
  return {{x.type, std::move(shape)}};
}

void Pad::Compute(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  const Tensor& x = inputs[kX];
  std::vector<Fact> facts;
  std::vector<const Fact*> pointers;
  facts.reserve(inputs.size());
  for (const Tensor& input : inputs) pointers.push_back(&facts.emplace_back(Fact::Of(input)));
  const Amounts pads = *Resolve(pointers);

  const DensePadding padding(mode, x.layout(), *KnownValues(pads.begin), *KnownValues(pads.end));
  padding.Run(x.raw_data(), inputs[kFill].raw_data(), outputs[0].raw_data());
}

}  // namespace ridgeline
