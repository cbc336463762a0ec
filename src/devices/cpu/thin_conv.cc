// Convolutions whose groups have at most one vector of filters, which leaves the contraction short
// of columns. The image is read where it lies, with no padded copy.
#include <algorithm>
#include <utility>
#include <vector>

#include "devices/cpu/conv.h"
#include "devices/cpu/simd/thin.h"

namespace ridgeline::cpu {
namespace {

// Up to this many channels may lie in planes, as an image's colours do.
constexpr int64_t kMostPlanes = 4;

// The filters that share the lanes: those of one or more groups.
struct FilterVector {
  int64_t first_group;
  int64_t groups;
  int64_t first_filter;
  int64_t filters;
};

class ThinConv final : public ConvKernel {
 public:
  ThinConv(const Machine& machine, const Conv& op, const Tensor& weights)
      : ConvKernel(machine, op),
        channels_(weights.shape()[1]),
        taps_(ElementCount(op.window.kernel)) {
    const int64_t lanes = machine.simd.lanes;
    const int64_t filters = weights.shape()[0] / op.groups;
    const int64_t joined = std::clamp<int64_t>(lanes / std::max(filters, channels_), 1, op.groups);
    for (int64_t group = 0; group < op.groups; group += joined) {
      const int64_t groups = std::min(joined, op.groups - group);
      vectors_.push_back({group, groups, group * filters, groups * filters});
    }
    for (int64_t i = 0; joined > 1 && i < channels_ * lanes; ++i) {
      const int64_t group = std::min(i % lanes / filters, joined - 1);
      sources_.push_back(static_cast<int32_t>(group * channels_ + i / lanes));
    }
    Pack(weights.Contiguous().data<float>());
  }

  std::string Name() const override { return "thin conv"; }

  BoundKernel Bind(BindContext& context, const Shape& shape, BoundTail tail) const override {
    Layout image = context.Input(0);
    const bool planes = sources_.empty() && channels_ <= kMostPlanes && image.strides.back() == 1;
    if (!planes && image.strides[1] != 1) {
      image = context.RequireOrder(0, OrderWithInnermost(image.rank(), 1));
    }
    const size_t rank = op_.window.rank();
    const bool flat = rank == 1;
    const WindowAxis y = flat ? WindowAxis() : op_.window.Resolve(rank - 2, image.shape[rank]);
    const WindowAxis z = rank < 3 ? WindowAxis() : op_.window.Resolve(0, image.shape[2]);
    const ThinRow row{.x = op_.window.Resolve(rank - 1, image.shape.back()),
                      .pixel_stride = image.strides.back(),
                      // With one channel, any other stride than 1 says that it is a plane.
                      .channel_stride = planes && image.shape[1] == 1 ? 0 : image.strides[1],
                      .row_stride = image.strides[rank] * y.dilation,
                      .plane_stride = image.strides[2] * z.dilation,
                      .plane_weights = VectorSize() / z.kernel,
                      .channels = channels_,
                      .sources = sources_.empty() ? nullptr : sources_.data(),
                      .output_stride = shape[1]};
    // A piece of a row is small enough for its tail to find it in the first cache.
    const int64_t length = kThinPixels * std::clamp<int64_t>(64 / shape[1], 1, 4);
    const Plan plan{row,
                    y,
                    z,
                    image.strides[0],
                    image.strides[2],
                    image.strides[rank],
                    length,
                    CeilDivide(row.x.output, length),
                    !flat && (image.size() + ElementCount(shape)) * int64_t{sizeof(float)} >
                                 machine_.l2_bytes / 2,
                    std::move(tail)};
    const double cycles = machine_.ProductCycles(
        static_cast<double>(std::min(length, row.x.output) * std::ssize(vectors_) * VectorSize()));
    if (rank == 2) {
      BandOffer& offer = machine_.OfferBands(context, shape[0] * y.output,
                                             cycles * static_cast<double>(plan.pieces));
      offer.window = y;
      offer.weight_bytes = static_cast<double>(std::ssize(vectors_) * VectorSize()) * sizeof(float);
      if (IsDenseIn(image, OrderWithInnermost(image.rank(), 1))) offer.ReadByRows(0);
    }
    return [this, plan, cycles,
            pieces = shape[0] * z.output * y.output * plan.pieces](const Invocation& invocation) {
      const auto run = [&](int64_t begin, int64_t end, int /*thread*/) {
        for (int64_t piece = begin; piece < end; ++piece) RunPiece(invocation, plan, piece);
      };
      const Band* band = invocation.band;
      band != nullptr ? run(band->begin * plan.pieces, band->end * plan.pieces, 0)
                      : machine_.ForRanges(pieces, cycles, run);
    };
  }

 private:
  struct Plan {
    ThinRow row;  // What all have in common.
    WindowAxis y;
    WindowAxis z;
    int64_t image_stride;
    int64_t plane_stride;
    int64_t row_stride;
    int64_t piece_length;
    int64_t pieces;  // In a row.
    bool cold;       // Whether the tensors may be outside the second cache.
    BoundTail tail;
  };

