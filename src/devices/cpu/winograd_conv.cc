// Winograd convolution. For a block of tiles: transform the input; then, for one panel of filters
// at a time, multiply at each transformed position and transform the products back. The products
// never leave the cache, and the weights are read in one sweep.
#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>

#include "device/kernel_work.h"
#include "devices/cpu/conv.h"
#include "devices/cpu/fixed_point.h"
#include "devices/cpu/whole_numbers.h"
#include "devices/cpu/winograd_plan.h"

namespace ridgeline::cpu {
namespace {

constexpr int64_t kMaxBlockTiles = 48;

class BoundWinograd {
 public:
  BoundWinograd(const Machine& machine, BindContext& context, const Window& window,
                const WinogradWeights& weights, BoundTail tail)
      : machine_(machine),
        weights_(weights),
        transforms_(weights.scheme.Transforms(machine.simd)),
        grid_(window, context.Input(0).shape, weights.scheme),
        tail_(std::move(tail)),
        pixel_size_(context.Input(0).shape[1] / weights.scheme.planes),
        tiles_(static_cast<int64_t>(grid_.tiles())),
        panels_(CeilDivide(weights.filters, weights.panel_columns)) {
    const size_t rank = window.rank() + 2;
    context.RequireOrder(
        0, weights.scheme.planes > 1 ? RowMajorOrder(rank) : OrderWithInnermost(rank, 1));
    CutTasks();
    const int64_t most_tiles = CeilDivide(units_, blocks_) * weights.tile_multiple;
    input_buffer_ = weights.InputBuffer(most_tiles);
    product_buffer_ = weights.ProductBuffer(most_tiles);
    const int threads = parallel_ ? machine.pool.threads() : 1;
    inputs_ = {context, input_buffer_.size, threads};
    products_ = {context, product_buffer_.size, threads};
    if (KernelWork* profiled = context.ProfiledWork()) Count(context.Input(1), *profiled);
  }

  void operator()(const Invocation& invocation) const {
    // The block whose transformed input each thread holds.
    int64_t held[ThreadPool::kMaxThreads];
    std::fill_n(held, machine_.pool.threads(), -1);
    const auto run = [&](int64_t task, int thread) {
      const int64_t block = task / parts_;
      const bool transformed = parts_ > 1 && std::exchange(held[thread], block) == block;
      RunTask(invocation, block, task % parts_, transformed, thread);
    };
    machine_.ForEach(blocks_ * parts_, parallel_, 0, run);
  }

 private:
  double MultiplyAdds(int64_t tiles) const {
    return static_cast<double>(tiles) *
           static_cast<double>(weights_.scheme.positions() * weights_.depth * weights_.filters);
  }

  void Count(const Layout& file_weights, KernelWork& profiled) const {
    profiled.SetMultiplyAdds(MultiplyAdds(tiles_));
    const double other_bytes =
        profiled.work.weight_bytes - static_cast<double>(file_weights.size() * kFloat);
    if (weights_.form == WeightForm::kFixedPoint) CountFixedPoint(machine_, profiled);
    profiled.work.weight_bytes = other_bytes + static_cast<double>(weights_.bytes);
  }

  // Blocks fit the second cache if the weights do too. Otherwise they are large enough to hide
  // reading the weights, and with too few of them to go round the threads split the filters. Each
  // thread then transforms the input for itself, which is cheaper than reading another core's.
  void CutTasks() {
    const int64_t multiple = weights_.tile_multiple;
    const int64_t tile_bytes =
        weights_.scheme.positions() * (weights_.depth + weights_.panel_columns) * kFloat;
    const bool small = weights_.bytes <= machine_.l2_bytes * 3 / 4;
    const int64_t block_tiles =
        small ? std::clamp(machine_.l2_bytes / 4 / tile_bytes, kMaxBlockTiles / 2, kMaxBlockTiles)
              : kMaxBlockTiles;
    units_ = CeilDivide(tiles_, multiple);
    blocks_ = CeilDivide(units_, block_tiles / multiple);
    const int64_t threads =
        machine_.ThreadsFor(machine_.ProductCycles(MultiplyAdds(std::max(tiles_, kTileRows))));
    parallel_ = threads > 1;
    if (parallel_ && !small && blocks_ < threads) {
      parts_ = panels_;
      blocks_ = std::min(units_, std::max(blocks_, CeilDivide(threads, parts_)));
    } else {
      blocks_ = std::min(units_, RoundUp(blocks_, threads));
    }
  }

