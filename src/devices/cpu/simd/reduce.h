// The innermost loops of reductions.
#pragma once

#include <cstdint>

namespace ridgeline::cpu {

// The last two give the int64 index of the first extreme, or of the first NaN.
enum class Reduction : uint8_t { kSum, kMean, kMax, kMin, kArgMax, kArgMin };

// Each reduces a matrix with dense rows, which is not empty, to consecutive results.
struct ReduceKernels {
  void (*each_row)(const void* in, int64_t rows, int64_t columns, void* out);
  // An index must fit in 31 bits.
  void (*each_column)(const void* in, int64_t row_stride, int64_t rows, int64_t columns, void* out);
};

}  // namespace ridgeline::cpu
