// Sums, extremes and their places, along rows or down columns.
#include "devices/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/reduce.cc"
#include <hwy/foreach_target.h>

#include "base/type_dispatch.h"
#include "devices/cpu/simd/fold-inl.h"
#include "devices/cpu/simd/reduce.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {
namespace {

template <class T, class Combine, bool kMean>
void ReduceRows(const void* in, int64_t rows, int64_t columns, void* out) {
  for (int64_t row = 0; row < rows; ++row) {
    const T total = Fold<Combine>(static_cast<const T*>(in) + row * columns, columns);
    static_cast<T*>(out)[row] = kMean ? total / static_cast<T>(columns) : total;
  }
}

float ReduceRow(Reduce::Kind kind, const float* in, int64_t count) {
  if (kind == Reduce::Kind::kSum) return Fold<Summing>(in, count);
  return kind == Reduce::Kind::kMax ? Fold<Maximizing>(in, count) : Fold<Minimizing>(in, count);
}

constexpr int64_t kTallRows = 4096;

// Works through bands of rows. A low band is few enough streams to prefetch, whatever the stride; a
// high one keeps the rounding error of a long sum small.
template <class T, class Combine, bool kMean>
void ReduceBands(const void* in, int64_t row_stride, int64_t rows, int64_t columns, void* out) {
  const hn::ScalableTag<T> tag;
  const int64_t band = rows < kTallRows && columns > 4 * kLanesOf<T> ? 8 : 32;
  T* totals = static_cast<T*>(out);
  for (int64_t first = 0; first < rows; first += band) {
    const int64_t count = std::min(band, rows - first);
    const T* corner = static_cast<const T*>(in) + first * row_stride;
    ForEachVector<T>(columns, [&](int64_t column, auto lanes) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
      VectorOf<T> total = Read(corner + column, lanes);
      for (int64_t row = 1; row < count; ++row) {
        total = Combine()(total, Read(corner + row * row_stride + column, lanes));
      }
      if (first > 0) total = Combine()(Read(totals + column, lanes), total);
      if constexpr (kMean) {
        if (first + count == rows) total = hn::Div(total, hn::Set(tag, static_cast<T>(rows)));
      }
      Write(total, totals + column, lanes);
    });
  }
}

// A tall matrix is reduced in parts, for a small rounding error. The rows of a narrow one lie side
// by side meanwhile, to fill the lanes.
template <class T, class Combine, bool kMean>
void ReduceColumns(const void* in, int64_t row_stride, int64_t rows, int64_t columns, void* out) {
  if (rows < kTallRows) return ReduceBands<T, Combine, kMean>(in, row_stride, rows, columns, out);
  constexpr auto kReduce = ReduceBands<T, Combine, false>;
  constexpr int64_t kWidth = 512;
  constexpr int64_t kNarrow = 64;
  const int64_t abreast = row_stride == columns ? std::max<int64_t>(kNarrow / columns, 1) : 1;
  for (int64_t column = 0; column < columns; column += kWidth) {
    const int64_t width = std::min(kWidth, columns - column);
    T parts[2 * kWidth];  // The totals so far, and then the rows that the next part gives.
    for (int64_t first = 0; first < rows;) {
      const int64_t side = rows - first >= abreast ? abreast : 1;
      const int64_t count = std::min((rows - first) / side, kTallRows);
      const int64_t earlier = first > 0 ? 1 : 0;
      kReduce(static_cast<const T*>(in) + first * row_stride + column, side * row_stride, count,
              side * width, parts + earlier * width);
      T* totals = static_cast<T*>(out) + column;
      kReduce(parts, width, earlier + side, width, totals);
      std::copy_n(totals, width, parts);
      first += count * side;
    }
  }
  for (int64_t column = 0; kMean && column < columns; ++column)
    static_cast<T*>(out)[column] /= static_cast<T>(rows);
}

// The extreme is NaN if any element is, so only one of the two tests can hold in a row.
template <class T, class Combine>
void LocateInRows(const void* in, int64_t rows, int64_t columns, void* out) {
  const hn::ScalableTag<T> tag;
  for (int64_t row = 0; row < rows; ++row) {
    const T* values = static_cast<const T*>(in) + row * columns;
    const VectorOf<T> extreme = hn::Set(tag, Fold<Combine>(values, columns));
    int64_t lane = -1;
    int64_t column = -kLanesOf<T>;
    while (lane < 0 && (column += kLanesOf<T>) < columns) {
      const VectorOf<T> x = Read(values + column, std::min(kLanesOf<T>, columns - column));
      lane = hn::FindFirstTrue(tag, hn::Or(hn::Eq(x, extreme), hn::Not(hn::Eq(x, x))));
    }
    static_cast<int64_t*>(out)[row] = column + lane;
  }
}

template <class T, class Combine>
void LocateInColumns(const void* in, int64_t row_stride, int64_t rows, int64_t columns, void* out) {
  using Index = hwy::MakeSigned<T>;
  const hn::ScalableTag<Index> indices;
  ForEachVector<T>(columns, [&](int64_t column, auto lanes) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
    const T* values = static_cast<const T*>(in) + column;
    VectorOf<T> best = Read(values, lanes);
    VectorOf<Index> place = hn::Zero(indices);
    for (int64_t row = 1; row < rows; ++row) {
      const VectorOf<T> next = Combine()(best, Read(values + row * row_stride, lanes));
      const auto moves = hn::AndNot(hn::Eq(next, best), hn::Eq(best, best));
      place = hn::IfThenElse(hn::RebindMask(indices, moves),
                             hn::Set(indices, static_cast<Index>(row)), place);
      best = next;
    }
    Index places[kLanesOf<T>];
    Write(place, places);
    std::copy_n(places, CountOf<T>(lanes), static_cast<int64_t*>(out) + column);
  });
}

template <class T, class Combine, bool kMean = false>
constexpr ReduceKernels kReduce = {ReduceRows<T, Combine, kMean>, ReduceColumns<T, Combine, kMean>};

template <class T, class Combine>
constexpr ReduceKernels kLocate = {LocateInRows<T, Combine>, LocateInColumns<T, Combine>};

template <class T>
const ReduceKernels* KernelsFor(Reduction reduction) {
  using enum Reduction;
  if (reduction == kSum) return &kReduce<T, Summing>;
  if (reduction == kMax) return &kReduce<T, Maximizing>;
  if (reduction == kMin) return &kReduce<T, Minimizing>;
  if constexpr (std::is_floating_point_v<T>) {
    if (reduction == kMean) return &kReduce<T, Summing, true>;
  }
  if constexpr (sizeof(T) >= 4) {
    if (reduction == kArgMax) return &kLocate<T, Maximizing>;
    if (reduction == kArgMin) return &kLocate<T, Minimizing>;
  }
  return nullptr;
}

const ReduceKernels* FindReduceKernels(Reduction reduction, DataType type) {
  using Types = FloatTypes::With<int32_t, int64_t, uint8_t>;
  if (!Types::Contains(type)) return nullptr;
  return Dispatch(Types(), type, [&]<class T>() { return KernelsFor<T>(reduction); });
}

}  // namespace
}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

template <>
void ridgeline::cpu::AddReduceKernels<HWY_TARGET>(Simd& simd) {
  simd.reduce_row = HWY_NAMESPACE::ReduceRow;
  simd.find_reduce_kernels = HWY_NAMESPACE::FindReduceKernels;
}
