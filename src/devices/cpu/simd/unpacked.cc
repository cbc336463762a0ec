// Products of any type that read both operands where they lie.
#include "devices/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/unpacked.cc"
#include <hwy/foreach_target.h>

#include "devices/cpu/simd/fold-inl.h"
#include "devices/cpu/simd/unpacked.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {
namespace {

constexpr int kVectors = kHas32Registers ? 4 : 2;
constexpr int kDotSide = kHas32Registers ? 4 : 3;

template <class V>
HWY_INLINE V MultiplyAdd(V a, V b, V sum) {
  if constexpr (std::is_floating_point_v<hn::TFromV<V>>) {
    return hn::MulAdd(a, b, sum);
  } else {
    return hn::Add(hn::Mul(a, b), sum);
  }
}

// The starts of kCount rows or columns from `first` on. Those past `end` repeat the last.
template <class T, int kCount>
HWY_INLINE void FindLines(const UnpackedProduct::Operand& operand, int64_t first, int64_t end,
                          const T* (&lines)[kCount]) {
  RIDGELINE_UNROLL
  for (int i = 0; i < kCount; ++i) {
    lines[i] = static_cast<const T*>(operand.data) + std::min(first + i, end - 1) * operand.stride;
  }
}

// Steps `first` to `end` of the depth, which are added to what earlier steps left in `c`.
template <class T, int kRows, int kWidth, class Count>
HWY_INLINE void ColumnTile(const UnpackedProduct& product, const T* const (&a)[kRows], int64_t row,
                           int64_t column, int64_t first, int64_t end, Count count) {
  const hn::ScalableTag<T> tag;
  VectorOf<T> sums[kRows][kWidth];
  RIDGELINE_UNROLL
  for (int i = 0; i < kRows * kWidth; ++i) sums[i / kWidth][i % kWidth] = hn::Zero(tag);
  for (int64_t k = first; k < end; ++k) {
    const T* b = static_cast<const T*>(product.b.data) + k * product.b.depth_stride + column;
    VectorOf<T> right[kWidth];
    RIDGELINE_UNROLL
    for (int n = 0; n < kWidth; ++n) right[n] = Read(b + n * kLanesOf<T>, count);
    RIDGELINE_UNROLL
    for (int m = 0; m < kRows; ++m) {
      const VectorOf<T> left = hn::Set(tag, a[m][k * product.a.depth_stride]);
      RIDGELINE_UNROLL
      for (int n = 0; n < kWidth; ++n) sums[m][n] = MultiplyAdd(left, right[n], sums[m][n]);
    }
  }
  RIDGELINE_UNROLL
  for (int m = 0; m < kRows; ++m) {
    if (row + m >= product.rows) break;
    T* c = static_cast<T*>(product.c) + (row + m) * product.c_stride + column;
    RIDGELINE_UNROLL
    for (int n = 0; n < kWidth; ++n, c += kLanesOf<T>) {
      Write(first > 0 ? hn::Add(sums[m][n], Read(c, count)) : sums[m][n], c, count);
    }
  }
}

// Where each element of `b` is used about once, few of its rows are read at a time: no more than
// the processor can prefetch.
template <class T, int kRows>
HWY_NOINLINE void AlongColumnsWith(const UnpackedProduct product) {
  constexpr int64_t kPanel = kVectors * kLanesOf<T>;
  const int64_t steps = product.rows <= kRows && product.columns > kPanel ? 16 : 96;
  for (int64_t first = 0; first < std::max<int64_t>(product.depth, 1); first += steps) {
    const int64_t end = std::min(product.depth, first + steps);
    for (int64_t row = 0; row < product.rows; row += kRows) {
      const T* a[kRows];
      FindLines(product.a, row, product.rows, a);
      int64_t column = 0;
      for (; column + kPanel <= product.columns; column += kPanel) {
        ColumnTile<T, kRows, kVectors>(product, a, row, column, first, end, Whole());
      }
      for (; column < product.columns; column += kLanesOf<T>) {
        ColumnTile<T, kRows, 1>(product, a, row, column, first, end,
                                std::min(kLanesOf<T>, product.columns - column));
      }
    }
  }
}

template <class T>
void AlongColumns(const UnpackedProduct& product) {
  (product.rows == 1 ? AlongColumnsWith<T, 1> : AlongColumnsWith<T, kTileRows>)(product);
}

// A lone sum runs as several chains, which hide the latency.
template <class T, int kRows, int kColumns>
HWY_INLINE void DotTile(const UnpackedProduct& product, int64_t row, int64_t column) {
  constexpr int kChains = kRows * kColumns == 1 ? 4 : 1;
  const hn::ScalableTag<T> tag;
  const T* a[kRows];
  const T* b[kColumns];
  FindLines(product.a, row, product.rows, a);
  FindLines(product.b, column, product.columns, b);
  VectorOf<T> sums[kChains * kRows * kColumns];
  RIDGELINE_UNROLL
  for (auto& sum : sums) sum = hn::Zero(tag);
  const auto add = [&](int chain, int64_t k, auto count) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
    RIDGELINE_UNROLL
    for (int i = 0; i < kRows * kColumns; ++i) {
      sums[chain + i] = MultiplyAdd(Read(a[i / kColumns] + k, count),
                                    Read(b[i % kColumns] + k, count), sums[chain + i]);
    }
  };
  int64_t k = 0;
  for (; k + kChains * kLanesOf<T> <= product.depth; k += kChains * kLanesOf<T>) {
    RIDGELINE_UNROLL
    for (int chain = 0; chain < kChains; ++chain) add(chain, k + chain * kLanesOf<T>, Whole());
  }
  for (; k < product.depth; k += kLanesOf<T>) add(0, k, std::min(kLanesOf<T>, product.depth - k));
  RIDGELINE_UNROLL
  for (int chain = 1; chain < kChains; ++chain) sums[0] = hn::Add(sums[0], sums[chain]);
  RIDGELINE_UNROLL
  for (int i = 0; i < kRows * kColumns; ++i) {
    const int64_t m = row + i / kColumns;
    const int64_t n = column + i % kColumns;
    if (m >= product.rows || n >= product.columns) continue;
    static_cast<T*>(product.c)[m * product.c_stride + n] = Across<Summing>(tag, sums[i]);
  }
}

