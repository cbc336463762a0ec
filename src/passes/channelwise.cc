#include "passes/channelwise.h"

#include <algorithm>
#include <cmath>

#include "ops/block_function.h"

namespace ridgeline {

std::optional<Channelwise> Channelwise::Of(const Value* constant, const Value* x) {
  const Tensor& tensor = constant->fact.constant;
  if (!tensor.defined() || tensor.size() == 0) return std::nullopt;
  const size_t rank = x->fact.shape ? x->fact.rank() : 0;
  if (tensor.rank() > rank) return std::nullopt;
  Channelwise result;
  if (tensor.size() > 1) {
    const auto axis = std::ranges::find(tensor.shape(), tensor.size());
    result.axis = axis - tensor.shape().end();
    if (result.axis == 0 || x->fact.dims().end()[result.axis] != tensor.size()) return std::nullopt;
  }
  result.values = Converted(tensor, DataType::kF64).ToVector<double>();
  const auto is_finite = [](double value) { return std::isfinite(value); };
  return std::ranges::all_of(result.values, is_finite) ? std::optional(result) : std::nullopt;
}

Channelwise Combined(const Channelwise& a, const Channelwise& b,
                     const std::function<double(double, double)>& function) {
  Channelwise result = a.uniform() ? b : a;
  for (size_t i = 0; i < result.values.size(); ++i) result.values[i] = function(a[i], b[i]);
  return result;
}

}  // namespace ridgeline
