// Every way that this processor has to multiply in fixed point. A model only meets the fastest.
#include "devices/cpu/fixed_point.h"

#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <random>
#include <vector>

#include "base/bump_allocator.h"
#include "devices/cpu/packing.h"

namespace ridgeline::cpu {
namespace {

constexpr int64_t kRows = 23;
constexpr int64_t kDepth = 333;
constexpr int64_t kColumns = 83;

std::vector<float> Normal(int64_t count, unsigned seed) {
  std::mt19937 generator(seed);
  std::normal_distribution<float> normal;
  std::vector<float> values(count);
  for (float& value : values) value = normal(generator);
  return values;
}

std::vector<float> Multiply(const Machine& machine, const std::vector<float>& a,
                            const std::vector<float>& b) {
  const Simd& simd = machine.simd;
  const auto weights =
      FixedWeights::Quantize(machine, 1, kDepth, kColumns, [&](int64_t column, float* packed) {
        const Layout panel{DataType::kF32,
                           {kDepth, std::min(simd.panel_columns, kColumns - column)},
                           {kColumns, 1}};
        Packer(machine, panel, 1).Pack(&b[column], packed);
      });
  std::vector<const float*> rows;
  for (int64_t row = 0; row < kRows; ++row) rows.push_back(&a[row * kDepth]);
  const Tensor memory(DataType::kF32, {FixedRows::Size(simd.lanes, kRows, kDepth)});
  std::vector<float> c(kRows * kColumns);
  const int64_t offset = 0;
  const float* words = weights->Panel(0, 0);
  const FixedProduct product{{.rows = kRows,
                              .b = words,
                              .columns = kColumns,
                              .c = c.data(),
                              .c_stride = kColumns,
                              .next_b = words},
                             FixedRows(simd.lanes, kRows, memory.data<float>()),
                             {rows.data(), kRows, &offset, kDepth, 0, kDepth, weights->factors()},
                             weights->remainder_offset(),
                             &machine.recomputed};
  machine.fixed->quantize_rows(product.source, product.a);
  machine.fixed->multiply_panel(product);
  return c;
}

double RowSnr(const std::vector<float>& a, const std::vector<float>& b, const std::vector<float>& c,
              int64_t row) {
  double signal = 0;
  double noise = 0;
  for (int64_t n = 0; n < kColumns; ++n) {
    double sum = 0;
    for (int64_t k = 0; k < kDepth; ++k) sum += double{a[row * kDepth + k]} * b[k * kColumns + n];
    signal += sum * sum;
    noise += std::pow(c[row * kColumns + n] - sum, 2);
  }
  return 10 * std::log10(signal / noise);
}

void CheckEachKernel(const Simd& simd) {
  std::vector<float> a = Normal(kRows * kDepth, 1);
  const std::vector<float> b = Normal(kDepth * kColumns, 2);
  for (int64_t k = 0; k < kDepth; ++k) {
    a[k] = b[k * kColumns];  // The largest sum that there can be.
    a[kDepth + k] *= 1e30F;  // A row for f32.
  }
  a[2 * kDepth + 7] = 3000;
  ThreadPool pool(1);
  BumpAllocator allocator;
  for (const FixedKernels& kernels : std::span(simd.fixed, simd.fixed_count)) {
    SCOPED_TRACE(std::string(simd.name) + " " + std::string(kernels.name));
    std::atomic<int64_t> recomputed = 0;
    const std::vector<float> c =
        Multiply({simd, pool, allocator, 1 << 20, false, &kernels, recomputed}, a, b);
    for (int64_t row = 0; row < kRows; ++row) {
      EXPECT_GT(RowSnr(a, b, c, row), row == 1 || row == 2 ? 100 : 70) << "row " << row;
    }
    EXPECT_EQ(recomputed, kDepth * kColumns);
  }
}

TEST(FixedPoint, EveryKernelAgreesWithDoubles) {
  const Simd widest = SelectSimd();
  if (widest.fixed_count == 0) GTEST_SKIP() << "no fixed point on " << widest.name;
  CheckEachKernel(widest);
  setenv("RIDGELINE_SIMD", "avx2", 1);
  CheckEachKernel(SelectSimd());
  unsetenv("RIDGELINE_SIMD");
}

}  // namespace
}  // namespace ridgeline::cpu
