#include "devices/cpu/contraction_shape.h"

#include <utility>

namespace ridgeline::cpu {

void ContractionShape::MergeRows() {
  LoopNest rows = LoopNest::Merge(row_sizes, {row_strides}, RowMajorOrder(row_sizes.size()), 1);
  row_sizes = std::move(rows.sizes);
  row_strides = std::move(rows.strides[0]);
}

ContractionShape DescribeProducts(const Layout& a, const Shape& b_shape, const Shape& shape) {
  Shape a_shape = shape;
  a_shape.back() = a.shape.back();
  ContractionShape result{.row_sizes = {shape.begin(), shape.end() - 1},
                          .row_strides = BroadcastStrides(a, a_shape),
                          .segment_offsets = {0},
                          .segment_length = a.shape.back(),
                          .columns = shape.back(),
                          .output_stride = shape.back()};
  result.row_strides.pop_back();
  const Layout b_matrices = Layout::RowMajor(a.type, {b_shape.begin(), b_shape.end() - 2});
  if (b_matrices.size() == 1) {
    result.products = {{}};
    return result;
  }
  const Shape batch(shape.begin(), shape.end() - 2);
  const Strides b_strides = BroadcastStrides(b_matrices, batch);
  const int64_t rows = result.row_sizes.back();
  for (int64_t index = 0, count = ElementCount(batch); index < count; ++index) {
    result.products.push_back({OffsetOf(index, batch, result.row_strides),
                               OffsetOf(index, batch, b_strides), index * rows, 0});
  }
  result.row_sizes = {rows};
  result.row_strides = {result.row_strides.back()};
  return result;
}

ContractionShape DescribeWindows(const Conv& op, const Layout& image, const Shape& output,
                                 int64_t max_length) {
  const int64_t channels = image.shape[1] / op.groups;
  ContractionShape result{.row_sizes = {output[0]},
                          .row_strides = {image.strides[0]},
                          .columns = output[1] / op.groups,
                          .output_stride = output[1]};
  Shape taps = op.window.kernel;
  Strides tap_strides;
  for (size_t axis = 0; axis < op.window.rank(); ++axis) {
    result.row_sizes.push_back(output[axis + 2]);
    result.row_strides.push_back(image.strides[axis + 2] * op.window.strides[axis]);
    tap_strides.push_back(image.strides[axis + 2] * op.window.dilations[axis]);
  }
  result.segment_length = channels;
  for (; !taps.empty() && tap_strides[taps.size() - 1] == result.segment_length &&
         result.segment_length * taps.back() <= max_length;
       taps.pop_back()) {
    result.segment_length *= taps.back();
  }
  for (int64_t tap = 0, count = ElementCount(taps); tap < count; ++tap) {
    result.segment_offsets.push_back(OffsetOf(tap, taps, tap_strides));
  }
  for (int64_t group = 0; group < op.groups; ++group) {
    result.products.push_back({group * channels, group, 0, group * result.columns});
  }
  return result;
}

}  // namespace ridgeline::cpu
