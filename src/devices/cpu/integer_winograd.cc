#include "devices/cpu/integer_winograd.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "device/kernel_work.h"
#include "devices/cpu/packing.h"
#include "devices/cpu/winograd_plan.h"
#include "ops/block_function.h"

namespace ridgeline::cpu {
namespace {

constexpr int64_t kSide = IntegerTiles::kSide;
constexpr int64_t kOutputs = IntegerTiles::kOutputs;
constexpr int64_t kPositions = kSide * kSide;
constexpr int64_t kTaps = 9;
constexpr int64_t kMaxBlockTiles = 54;
constexpr int64_t kLineWords = 16;

// 24 times Winograd's, but for the last, whose other factor of 4 is in the output's transform.
std::array<int32_t, kSide> TransformTaps(int32_t a, int32_t b, int32_t c) {
  return {6 * a, -4 * (a + b + c), -4 * (a - b + c), a + 2 * b + 4 * c, a - 2 * b + 4 * c, 6 * c};
}

// Costs count 16-bit multiply-adds.
bool IsFaster(const Machine& machine, const TileGrid& grid, int64_t filters, int64_t channels) {
  constexpr double kTilesToHideWeights = 10;
  constexpr double kTransformCost = 8;  // Of one channel or filter at one position.
  const double direct_cost = machine.simd.integer->multiply_bytes[0] != nullptr ? 0.5 : 1.25;
  const auto pairs = static_cast<double>(filters * channels);
  const double products = std::max(grid.tiles(), kTilesToHideWeights) * pairs;
  const double transforms = grid.tiles() * kTransformCost * static_cast<double>(filters + channels);
  return kPositions * (products + transforms) < kTaps * grid.output_pixels() * pairs * direct_cost;
}

}  // namespace

class IntegerWinograd::Bound {
 public:
  Bound(const IntegerWinograd& weights, BindContext& context, SumsTarget target)
      : weights_(weights),
        machine_(weights.machine_),
        grid_(weights.window_, context.RequireOrder(0, OrderWithInnermost(4, 1)).shape,
              *TileScheme::Square(weights.window_, kOutputs)),
        x_type_(context.Input(0).type),
        target_(std::move(target)),
        tiles_(static_cast<int64_t>(grid_.tiles())),
        panels_(CeilDivide(weights.filters_, machine_.simd.panel_columns)) {
    const double multiply_adds =
        grid_.tiles() * static_cast<double>(kPositions * weights.channels_ * weights.filters_);
    CutTasks(machine_.ThreadsFor(machine_.ProductCycles(multiply_adds) / 2));
    const int64_t most_tiles = CeilDivide(tiles_, blocks_);
    tile_words_ = RoundUp(weights.words_, kLineWords);
    // The odd line keeps the positions out of each other's sets in the cache.
    input_stride_ = most_tiles * tile_words_ | kLineWords;
    product_stride_ = most_tiles * machine_.simd.panel_columns | kLineWords;
    const int threads = parallel_ ? machine_.pool.threads() : 1;
    inputs_ = {context, kPositions * input_stride_, threads};
    products_ = {context, kPositions * product_stride_, threads};
    if (KernelWork* profiled = context.ProfiledWork()) {
      profiled->SetMultiplyAdds(multiply_adds);
      profiled->work.int16_flops = 2 * multiply_adds;
      profiled->work.weight_bytes +=
          static_cast<double>((2 * kPositions - kTaps) * weights.channels_ * weights.filters_);
    }
  }

  void operator()(const Invocation& invocation) const {
    // The block whose transformed input each thread holds.
    int64_t held[ThreadPool::kMaxThreads];
    std::fill_n(held, machine_.pool.threads(), -1);
    const auto run = [&](int64_t task, int thread) {
      const int64_t block = task / parts_;
      const int64_t first = PartStart(tiles_, blocks_, block);
      TilePlace room[kMaxBlockTiles];
      const std::span places(room, PartStart(tiles_, blocks_, block + 1) - first);
      grid_.Locate(first, places);
      int32_t* inputs = inputs_.In(invocation, thread);
      int32_t* products = products_.In(invocation, thread);
      if (std::exchange(held[thread], block) != block) TransformInput(invocation, places, inputs);
      for (int64_t panel = PartStart(panels_, parts_, task % parts_);
           panel < PartStart(panels_, parts_, task % parts_ + 1); ++panel) {
        const int64_t column = panel * machine_.simd.panel_columns;
        const int64_t columns = std::min(machine_.simd.panel_columns, weights_.filters_ - column);
        Multiply(inputs, std::ssize(places), column, columns, products);
        Finish(invocation, places, column, columns, products);
      }
    };
    machine_.ForEach(blocks_ * parts_, parallel_, 0, run);
  }

