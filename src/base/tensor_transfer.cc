// Moving tensors between the host and devices.
#include "base/check.h"
#include "base/strides.h"
#include "ridgeline/device_memory.h"
#include "ridgeline/tensor.h"

namespace ridgeline {
namespace {

// With the same strides, and so with any gaps between its elements.
Tensor Downloaded(const Tensor& tensor, Allocator& allocator) {
  if (tensor.size() == 0) return {tensor.type(), tensor.shape(), allocator};
  const auto [first, last] = Reach(tensor.layout());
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
