#include "ops/range.h"

#include <algorithm>
#include <cmath>

#include "base/type_dispatch.h"
#include "ops/parameters.h"

namespace ridgeline {
namespace {

using RangeTypes = TypeList<int16_t, int32_t, int64_t, float, double>;

std::optional<Dim> IntegerOf(const Fact& input) {
  if (input.contents) return input.contents->front();
  if (!input.is_constant()) return std::nullopt;
  if (input.type == DataType::kI64) return input.constant.ToVector<int64_t>().front();
  return static_cast<int64_t>(*input.KnownScalar());
}

Fact IntegerRange(Facts inputs) {
  const DataType type = inputs[0]->type;
  const std::optional<Dim> start = IntegerOf(*inputs[0]);
  const std::optional<Dim> limit = IntegerOf(*inputs[1]);
  const std::optional<Dim> delta = IntegerOf(*inputs[2]);
  if (!start || !limit || !delta || !delta->known()) return {type, UnknownDims(1)};
  RIDGELINE_REQUIRE(delta->value() != 0, "a range's delta is 0");
  const bool rises = delta->value() > 0;
  const Dim distance = Max(rises ? *limit - *start : *start - *limit, 0);
  const Dim pace = rises ? *delta : 0 - *delta;
  Fact result{type, Dims{DivideUp(distance, pace)}};
  if (type != DataType::kI16 && TracksContents(result.shape)) {
    Dims& contents = result.contents.emplace();
    for (int64_t i = 0; i < result.dims()[0].value(); ++i) contents.push_back(*start + *delta * i);
  }
  return result;
}

Fact FloatRange(Facts inputs) {
  const std::optional<double> start = inputs[0]->KnownScalar();
  const std::optional<double> limit = inputs[1]->KnownScalar();
  const std::optional<double> delta = inputs[2]->KnownScalar();
  if (!start || !limit || !delta) return {inputs[0]->type, UnknownDims(1)};
  const double length = std::ceil((*limit - *start) / *delta);
  RIDGELINE_REQUIRE(*delta != 0 && length < 0x1p62, "the range from {} to {} by {} has no end",
                    *start, *limit, *delta);
  return {inputs[0]->type, Dims{static_cast<int64_t>(std::max(length, 0.0))}};
}

}  // namespace

std::vector<Fact> Range::Infer(Facts inputs) const {
  RequireInputCount(inputs, 3, 3);
  const DataType type = inputs[0]->type;
  RIDGELINE_REQUIRE(RangeTypes::Contains(type), "a range cannot be {}", NameOf(type));
  for (const Fact* input : inputs) {
    RequireType(*input, type, "each of start, limit and delta");
    RequireOneElement(*input, "each of start, limit and delta");
  }
  return {IsFloat(type) ? FloatRange(inputs) : IntegerRange(inputs)};
}

void Range::Compute(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  Dispatch(RangeTypes(), outputs[0].type(), [&]<class T>() {
    using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
    const Wide start = *inputs[0].data<T>();
    const Wide delta = *inputs[2].data<T>();
    T* out = outputs[0].data<T>();
    const int64_t length = outputs[0].size();
    for (int64_t i = 0; i < length; ++i)
      out[i] = static_cast<T>(start + static_cast<Wide>(i) * delta);
  });
}

}  // namespace ridgeline
