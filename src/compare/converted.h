#pragma once

#include "ops/block_function.h"
#include "ridgeline/tensor.h"

namespace ridgeline::compare {

// The same values, row-major and of type `type`. It copies only if it must.
inline Tensor Converted(const Tensor& tensor, DataType type) {
  Tensor dense = tensor.Contiguous();
  if (dense.type() == type) return dense;
  Tensor converted(type, dense.shape());
  CastElements(dense.raw_data(), dense.type(), converted.raw_data(), type, dense.size());
  return converted;
}

}  // namespace ridgeline::compare
