#include "base/strides.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace ridgeline {

Axes RowMajorOrder(size_t rank) {
  Axes order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Axes OrderWithInnermost(size_t rank, int64_t axis) {
  Axes order = RowMajorOrder(rank);
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  return order;
}

Axes MemoryOrder(const Layout& layout) {
  Axes order = RowMajorOrder(layout.rank());
  const auto moves = [&](size_t axis) {
    return layout.shape[axis] > 1 && layout.strides[axis] != 0;
  };
  const auto stride = [&](size_t place) { return std::abs(layout.strides[order[place]]); };
  for (size_t outer = 0; outer < order.size(); ++outer) {
    for (size_t inner = outer + 1; moves(outer) && inner < order.size(); ++inner) {
      if (moves(inner) && stride(inner) > stride(outer)) std::swap(order[outer], order[inner]);
    }
  }
  return order;
}

Strides DenseStrides(const Shape& shape, const Axes& order) {
  Strides strides(shape.size());
  int64_t stride = 1;
  for (size_t place = order.size(); place-- > 0;) {
    strides[order[place]] = stride;
    stride *= std::max<int64_t>(shape[order[place]], 1);
  }
  return strides;
}

bool IsDenseIn(const Layout& layout, const Axes& order) {
  return layout.size() <= 1 || MergedStride(layout.shape, layout.strides, order) == 1;
}

Strides BroadcastStrides(const Layout& layout, const Shape& shape) {
  Strides strides(shape.size(), 0);
  const size_t added = shape.size() - layout.rank();
  for (size_t axis = 0; axis < layout.rank(); ++axis) {
    if (layout.shape[axis] != 1) strides[added + axis] = layout.strides[axis];
  }
  return strides;
}

std::optional<int64_t> MergedStride(const Shape& shape, const Strides& strides,
                                    std::span<const int64_t> axes) {
  int64_t stride = 0;
  int64_t count = 1;
  for (size_t place = axes.size(); place-- > 0;) {
    const int64_t axis = axes[place];
    if (shape[axis] == 1) continue;
    if (count == 1) stride = strides[axis];
    if (strides[axis] != stride * count) return std::nullopt;
    count *= shape[axis];
  }
  return stride;
}

LoopNest LoopNest::Merge(const Shape& shape, const std::vector<Strides>& strides, const Axes& order,
                         size_t min_loops) {
  LoopNest nest{{}, std::vector<Strides>(strides.size())};
  nest.sizes.reserve(std::max(order.size(), min_loops));
  for (Strides& operand : nest.strides) operand.reserve(nest.sizes.capacity());
  for (const int64_t axis : order) {
    if (shape[axis] == 1) continue;
    bool merges = !nest.sizes.empty();
    for (size_t operand = 0; merges && operand < strides.size(); ++operand) {
      merges = nest.strides[operand].back() == strides[operand][axis] * shape[axis];
    }
    if (!merges) nest.sizes.push_back(1);
    nest.sizes.back() *= shape[axis];
    for (size_t operand = 0; operand < strides.size(); ++operand) {
      nest.strides[operand].resize(nest.sizes.size());
      nest.strides[operand].back() = strides[operand][axis];
    }
  }
  const size_t missing = min_loops - std::min(min_loops, nest.sizes.size());
  nest.sizes.insert(nest.sizes.begin(), missing, 1);
  for (Strides& operand : nest.strides) operand.insert(operand.begin(), missing, 0);
  return nest;
}

std::pair<int64_t, int64_t> Reach(const Layout& layout) {
  std::pair<int64_t, int64_t> ends;
  for (size_t axis = 0; axis < layout.shape.size(); ++axis) {
    const int64_t reach = (layout.shape[axis] - 1) * layout.strides[axis];
    (reach < 0 ? ends.first : ends.second) += reach;
  }
  return ends;
}

}  // namespace ridgeline