 private:
  // As for floats: small blocks if the weights stay in the second cache, and else few.
  void CutTasks(int64_t threads) {
    const int64_t weight_bytes = kPositions * weights_.words_ * weights_.filters_ * 4;
    const bool small = weight_bytes <= machine_.l2_bytes / 2;
    blocks_ = CeilDivide(tiles_, small ? 4 * kTileRows : kMaxBlockTiles);
    parallel_ = threads > 1;
    if (parallel_ && !small && blocks_ < threads) parts_ = panels_;
    blocks_ = std::min(tiles_, RoundUp(blocks_, CeilDivide(threads, parts_)));
  }

  void TransformInput(const Invocation& invocation, std::span<const TilePlace> places,
                      int32_t* inputs) const {
    machine_.simd.integer->transform_input[x_type_ == DataType::kI8 ? 1 : 0](
        {places.data(), std::ssize(places), grid_.input_row_step(), weights_.channels_,
         2 * tile_words_, 2 * input_stride_},
        invocation.inputs[IntegerProduct::kX],
        ReadInteger(invocation.inputs[IntegerProduct::kXZero], x_type_),
        reinterpret_cast<int16_t*>(inputs));
  }

  void Multiply(const int32_t* inputs, int64_t tiles, int64_t column, int64_t columns,
                int32_t* products) const {
    const std::byte* starts[kMaxBlockTiles];
    for (int64_t tile = 0; tile < tiles; ++tile) {
      starts[tile] = reinterpret_cast<const std::byte*>(inputs + tile * tile_words_);
    }
    int64_t offset = 0;
    IntegerPanel panel{{.rows = tiles,
                        .segment_offsets = &offset,
                        .segment_count = 1,
                        .segment_length = weights_.words_,
                        .columns = columns,
                        .c_stride = machine_.simd.panel_columns},
                       starts};
    panel.next_b = reinterpret_cast<const float*>(weights_.packed_.get()) +
                   column * kPositions * weights_.words_;
    for (int64_t position = 0; position < kPositions; ++position) {
      offset = position * input_stride_ * int64_t{sizeof(int32_t)};
      panel.b = panel.next_b;
      panel.next_b += weights_.words_ * RoundUp(columns, machine_.simd.lanes);
      panel.c = reinterpret_cast<float*>(products + position * product_stride_);
      machine_.simd.integer->multiply_halves(panel);
    }
  }

  // A few neighbouring tiles at a time, whose sums stay in the first cache.
  void Finish(const Invocation& invocation, std::span<const TilePlace> places, int64_t column,
              int64_t columns, const int32_t* products) const {
    constexpr int64_t kRun = 4;
    constexpr int64_t kWidth = kRun * kOutputs;
    alignas(64) int32_t sums[kOutputs * kWidth * kMaxPanelColumns];
    const int64_t tile_stride = machine_.simd.panel_columns;
    for (int64_t first = 0, count = 0; first < std::ssize(places); first += count) {
      const TilePlace& place = places[first];
      int64_t width = 0;
      const auto continues = [&](const TilePlace& next) {
        return next.output == place.output + count * kOutputs &&
               (count == 0 || next.output % grid_.output_row_step() != 0);
      };
      for (count = 0;
           count < std::min(kRun, std::ssize(places) - first) && continues(places[first + count]);
           ++count) {
        width += places[first + count].columns.outputs;
      }
      machine_.simd.integer->transform_output(
          {nullptr, count, kWidth, columns, tile_stride, product_stride_},
          products + first * tile_stride, sums);
      for (int64_t row = 0; row < place.rows.outputs; ++row) {
        target_.Finish(invocation, DataType::kI32, sums + row * kWidth * kMaxPanelColumns,
                       place.output + row * grid_.output_row_step(), column, width, columns);
      }
    }
  }

