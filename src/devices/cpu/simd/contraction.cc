// The register-tiled loop behind matmul, convolution, Winograd and attention.
#include "devices/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/contraction.cc"
#include <hwy/foreach_target.h>

#include "devices/cpu/simd/panel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {
namespace {

constexpr int kFloatPrefetchingTiles = 3;

// A tile's place in both its operands.
template <int kRows, int kVectors>
struct Cursor : PanelStream<kVectors, kFloatPrefetchingTiles> {
  HWY_INLINE Vector A(int m, int step) const { return Splat(a[m][k + step]); }

  template <int kSteps>
  HWY_INLINE void Step() {
    k += kSteps;
    this->template Advance<kSteps>();
  }

  const float* a[kRows];
  int64_t k;
};

template <int kRows, int kVectors>
HWY_INLINE void PlainStep(const Cursor<kRows, kVectors>& at, int step,
                          Vector (&sums)[kRows][kVectors]) {
  Vector b[kVectors];
  RIDGELINE_UNROLL
  for (int n = 0; n < kVectors; ++n) b[n] = InRegister(at.B(n, step));
  RIDGELINE_UNROLL
  for (int m = 0; m < kRows; ++m) {
    const Vector a = at.A(m, step);
    RIDGELINE_UNROLL
    for (int n = 0; n < kVectors; ++n) sums[m][n] = InRegister(hn::MulAdd(a, b[n], sums[m][n]));
  }
}

// Each kind of step says how tall a tile is, how to add one segment to its sums, and how those
// become results.
struct PlainSteps {
  static constexpr int kMaxRows = kTileRows;

  HWY_INLINE PlainSteps(const PanelProduct& /*product*/, int64_t /*row*/) {}

  static int64_t RowsAlike(const PanelProduct& /*product*/, int64_t /*row*/, int64_t rows) {
    return rows;
  }

  static HWY_INLINE const float* Row(const PanelProduct& product, int64_t first, int m) {
    return product.a_rows[first + m];
  }

  template <int kRows, int kVectors>
  HWY_INLINE void Accumulate(Cursor<kRows, kVectors>& at, int64_t length,
                             Vector (&sums)[kRows][kVectors]) const {
    for (const int64_t end = at.k + length; at.k != end; at.template Step<1>()) {
      PlainStep(at, 0, sums);
    }
  }

  HWY_INLINE Vector Result(Vector sum, int /*m*/, int /*n*/) const { return sum; }
};

// See devices/cpu/balance.h.
struct PairedSteps {
  static constexpr int kMaxRows = kHas32Registers ? 5 : 4;

  HWY_INLINE PairedSteps(const PanelProduct& product, int64_t row)
      : rows(product.row_terms + row),
        columns(*product.column_terms),
        pairs(columns.pairs && rows->pairs) {}

  // A row that takes plain steps must not change how its neighbours are rounded.
  static int64_t RowsAlike(const PanelProduct& product, int64_t row, int64_t rows) {
    const RowTerms* terms = product.row_terms + row;
    int64_t alike = 1;
    while (alike < rows && terms[alike].pairs == terms->pairs) ++alike;
    return alike;
  }

  static HWY_INLINE const float* Row(const PanelProduct& product, int64_t first, int m) {
    return product.balanced_rows + first * kBalancedStride + m * kBalancedStride;
  }

  template <int kRows, int kVectors>
  HWY_INLINE void Accumulate(Cursor<kRows, kVectors>& at, int64_t length,
                             Vector (&sums)[kRows][kVectors]) const {
    const int64_t end = at.k + length;
    const int64_t paired_end = pairs ? end - length % kPairedSteps : at.k;
    for (; at.k != paired_end; at.template Step<kPairedSteps>()) {
      Vector b[2][kVectors];
      RIDGELINE_UNROLL
      for (int i = 0; i < 2 * kVectors; ++i) b[i % 2][i / 2] = InRegister(at.B(i / 2, i % 2));
      RIDGELINE_UNROLL
      for (int m = 0; m < kRows; ++m) {
        const Vector a[2] = {InRegister(at.A(m, 0)), InRegister(at.A(m, 1))};
        RIDGELINE_UNROLL
        for (int n = 0; n < kVectors; ++n) {
          sums[m][n] =
              InRegister(hn::MulAdd(hn::Add(a[0], b[1][n]), hn::Add(a[1], b[0][n]), sums[m][n]));
        }
      }
      PlainStep(at, 2, sums);
    }
    for (; at.k != end; at.template Step<1>()) PlainStep(at, 0, sums);
  }

  HWY_INLINE Vector Result(Vector sum, int m, int n) const {
    if (HWY_LIKELY(pairs)) {
      sum = hn::Sub(hn::Sub(sum, Splat(rows[m].product)), Read(columns.products + n * kLanes));
    }
    return hn::Mul(hn::Mul(sum, Splat(rows[m].scale)), Read(columns.scales + n * kLanes));
  }

  const RowTerms* rows;
  const ColumnTerms& columns;
  bool pairs;
};

template <class Steps>
struct FloatArithmetic : Steps {
  using Product = PanelProduct;
  static constexpr int kMaxVectors = kPanelVectors;
  static constexpr int kPrefetchingTiles = kFloatPrefetchingTiles;

  template <int kRows, int kVectors, class Stream>
  static HWY_INLINE void Sum(const Product& product, int64_t row, const Stream& stream,
                             Vector (&sums)[kRows][kVectors]) {
    const Steps steps(product, row);
    Cursor<kRows, kVectors> at{stream};
    RIDGELINE_UNROLL
    for (int m = 0; m < kRows; ++m) {
      at.a[m] = Steps::Row(product, row, m);
      RIDGELINE_UNROLL
      for (int n = 0; n < kVectors; ++n) sums[m][n] = Zeros();
    }
    int64_t segment = 0;
    do {
      at.k = product.segment_offsets[segment];
      steps.Accumulate(at, product.segment_length, sums);
    } while (++segment < product.segment_count);
    RIDGELINE_UNROLL
    for (int m = 0; m < kRows; ++m) {
      RIDGELINE_UNROLL
      for (int n = 0; n < kVectors; ++n) sums[m][n] = steps.Result(sums[m][n], m, n);
    }
  }
};

using PlainArithmetic = FloatArithmetic<PlainSteps>;
using PairedArithmetic = FloatArithmetic<PairedSteps>;

}  // namespace
}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

template <>
void ridgeline::cpu::AddContractionKernels<HWY_TARGET>(Simd& simd) {
  simd.lanes = HWY_NAMESPACE::kLanes;
  simd.panel_columns = HWY_NAMESPACE::kPanelVectors * simd.lanes;
  simd.multiply_panel = HWY_NAMESPACE::MultiplyPanel<HWY_NAMESPACE::PlainArithmetic>;
  if constexpr (HasSpeedup("paired_products"))
    simd.multiply_balanced_panel = HWY_NAMESPACE::MultiplyPanel<HWY_NAMESPACE::PairedArithmetic>;
}
