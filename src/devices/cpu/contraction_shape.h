#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/strides.h"
#include "ops/conv.h"

namespace ridgeline::cpu {

// A set of products of one size, as in a batch or the groups of a convolution. Each writes its own
// rectangle of one output matrix.
struct ContractionShape {
  struct Product {
    int64_t a_offset;
    int64_t b_index;  // Which packed matrix.
    int64_t first_row;
    int64_t first_column;
  };

  // Joins the axes of the rows where their strides allow. FindRows needs that.
  void MergeRows();

  // Gives the starts of rows `first` and up.
  template <class T>
  void FindRows(const T* a, int64_t first, int64_t count, const T** rows) const {
    const int64_t run = row_sizes.back();
    const int64_t stride = row_strides.back();
    for (int64_t done = 0; done < count;) {
      const T* start = a + OffsetOf(first + done, row_sizes, row_strides);
      const int64_t length = std::min(count - done, run - (first + done) % run);
      for (int64_t i = 0; i < length; ++i, start += stride) rows[done + i] = start;
      done += length;
    }
  }

  // Row m of `a` starts at OffsetOf(m, row_sizes, row_strides), and is made of these segments.
  Shape row_sizes;
  Strides row_strides;
  std::vector<int64_t> segment_offsets;
  int64_t segment_length;
  int64_t columns;
  std::vector<Product> products;
  int64_t output_stride;
  bool profiled = true;  // Of a step's contractions, just one may correct its work.
};

// For a matmul with a result of `shape`: one product for each of its matrices, or a single tall one
// if they all share `b`.
ContractionShape DescribeProducts(const Layout& a, const Shape& b_shape, const Shape& shape);

// For a convolution: each output pixel is a row, read from `image`, which has its padding and dense
// channels. Neighbouring taps are joined into segments of at most `max_length`.
ContractionShape DescribeWindows(const Conv& op, const Layout& image, const Shape& output,
                                 int64_t max_length = INT64_MAX);

}  // namespace ridgeline::cpu
