#include "queue/value_checks.h"

#include <algorithm>
#include <cmath>

#include "base/check.h"

namespace ridgeline::queue {
namespace {

// In runs of a fixed length, which the compiler vectorises.
template <class T, class Test>
bool Any(std::span<const std::byte> bytes, Test test) {
  constexpr size_t kRun = 64;
  const auto* values = reinterpret_cast<const T*>(bytes.data());
  const size_t count = bytes.size() / sizeof(T);
  int found = 0;
  size_t i = 0;
  for (; i + kRun <= count; i += kRun) {
#pragma GCC unroll 4
    for (size_t lane = 0; lane < kRun; ++lane) found |= test(values[i + lane]) ? -1 : 0;
  }
  return found != 0 || std::any_of(values + i, values + count, test);
}

template <class Bits, Bits kExponent>
bool HasFullExponent(std::span<const std::byte> values) {
  return Any<Bits>(values, [](Bits bits) { return (bits & kExponent) == kExponent; });
}

bool HasNonFinite(DataType type, std::span<const std::byte> values) {
  type = PartTypeOf(type);
  if (type == DataType::kF32) return HasFullExponent<uint32_t, 0x7f800000>(values);
  if (type == DataType::kF64) return HasFullExponent<uint64_t, 0x7ff0000000000000>(values);
  if (type == DataType::kF16) return HasFullExponent<uint16_t, 0x7c00>(values);
  return type == DataType::kBF16 && HasFullExponent<uint16_t, 0x7f80>(values);
}

}  // namespace

ValueCheck::ValueCheck(const ModelInfo& model, const TensorInfo& tensor, bool is_output)
    : type_(tensor.type),
      is_output_(is_output),
      not_finite_(Printable(fmt::format("output '{}' is not finite", tensor.name))),
      saturated_(Printable(
          fmt::format("{} '{}' is saturated", is_output ? "output" : "input", tensor.name))) {
  const auto found = model.fixed_point.find(tensor.name);
  if (found == model.fixed_point.end() || found->second.axis || type_ != DataType::kF32) return;
  const FixedPointFormat& format = found->second;
  const double unit = 1 / std::ldexp(format.scale.at(0), format.radix.at(0));
  const double end = std::ldexp(1, format.bits - (format.is_signed ? 1 : 0));
  const double margin = is_output ? -0.5 : 0.5;
  const double least = format.is_signed ? -end - margin : -0.5;
  range_.emplace(least * unit, (end - 1 + margin) * unit);
}

const std::string* ValueCheck::Problem(std::span<const std::byte> values) const {
  if (is_output_ && HasNonFinite(type_, values)) return &not_finite_;
  if (!range_) return nullptr;
  const auto is_outside = [least = range_->first, most = range_->second](float value) {
    return !(value >= least) | !(value <= most);
  };
  return Any<float>(values, is_outside) ? &saturated_ : nullptr;
}

}  // namespace ridgeline::queue
