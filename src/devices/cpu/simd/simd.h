// The innermost loops of the cpu device. They are written once, compiled for each instruction set
// and reached through this table. Blocking and threading live outside, and are compiled once.
//
// Strides count elements. Nothing needs more than its natural alignment, except packed panels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/arithmetic.h"
#include "base/build_parts.h"
#include "base/strided_copy.h"
#include "devices/cpu/prefetch.h"
#include "ops/block_function.h"
#include "ops/reduce.h"
#include "ops/window.h"

namespace ridgeline::cpu {

// The part of a tail that is applied in registers: out = clamp(result + addends, low, high).
struct Epilogue {
  struct Addend {
    const float* data;  // At row 0, column 0 of the block.
    int64_t row_stride;
  };

  Addend addends[3];
  int addend_count = 0;
  bool clamps = false;
  float low = 0;
  float high = 0;
};

// Rows of a register tile.
inline constexpr int64_t kTileRows = 6;
inline constexpr int64_t kMaxPanelColumns = 64;

// For paired products, which devices/cpu/balance.h describes: of each set of this many steps of the
// depth, the first two are a pair.
inline constexpr int64_t kPairedSteps = 3;

// The most depth in one product, and the distance between balanced rows. That is fixed so that one
// register addresses all the rows of a tile.
inline constexpr int64_t kMaxBlockDepth = 768;
inline constexpr int64_t kBalancedStride = kMaxBlockDepth + 48;

// A balanced row of `a`.
struct RowTerms {
  float scale;    // What it was divided by.
  float product;  // The sum of a0 a1 over its pairs.
  bool pairs;     // Whether its steps may be paired.
};

// The same for a balanced panel of `b`.
struct ColumnTerms {
  alignas(64) float scales[kMaxPanelColumns];
  float products[kMaxPanelColumns];
  bool pairs;
};

// Steps `start` to `start + depth` of some rows that are laid out as in a PanelProduct.
struct RowBlock {
  const float* const* rows;
  int64_t count;
  const int64_t* segment_offsets;
  int64_t segment_length;
  int64_t start;
  int64_t depth;
  const float* factors;  // One for each of those steps.
};

// c[m][n] = epilogue(sum over s and k of a_rows[m][segment_offsets[s] + k] * b[s][k][n]),
// for one panel of b.
//
// A matrix product has one segment. A convolution has one for each run of neighbouring input
// values in its window, so its input is read in place.
struct PanelProduct {
  const float* const* a_rows;
  int64_t rows;
  const int64_t* segment_offsets;
  int64_t segment_count;
  int64_t segment_length;
  const float* b;   // Aligned; each row holds `columns`, rounded up to whole vectors.
  int64_t columns;  // From 1 to Simd::panel_columns.
  float* c;
  int64_t c_stride;
  Epilogue epilogue;
  const float* next_b;  // As much as `b` holds is prefetched from here, evenly over the product.
  bool cold;            // Whether `c` and the addends may be outside this core's caches.
  PrefetchQueue* upcoming;  // If not null, one part of it is issued for each tile of kTileRows.
  // For balanced operands, which have one segment and no `a_rows`.
  const float* balanced_rows;
  const RowTerms* row_terms;
  const ColumnTerms* column_terms;
};

// The taps of one window that lie inside the input.
struct TapRange {
  int64_t first;
  int64_t count;
  int64_t first_input;  // What the first of them reads.
};

inline TapRange TapsInside(const WindowAxis& axis, int64_t position) {
  const int64_t start = position * axis.stride - axis.pad_begin;
  if (start >= 0 && start + axis.extent() <= axis.input) return {0, axis.kernel, start};
  const auto [first, end] = axis.TapsWithin(position, 0, axis.input);
  return first < end ? TapRange{first, end - first, start + first * axis.dilation} : TapRange{};
}

// One output row of a window that slides over each channel of a channels-last image.
template <class T>
struct WindowRowOf {
  const T* input;            // The first input row that the window covers.
  int64_t input_row_stride;  // Between the window's rows.
  int64_t window_rows;       // Those inside the image.
  WindowAxis x;
  int64_t channels;
  T* output;  // [x.output][channels].
};

using WindowRow = WindowRowOf<float>;

// The weights of a BlockMatMul. In a panel, each block is a row of scales, a row of zero points and
// rows of words.
struct CodedForm {
  static constexpr int64_t kHeaderRows = 2;

