// The views that keep the elements' row-major order.
#include <algorithm>
#include <cstdlib>

#include "base/check.h"
#include "ops/parameters.h"
#include "ops/views.h"

namespace ridgeline {
namespace {

// Neighbouring source axes and neighbouring target axes that hold the same elements.
struct AxisGroup {
  Axes source;
  Axes target;
};

// The smallest groups that a reshape merges or splits, without source axes of size 1. The shapes
// have the same number of elements, which is not 0.
std::vector<AxisGroup> GroupAxes(const Shape& source, const Shape& target) {
  std::vector<AxisGroup> groups;
  int64_t source_count = 1;
  int64_t target_count = 1;
  int64_t next_target = 0;
  for (int64_t axis = 0; axis < std::ssize(source); ++axis) {
    if (source[axis] == 1) continue;
    if (source_count == target_count) groups.emplace_back();
    groups.back().source.push_back(axis);
    source_count *= source[axis];
    while (target_count < source_count) {
      groups.back().target.push_back(next_target);
      target_count *= target[next_target++];
    }
  }
  return groups;
}

// The smallest step that is not 0, or 0 if the axes are all broadcast.
int64_t SmallestStride(const Strides& strides, const Axes& axes) {
  int64_t smallest = 0;
  for (const int64_t axis : axes) {
    const int64_t stride = std::abs(strides[axis]);
    if (stride != 0 && (smallest == 0 || stride < smallest)) smallest = stride;
  }
  return smallest;
}

// The fact about the elements of `x` in another shape.
std::vector<Fact> Reshaped(const Fact& x, std::optional<Dims> shape) {
  RIDGELINE_REQUIRE(!shape || shape->size() <= kMaxRank, "the result has {} axes; the limit is {}",
                    shape->size(), kMaxRank);
  std::vector<Fact> result(1);
  result[0].type = x.type;
  if (x.contents && TracksContents(shape)) result[0].contents = x.contents;
  result[0].shape = std::move(shape);
  return result;
}

// Whether a tensor with these sizes is proven empty in any run where `size` is 0.
bool IsEmptyWithout(const Dims& dims, const Dim& size) {
  if (std::find(dims.begin(), dims.end(), size) != dims.end()) return true;
  const Dim count = Product(dims);
  if (FloorDivide(count, size) * size == count) return true;
  const std::optional<Dim::SymbolId> symbol = size.AsSymbol();
  if (!symbol) return false;
  try {
    // This sees through a broadcast or a clamp of the size.
    return count.Substitute([&](Dim::SymbolId other) {
      return other == *symbol ? Dim(0) : Dim::Unknown();
    }) == 0;
  } catch (const InvalidError&) {
    return false;  // The sizes divide by it.
  }
}

// The size of result axis `axis`, given its entry in the target, which is not the integer -1.
Dim TargetSize(const Fact& x, const Dim& entry, size_t axis, bool allow_zero) {
  if (entry.known()) {
    RIDGELINE_REQUIRE(entry.value() >= 0, "the target shape has size {}", entry.value());
    if (entry.value() != 0 || allow_zero) return entry;
    if (!x.shape) return Dim::Unknown();
    RIDGELINE_REQUIRE(axis < x.rank(), "the target shape copies axis {} of {}", axis, x.ToString());
    return x.dims()[axis];
  }
  if (!entry.IsNonNegative()) return Dim::Unknown();
  const bool literal =
      allow_zero || (x.shape && (axis >= x.rank() || IsEmptyWithout(x.dims(), entry)));
  return literal ? entry : Dim::Unknown();
}

Dim ProductWithoutZeros(const Dims& dims) {
  Dim product = 1;
  for (const Dim& size : dims) {
    if (size != 0) product = product * size;
  }
  return product;
}

// What -1 stands for, where `others` is the result's shape with a 1 in its place.
Dim RemainingSize(const Dims& source, const Dims& others) {
  const Dim rest = Product(others);
  if (rest == 0) return RemainingSize({ProductWithoutZeros(source)}, {ProductWithoutZeros(others)});
  const Dim count = Product(source);
  const Dim size = FloorDivide(count, rest);
  // A formula that still divides by a symbol would fail on an empty tensor.
  return rest.known() || size * rest == count ? size : Dim::Unknown();
}

Dims ResolveTarget(const Fact& x, const Dims& target, bool allow_zero) {
  Dims shape(target.size(), 1);
  std::optional<size_t> open_axis;
  for (size_t axis = 0; axis < target.size(); ++axis) {
    if (target[axis] == -1) {
      RIDGELINE_REQUIRE(!open_axis, "the target shape {} has more than one -1", ToString(target));
      open_axis = axis;
    } else {
      shape[axis] = TargetSize(x, target[axis], axis, allow_zero);
    }
  }
  if (open_axis) shape[*open_axis] = x.shape ? RemainingSize(x.dims(), shape) : Dim::Unknown();
  RIDGELINE_REQUIRE(!x.shape || !Conflict(Product(x.dims()), Product(shape)),
                    "cannot reshape {} to {}", ToString(x.dims()), ToString(target));
  return shape;
}

std::optional<Dims> WithoutUnitAxes(const Fact& x) {
  const std::optional<Shape> known = x.KnownShape();
  if (!known) return std::nullopt;
  Dims shape(known->begin(), known->end());
  std::erase(shape, Dim(1));
  return shape;
}

}  // namespace

std::optional<View> OrderKeepingView::MakeView(const Layout& source, Facts /*inputs*/,
                                               const Shape& shape) const {
  View view{RowMajorStrides(shape)};
  if (source.size() == 0 || source.IsRowMajor()) return view;
  for (const AxisGroup& group : GroupAxes(source.shape, shape)) {
    std::optional<int64_t> stride = MergedStride(source.shape, source.strides, group.source);
    if (!stride) return std::nullopt;
    for (auto axis = group.target.rbegin(); axis != group.target.rend(); ++axis) {
      view.strides[*axis] = *stride;
      *stride *= shape[*axis];
    }
  }
  return view;
}

Axes OrderKeepingView::CopyOrder(const Layout& source, const Shape& shape) const {
  if (source.size() == 0) return RowMajorOrder(source.rank());
  const std::vector<AxisGroup> groups = GroupAxes(source.shape, shape);
  // One axis for each group. MemoryOrder only asks whether a size is above 1.
  Layout merged{source.type, Shape(groups.size(), 2), {}};
  for (const AxisGroup& group : groups) {
    // A short axis, as of the pixels that SpaceToDepth moves to the channels, is no reason to pull
    // a group inside the last: the copy would read a few elements from each cache line.
    Axes axes = group.source;
    if (&group != &groups.back())
      std::erase_if(axes, [&](int64_t axis) { return source.shape[axis] <= 2; });
    merged.strides.push_back(SmallestStride(source.strides, axes.empty() ? group.source : axes));
  }
  Axes order = RowMajorOrder(source.rank());
  std::erase_if(order, [&](int64_t axis) { return source.shape[axis] != 1; });
  for (const int64_t group : MemoryOrder(merged)) {
    order.insert(order.end(), groups[group].source.begin(), groups[group].source.end());
  }
  return order;
}

std::vector<Fact> Reshape::Infer(Facts inputs) const {
  RequireInputCount(inputs, 2, 2);
  const Fact& x = *inputs[0];
  const Fact& target = *inputs[1];
  const std::optional<size_t> rank = ListLength(target, "the target shape");
  if (target.contents) return Reshaped(x, ResolveTarget(x, *target.contents, allow_zero));
  if (!rank) return Reshaped(x, std::nullopt);
  if (*rank == 1 && x.shape) return Reshaped(x, Dims{Product(x.dims())});
  return Reshaped(x, *rank == 0 ? ResolveTarget(x, {}, allow_zero) : UnknownDims(*rank));
}

std::vector<Fact> Squeeze::Infer(Facts inputs) const {
  RequireInputCount(inputs, 1, 2);
  const Fact& x = *inputs[0];
  if (inputs.size() == 1) return Reshaped(x, WithoutUnitAxes(x));
  const std::optional<size_t> count = ListLength(*inputs[1], "the axes");
  if (!count || !x.shape) return Reshaped(x, std::nullopt);
  RIDGELINE_REQUIRE(*count <= x.rank(), "cannot drop {} axes of {}", *count, x.ToString());
  std::optional<Axes> given = inputs[1]->KnownIntegers();
  if (!given) return Reshaped(x, UnknownDims(x.rank() - *count));
  Axes axes = NormalizeAxes(std::move(*given), x.rank());
  std::sort(axes.rbegin(), axes.rend());
  Dims shape = x.dims();
  for (const int64_t axis : axes) {
    RIDGELINE_REQUIRE(!Conflict(shape[axis], 1), "cannot drop axis {} of {}: its size is not 1",
                      axis, x.ToString());
    shape.erase(shape.begin() + axis);
  }
  return Reshaped(x, std::move(shape));
}

std::vector<Fact> Unsqueeze::Infer(Facts inputs) const {
  RequireInputCount(inputs, 2, 2);
  const Fact& x = *inputs[0];
  const std::optional<size_t> count = ListLength(*inputs[1], "the axes");
  if (!count || !x.shape) return Reshaped(x, std::nullopt);
  const size_t rank = x.rank() + *count;
  std::optional<Axes> given = inputs[1]->KnownIntegers();
  if (!given) return Reshaped(x, UnknownDims(rank));
  Axes axes = NormalizeAxes(std::move(*given), rank);
  std::sort(axes.begin(), axes.end());
  Dims shape = x.dims();
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return Reshaped(x, std::move(shape));
}

}  // namespace ridgeline
