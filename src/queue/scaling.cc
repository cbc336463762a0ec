#include "queue/scaling.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <unordered_map>

#include "base/type_dispatch.h"
#include "ops/quantize.h"
#include "ops/views.h"

namespace ridgeline {
namespace {

using Convertible = NumberTypes::With<Float16, BFloat16>;

void RequireValid(DataType type, Scaling scaling, const void* integers, size_t count) {
  RIDGELINE_REQUIRE(Convertible::Contains(type), "there is no conversion for type {}",
                    static_cast<int>(type));
  RIDGELINE_REQUIRE(std::isfinite(scaling.scale) && scaling.scale != 0, "a scale cannot be {}",
                    scaling.scale);
  RIDGELINE_REQUIRE(integers != nullptr || count == 0, "the buffer is null");
}

// As QuantizeLinear, the quotient is a float32.
template <class T>
T Convert(float value, Scaling scaling, size_t& misfits) {
  const float scaled = value / scaling.scale;
  if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    // Wide enough for every integer of 64 bits plus a zero point.
    using Wide = std::conditional_t<sizeof(T) < 8, double, long double>;
    const Wide exact =
        (std::isnan(scaled) ? 0 : std::rint(scaled)) + static_cast<Wide>(scaling.zero_point);
    const Wide clamped = std::clamp<Wide>(exact, Limits::min(), Limits::max());
    misfits += clamped != exact || std::isnan(scaled) ? 1 : 0;
    return static_cast<T>(clamped);
  } else {
    const T result(scaled + static_cast<float>(scaling.zero_point));
    misfits += std::isinf(static_cast<float>(result)) && !std::isinf(value) ? 1 : 0;
    return result;
  }
}

const Value* BeneathViews(const Value* value) {
  while (value->MadeBy<ViewOp>() != nullptr) value = value->producer->inputs[0];
  return value;
}

std::optional<Scaling> ScalingOf(const Node& node) {
  const auto scale = BeneathViews(node.inputs[Quantize::kScale])->fact.KnownScalar();
  const auto zero_point = BeneathViews(node.inputs[Quantize::kZeroPoint])->fact.KnownScalar();
  if (!scale || !zero_point) return std::nullopt;
  return Scaling{static_cast<float>(*scale), static_cast<int64_t>(*zero_point)};
}

}  // namespace

size_t QuantizeValues(std::span<const float> values, DataType type, Scaling scaling, void* result) {
  RequireValid(type, scaling, result, values.size());
  return Dispatch(Convertible(), type, [&]<class T>() {
    size_t misfits = 0;
    for (size_t i = 0; i < values.size(); ++i) {
      const T converted = Convert<T>(values[i], scaling, misfits);
      std::memcpy(static_cast<std::byte*>(result) + i * sizeof(T), &converted, sizeof(T));
    }
    return misfits;
  });
}

void DequantizeValues(const void* values, DataType type, Scaling scaling, std::span<float> result) {
  RequireValid(type, scaling, values, result.size());
  Dispatch(Convertible(), type, [&]<class T>() {
    using Wide = std::conditional_t<!std::is_integral_v<T>, float,
                                    std::conditional_t<sizeof(T) < 8, double, long double>>;
    for (size_t i = 0; i < result.size(); ++i) {
      T value;
      std::memcpy(&value, static_cast<const std::byte*>(values) + i * sizeof(T), sizeof(T));
      const Wide centered = static_cast<Wide>(value) - static_cast<Wide>(scaling.zero_point);
      result[i] = static_cast<float>(centered) * scaling.scale;
    }
  });
}

void queue::FindScalings(const Model& model, QueueModelInfo& info) {
  std::unordered_map<const Value*, const Node*> dequantizers;
  for (const Node& node : model.graph.nodes()) {
    if (node.op->As<Dequantize>() != nullptr)
      dequantizers.emplace(BeneathViews(node.inputs[0]), &node);
  }
  for (const Value* input : model.graph.inputs()) {
    const auto found = dequantizers.find(input);
    info.input_scalings.push_back(found != dequantizers.end() ? ScalingOf(*found->second)
                                                              : Scaling());
  }
  for (const Value* output : model.graph.outputs()) {
    const Value* made = BeneathViews(output);
    info.output_scalings.push_back(made->MadeBy<Quantize>() != nullptr ? ScalingOf(*made->producer)
                                                                       : Scaling());
  }
}

}  // namespace ridgeline
