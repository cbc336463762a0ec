// Precision "i16": products in 16-bit block fixed point, with scales chosen at run time.
//
// Each column of the weights, and each row of the activations as it is used, is scaled to a
// Euclidean norm just under the root of 2^31 and rounded to 16-bit integers. By the Cauchy-Schwarz
// inequality their product then fits an int32, whatever the data. A row's result depends on no
// other row.
//
// The error is of the order of |a| |b|. Four things keep that small beside the results:
// - Balancing. Steps of the depth whose weights are far from the usual size are scaled towards it,
//   and the activations take the inverse. That tames outlier channels whose weights are small.
// - Outliers that still leave the rest of a row few bits are taken out and multiplied in f32.
// - A row that is not finite, of extreme size or full of outliers runs in f32.
// - The guard. A vector of neighbouring sums that are all small is computed again in f32.
// For f32, what rounding took from each weight is kept as a second 16-bit integer. These remainders
// lie apart from the words, and are otherwise never read.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "devices/cpu/machine.h"
#include "devices/cpu/simd/fixed_point.h"

namespace ridgeline::cpu {

// The cycles for one row of a product in fixed point, with its quantising. `machine.fixed` is set.
double FixedRowCycles(const Machine& machine, int64_t depth, int64_t columns);

// Whether the machine may use fixed point, and a product of this size would gain by it.
bool IsWorthFixedPoint(const Machine& machine, int64_t depth, int64_t columns);

// For a profile: the kernel's executed multiply-adds are in fixed point, and its weights half the
// size.
void CountFixedPoint(const Machine& machine, KernelWork& profiled);
// The part of that which counts what the guard repeats.
void CountRecomputing(const Machine& machine, KernelWork& profiled);

// Turns the size of each step of the depth, from Simd::measure_panel, into the power of two that
// would bring it near the median.
void SizesToFactors(std::span<float> sizes);

// The guard judges whole vectors, so the spare lanes of a packed f32 panel must repeat the columns
// before them. If it has less than one vector, they come from the `previous` panel's rows.
void FillSpareLanes(const Simd& simd, float* panel, int64_t rows, int64_t columns,
                    const float* previous);

// Of the quantised columns at `words`.
float LargestScale(const Simd& simd, const float* words, int64_t depth, int64_t columns);

// Constant matrices of one size, quantised. Each block of the depth has scales of its own. They are
// stored [panel][matrix][block].
class FixedWeights {
 public:
  // Writes the panel that starts at `column`, of one matrix after another, as a Packer would.
  using PanelSource = FunctionRef<void(int64_t column, float* packed)>;

  // Needs at least a vector of columns. Returns null for weights that do not suit fixed point: not
  // finite, huge, or mostly zero. No block is deeper than `most_depth`, a multiple of 32.
  static std::shared_ptr<const FixedWeights> Quantize(const Machine& machine, int64_t matrices,
                                                      int64_t depth, int64_t columns,
                                                      PanelSource source,
                                                      int64_t most_depth = kMaxFixedDepth);

  int64_t block_depth() const { return block_depth_; }

  // What the activations are multiplied by, for each step of the depth.
  const float* factors(int64_t matrix = 0) const { return &factors_[matrix * depth_]; }

  // The panel that starts at `column`, from step `start`, where a block begins.
  const float* Panel(int64_t column, int64_t start, int64_t matrix = 0) const {
    return words_.get() + OffsetOf(column, start, matrix);
  }

  int64_t remainder_offset() const { return remainder_offset_; }

 private:
  FixedWeights(const Machine& machine, int64_t matrices, int64_t depth, int64_t columns,
               int64_t most_depth);

  int64_t Width(int64_t column) const { return std::min(panel_columns_, padded_columns_ - column); }
  int64_t OffsetOf(int64_t column, int64_t start, int64_t matrix) const {
    const int64_t within = start / 2 + start / block_depth_ * kStripHeaderRows;
    return column * matrices_ * column_size_ + (matrix * column_size_ + within) * Width(column);
  }
  bool ChooseFactors(const Machine& machine, PanelSource source, float* scratch);
  void RaiseSmallFactors(const Simd& simd, PanelSource source, float* scratch);
  void PackWholeVectors(const Simd& simd, int64_t column, PanelSource source, float* packed) const;
  bool QuantizePanel(const Machine& machine, int64_t column, const float* packed) const;

  int64_t matrices_;
  int64_t depth_;
  int64_t columns_;

  int64_t padded_columns_;
  int64_t panel_columns_;
  int64_t block_depth_;
  int64_t column_size_;  // The words of one column of one matrix, with its blocks' headers.
  int64_t remainder_offset_;
  std::vector<float> factors_;
  std::shared_ptr<float> words_;
};

}  // namespace ridgeline::cpu
