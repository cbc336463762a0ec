// Arithmetic on the views that a framework hands in.
#pragma once

#include <algorithm>

#include "ridgeline/eager.h"
#include "ridgeline/tensor.h"
#include "runtime/inline_vector.h"

namespace ridgeline::eager {

using Key = runtime::InlineVector<int64_t, 128>;

inline void AppendLayout(const EagerTensor& tensor, Key& key) {
  key.push_back(std::ssize(tensor.shape));
  for (const int64_t size : tensor.shape) key.push_back(size);
  for (const int64_t stride : tensor.strides) key.push_back(stride);
}

inline Layout LayoutOf(const EagerTensor& tensor) {
  return {tensor.type,
          {tensor.shape.begin(), tensor.shape.end()},
          {tensor.strides.begin(), tensor.strides.end()}};
}

inline EagerTensor ViewOf(const Layout& layout, std::byte* data, bool on_host = false) {
  return {layout.type, layout.shape, layout.strides, data, on_host};
}

// From the first element to just past the last. 0 if there are none.
inline size_t SpanBytes(const EagerTensor& tensor) {
  int64_t last = 0;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.shape[axis] == 0) return 0;
    last += (tensor.shape[axis] - 1) * tensor.strides[axis];
  }
  return (last + 1) * SizeOf(tensor.type);
}

inline bool MayOverlap(const EagerTensor& a, const EagerTensor& b) {
  const auto start = [](const EagerTensor& x) { return reinterpret_cast<uintptr_t>(x.data); };
  return start(a) < start(b) + SpanBytes(b) && start(b) < start(a) + SpanBytes(a);
}

// Whether their elements lie alike. The stride of an axis of size 1 is ignored.
inline bool LieAlike(const EagerTensor& a, const EagerTensor& b) {
  if (a.type != b.type || !std::ranges::equal(a.shape, b.shape)) return false;
  for (size_t axis = 0; axis < a.shape.size(); ++axis) {
    if (a.shape[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

}  // namespace ridgeline::eager
