#include "devices/cpu/integer_contraction.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "device/kernel_work.h"

namespace ridgeline::cpu {
namespace {

constexpr int64_t kBlockSize =
    (IntegerContraction::kBlockRows + IntegerKernels::kDepthwiseRows) * kMaxPanelColumns;
constexpr int64_t kZeroOffset = 0;

// By the Cauchy-Schwarz inequality. Each sum of squares may be 1% off.
bool FitsWords(float row_squares, float column_squares) {
  return double{row_squares} * column_squares < 0x1p62 * 0.97;
}

// Null unless the windows suit it.
IntegerKernels::Multiplier FindSliding(const IntegerKernels& kernels, const ContractionShape& shape,
                                       DataType type) {
  const std::vector<int64_t>& offsets = shape.segment_offsets;
  const int64_t taps = std::ssize(offsets);
  if (kernels.find_sliding_depthwise == nullptr || SizeOf(type) > 1 || taps < 2) return nullptr;
  const int64_t pixel = offsets[1];
  int64_t width = 1;
  while (width < taps && offsets[width] == width * pixel) ++width;
  for (int64_t tap = 0; tap < taps; ++tap) {
    if (offsets[tap] != offsets[tap - tap % width] + tap % width * pixel) return nullptr;
  }
  // Where a line of outputs ends, the next must start further on than one more would.
  const size_t rank = shape.row_sizes.size();
  const int64_t step = shape.row_strides.back();
  const bool suits =
      pixel > 0 && step % pixel == 0 && taps % width == 0 &&
      taps / width <= IntegerKernels::kMaxSlidingLines &&
      std::ranges::all_of(RowMajorOrder(rank - 1), [&](int64_t axis) {
        return shape.row_strides[axis] >= shape.row_sizes[axis + 1] * shape.row_strides[axis + 1];
      });
  return suits ? kernels.find_sliding_depthwise(width, step / pixel, type != kernels.byte_type)
               : nullptr;
}

}  // namespace

void SumsTarget::Finish(const Invocation& invocation, DataType block_type, const void* block,
                        int64_t row, int64_t column, int64_t rows, int64_t columns) const {
  const int64_t offset = row * output_stride + column;
  if (rescaler != nullptr) {
    const std::byte* other = adds ? invocation.inputs[RescaledProduct::kOther] : nullptr;
    return rescaler->Run(rescaler->At(block_type, block, kMaxPanelColumns, other,
                                      invocation.outputs[0], output_stride, offset),
                         rows, column, columns);
  }
  if (block_type != sums_type) {
    for (int64_t m = 0; m < rows; ++m) {
      int64_t wide[kMaxPanelColumns];
      std::copy_n(static_cast<const int32_t*>(block) + m * kMaxPanelColumns, columns, wide);
      Finish(invocation, sums_type, wide, row + m, column, 1, columns);
    }
    return;
  }
  std::byte* out = invocation.outputs[0] + offset * output_size;
  if (tail.rest != nullptr) {
    return tail.FinishInto(invocation, block, kMaxPanelColumns, out, output_stride, row, column,
                           rows, columns);
  }
  for (int64_t m = 0; m < rows; ++m) {
    std::memcpy(out + m * output_stride * output_size,
                static_cast<const std::byte*>(block) + m * kMaxPanelColumns * output_size,
                columns * output_size);
  }
}

IntegerContraction::IntegerContraction(const Machine& machine, BindContext& context,
                                       ContractionShape shape, RowForm form, bool may_overread,
                                       Weights weights, SumsTarget target)
    : machine_(machine),
      shape_(std::move(shape)),
      form_(form),
      x_type_(context.Input(0).type),
      in_place_((form == RowForm::kBytes || x_type_ == DataType::kI16) &&
                (may_overread || shape_.segment_length * SizeOf(x_type_) % 4 == 0)),
      weights_(std::move(weights)),
      target_(std::move(target)),
      rows_(ElementCount(shape_.row_sizes)) {
  shape_.MergeRows();
  const auto size = static_cast<int64_t>(SizeOf(x_type_));
  for (int64_t& stride : shape_.row_strides) stride *= size;
  for (int64_t& offset : shape_.segment_offsets) offset *= size;
  for (ContractionShape::Product& product : shape_.products) product.a_offset *= size;
  if (form == RowForm::kWords) sliding_ = FindSliding(*machine.simd.integer, shape_, x_type_);
  CutTasks();
  const int threads = parallel_ ? machine.pool.threads() : 1;
  const IntegerPacker& packer = weights_.packer;
  if (form != RowForm::kWords) {
    const int64_t copies = target_.sums_type == DataType::kI64 ? 2 : 1;
    written_rows_ = {context, copies * std::min(rows_, kBlockRows) * packer.words(), threads};
  }
  if (weights_.packed == nullptr)
    packed_ = {context, packer.size() + packer.scratch_size(), threads};
  if (KernelWork* profiled = context.ProfiledWork(); profiled != nullptr) {
    (form == RowForm::kBytes ? profiled->work.int8_flops : profiled->work.int16_flops) =
        profiled->product_flops;
  }
}

double IntegerContraction::RowCycles() const {
  constexpr int64_t kWordsToFinish = 8;
  return machine_.ProductCycles(static_cast<double>((weights_.packer.words() + kWordsToFinish) *
                                                    RoundUp(shape_.columns, machine_.simd.lanes)));
}

// Threads split whichever operand is the larger, so that each reads as little as it can.
void IntegerContraction::CutTasks() {
  const auto products = std::ssize(shape_.products);
  const int64_t threads =
      machine_.ThreadsFor(RowCycles() * static_cast<double>(products * std::max(rows_, kTileRows)));
  parallel_ = threads > 1;
  row_blocks_ = CeilDivide(rows_, kBlockRows);
  if (products >= threads) return;
  const int64_t panels = CeilDivide(shape_.columns, machine_.simd.panel_columns);
  const bool by_columns = shape_.columns > 2 * rows_ && weights_.packed != nullptr;
  column_parts_ = by_columns ? std::min(threads, panels) : 1;
  row_blocks_ = std::min(rows_, RoundUp(row_blocks_, CeilDivide(threads, column_parts_)));
}

BandOffer& IntegerContraction::OfferBands(BindContext& context, int64_t band_row) const {
  const auto products = static_cast<double>(shape_.products.size());
  const bool offers = column_parts_ == 1 && weights_.packed != nullptr;
  BandOffer& offer = machine_.OfferBands(context, offers ? rows_ / band_row : 0,
                                         RowCycles() * products * static_cast<double>(band_row));
  offer.weight_bytes = products * static_cast<double>(weights_.packer.size()) * sizeof(int32_t);
  if (target_.adds) offer.ReadByRows(RescaledProduct::kOther);
  return offer;
}

// `held` is the matrix that this thread packed last.
const int32_t* IntegerContraction::WeightsOf(const Invocation& invocation, int64_t matrix,
                                             int thread, int64_t& held) const {
  const IntegerPacker& packer = weights_.packer;
  if (weights_.packed != nullptr) return weights_.packed + matrix * packer.size();
  int32_t* packed = packed_.In(invocation, thread);
  if (std::exchange(held, matrix) == matrix) return packed;
  const int64_t first_zero = weights_.group_zeros ? matrix * shape_.columns : 0;
  packer.Pack(invocation.inputs[IntegerProduct::kWeights] + weights_.offsets[matrix],
              invocation.inputs[IntegerProduct::kWeightZero] + first_zero * weights_.zero_stride,
              weights_.zero_stride, packed, packed + packer.size());
  return packed;
}

void IntegerContraction::Run(const Invocation& invocation, const std::byte* x) const {
  int64_t held[ThreadPool::kMaxThreads];
  std::fill_n(held, machine_.pool.threads(), -1);
  const int64_t width = machine_.simd.panel_columns;
  const int64_t panels = CeilDivide(shape_.columns, width);
  const auto run = [&](int64_t task, int thread) {
    const int64_t first = PartStart(rows_, row_blocks_, task % row_blocks_);
    const int64_t end = PartStart(rows_, row_blocks_, task % row_blocks_ + 1);
    const int64_t part = task / row_blocks_ % column_parts_;
    const ContractionShape::Product& product = shape_.products[task / row_blocks_ / column_parts_];
    RunBlock(
        {invocation, thread, product, WeightsOf(invocation, product.b_index, thread, held[thread]),
         first, end - first, PartStart(panels, column_parts_, part) * width,
         std::min(shape_.columns, PartStart(panels, column_parts_, part + 1) * width)},
        x);
  };
  const int64_t tasks = std::ssize(shape_.products) * column_parts_ * row_blocks_;
  machine_.ForEach(tasks, parallel_, 0, run);
}

void IntegerContraction::RunRows(const Invocation& invocation, const std::byte* x, int64_t begin,
                                 int64_t end) const {
  ForEachPart(begin, end, kBlockRows, [&](int64_t first, int64_t rows) {
    for (const ContractionShape::Product& product : shape_.products) {
      const int32_t* weights = weights_.packed + product.b_index * weights_.packer.size();
      RunBlock({invocation, 0, product, weights, first, rows, 0, shape_.columns}, x);
    }
  });
}

// Returns the largest sum of a row's squares.
float IntegerContraction::WriteRows(const Block& block, const std::byte* const* starts,
                                    int32_t offset, RowForm form, const std::byte** written,
                                    int32_t* sums) const {
  const RowRuns runs{x_type_, shape_.segment_offsets.data(), std::ssize(shape_.segment_offsets),
                     shape_.segment_length};
  const int64_t words = weights_.packer.words();
  int32_t* to = written_rows_.In(block.invocation, block.thread) +
                (form == RowForm::kLowBytes ? block.rows * words : 0);
  float most = 0;
  for (int64_t row = 0; row < block.rows; ++row, to += words) {
    const RowTotals totals = machine_.simd.integer->write_row(starts[row], runs, offset, form,
                                                              reinterpret_cast<std::byte*>(to));
    written[row] = reinterpret_cast<const std::byte*>(to);
    if (sums != nullptr) sums[row] = totals.sum;
    most = std::max(most, totals.squares);
  }
  return most;
}

// Calls multiply(column) with `panel` pointing at each of the block's panels in turn.
template <class Multiply>
void IntegerContraction::ForEachPanel(const Block& block, IntegerPanel& panel,
                                      const Multiply& multiply) const {
  const IntegerPacker& packer = weights_.packer;
  const int64_t width = machine_.simd.panel_columns;
  const auto panel_at = [&](int64_t column) {
    return reinterpret_cast<const float*>(packer.Panel(block.weights, column));
  };
  panel.c_stride = kMaxPanelColumns;
  for (int64_t column = block.first_column; column < block.end_column; column += width) {
    panel.b = panel_at(column);
    panel.next_b =
        panel_at(column + width < block.end_column ? column + width : block.first_column);
    panel.columns = std::min(width, block.end_column - column);
    panel.first_column = column;
    panel.column_sums = packer.Sums(block.weights) + column;
    panel.column_zeros = packer.Zeros(block.weights) + column;
    multiply(column);
  }
}

void IntegerContraction::Finish(const Block& block, DataType type, const void* sums, int64_t column,
                                int64_t columns) const {
  target_.Finish(block.invocation, type, sums, block.product.first_row + block.first_row,
                 block.product.first_column + column, block.rows, columns);
}

IntegerPanel IntegerContraction::PanelOver(const std::byte* const* starts, int64_t rows,
                                           bool as_written) const {
  const IntegerPacker& packer = weights_.packer;
  return {{.rows = rows,
           .segment_offsets = as_written ? &kZeroOffset : shape_.segment_offsets.data(),
           .segment_count = as_written ? 1 : std::ssize(shape_.segment_offsets),
           .segment_length = as_written ? packer.words() : packer.run_words()},
          starts};
}

void IntegerContraction::RunBlock(const Block& block, const std::byte* x) const {
  const IntegerKernels& kernels = *machine_.simd.integer;
  const IntegerPacker::Header& header = IntegerPacker::HeaderOf(block.weights);
  const std::byte* starts[kBlockRows];
  shape_.FindRows(x + block.product.a_offset, block.first_row, block.rows, starts);
  const int32_t zero = ReadInteger(block.invocation.inputs[IntegerProduct::kXZero], x_type_);
  const bool as_bytes = form_ == RowForm::kBytes || (sliding_ != nullptr && header.fits_bytes);
  // What makes a byte of x one that the instruction takes.
  const bool flips = as_bytes && x_type_ != kernels.byte_type;
  const int32_t offset = form_ == RowForm::kHalves  ? zero
                         : !flips                   ? 0
                         : x_type_ == DataType::kU8 ? 128
                                                    : -128;
  const bool in_place =
      form_ == RowForm::kWords || (in_place_ && (as_bytes ? !header.has_zeros : zero == 0));
  const std::byte* written[kBlockRows];
  int32_t row_sums[kBlockRows];
  IntegerPanel panel = PanelOver(in_place ? starts : written, block.rows, !in_place);
  panel.zero = zero - offset;
  panel.row_sums = header.has_zeros ? row_sums : nullptr;
  const float squares = in_place ? 0 : WriteRows(block, starts, offset, form_, written, row_sums);
  const float largest = 0x1p31F * static_cast<float>(weights_.packer.words());
  if (target_.sums_type == DataType::kI64 && form_ == RowForm::kHalves &&
      !(in_place && FitsWords(largest, header.most_squares)) &&
      !FitsWords(in_place ? kernels.most_squares(panel) : squares, header.most_squares)) {
    return RunInLongs(block, starts, zero);
  }
  const IntegerKernels::Multiplier multiply =
      form_ == RowForm::kHalves  ? kernels.multiply_halves
      : form_ == RowForm::kBytes ? kernels.multiply_bytes[flips && in_place ? 1 : 0]
      : as_bytes                 ? sliding_
                                 : kernels.find_depthwise(x_type_);
  alignas(64) int32_t sums[kBlockSize];
  panel.c = reinterpret_cast<float*>(sums);
  ForEachPanel(block, panel, [&](int64_t column) {
    multiply(panel);
    Finish(block, DataType::kI32, sums, column, panel.columns);
  });
}

// For sums that may not fit an int32. The rows' high and low bytes are multiplied apart, over parts
// of the depth that are short enough.
void IntegerContraction::RunInLongs(const Block& block, const std::byte* const* starts,
                                    int32_t zero) const {
  const IntegerKernels& kernels = *machine_.simd.integer;
  const std::byte* halves[2][kBlockRows];
  WriteRows(block, starts, zero, RowForm::kHighBytes, halves[0], nullptr);
  WriteRows(block, starts, zero, RowForm::kLowBytes, halves[1], nullptr);
  const int64_t words = weights_.packer.words();
  const double safe = 0x1p44 / (1.0 + IntegerPacker::HeaderOf(block.weights).most_squares);
  const auto part = static_cast<int64_t>(std::clamp(safe, 127.0, 0x1p40));
  alignas(64) int32_t sums[2][kBlockSize];
  IntegerPanel panel = PanelOver(nullptr, block.rows, true);
  ForEachPanel(block, panel, [&](int64_t column) {
    int64_t totals[kBlockSize];
    for (int64_t first = 0; first < words; first += part) {
      const int64_t offset = first * int64_t{sizeof(int32_t)};
      panel.segment_offsets = &offset;
      panel.segment_length = std::min(part, words - first);
      for (const int half : {0, 1}) {
        panel.starts = halves[half];
        panel.c = reinterpret_cast<float*>(sums[half]);
        kernels.multiply_halves(panel);
      }
      if (words <= part && kernels.join_sums(sums[0], sums[1], block.rows, panel.columns)) {
        return Finish(block, DataType::kI32, sums[0], column, panel.columns);
      }
      for (int64_t start = 0; start < block.rows * kMaxPanelColumns; start += kMaxPanelColumns) {
        for (int64_t i = start; i < start + panel.columns; ++i) {
          totals[i] = (first > 0 ? totals[i] : 0) + int64_t{sums[0][i]} * 256 + sums[1][i];
        }
      }
      panel.b += panel.segment_length * RoundUp(panel.columns, machine_.simd.lanes);
    }
    Finish(block, DataType::kI64, totals, column, panel.columns);
  });
}

}  // namespace ridgeline::cpu