  // The larger blocks are spread evenly, so that each thread's share has as many tiles.
  int64_t BlockStart(int64_t block) const {
    return std::min(tiles_, units_ * block / blocks_ * weights_.tile_multiple);
  }

  std::span<const TilePlace> Locate(int64_t block, TilePlace* room) const {
    const std::span places(room, BlockStart(block + 1) - BlockStart(block));
    grid_.Locate(BlockStart(block), places);
    return places;
  }

  void TransformInput(const Invocation& invocation, int64_t block,
                      std::span<const TilePlace> places, float* inputs) const {
    TilePlace strips[kMaxBlockTiles];
    const TileScheme& scheme = weights_.scheme;
    if (!scheme.square()) places = grid_.Strips(BlockStart(block), {strips, places.size()});
    transforms_.input({places.data(), std::ssize(places), grid_.input_row_step(),
                       grid_.column_step(), pixel_size_, pixel_size_, input_buffer_.layout,
                       scheme.phases, scheme.planes, grid_.input_plane_size()},
                      invocation.Input<float>(0), inputs);
  }

  void RunTask(const Invocation& invocation, int64_t block, int64_t part, bool transformed,
               int thread) const {
    TilePlace place_room[kMaxBlockTiles];
    Patch patch_room[kMaxBlockTiles];
    const std::span<const TilePlace> places = Locate(block, place_room);
    const std::span<const Patch> patches = grid_.Outputs(places, patch_room);
    float* inputs = inputs_.In(invocation, thread);
    float* products = products_.In(invocation, thread);
    if (!transformed) TransformInput(invocation, block, places, inputs);
    const int64_t first = PartStart(panels_, parts_, part) * weights_.panel_columns;
    const int64_t end =
        std::min(weights_.filters, PartStart(panels_, parts_, part + 1) * weights_.panel_columns);
    for (int64_t column = first; column < end; column += weights_.panel_columns) {
      const int64_t columns = std::min(weights_.panel_columns, end - column);
      // The transforms do too little arithmetic to hide their memory traffic, so the products fetch
      // for them: the first panel this block's output and residual, the last the next input.
      PrefetchQueue queue;
      if (column == first) QueueOutput(invocation, patches, first, end - first, queue);
      if (column + columns == weights_.filters) QueueInput(invocation, block + 1, queue);
      weights_.Multiply({places, input_buffer_, inputs, column == first && !transformed, column,
                         RoundUp(columns, machine_.simd.lanes), product_buffer_.layout, products,
                         queue});
      transforms_.output({places.data(), std::ssize(places), grid_.output_row_step(),
                          grid_.column_step(), weights_.filters, columns, product_buffer_.layout},
                         products, tail_.EpilogueAt(invocation, 0, column),
                         invocation.Output<float>() + column);
      FinishTail(invocation, patches, column, columns);
    }
  }

  void QueueInput(const Invocation& invocation, int64_t block, PrefetchQueue& queue) const {
    if (block == blocks_ || grid_.column_step() > 1) return;
    TilePlace places[kMaxBlockTiles];
    Patch patches[kMaxBlockTiles];
    for (const auto [pixel, rows, width] : grid_.Inputs(Locate(block, places), patches)) {
      for (int64_t plane = 0; plane < weights_.scheme.planes; ++plane) {
        const int64_t corner = (plane * grid_.input_plane_size() + pixel) * pixel_size_;
        queue.Add(invocation.Input<float>(0) + corner, rows, grid_.input_row_step() * pixel_size_,
                  width * pixel_size_, false);
      }
    }
  }

  void QueueOutput(const Invocation& invocation, std::span<const Patch> patches, int64_t column,
                   int64_t columns, PrefetchQueue& queue) const {
    if (grid_.column_step() > 1) return;
    const auto add = [&](const float* data, int64_t stride, bool write) {
      const int64_t row_stride = grid_.output_row_step() * stride;
      for (const auto [pixel, rows, width] : patches) {
        const float* corner = data + pixel * stride;
        if (columns == stride) queue.Add(corner, rows, row_stride, width * stride, write);
        for (int64_t row = 0; columns < stride && row < rows; ++row) {
          queue.Add(corner + row * row_stride, width, stride, columns, write);
        }
      }
    };
    add(invocation.Output<float>() + column, weights_.filters, true);
    const Epilogue epilogue = tail_.EpilogueAt(invocation, 0, column);
    for (const auto& [data, stride] : std::span(epilogue.addends, epilogue.addend_count)) {
      add(data, stride, false);
    }
  }

