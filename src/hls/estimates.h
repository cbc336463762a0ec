// Rules of thumb for UltraScale+ parts. None has been checked against synthesis.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/arithmetic.h"
#include "ridgeline/data_type.h"

namespace ridgeline::hls {

inline constexpr int64_t kLoopCycles = 8;      // To fill and drain a pipelined loop.
inline constexpr int64_t kFloatSumCycles = 4;  // Between two additions to one float.
inline constexpr int64_t kFloatAddDsps = 2;
inline constexpr int64_t kFloatMultiplyDsps = 3;
inline constexpr int64_t kFloatFunctionDsps = 10;

// A shallow memory is made of logic instead.
inline int64_t BlockRams(int64_t depth, int64_t width, DataType type) {
  if (depth <= 64) return 0;
  const int64_t bits = width * 8 * static_cast<int64_t>(SizeOf(type));
  int64_t fewest = INT64_MAX;
  for (int64_t rows = 512, columns = 72; columns > 0; rows *= 2, columns /= 2) {
    fewest = std::min(fewest, CeilDivide(depth, rows) * CeilDivide(bits, columns));
  }
  return fewest;
}

inline int64_t UltraRams(int64_t depth, int64_t width, DataType type) {
  return CeilDivide(depth, 4096) * CeilDivide(width * 8 * static_cast<int64_t>(SizeOf(type)), 72);
}

}  // namespace ridgeline::hls
