#include "ops/reduce.h"

#include <algorithm>

#include "ops/accumulator.h"
#include "ops/extremes.h"
#include "ops/indexing.h"
#include "ops/parameters.h"

namespace ridgeline {
namespace {

using Kind = Reduce::Kind;

// Folds each element of `x` into the total of its output, in the order of memory.
template <class T, class Total, class Fold>
void FoldInto(const Tensor& x, const Tensor& out, Total* totals, const Fold& fold) {
  const int64_t count = x.size();
  if (count == 0) return;
  const LoopNest loops = LoopNest::Merge(x.shape(), {BroadcastStrides(out.layout(), x.shape())},
                                         RowMajorOrder(x.rank()), 1);
  const int64_t length = loops.sizes.back();
  const int64_t step = loops.strides[0].back();
  for (int64_t start = 0; start < count; start += length) {
    const T* values = x.data<T>() + start;
    Total* row = totals + OffsetOf(start, loops.sizes, loops.strides[0]);
    if (step != 0) {
      for (int64_t i = 0; i < length; ++i) fold(row[i * step], values[i]);
      continue;
    }
    Total total = *row;  // In a register.
    for (int64_t i = 0; i < length; ++i) fold(total, values[i]);
    *row = total;
  }
}

template <class T>
void TakeExtremes(bool largest, const Tensor& x, const Tensor& out) {
  std::fill_n(out.data<T>(), out.size(), largest ? Lowest<T>() : Highest<T>());
  FoldInto<T>(x, out, out.data<T>(), [largest](T& best, T value) {
    if (Beats(value, best, largest)) best = value;
  });
}

// The mean of no integers is 0.
template <class T>
T Quotient(Accumulator<T> total, int64_t count) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(total / static_cast<double>(count));
  } else {
    using Wide = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
    return static_cast<T>(static_cast<Wide>(total) / std::max<Wide>(count, 1));
  }
}

template <class T>
void TakeTotals(Kind kind, const Tensor& x, const Tensor& out) {
  const bool multiply = kind == Kind::kProduct;
  std::vector<Accumulator<T>> totals(out.size(), multiply ? 1 : 0);
  FoldInto<T>(x, out, totals.data(), [multiply](Accumulator<T>& total, T value) {
    const auto wide = ToAccumulator(value);
    total = multiply ? total * wide : total + wide;
  });
  const int64_t count = kind == Kind::kMean ? x.size() / out.size() : 1;
  T* result = out.data<T>();
  for (const Accumulator<T> total : totals) *result++ = Quotient<T>(total, count);
}

}  // namespace

std::string Reduce::Attributes() const {
  constexpr const char* kNames[] = {"sum", "mean", "product", "max", "min"};
  return kNames[static_cast<int>(kind)];
}

std::vector<Fact> Reduce::Infer(Facts inputs) const {
  RequireInputCount(inputs, 2, 2);
  const Fact& x = *inputs[0];
  const Fact& list = *inputs[1];
  RIDGELINE_REQUIRE(x.type != DataType::kBool || kind == Kind::kMax || kind == Kind::kMin,
                    "cannot take the {} of booleans", Attributes());
  ListLength(list, "axes");
  Fact out{x.type, x.shape};
  if (!x.shape) return {out};
  const auto axes = list.KnownIntegers();
  if (!axes) {
    for (Dim& size : *out.shape) size = size == 1 ? size : Dim::Unknown();
    return {out};
  }
  for (const int64_t axis : *axes) (*out.shape)[NormalizeAxis(axis, x.rank())] = 1;
  // Exporters count elements with the product of a shape.
  const bool counts = kind == Kind::kProduct && x.type == DataType::kI64 && !axes->empty();
  if (counts && x.contents && !x.is_constant()) out.contents = Dims{Product(*x.contents)};
  return {std::move(out)};
}

void Reduce::Compute(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  const Tensor& x = inputs[0];
  if (kind == Kind::kMax || kind == Kind::kMin) {
    Dispatch(NumberTypes::With<bool>(), x.type(),
             [&]<class T>() { TakeExtremes<T>(kind == Kind::kMax, x, outputs[0]); });
  } else {
    Dispatch(NumberTypes(), x.type(), [&]<class T>() { TakeTotals<T>(kind, x, outputs[0]); });
  }
}

Moments MomentsOf(Builder& builder, Value* x, Value* axes) {
  Value* mean = builder.Add(Reduce(Kind::kMean), {x, axes});
  Value* deviation = Apply(builder, Function::kSubtract, {x, mean});
  Value* square = Apply(builder, Function::kMultiply, {deviation, deviation});
  return {mean, deviation, builder.Add(Reduce(Kind::kMean), {square, axes})};
}

}  // namespace ridgeline
