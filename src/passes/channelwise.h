// Constants that vary along at most one axis.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "graph/graph.h"

namespace ridgeline {

struct Channelwise {
  // For a constant that broadcasts against `x` without enlarging it.
  static std::optional<Channelwise> Of(const Value* constant, const Value* x);

  bool uniform() const { return values.size() == 1; }
  double operator[](size_t channel) const { return values[uniform() ? 0 : channel]; }
  // Whether the two can be combined.
  bool Matches(const Channelwise& other) const {
    return uniform() || other.uniform() ||
           (axis == other.axis && values.size() == other.values.size());
  }

  bool operator==(const Channelwise&) const = default;

  std::vector<double> values = {0};
  int64_t axis = 0;  // From the end, and so negative, unless it is uniform.
};

// function(a[c], b[c]) for each channel c. The two must match.
Channelwise Combined(const Channelwise& a, const Channelwise& b,
                     const std::function<double(double, double)>& function);

inline Channelwise operator*(const Channelwise& a, const Channelwise& b) {
  return Combined(a, b, std::multiplies());
}
inline Channelwise operator/(const Channelwise& a, const Channelwise& b) {
  return Combined(a, b, std::divides());
}
inline Channelwise operator+(const Channelwise& a, const Channelwise& b) {
  return Combined(a, b, std::plus());
}

}  // namespace ridgeline
