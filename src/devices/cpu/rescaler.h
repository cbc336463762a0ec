#pragma once

#include <cstdint>
#include <vector>

#include "devices/cpu/machine.h"
#include "devices/cpu/simd/integer.h"
#include "ops/rescale.h"

namespace ridgeline::cpu {

// A Rescale with its parameters, ready for blocks whose columns are channels.
class Rescaler {
 public:
  // Blocks have elements of `x_type`, or int64. `other_type` is undefined if there is no other.
  Rescaler(const Machine& machine, Rescale op, const Tensor& parameters, DataType x_type,
           DataType other_type);

  bool uniform() const { return parameters_.shape()[0] == 1; }

  // The block's corner in each operand. `other` and `out` share a row stride.
  struct Operands {
    DataType x_type;
    const std::byte* x;
    int64_t x_stride;
    const std::byte* other;
    std::byte* out;
    int64_t stride;
  };

  // The operands of a block that starts `offset` elements into `other` and `out`.
  Operands At(DataType x_type, const void* x, int64_t x_stride, const std::byte* other,
              std::byte* out, int64_t stride, int64_t offset) const;

  void Run(const Operands& at, int64_t rows, int64_t first_channel, int64_t columns) const;

 private:
  bool FillColumn(int64_t column, RescaleKind& kind);
  void RunPlain(const Operands& at, int64_t rows, int64_t first_channel, int64_t columns) const;

  Rescale op_;
  Tensor parameters_;
  DataType x_type_;
  DataType other_type_;
  int64_t table_stride_;
  std::vector<int32_t> table_;
  IntegerKernels::Rescaler fast_ = nullptr;  // Null if the parameters do not fit its words.
};

}  // namespace ridgeline::cpu
