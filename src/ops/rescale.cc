#include "ops/rescale.h"

#include <limits>
#include <tuple>

#include "graph/graph.h"
#include "ops/block_function.h"
#include "ops/parameters.h"

namespace ridgeline {
namespace {

void RequireParameters(const Fact& parameters) {
  const std::optional<Shape> shape = parameters.KnownShape();
  RIDGELINE_REQUIRE(shape && shape->size() == 2 && (*shape)[0] > 0 && (*shape)[1] == 4 &&
                        (parameters.type == DataType::kI64 || parameters.type == DataType::kF32),
                    "the parameters must be int64[channels, 4], not {}", parameters.ToString());
}

}  // namespace

std::pair<int64_t, int64_t> RangeOf(DataType type) {
  return Dispatch(NarrowTypes(), type, []<class T>() {
    return std::pair<int64_t, int64_t>(std::numeric_limits<T>::min(),
                                       std::numeric_limits<T>::max());
  });
}

Rescale::Rescale(DataType type, int64_t axis) : type(type), axis(axis) {
  std::tie(low, high) = RangeOf(type);
}

std::string Rescale::Attributes() const {
  return fmt::format("to={} axis={} low={} high={} zero_point={}", NameOf(type), axis, low, high,
                     zero_point);
}

std::vector<Fact> Rescale::Infer(Facts inputs) const {
  RequireInputCount(inputs, 2, 3);
  const Fact& x = *inputs[kX];
  const bool takes_type = NarrowTypes::With<int32_t, int64_t>::Contains(x.type);
  RIDGELINE_REQUIRE(takes_type, "cannot rescale {}", x.ToString());
  RIDGELINE_REQUIRE(RangeOf(type).first <= low && low <= high && high <= RangeOf(type).second,
                    "{} to {} is no range of {}", low, high, NameOf(type));
  RequireParameters(*inputs[kParameters]);
  const Dim& channels = inputs[kParameters]->dims()[0];
  RIDGELINE_REQUIRE(
      !x.shape || channels == 1 ||
          (axis < 0 && -axis <= std::ssize(x.dims()) && !Conflict(x.dims().end()[axis], channels)),
      "axis {} of {} does not have {} channels", axis, x.ToString(), channels.ToString());
  if (inputs.size() > kOther) {
    const Fact& other = *inputs[kOther];
    RIDGELINE_REQUIRE(NarrowTypes::Contains(other.type) &&
                          (!x.shape || !other.shape ||
                           std::ranges::equal(x.dims(), other.dims(), std::not_fn(Conflict))),
                      "cannot add {} to {}", other.ToString(), x.ToString());
  }
  return {Fact{type, x.shape}};
}

void Rescale::Compute(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  const Tensor x = Converted(inputs[kX], DataType::kI64).Copy();
  const Tensor other =
      inputs.size() > kOther ? Converted(inputs[kOther], DataType::kI64) : Tensor();
  const Tensor& parameters = inputs[kParameters];
  const int64_t channels = parameters.shape()[0];
  const int64_t run = channels > 1 ? ElementCount(std::span(x.shape()).last(-1 - axis)) : 1;
  const std::span values(x.data<int64_t>(), x.size());
  const int64_t* others = other.defined() ? other.data<int64_t>() : nullptr;
  Dispatch(TypeList<int64_t, float>(), parameters.type(), [&]<class Number>() {
    const auto* terms = reinterpret_cast<const RescaleTerms<Number>*>(parameters.raw_data());
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = Apply(terms[i / run % channels], values[i], others != nullptr ? others[i] : 0);
    }
  });
  CastElements(values.data(), DataType::kI64, outputs[0].raw_data(), type, x.size());
}

std::string RescaledProduct::Attributes() const {
  return fmt::format("{} rescale=({})", product.Attributes(), rescale.Attributes());
}

std::vector<Fact> RescaledProduct::Infer(Facts inputs) const {
  RequireInputCount(inputs, kParameters + 1, kOther + 1);
  const std::vector<Fact> sums = product.Infer(inputs.first(kParameters));
  std::vector<const Fact*> operands(inputs.begin() + kParameters - 1, inputs.end());
  operands.front() = &sums.front();
  return rescale.Infer(operands);
}

std::vector<Value*> RescaledProduct::Decompose(Builder& builder,
                                               std::span<Value* const> inputs) const {
  std::vector<Value*> operands(inputs.begin() + kParameters - 1, inputs.end());
  operands.front() = builder.Add(product, {inputs.begin(), inputs.begin() + kParameters});
  return {builder.Add(rescale, std::move(operands))};
}

}  // namespace ridgeline
