#include <algorithm>
#include <utility>

#include "devices/cpu/conv.h"
#include "devices/cpu/image_windows.h"
#include "devices/cpu/packing.h"
#include "devices/cpu/simd/depthwise.h"

namespace ridgeline::cpu {
namespace {

// An input of this many second caches is taken to come from memory. A chain prefetches its own.
constexpr int64_t kCachesToMemory = 4;

int64_t PackedSize(const Shape& weights, int64_t lanes) {
  return ElementCount(weights) / weights[0] * RoundUp(weights[0], lanes);
}

// From row-major weights to those of a DepthwiseRows.
void PackTaps(const float* weights, int64_t channels, int64_t taps, int64_t lanes, float* packed) {
  for (int64_t channel = 0; channel < channels; channel += lanes, packed += taps * lanes) {
    const float* filter = weights + DepthwiseStart(channel, channels, lanes) * taps;
    for (int64_t lane = 0; lane < std::min(lanes, channels); ++lane) {
      for (int64_t tap = 0; tap < taps; ++tap) packed[tap * lanes + lane] = *filter++;
    }
  }
}

class BoundDepthwise {
 public:
  // `weights` is null if they are not constant.
  BoundDepthwise(const Machine& machine, BindContext& context, const Window& window,
                 const float* weights, BoundTail tail)
      : machine_(machine),
        windows_(context, window),
        weights_(weights),
        tail_(std::move(tail)),
        large_(static_cast<int64_t>(context.Input(0).bytes()) >
               kCachesToMemory * machine.l2_bytes) {
    if (weights != nullptr) {
      windows_.OfferBands(machine, context);
    } else {
      const Shape shape = context.RequireOrder(1, RowMajorOrder(window.rank() + 2)).shape;
      scratch_ = {context, PackedSize(shape, machine.simd.lanes)};
    }
  }

  void operator()(const Invocation& invocation) const {
    if (weights_ == nullptr) {
      PackTaps(invocation.Input<float>(1), windows_.channels, windows_.y.kernel * windows_.x.kernel,
               machine_.simd.lanes, scratch_.In(invocation));
    }
    machine_.ForRows(
        invocation, windows_.batch * windows_.y.output, windows_.RowCycles(machine_),
        [&](int64_t begin, int64_t end, int /*thread*/) { RunRows(invocation, begin, end); });
  }

 private:
  void RunRows(const Invocation& invocation, int64_t begin, int64_t end) const {
    const auto& [element_size, batch, channels, y, x] = windows_;
    DepthwiseRows rows{.weights = weights_ != nullptr ? weights_ : scratch_.In(invocation),
                       .y = y,
                       .x = x,
                       .channels = channels,
                       .prefetches = large_ && invocation.band == nullptr};
    for (int64_t count = 0; begin < end; begin += count) {
      const int64_t image = begin / y.output;
      const int64_t corner = image * y.output * x.output;
      rows.input = invocation.Input<float>(0) + image * y.input * x.input * channels;
      rows.output = invocation.Output<float>() + corner * channels;
      rows.epilogue = tail_.EpilogueAt(invocation, corner, 0);
      rows.begin = begin % y.output;
      count = std::min({kDepthwiseRows, y.output - rows.begin, end - begin});
      rows.end = rows.begin + count;
      machine_.simd.depthwise(rows);
      tail_.Finish(invocation, rows.output + rows.begin * x.output * channels, channels,
                   begin * x.output, 0, count * x.output, channels);
    }
  }

  const Machine& machine_;
  ImageWindows windows_;
  const float* weights_;
  BoundTail tail_;
  bool large_;
  Scratch<float> scratch_;
};

class DepthwiseConv final : public ConvKernel {
 public:
  DepthwiseConv(const Machine& machine, const Conv& op, const Tensor& weights)
      : ConvKernel(machine, op) {
    if (!weights.defined()) return;
    const int64_t lanes = machine.simd.lanes;
    const std::shared_ptr<float> packed =
        AllocateWeights(machine, PackedSize(weights.shape(), lanes));
    const Tensor dense = weights.Contiguous();
    PackTaps(dense.data<float>(), op.groups, weights.size() / op.groups, lanes, packed.get());
    packed_.data = packed;
  }

  std::string Name() const override { return "depthwise conv"; }

  BoundKernel Bind(BindContext& context, const Shape& /*shape*/, BoundTail tail) const override {
    return BoundDepthwise(machine_, context, op_.window, packed_.data.get(), std::move(tail));
  }
};

}  // namespace

std::unique_ptr<HeadKernel> CompileDepthwiseConv(const Machine& machine, const Conv& op,
                                                 const Tensor& weights) {
  return std::make_unique<DepthwiseConv>(machine, op, weights);
}

}  // namespace ridgeline::cpu