  void FinishTail(const Invocation& invocation, std::span<const Patch> patches, int64_t column,
                  int64_t columns) const {
    if (tail_.rest == nullptr) return;
    const int64_t step = grid_.column_step();
    for (const Patch& patch : patches) {
      for (int64_t row = 0; row < patch.rows; ++row) {
        const int64_t pixel = patch.pixel + row * grid_.output_row_step();
        tail_.Finish(invocation, invocation.Output<float>() + pixel * weights_.filters + column,
                     weights_.filters * step, pixel, column, patch.width, columns, step);
      }
    }
  }

  const Machine& machine_;
  const WinogradWeights& weights_;
  const WinogradTransforms& transforms_;
  TileGrid grid_;
  BoundTail tail_;
  int64_t pixel_size_;  // Of the input.
  int64_t tiles_;
  int64_t panels_;
  int64_t units_ = 0;  // Of WinogradWeights::tile_multiple tiles.
  int64_t blocks_ = 0;
  int64_t parts_ = 1;  // Of the filters. A task is one part for one block.
  bool parallel_ = false;
  WinogradWeights::Buffer input_buffer_{};
  WinogradWeights::Buffer product_buffer_{};
  Scratch<float> inputs_;
  Scratch<float> products_;
};

class WinogradConv final : public ConvKernel {
 public:
  // `direct`, if there is one, serves the images that turn out too small.
  WinogradConv(const Machine& machine, const Conv& op, std::unique_ptr<WinogradWeights> weights,
               std::unique_ptr<HeadKernel> direct)
      : ConvKernel(machine, op), weights_(std::move(weights)), direct_(std::move(direct)) {}

  std::string Name() const override {
    constexpr const char* kForms[] = {"winograd {}", "winograd {} mixed", "winograd {} compact",
                                      "i16 winograd {}"};
    const TileScheme& scheme = weights_->scheme;
    return fmt::format(fmt::runtime(kForms[static_cast<int>(weights_->form)]),
                       scheme.square() ? fmt::format("conv {0}x{0}", scheme.width) : "line conv");
  }

  bool Reads(size_t input) const override { return input != 1; }

  BoundKernel Bind(BindContext& context, const Shape& shape, BoundTail tail) const override {
    if (direct_ && !PlanWinograd(machine_, op_, context.Input(1).shape, context.Input(0).shape,
                                 Rounding::kDirect)) {
      return direct_->Bind(context, shape, std::move(tail));
    }
    return BoundWinograd(machine_, context, op_.window, *weights_, std::move(tail));
  }

 private:
  std::unique_ptr<WinogradWeights> weights_;
  std::unique_ptr<HeadKernel> direct_;
};

}  // namespace

std::unique_ptr<HeadKernel> CompileWinogradConv(const Machine& machine, const Conv& op,
                                                const Tensor& weights, const Fact& image) {
  if (!machine.uses_winograd) return nullptr;
  // A sequence of unknown length is often very short, as when it is streamed, so it needs a direct
  // kernel too. It is also mostly sound, whose models amplify the noise of
  // Winograd in fixed point too much.
  const bool sequence = IsOpenSequence(op.window, image);
  const Shape likely = LikelyShape(op.window, image);
  std::unique_ptr<WinogradWeights> transformed;
  // Weights that do not suit fixed point are planned again without it.
  for (Rounding rounding = sequence ? Rounding::kDirect : Rounding::kAny; !transformed;
       rounding = Rounding::kNone) {
    const auto plan = PlanWinograd(machine, op, weights.shape(), likely, rounding);
    if (!plan || AreWholeNumbers(weights)) return nullptr;
    transformed = WinogradWeights::Make(machine, weights, plan->scheme, plan->form);
  }
  return std::make_unique<WinogradConv>(
      machine, op, std::move(transformed),
      sequence ? CompileDirectConv(machine, op, weights) : nullptr);
}

}  // namespace ridgeline::cpu
