// Transposed convolution, a band of input rows at a time: one product makes each pixel's patch, and
// the patches are added up while they are in the cache. No zero is ever multiplied.
#include "ops/transposed_conv.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "devices/cpu/contraction.h"
#include "devices/cpu/kernels.h"
#include "devices/cpu/simd/patches.h"

namespace ridgeline::cpu {
namespace {

// The fewest pixels for each thread of a band, where the weights stay in the cache.
constexpr int64_t kFewestPixels = 96;

Layout AsMatrix(const Layout& weights) {
  const Shape& shape = weights.shape;
  return Layout::RowMajor(weights.type, {shape[0], ElementCount(std::span(shape).subspan(1))});
}

class BoundTransposedConv {
 public:
  BoundTransposedConv(const Machine& machine, const TransposedConv& op, const PackedWeights& packed,
                      BindContext& context, const Shape& shape, BoundTail tail)
      : machine_(machine),
        packed_(packed),
        input_(context.RequireOrder(0, OrderWithInnermost(shape.size(), 1)).shape),
        matrix_(AsMatrix(packed.data ? context.Input(1)
                                     : context.RequireOrder(1, RowMajorOrder(shape.size())))),
        weights_(machine, context, packed.data.get(), matrix_, 1),
        output_rows_(shape[2]),
        width_(ElementCount(std::span(input_).subspan(3))),
        // The spare vector may be read, and keeps the patches apart in the cache's sets.
        stride_(RoundUp(matrix_.shape[1], machine.simd.lanes) + machine.simd.lanes),
        patches_{.y = {op.axes[0], width_ * stride_, op.Horizontal().kernel * shape[1]},
                 .x = {op.Horizontal(), stride_, shape[1], 0, width_},
                 .output_width = ElementCount(std::span(shape).subspan(3)),
                 .filters = shape[1]},
        tail_(std::move(tail)),
        rows_(input_[0] * input_[2]),
        band_rows_(ChooseBandRows()),
        scratch_(context, band_rows_ * width_ * stride_) {
    for (int64_t x = 0; x < patches_.output_width; ++x) columns_.push_back(patches_.x.Reaching(x));
    for (const int64_t rows : {band_rows_, (rows_ - 1) % band_rows_ + 1}) {
      products_.emplace_back(machine, context, packed,
                             ContractionShape{.row_sizes = {rows * width_},
                                              .row_strides = {input_[1]},
                                              .segment_offsets = {0},
                                              .segment_length = input_[1],
                                              .columns = matrix_.shape[1],
                                              .products = {{}},
                                              .output_stride = stride_,
                                              .profiled = products_.empty()},
                             BoundTail());
      if (rows_ % band_rows_ == 0) break;
    }
  }

  void operator()(const Invocation& invocation) const {
    const float* weights = weights_.Get(invocation);
    auto* patches = reinterpret_cast<std::byte*>(scratch_.In(invocation));
    Invocation multiplying = invocation;
    multiplying.outputs = &patches;
    for (int64_t first = 0; first < rows_; first += band_rows_) {
      const int64_t end = std::min(rows_, first + band_rows_);
      const float* pixels = invocation.Input<float>(0) + first * width_ * input_[1];
      (end < rows_ ? products_.front() : products_.back())
          .Run(multiplying, pixels, weights, packed_);
      AddBand(invocation, first, end);
    }
  }

 private:
  int64_t ChooseBandRows() const {
    const int64_t threads = machine_.ThreadsFor(machine_.ProductCycles(
        static_cast<double>(rows_ * width_) * static_cast<double>(matrix_.size())));
    const bool cached = matrix_.size() * kFloat <= machine_.l2_bytes / 2;
    const int64_t pixels = std::max(machine_.l2_bytes / 3 / (stride_ * kFloat),
                                    cached ? kFewestPixels : kMaxBlockRows);
    return CeilDivide(rows_, CeilDivide(rows_, CeilDivide(threads * pixels, width_)));
  }

