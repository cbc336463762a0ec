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

constexpr int64_t kFloat = sizeof(float);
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
        // The spare vector may be read, and keeps the patches apart in the cache's sets.
        patches_{.y = op.axes[0],
                 .x = op.Horizontal(),
                 .width = ElementCount(std::span(input_).subspan(3)),
                 .output_width = ElementCount(std::span(shape).subspan(3)),
                 .filters = shape[1],
                 .stride = RoundUp(matrix_.shape[1], machine.simd.lanes) + machine.simd.lanes},
        tail_(std::move(tail)),
        rows_(input_[0] * input_[2]),
        band_rows_(ChooseBandRows()),
        scratch_(context, band_rows_ * patches_.width * patches_.stride) {
    for (const int64_t rows : {band_rows_, (rows_ - 1) % band_rows_ + 1}) {
      products_.emplace_back(machine, context, packed,
                             ContractionShape{.row_sizes = {rows * patches_.width},
                                              .row_strides = {input_[1]},
                                              .segment_offsets = {0},
                                              .segment_length = input_[1],
                                              .columns = matrix_.shape[1],
                                              .products = {{}},
                                              .output_stride = patches_.stride,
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
      const float* pixels = invocation.Input<float>(0) + first * patches_.width * input_[1];
      (end < rows_ ? products_.front() : products_.back())
          .Run(multiplying, pixels, weights, packed_);
      AddBand(invocation, first, end);
    }
  }

 private:
  int64_t ChooseBandRows() const {
    const int64_t threads = machine_.ThreadsFor(machine_.ProductCycles(
        static_cast<double>(rows_ * patches_.width) * static_cast<double>(matrix_.size())));
    const bool cached = matrix_.size() * kFloat <= machine_.l2_bytes / 2;
    const int64_t pixels = std::max(machine_.l2_bytes / 3 / (patches_.stride * kFloat),
                                    cached ? kFewestPixels : kMaxBlockRows);
    return CeilDivide(rows_, CeilDivide(rows_, CeilDivide(threads * pixels, patches_.width)));
  }

  // Rows are counted over the batch. These give the output row after those that the input rows
  // before `row` complete, and after those that they add to.
  int64_t Completed(int64_t row) const { return OutputRow(row, 0); }
  int64_t Started(int64_t row) const {
    return OutputRow(row, std::max<int64_t>(patches_.y.kernel - patches_.y.stride, 0));
  }
  int64_t OutputRow(int64_t row, int64_t overhang) const {
    const int64_t y = row % input_[2];
    const int64_t position = y > 0 ? y * patches_.y.stride + overhang - patches_.y.begin : 0;
    return row / input_[2] * output_rows_ + std::clamp<int64_t>(position, 0, output_rows_);
  }

  void AddBand(const Invocation& invocation, int64_t first, int64_t end) const {
    const int64_t start = Completed(first);
    const double cycles = static_cast<double>(patches_.output_width *
                                              (16 + 8 * patches_.filters / machine_.simd.lanes));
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
    patches.first_row = std::max(first, top) - top;
    patches.end_row = std::min(end - top, input_[2]);
    patches.data = scratch_.In(invocation) +
                   (top + patches.first_row - first) * patches.width * patches.stride;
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
  Patches patches_;      // Without a band.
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
