// One function of the elementwise language, applied to a two-dimensional block.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ops/expression.h"
#include "ridgeline/tensor.h"

namespace ridgeline {

// Element (row, column) is at data[row * row_stride + column * column_stride], in elements.
struct BlockOperand {
  const std::byte* data;
  int64_t row_stride;
  int64_t column_stride;  // 0 or 1.
};

// out[row * out_row_stride + column] = f(arguments at (row, column)). `out` may be the very same
// block as an argument of its type.
using BlockFunction = void (*)(const BlockOperand* arguments, std::byte* out,
                               int64_t out_row_stride, int64_t rows, int64_t columns);

// The scalar loop for any function but the leaves, and any types that Expression accepts.
// `argument` is the type of the last argument. A cast between equal types is a copy.
BlockFunction PlainBlockFunction(Function function, DataType argument, DataType result);

// Casts `count` consecutive elements.
void CastElements(const void* from, DataType from_type, void* to, DataType to_type, int64_t count);

// The same values, row-major and of type `type`. It copies only if it must.
Tensor Converted(const Tensor& x, DataType type);

}  // namespace ridgeline