  // Rows are counted over the batch. These give the output row after those that the input rows
  // before `row` complete, and after those that they add to.
  int64_t Completed(int64_t row) const { return OutputRow(row, 0); }
  int64_t Started(int64_t row) const {
    return OutputRow(row, std::max<int64_t>(patches_.y.axis.kernel - patches_.y.axis.stride, 0));
  }
  int64_t OutputRow(int64_t row, int64_t overhang) const {
    const int64_t y = row % input_[2];
    const int64_t position =
        y > 0 ? y * patches_.y.axis.stride + overhang - patches_.y.axis.begin : 0;
    return row / input_[2] * output_rows_ + std::clamp<int64_t>(position, 0, output_rows_);
  }

  void AddBand(const Invocation& invocation, int64_t first, int64_t end) const {
    const int64_t start = Completed(first);
    const int64_t pixel_cycles = 16 + 8 * patches_.filters / machine_.simd.lanes;
    const auto cycles = static_cast<double>(patches_.output_width * pixel_cycles);
    machine_.ForRanges(Started(end) - start, cycles, [&](int64_t from, int64_t to, int /*thread*/) {
      for (int64_t row = start + from; row < start + to;) {
        row = AddRows(invocation, first, end, row, start + to);
      }
    });
  }

  // Adds the band to output rows from `row` on, as long as they need the same treatment and come
  // before `stop`. Returns the next row.
  int64_t AddRows(const Invocation& invocation, int64_t first, int64_t end, int64_t row,
                  int64_t stop) const {
    const int64_t image = row / output_rows_;
    const int64_t resumed = Started(first);
    const int64_t completed = Completed(end);
    for (const int64_t limit : {resumed, completed, (image + 1) * output_rows_}) {
      if (limit > row) stop = std::min(stop, limit);
    }
    const int64_t top = image * input_[2];
    Patches patches = patches_;
    patches.columns = columns_.data();
    patches.y.first = std::max(first, top) - top;
    patches.y.end = std::min(end - top, input_[2]);
    patches.data = scratch_.In(invocation) + (top + patches.y.first - first) * width_ * stride_;
    const int64_t pixel = row * patches.output_width;
    float* output = invocation.Output<float>() + pixel * patches.filters;
    Epilogue epilogue = row < completed ? tail_.EpilogueAt(invocation, pixel, 0) : Epilogue();
    if (row < resumed) epilogue.addends[epilogue.addend_count++] = {output, patches.filters};
    machine_.simd.add_patches(patches, row % output_rows_, stop - row, epilogue, output);
    if (row < completed) {
      tail_.Finish(invocation, output, patches.filters, pixel, 0,
                   (stop - row) * patches.output_width, patches.filters);
    }
    return stop;
  }

  const Machine& machine_;
  const PackedWeights& packed_;
  Shape input_;
  Layout matrix_;
  PackedOperand weights_;
  int64_t output_rows_;  // Of one image.
  int64_t width_;        // Of the input.
  int64_t stride_;       // Between patches.
  std::vector<PatchRun> columns_;
  Patches patches_;  // Without a band.
  BoundTail tail_;
  int64_t rows_;  // Of the whole input.
  int64_t band_rows_;
  Scratch<float> scratch_;
  std::vector<Contraction> products_;  // For a whole band, and for a shorter last one.
};

class TransposedConvKernel final : public HeadKernel {
 public:
  TransposedConvKernel(const Machine& machine, TransposedConv op, const Tensor& weights)
      : machine_(machine), op_(std::move(op)) {
    if (!weights.defined()) return;
    packed_ = PackWeights(machine, weights.Contiguous(), AsMatrix(weights.layout()), 1,
                          weights.shape()[0]);
  }

  std::string Name() const override {
    return std::string(packed_.FormName("direct")) + " transposed conv";
  }
  bool Reads(size_t input) const override { return input != 1 || !packed_.data; }
  Arrangement Arrange(const BindContext& /*context*/, size_t rank) const override {
    return {OrderWithInnermost(rank, 1)};
  }
  BoundKernel Bind(BindContext& context, const Shape& shape, BoundTail tail) const override {
    return BoundTransposedConv(machine_, op_, packed_, context, shape, std::move(tail));
  }

 private:
  const Machine& machine_;
  TransposedConv op_;
  PackedWeights packed_;
};

}  // namespace

std::unique_ptr<HeadKernel> CompileTransposedConv(const Machine& machine, const Node& node) {
  return std::make_unique<TransposedConvKernel>(machine, *HeadOf(node).As<TransposedConv>(),
                                                node.inputs[1]->fact.constant);
}

}  // namespace ridgeline::cpu
