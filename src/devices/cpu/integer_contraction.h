// Exact integer products, blocked for the caches and shared between threads.
//
// A block of rows meets one panel at a time over the whole depth. Its sums stay in the first cache
// until they are rescaled, or take a tail.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "devices/cpu/contraction_shape.h"
#include "devices/cpu/integer_packing.h"
#include "devices/cpu/rescaler.h"
#include "devices/cpu/tail.h"

namespace ridgeline::cpu {

// What becomes of an integer product's sums.
struct SumsTarget {
  // Finishes a block of int32 or int64 sums whose corner is (row, column) of the output.
  void Finish(const Invocation& invocation, DataType block_type, const void* block, int64_t row,
              int64_t column, int64_t rows, int64_t columns) const;

  const Rescaler* rescaler;  // If null, `tail` applies.
  bool adds;                 // Whether the rescale has another operand.
  BoundTail tail;
  DataType sums_type;
  int64_t output_size;  // Of an element.
  int64_t output_stride;
};

class IntegerContraction {
 public:
  static constexpr int64_t kBlockRows = 96;

  // The matrices that the products multiply by.
  struct Weights {
    IntegerPacker packer;
    const int32_t* packed;         // One after another. If null, input 1 is packed in each run.
    std::vector<int64_t> offsets;  // For that: where each starts, in bytes.
    int64_t zero_stride;           // For that: the bytes between the columns' zero points.
    bool group_zeros;              // For that: whether each matrix has zero points of its own.
  };

  // `form` is that of the weights: kWords for a depthwise convolution, whose one product has a
  // column for each channel. With `may_overread`, a word can be read from each byte of input 0.
  IntegerContraction(const Machine& machine, BindContext& context, ContractionShape shape,
                     RowForm form, bool may_overread, Weights weights, SumsTarget target);

  // These read the rows from `x`, which stands for input 0.
  void Run(const Invocation& invocation, const std::byte* x) const;
  void RunRows(const Invocation& invocation, const std::byte* x, int64_t begin, int64_t end) const;

  // As for a Contraction.
  BandOffer& OfferBands(BindContext& context, int64_t band_row) const;

 private:
  struct Block {
    const Invocation& invocation;
    int thread;
    const ContractionShape::Product& product;
    const int32_t* weights;
    int64_t first_row;
    int64_t rows;
    int64_t first_column;
    int64_t end_column;
  };

  double RowCycles() const;
  void CutTasks();
  const int32_t* WeightsOf(const Invocation& invocation, int64_t matrix, int thread,
                           int64_t& held) const;
  IntegerPanel PanelOver(const std::byte* const* starts, int64_t rows, bool as_written) const;
  void RunBlock(const Block& block, const std::byte* x) const;
  float WriteRows(const Block& block, const std::byte* const* starts, int32_t offset, RowForm form,
                  const std::byte** written, int32_t* sums) const;
  template <class Multiply>
  void ForEachPanel(const Block& block, IntegerPanel& panel, const Multiply& multiply) const;
  void RunInLongs(const Block& block, const std::byte* const* starts, int32_t zero) const;
  void Finish(const Block& block, DataType type, const void* sums, int64_t column,
              int64_t columns) const;

  const Machine& machine_;
  ContractionShape shape_;  // With offsets and strides in bytes.
  RowForm form_;
  DataType x_type_;
  bool in_place_;  // Whether the rows can be read where they lie.
  Weights weights_;
  SumsTarget target_;
  int64_t rows_;
  IntegerKernels::Multiplier sliding_ = nullptr;
  int64_t row_blocks_ = 1;
  int64_t column_parts_ = 1;
  bool parallel_ = false;
  Scratch<int32_t> written_rows_;
  Scratch<int32_t> packed_;  // With the packer's scratch after it.
};

}  // namespace ridgeline::cpu