  int64_t ColumnSize() const {
    return CeilDivide(depth, block_size) * (kHeaderRows + block_size * bits / 32);
  }

  int64_t bits;
  int64_t block_size;
  int64_t depth;  // It fills whole words.
};

// Neighbouring outputs of an interpolation. For each tap, their inputs lie within one vector.
struct LaneGroups {
  const int64_t* ends;   // [group]: where its outputs end, and the next one's start.
  const int64_t* bases;  // [group][tap]: where that vector starts.
  const int32_t* lanes;  // [group][tap][lane]: the lane of it that an output reads.
  const float* weights;  // The same.
  int64_t taps;
};

struct AlgebraKernels;
struct WinogradKernels;
struct AttentionKernels;
struct DepthwiseRows;
struct FixedKernels;
struct IntegerKernels;
struct Patches;
struct ThinRow;
struct ReduceKernels;
struct UnpackedKernels;
enum class Reduction : uint8_t;

struct Simd {
  std::string_view name;
  int64_t lanes;
  int64_t panel_columns;

  void (*multiply_panel)(const PanelProduct& product);
  void (*multiply_balanced_panel)(const PanelProduct& product);
  void (*multiply_coded_panel)(const PanelProduct& product, const CodedForm& form);
  // For at most `lanes` columns, with `b` transposed: b[n * b_stride + k].
  void (*multiply_narrow)(const PanelProduct& product, int64_t b_stride);
  // sizes[k] += the sum over the columns of |panel[k][n]| / the mean size of column n.
  void (*measure_panel)(const float* panel, int64_t depth, int64_t columns, float* sizes);
  // Doubles each factor under 1 until dividing by it leaves no weight 8 times its column's mean.
  void (*raise_small_factors)(const float* panel, int64_t depth, int64_t columns, float* factors);
  // Divides row k by factors[k], and balances the columns. Rows with `unused_factor` may be sparse.
  void (*balance_panel)(float* panel, int64_t depth, int64_t columns, const float* factors,
                        float unused_factor, ColumnTerms& terms);
  void (*balance_rows)(const RowBlock& block, float* out, RowTerms* terms);

  StridedCopy::Transposer transpose;
  // As memcpy, but past the caches, which spares reading what it overwrites.
  void (*stream)(const std::byte* from, std::byte* to, int64_t bytes);

  // The loop for `function` where its last argument is float32, or null if there is none.
  BlockFunction (*find_block_function)(Function function);
  // The same for some functions of other types, and casts to and from them. A small build may lack
  // this and the next, and any loop that its kernels do not call.
  BlockFunction (*find_integer_function)(Function function, DataType argument, DataType result);
  // The same for casts between float32 and integers or float16, and from narrow integers to wide
  // ones.
  BlockFunction (*find_cast)(DataType from, DataType to);

  // clamp(x * scale + shift, low, high) of those five float32 arguments, rounded as the separate
  // functions would. The bounds are single numbers.
  BlockFunction ramp;
  // That times x, as in hard swish. All but x are single numbers.
  BlockFunction gated_ramp;
  // x < 0 ? x * slope : x.
  BlockFunction leak;