  int64_t VectorSize() const { return taps_ * channels_ * machine_.simd.lanes; }

  // To [vectors][taps][channels][lanes].
  void Pack(const float* weights) {
    const int64_t lanes = machine_.simd.lanes;
    const int64_t size = std::ssize(vectors_) * VectorSize();
    const std::shared_ptr<float> packed = AllocateWeights(machine_, size);
    float* to = packed.get();
    for (const FilterVector& vector : vectors_) {
      for (int64_t step = 0; step < taps_ * channels_; ++step, to += lanes) {
        const float* from = weights + (vector.first_filter * channels_ + step % channels_) * taps_ +
                            step / channels_;
        for (int64_t lane = 0; lane < lanes; ++lane) {
          to[lane] = lane < vector.filters ? from[lane * channels_ * taps_] : 0;
        }
      }
    }
    packed_.data = packed;
  }

  // Adds what the same pixels of the next row write, and read for the first time. The vectors go
  // over these in strides that the hardware does not follow.
  void QueueNextPiece(const Plan& plan, const ThinRow& row, const float* input, const float* output,
                      PrefetchQueue& queue) const {
    const int64_t pixels = row.end - row.first;
    queue.Add(output + (row.x.output + row.first) * row.output_stride, 1, 0,
              pixels * row.output_stride, true);
    const float* below = input + (row.window_planes - 1) * row.plane_stride +
                         (row.window_rows - 1) * row.row_stride + plan.row_stride +
                         row.first * row.x.stride * row.pixel_stride;
    const int64_t channels = channels_ * op_.groups;
    for (int64_t y = 0; y < std::min(plan.y.stride, plan.y.kernel); ++y, below += plan.row_stride) {
      if (row.channel_stride != 1) {
        queue.Add(below, channels, row.channel_stride, pixels * row.x.stride, false);
      } else {
        queue.Add(below, pixels * row.x.stride, row.pixel_stride, channels, false);
      }
    }
    queue.Divide(std::ssize(vectors_) * CeilDivide(pixels, kThinTilePixels));
  }

  void RunPiece(const Invocation& invocation, const Plan& plan, int64_t piece) const {
    const int64_t line = piece / plan.pieces;
    const TapRange taps = TapsInside(plan.y, line % plan.y.output);
    const int64_t plane = line / plan.y.output;
    const TapRange planes = TapsInside(plan.z, plane % plan.z.output);
    ThinRow row = plan.row;
    row.window_planes = planes.count;
    row.window_rows = taps.count;
    row.first = piece % plan.pieces * plan.piece_length;
    row.end = std::min(row.x.output, row.first + plan.piece_length);
    const float* input = invocation.Input<float>(0) + plane / plan.z.output * plan.image_stride +
                         planes.first_input * plan.plane_stride +
                         taps.first_input * plan.row_stride;
    const int64_t pixel = line * row.x.output;
    float* output = invocation.Output<float>() + pixel * row.output_stride;
    PrefetchQueue upcoming;
    const bool hot =
        invocation.band != nullptr && !invocation.band->cold_output && row.channel_stride == 1;
    if (plan.cold && !hot) QueueNextPiece(plan, row, input, output, upcoming);
    row.upcoming = &upcoming;
    row.weights = packed_.data.get() + planes.first * row.plane_weights +
                  taps.first * row.x.kernel * channels_ * machine_.simd.lanes;
    for (const FilterVector& vector : vectors_) {
      row.input = input + vector.first_group * channels_ * row.channel_stride;
      row.groups = vector.groups;
      row.filters = vector.filters;
      row.output = output + vector.first_filter;
      machine_.simd.thin_row(row, plan.tail.EpilogueAt(invocation, pixel, vector.first_filter));
      row.weights += VectorSize();
    }
    plan.tail.Finish(invocation, output + row.first * row.output_stride, row.output_stride,
                     pixel + row.first, 0, row.end - row.first, row.output_stride);
  }

  int64_t channels_;  // Of one group.
  int64_t taps_;
  std::vector<FilterVector> vectors_;
  std::vector<int32_t> sources_;  // See ThinRow.
};

}  // namespace

bool IsThin(const Simd& simd, const Conv& op, const Shape& weights) {
  const int64_t filters = weights[0] / op.groups;
  const int64_t channels = weights[1];
  const int64_t taps = ElementCount(op.window.kernel);
  if (op.window.rank() > 3 || taps == 1 || filters > simd.lanes) return false;
  return op.groups > 1 || !IsNarrow(simd, taps * channels, filters, DenseRunLength(op, weights));
}

std::unique_ptr<HeadKernel> CompileThinConv(const Machine& machine, const Conv& op,
                                            const Tensor& weights) {
  return std::make_unique<ThinConv>(machine, op, weights);
}

}  // namespace ridgeline::cpu
