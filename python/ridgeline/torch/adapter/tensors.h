// Making, viewing and resizing the device's tensors.
#pragma once

#include <ATen/core/Tensor.h>

#include "ridgeline/eager.h"

namespace ridgeline::adapter {

at::Tensor NewTensor(c10::IntArrayRef sizes, c10::IntArrayRef strides, at::ScalarType type,
                     c10::Device device);

void ResizeStorage(const c10::Storage& storage, size_t bytes);

// A tensor as Ridgeline sees it, for as long as both live. A complex one has one more axis.
class TensorView {
 public:
  // With `as_bits`, any type counts as unsigned integers.
  explicit TensorView(const at::TensorBase& tensor, bool as_bits = false);

  EagerTensor get() const { return {type_, shape_, strides_, data_, on_host_}; }

 private:
  DataType type_;
  c10::DimVector shape_;
  c10::DimVector strides_;
  std::byte* data_;
  bool on_host_;
};

// kUndefined if Ridgeline lacks it. Of a complex type, that of its parts.
DataType ToDataType(at::ScalarType type);

}  // namespace ridgeline::adapter