  // Softmax or its logarithm, of each row of a dense matrix, or of each column where `in` and `out`
  // share a row stride. `out` may be `in`, here and in the next.
  void (*softmax_rows)(const float* in, float* out, int64_t rows, int64_t columns, bool logarithm);
  void (*softmax_columns)(const float* in, float* out, int64_t row_stride, int64_t rows,
                          int64_t columns, bool logarithm);
  void (*normalize_rows)(const float* in, float* out, int64_t rows, int64_t columns, float epsilon,
                         bool centered);
  // Writes a row of the means of a dense matrix's columns, and then a row of their variances.
  void (*measure_columns)(const float* in, int64_t rows, int64_t columns, float* moments);
  // Subtracts the first row of `terms` from each row, and multiplies by the second.
  void (*normalize_columns)(const float* in, float* out, int64_t rows, int64_t columns,
                            const float* terms);
  // The sum, maximum or minimum of at least one element. See also find_reduce_kernels.
  float (*reduce_row)(Reduce::Kind kind, const float* in, int64_t count);
  // out[o][c] = sum over t of weights[o][t] * in[rows[o][t]][c].
  void (*mix_rows)(const float* in, const int64_t* rows, const float* weights, int64_t taps,
                   int64_t outputs, int64_t columns, float* out);
  // The same within a row of `in_size` elements, for groups `begin` to `end`.
  void (*mix_lanes)(const float* in, int64_t in_size, const LaneGroups& groups, int64_t begin,
                    int64_t end, float* out);

  // Writes `count` output rows from `first` on. `output` and the epilogue start at that row.
  void (*add_patches)(const Patches& patches, int64_t first, int64_t count,
                      const Epilogue& epilogue, float* output);
  void (*thin_row)(const ThinRow& row, const Epilogue& epilogue);

  void (*depthwise)(const DepthwiseRows& rows);
  void (*max_pool_row)(const WindowRow& row);
  // Output x is the window's sum, divided by row_divisor * column_divisors[x].
  void (*average_pool_row)(const WindowRow& row, float row_divisor, const float* column_divisors);

  const WinogradKernels* winograd;
  const AttentionKernels* attention;
  const IntegerKernels* integer;

  // The ways that this processor has to multiply in fixed point, fastest last. There may be none.
  const FixedKernels* fixed;
  size_t fixed_count;
  // Null for a pair that has none.
  const ReduceKernels* (*find_reduce_kernels)(Reduction reduction, DataType type);
  // For elements of 4 or 8 bytes.
  const UnpackedKernels* (*find_unpacked_kernels)(DataType type);
  // For float32 and float64.
  AlgebraKernels (*find_algebra_kernels)(DataType type, int64_t dimension);
};

// The widest instruction set that this processor has, or the one that RIDGELINE_SIMD names.
Simd SelectSimd();

// Each file of this folder fills in its part of the table, for each Highway target.
template <int64_t kTarget>
void AddAlgebraKernels(Simd& simd);
template <int64_t kTarget>
void AddContractionKernels(Simd& simd);
template <int64_t kTarget>
void AddBalanceKernels(Simd& simd);
template <int64_t kTarget>
void AddCodedKernel(Simd& simd);
template <int64_t kTarget>
void AddFixedKernels(Simd& simd);
template <int64_t kTarget>
void AddNarrowKernel(Simd& simd);
template <int64_t kTarget>
void AddPatchKernel(Simd& simd);
template <int64_t kTarget>
void AddThinKernel(Simd& simd);
template <int64_t kTarget>
void AddTransposeKernel(Simd& simd);
template <int64_t kTarget>
void AddElementwiseKernels(Simd& simd);
template <int64_t kTarget>
void AddCastKernels(Simd& simd);
template <int64_t kTarget>
void AddIntegerKernels(Simd& simd);
template <int64_t kTarget>
void AddRowKernels(Simd& simd);
template <int64_t kTarget>
void AddReduceKernels(Simd& simd);
template <int64_t kTarget>
void AddUnpackedKernels(Simd& simd);
template <int64_t kTarget>
void AddWindowKernels(Simd& simd);
template <int64_t kTarget>
void AddDepthwiseKernel(Simd& simd);
template <int64_t kTarget>
void AddWinogradKernels(Simd& simd);
template <int64_t kTarget>
void AddAttentionKernels(Simd& simd);

}  // namespace ridgeline::cpu
