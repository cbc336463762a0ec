// Products with weights of a few bits, which become floats in registers.
#include "devices/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/coded.cc"
#include <hwy/foreach_target.h>

#include "devices/cpu/simd/panel-inl.h"
#include "devices/cpu/simd/words-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {
namespace {

struct CodedProduct : PanelProduct {
  CodedForm form;
};

template <int kBits>
struct CodedArithmetic {
  using Product = CodedProduct;
  static constexpr int kMaxRows = kHas32Registers ? 4 : 3;
  static constexpr int kMaxVectors = kPanelVectors;
  static constexpr int kPrefetchingTiles = 2;
  static constexpr int kCodes = 32 / kBits;  // In a word.

  static int64_t RowsAlike(const Product& /*product*/, int64_t /*row*/, int64_t rows) {
    return rows;
  }

  template <int kRows, int kVectors, class Stream>
  static HWY_INLINE void Sum(const Product& product, int64_t row, Stream& at,
                             Vector (&sums)[kRows][kVectors]) {
    RIDGELINE_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = Zeros();
    const float* const* rows = product.a_rows + row;
    const Words mask = hn::Set(Integers(), (1 << kBits) - 1);
    for (int64_t k = 0; k < product.form.depth;) {
      Vector scales[kVectors];
      Vector offsets[kVectors];
      RIDGELINE_UNROLL
      for (int n = 0; n < kVectors; ++n) {
        scales[n] = at.B(n, 0);
        offsets[n] = scales[n] * at.B(n, 1);
      }
      at.template Advance<CodedForm::kHeaderRows>();
      const int64_t end = std::min(product.form.depth, k + product.form.block_size);
      for (; k < end; k += kCodes, at.template Advance<1>()) {
        RIDGELINE_UNROLL
        for (int step = 0; step < kCodes; ++step) {
          Vector weights[kVectors];
          RIDGELINE_UNROLL
          for (int n = 0; n < kVectors; ++n) {
            const Words codes = hn::ShiftRightSame(AsWords(at.B(n, 0)), step * kBits) & mask;
            weights[n] = hn::MulSub(hn::ConvertTo(Floats(), codes), scales[n], offsets[n]);
          }
          RIDGELINE_UNROLL
          for (int i = 0; i < kRows * kVectors; ++i) {
            Vector& sum = sums[i / kVectors][i % kVectors];
            sum = InRegister(
                hn::MulAdd(Splat(rows[i / kVectors][k + step]), weights[i % kVectors], sum));
          }
        }
      }
    }
  }
};

void MultiplyCodedPanel(const PanelProduct& panel, const CodedForm& form) {
  CodedProduct product{panel, form};
  product.segment_length = form.ColumnSize();
  const auto multiply = form.bits == 2   ? MultiplyPanel<CodedArithmetic<2>>
                        : form.bits == 4 ? MultiplyPanel<CodedArithmetic<4>>
                                         : MultiplyPanel<CodedArithmetic<8>>;
  multiply(product);
}

}  // namespace
}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

template <>
void ridgeline::cpu::AddCodedKernel<HWY_TARGET>(Simd& simd) {
  simd.multiply_coded_panel = HWY_NAMESPACE::MultiplyCodedPanel;
}
