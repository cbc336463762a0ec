// Moving tensors between the host and devices.
#include "base/check.h"
#include "ridgeline/device_memory.h"
#include "ridgeline/tensor.h"

namespace ridgeline {
namespace {

// With the same strides, and so with any gaps between its elements.
Tensor Downloaded(const Tensor& tensor, Allocator& allocator) {
  if (tensor.size() == 0) return {tensor.type(), tensor.shape(), allocator};
  int64_t first = 0;
  int64_t last = 0;
  for (size_t axis = 0; axis < tensor.rank(); ++axis) {
    const int64_t reach = (tensor.shape()[axis] - 1) * tensor.strides()[axis];
    (reach < 0 ? first : last) += reach;
  }
  const Tensor span(tensor.type(), {last - first + 1}, allocator);
  tensor.memory()->Download(tensor.View({}, {}, first).raw_data(), span.raw_data(),
                            span.layout().bytes());
  return span.View(tensor.shape(), tensor.strides(), -first);
}

}  // namespace

Tensor Tensor::To(DeviceMemory* memory, Allocator& host) const {
  if (memory == memory_ || !defined()) return *this;
  RIDGELINE_REQUIRE(SizeOf(type()) > 0, "a sequence cannot leave the host");
  if (memory == nullptr) return Downloaded(*this, host);
  const Tensor dense = To(nullptr, host).Contiguous();
  Tensor copy(type(), shape(), *memory);
  if (size() > 0) memory->Upload(dense.raw_data(), copy.raw_data(), copy.layout().bytes());
  return copy;
}

}  // namespace ridgeline