  const IntegerWinograd& weights_;
  const Machine& machine_;
  TileGrid grid_;
  DataType x_type_;
  SumsTarget target_;
  int64_t tiles_;
  int64_t panels_;
  int64_t blocks_ = 1;
  int64_t parts_ = 1;  // Of the filters. A task is one part for one block.
  bool parallel_ = false;
  int64_t tile_words_;
  int64_t input_stride_;  // Between positions, in words, as is the next.
  int64_t product_stride_;
  Scratch<int32_t> inputs_;
  Scratch<int32_t> products_;
};

IntegerWinograd::IntegerWinograd(const Machine& machine, Window window, const Shape& weights)
    : machine_(machine),
      window_(std::move(window)),
      filters_(weights[0]),
      channels_(weights[1]),
      words_(CeilDivide(channels_, 2)) {}

std::unique_ptr<IntegerWinograd> IntegerWinograd::Make(const Machine& machine, const Conv& op,
                                                       const Fact& image, const Tensor& weights,
                                                       const Tensor& zeros) {
  const Shape& shape = weights.shape();
  const std::optional<TileScheme> scheme = TileScheme::Square(op.window, kOutputs);
  if (machine.simd.integer->transform_output == nullptr || !scheme || op.groups != 1 ||
      op.window.dilations[0] != 1 || shape[1] < 2 * machine.simd.lanes ||
      !IsFaster(machine, {op.window, LikelyShape(op.window, image), *scheme}, shape[0], shape[1])) {
    return nullptr;
  }
  std::unique_ptr<IntegerWinograd> result(new IntegerWinograd(machine, op.window, shape));
  return result->Pack(weights.Contiguous(), zeros.Contiguous()) ? std::move(result) : nullptr;
}

// Returns whether the weights are small enough.
bool IntegerWinograd::Pack(const Tensor& weights, const Tensor& zeros) {
  constexpr int32_t kLargestWeight = INT16_MAX / 144;
  const Simd& simd = machine_.simd;
  packed_ = std::reinterpret_pointer_cast<int32_t>(
      AllocateWeights(machine_, RoundUp(filters_, simd.lanes) * kPositions * words_));
  std::atomic<bool> fits = true;
  machine_.pool.ParallelFor(CeilDivide(filters_, simd.lanes), [&](int64_t vector, int /*thread*/) {
    const int64_t first = vector * simd.lanes;
    std::vector<int32_t> taps(channels_ * kTaps);
    std::vector<int16_t> transformed(simd.lanes * kPositions * 2 * words_);
    for (int64_t filter = first; filter < std::min(filters_, first + simd.lanes); ++filter) {
      CastElements(weights.raw_data() + filter * taps.size(), weights.type(), taps.data(),
                   DataType::kI32, std::ssize(taps));
      const int32_t zero = ReadInteger(zeros.raw_data() + filter % zeros.size(), zeros.type());
      int64_t total = 0;
      int32_t largest = 0;
      for (int32_t& tap : taps) {
        tap -= zero;
        total += std::abs(tap);
        largest = std::max(largest, std::abs(tap));
      }
      if (largest > kLargestWeight || total * UINT8_MAX >= 1 << 25) fits = false;
      int16_t* out = &transformed[(filter - first) * kPositions * 2 * words_];
      for (const int32_t* w = taps.data(); w != taps.data() + taps.size(); w += kTaps, ++out) {
        const std::array columns = {TransformTaps(w[0], w[3], w[6]),
                                    TransformTaps(w[1], w[4], w[7]),
                                    TransformTaps(w[2], w[5], w[8])};
        for (int64_t row = 0; row < kSide; ++row) {
          const std::array line = TransformTaps(columns[0][row], columns[1][row], columns[2][row]);
          for (int64_t column = 0; column < kSide; ++column) {
            out[(row * kSide + column) * 2 * words_] = static_cast<int16_t>(line[column]);
          }
        }
      }
    }
    const int64_t panel = first / simd.panel_columns * simd.panel_columns;
    int32_t* to = packed_.get() + panel * kPositions * words_ + first - panel;
    simd.transpose(sizeof(int32_t), reinterpret_cast<const std::byte*>(transformed.data()),
                   kPositions * words_, reinterpret_cast<std::byte*>(to),
                   RoundUp(std::min(simd.panel_columns, filters_ - panel), simd.lanes), simd.lanes,
                   kPositions * words_);
  });
  return fits;
}

BoundKernel IntegerWinograd::Bind(BindContext& context, SumsTarget target) const {
  return Bound(*this, context, std::move(target));
}

}  // namespace ridgeline::cpu