template <class T, int kRows, int kColumns>
HWY_NOINLINE void AlongDepthWith(const UnpackedProduct product) {
  for (int64_t row = 0; row < product.rows; row += kRows) {
    for (int64_t column = 0; column < product.columns; column += kColumns) {
      DotTile<T, kRows, kColumns>(product, row, column);
    }
  }
}

template <class T>
void AlongDepth(const UnpackedProduct& product) {
  const bool one_column = product.columns == 1;
  (product.rows == 1
       ? (one_column ? AlongDepthWith<T, 1, 1> : AlongDepthWith<T, 1, 4>)
       : (one_column ? AlongDepthWith<T, 4, 1> : AlongDepthWith<T, kDotSide, kDotSide>))(product);
}

void Finish(const UnpackedProduct& product, const Epilogue& epilogue) {
  if (epilogue.addend_count == 0 && !epilogue.clamps) return;
  auto* c = static_cast<float*>(product.c);
  for (int64_t row = 0; row < product.rows; ++row) {
    ForEachVector(product.columns,
                  [&](int64_t column, auto count) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
                    Vector tile[1][1] = {{Read(c + row * product.c_stride + column, count)}};
                    FinishTile(tile, epilogue, c, product.c_stride, row, column, 1, count);
                  });
  }
}

template <class T>
constexpr UnpackedKernels kKernels = {AlongColumns<T>, AlongDepth<T>, Finish};

// Integers are unsigned so that they wrap.
const UnpackedKernels* FindUnpackedKernels(DataType type) {
  if constexpr (HasKernel("wide_matmul")) {
    if (type == DataType::kF64) return &kKernels<double>;
    if (type != DataType::kF32)
      return SizeOf(type) == 4 ? &kKernels<uint32_t> : &kKernels<uint64_t>;
  }
  return &kKernels<float>;
}

}  // namespace
}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

template <>
void ridgeline::cpu::AddUnpackedKernels<HWY_TARGET>(Simd& simd) {
  simd.find_unpacked_kernels = HWY_NAMESPACE::FindUnpackedKernels;
}
