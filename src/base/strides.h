// Arithmetic on strided layouts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ridgeline/tensor.h"

namespace ridgeline {

// A list of axes. As a memory order, it runs from the outermost axis to the innermost.
using Axes = std::vector<int64_t>;

// 0, 1, ..., rank - 1.
Axes RowMajorOrder(size_t rank);

// Row-major, but with `axis` innermost. With axis 1 this is channels-last.
Axes OrderWithInnermost(size_t rank, int64_t axis);

// The axes by falling stride. Axes of size 1 or stride 0 keep their place.
Axes MemoryOrder(const Layout& layout);

// The strides of a dense array whose axes lie in `order`.
Strides DenseStrides(const Shape& shape, const Axes& order);

bool IsDenseIn(const Layout& layout, const Axes& order);

// The strides that read `layout` as if broadcast to `shape`, by NumPy's rule.
Strides BroadcastStrides(const Layout& layout, const Shape& shape);

// The one stride that steps through `axes` as if they were flattened into one, if there is one.
// It is 0 where they hold a single element.
std::optional<int64_t> MergedStride(const Shape& shape, const Strides& strides,
                                    std::span<const int64_t> axes);

// result[i] = values[order[i]].
template <class T>
std::vector<T> Permute(const std::vector<T>& values, std::span<const int64_t> order) {
  std::vector<T> result;
  result.reserve(order.size());
  for (const int64_t axis : order) result.push_back(values[axis]);
  return result;
}

// The offset of the element that comes `index`-th in row-major order.
inline int64_t OffsetOf(int64_t index, std::span<const int64_t> shape,
                        std::span<const int64_t> strides) {
  int64_t offset = 0;
  for (size_t axis = shape.size(); axis-- > 0 && index > 0;) {
    offset += index % shape[axis] * strides[axis];
    index /= shape[axis];
  }
  return offset;
}

// Nested loops that walk several operands in step.
struct LoopNest {
  Shape sizes;                   // Outermost loop first.
  std::vector<Strides> strides;  // strides[operand][loop].

  // Loops over `shape` in `order`, without the axes of size 1, and with neighbours merged where
  // every operand allows. Outer loops of size 1 are added until there are `min_loops`.
  static LoopNest Merge(const Shape& shape, const std::vector<Strides>& strides, const Axes& order,
                        size_t min_loops);
};

// The least and the greatest offset of an element, for a layout that has some.
std::pair<int64_t, int64_t> Reach(const Layout& layout);

}  // namespace ridgeline
