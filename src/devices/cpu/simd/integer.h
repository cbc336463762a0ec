// The innermost loops of calibrated and ONNX's fixed point. All give the very integers that the
// plain kernels do. Strides count elements.
#pragma once

#include <cstddef>
#include <cstdint>

#include "devices/cpu/simd/simd.h"

namespace ridgeline {
class IntegerNorm;
class IntegerSoftmax;
class Lookup;
}  // namespace ridgeline

namespace ridgeline::cpu {

// A PanelProduct of 32-bit words, each holding four bytes or two halves, whose `c` gets int32 sums
// modulo 2^32. Offsets count bytes, and the segments' length words. Each sum starts from
//
//   -zero * column_sums[n] - row_sums[m] * column_zeros[n].
struct IntegerPanel : PanelProduct {
  const std::byte* const* starts;  // In place of a_rows.
  int32_t zero;
  const int32_t* column_sums;  // Unused if `zero` is 0.
  const int32_t* row_sums;     // Null to leave out the second term.
  const int32_t* column_zeros;
  int64_t first_column;  // For a depthwise product.
};

// How to write out a row of integers, less an offset.
enum class RowForm : uint8_t {
  kBytes,
  kHalves,
  kHighBytes,  // As halves: value >> 8.
  kLowBytes,   // As halves: value & 255.
  kWords,
};

// A row in runs. Each is padded with zeros to whole words as it is written.
struct RowRuns {
  DataType type;
  const int64_t* offsets;  // In bytes.
  int64_t count;
  int64_t length;
};

struct RowTotals {
  int32_t sum;    // Modulo 2^32.
  float squares;  // To within 1%. Infinite if a value is outside int16.
};

// The rows of a Rescale's table, which has a column for each channel. With floats, the first three
// hold floats and the rest are unused.
enum RescaleRow : uint8_t {
  kMultiplierRow,
  kOtherMultiplierRow,
  kBiasRow,
  kBiasHighRow,
  kShiftRow,      // What is left after dropping the low 32 bits.
  kAlignmentRow,  // x is first shifted left by this much. An int32 saturates.
  kOtherAlignmentRow,
  kRescaleRows,
};

struct RescaleBlock {
  const std::byte* x;
  int64_t x_stride;
  const std::byte* other;  // With the stride of `out`.
  std::byte* out;
  int64_t out_stride;
  int64_t rows;
  int64_t columns;
  const int32_t* table;  // At the block's first column.
  int64_t table_stride;
  bool uniform;  // Whether the table's first vector serves all columns.
  bool x_signed;
  bool other_signed;
  int32_t low;  // Before the zero point is added, as is the next.
  int32_t high;
  int32_t zero_point;
};

struct RescaleKind {
  bool floats;
  bool aligns_words;  // Whether an int32 x has any alignment.
  size_t x_size;
  size_t other_size;  // 0 if there is none.
  size_t out_size;
};

struct LookupTable {
  const Lookup& op;
  int64_t intervals;
  const int16_t* entries;  // Null if two neighbours differ by more than an int16.
  const int32_t* pairs;    // Each holds an entry and, in its high half, the next.
};

// Several, so that each one's wait for its peak and its sum is hidden.
struct SoftmaxRows {
  static constexpr int64_t kMaxRows = 8;

  int64_t rows;
  int64_t size;
  const int16_t* inputs[2][kMaxRows];  // The scores, and masks or nulls.
};

struct TilePlace;

// Tiles of a channels-last image, and where their transformed values lie.
struct IntegerTiles {
  static constexpr int kOutputs = 4;
  static constexpr int kSide = kOutputs + 2;

  const TilePlace* places;  // Only for the input. Outputs lie side by side.
  int64_t count;
  int64_t row_step;  // In pixels.
  int64_t channels;
  int64_t tile_stride;
  int64_t position_stride;
};

struct IntegerKernels {
  using Multiplier = void (*)(const IntegerPanel& panel);
  using Rescaler = void (*)(const RescaleBlock& block);

  static constexpr int kDepthwiseRows = 8;
  static constexpr int kMaxSlidingLines = 6;

  // Of int8 weights with bytes of `byte_type`. The second flips their top bits as it reads them.
  // Both are null if the processor has no such instruction.
  Multiplier multiply_bytes[2];
  DataType byte_type;
  Multiplier multiply_halves;
  // Each column reads its own element of each segment, and `b` has a word for each. `c` has a
  // stride of kMaxPanelColumns, and room for kDepthwiseRows more rows. Not for uint16.
  Multiplier (*find_depthwise)(DataType type);
  // The same, faster, for bytes as in multiply_bytes. The segments are lines of `width` evenly
  // spaced taps, and most rows lie `stride` taps apart. It may be null, or give null.
  Multiplier (*find_sliding_depthwise)(int64_t width, int64_t stride, bool flips);
  // The largest sum of the squares of a row's halves, to within 1%.
  float (*most_squares)(const IntegerPanel& panel);
  // high = 256 * high + low, for a block of sums. Returns false, and does nothing, unless all fit.
  bool (*join_sums)(int32_t* high, const int32_t* low, int64_t rows, int64_t columns);
  RowTotals (*write_row)(const std::byte* row, const RowRuns& runs, int32_t offset, RowForm form,
                         std::byte* out);

  Rescaler (*find_rescaler)(const RescaleKind& kind);
  void (*quantize)(const float* in, int64_t count, float scale, int32_t zero_point, DataType type,
                   std::byte* out);
  void (*look_up)(const LookupTable& table, const int16_t* in, int64_t count, int16_t* out);
  // `scratch` has whole vectors for each row.
  void (*softmax)(const IntegerSoftmax& op, const SoftmaxRows& block, int32_t* scratch,
                  int16_t* out);
  void (*normalize)(const IntegerNorm& op, const int16_t* in, int64_t count, int32_t* out);
  // The row's pointers are to elements of `type`. For int32 it takes averages, and else maxima.
  void (*pool_row)(DataType type, const WindowRowOf<std::byte>& row, int64_t row_divisor,
                   const int64_t* column_divisors);

  // Winograd's, or null. The input is uint8 or int8, with at least a vector of halves of channels.
  void (*transform_input[2])(const IntegerTiles& tiles, const std::byte* image, int32_t zero,
                             int16_t* positions);
  // A pixel of `sums` has kMaxPanelColumns.
  void (*transform_output)(const IntegerTiles& tiles, const int32_t* positions, int32_t* sums);
};

template <int64_t kTarget>
void AddIntegerProductKernels(IntegerKernels& kernels);
template <int64_t kTarget>
void AddIntegerWinogradKernels(IntegerKernels& kernels);
template <int64_t kTarget>
void AddIntegerDepthwiseKernels(IntegerKernels& kernels);
template <int64_t kTarget>
void AddRescaleKernels(IntegerKernels& kernels);
template <int64_t kTarget>
void AddIntegerRowKernels(IntegerKernels& kernels);

}  // namespace ridgeline::cpu
