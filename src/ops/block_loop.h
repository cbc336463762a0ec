// ComputeBlock<Formula, Result, Arguments...> is the BlockFunction of a scalar formula. A device
// may compile it again for a wider instruction set.
#pragma once

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <utility>

#include "base/saturating_cast.h"
#include "base/type_dispatch.h"
#include "ops/block_function.h"
#include "ops/scalar_functions.h"

namespace ridgeline::block_loop {

// The type in which formulas see a T.
template <class T>
using Wide = std::conditional_t<HalfTypes::Contains(kDataTypeOf<T>), float, T>;

// Compilers vectorise a loop of a fixed length over local arrays.
inline constexpr int64_t kChunk = 32;

template <class T>
struct Row {
  Row(const BlockOperand& operand, int64_t row)
      : data(reinterpret_cast<const T*>(operand.data) + row * operand.row_stride),
        stride(operand.column_stride) {}

  const T* data;
  int64_t stride;
};

// Reads a row chunk by chunk, whether it is dense or repeats one element.
template <class T>
struct Chunks {
  explicit Chunks(Row<T> row) : row(row) { std::fill_n(repeated, kChunk, *row.data); }

  const T* At(int64_t column) const { return row.stride != 0 ? row.data + column : repeated; }

  Row<T> row;
  T repeated[kChunk];
};

template <class Formula, class Result, class... Arguments>
void ComputeChunk(Result* out, const Arguments*... arguments) {
  Result results[kChunk];
  for (int64_t i = 0; i < kChunk; ++i) {
    results[i] = static_cast<Result>(Formula()(static_cast<Wide<Arguments>>(arguments[i])...));
  }
  std::memcpy(out, results, sizeof(results));
}

template <class Formula, class Result, class... Arguments>
void ComputeRow(Result* out, int64_t columns, Row<Arguments>... rows) {
  int64_t column = 0;
  if constexpr (!(HalfTypes::Contains(kDataTypeOf<Arguments>) || ...)) {
    const auto compute_chunks = [&](const auto&... chunks) {
      for (; column + kChunk <= columns; column += kChunk) {
        ComputeChunk<Formula>(out + column, chunks.At(column)...);
      }
    };
    if (columns >= kChunk) compute_chunks(Chunks(rows)...);
  }
  for (; column < columns; ++column) {
    out[column] = static_cast<Result>(
        Formula()(static_cast<Wide<Arguments>>(rows.data[column * rows.stride])...));
  }
}

template <class Formula, class Result, class... Arguments>
void ComputeBlock(const BlockOperand* arguments, std::byte* out, int64_t out_row_stride,
                  int64_t rows, int64_t columns) {
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    for (int64_t row = 0; row < rows; ++row) {
      ComputeRow<Formula>(reinterpret_cast<Result*>(out) + row * out_row_stride, columns,
                          Row<Arguments>(arguments[kIndex], row)...);
    }
  }
  (std::index_sequence_for<Arguments...>());
}

struct Select {
  auto operator()(uint8_t condition, auto a, auto b) const { return condition != 0 ? a : b; }
};

template <class To>
struct CastTo {
  Wide<To> operator()(auto x) const { return SaturatingCast<Wide<To>>(x); }
};

}  // namespace ridgeline::block_loop
