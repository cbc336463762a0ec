#include <algorithm>
#include <utility>

#include "devices/cpu/contraction.h"
#include "devices/cpu/conv.h"
#include "devices/cpu/conv_image.h"
#include "devices/cpu/packing.h"

namespace ridgeline::cpu {
namespace {

// Weights [filters, channels, kernel...] seen as [groups, kernel..., channels, filters of a group].
Layout AsMatrices(const Layout& weights, int64_t groups) {
  const int64_t filters = weights.shape[0] / groups;
  Layout result{weights.type, {groups}, {filters * weights.strides[0]}};
  result.shape.insert(result.shape.end(), weights.shape.begin() + 2, weights.shape.end());
  result.strides.insert(result.strides.end(), weights.strides.begin() + 2, weights.strides.end());
  result.shape.insert(result.shape.end(), {weights.shape[1], filters});
  result.strides.insert(result.strides.end(), {weights.strides[1], weights.strides[0]});
  return result;
}

// Each output pixel is a row, read from `image`, which has its padding and dense channels.
ContractionShape DescribeWindows(const Conv& op, const Layout& image, const Shape& output) {
  const int64_t channels = image.shape[1] / op.groups;
  ContractionShape result{.row_sizes = {output[0]},
                          .row_strides = {image.strides[0]},
                          .columns = output[1] / op.groups,
                          .output_stride = output[1]};
  Shape taps = op.window.kernel;
  Strides tap_strides;
  for (size_t axis = 0; axis < op.window.rank(); ++axis) {
    result.row_sizes.push_back(output[axis + 2]);
    result.row_strides.push_back(image.strides[axis + 2] * op.window.strides[axis]);
    tap_strides.push_back(image.strides[axis + 2] * op.window.dilations[axis]);
  }
  result.segment_length = channels;
  for (; !taps.empty() && tap_strides[taps.size() - 1] == result.segment_length; taps.pop_back()) {
    result.segment_length *= taps.back();
  }
  for (int64_t tap = 0, count = ElementCount(taps); tap < count; ++tap) {
    result.segment_offsets.push_back(OffsetOf(tap, taps, tap_strides));
  }
  for (int64_t group = 0; group < op.groups; ++group) {
    result.products.push_back({group * channels, group, 0, group * result.columns});
  }
  return result;
}

// Joins neighbouring groups into block-diagonal ones until their filters fill a vector, which costs
// no more than leaving lanes idle. Updates `groups`.
Tensor MergeNarrowGroups(const Tensor& weights, int64_t lanes, int64_t& groups) {
  Shape shape = weights.shape();
  const int64_t filters = shape[0] / groups;
  const int64_t channels = shape[1];
  int64_t joined = weights.size() > 0 ? std::min(groups, lanes / filters) : 0;
  while (joined > 1 && groups % joined != 0) --joined;
  if (joined <= 1) return weights;
  shape[1] *= joined;
  Tensor merged(DataType::kF32, shape);
  std::fill_n(merged.data<float>(), merged.size(), 0.0F);
  shape[0] = filters;
  shape[1] = channels;
  for (int64_t group = 0; group < groups; ++group) {
    const Strides& strides = merged.strides();
    CopyElements(
        weights.View(shape, weights.strides(), group * filters * weights.strides()[0]),
        merged.View(shape, strides,
                    group * filters * strides[0] + group % joined * channels * strides[1]));
  }
  groups /= joined;
  return merged;
}

class DirectConv final : public ConvKernel {
 public:
  DirectConv(const Machine& machine, const Conv& op, const Tensor& weights)
      : ConvKernel(machine, op) {
    if (!weights.defined()) return;
    const Tensor merged = MergeNarrowGroups(weights, machine.simd.lanes, op_.groups);
    packed_ = PackWeights(machine, merged, AsMatrices(merged.layout(), op_.groups), DepthAxes(),
                          DenseRunLength(op_, merged.shape()));
  }

  std::string Name() const override { return std::string(packed_.FormName("direct")) + " conv"; }

  BoundKernel Bind(BindContext& context, const Shape& shape, BoundTail tail) const override {
    ConvImage image(machine_, context, op_.window);
    Contraction contraction(machine_, context, packed_, DescribeWindows(op_, image.layout(), shape),
                            std::move(tail));
    if (packed_.data && image.SuitsBands())
      image.DescribeBands(contraction.OfferBands(context, packed_, image.band_row()));
    return [this, image = std::move(image), contraction = std::move(contraction),
            weights = PackedOperand(machine_, context, packed_.data.get(),
                                    AsMatrices(context.Input(1), op_.groups),
                                    DepthAxes())](const Invocation& invocation) {
      const float* b = weights.Get(invocation);
      if (invocation.band == nullptr)
        return contraction.Run(invocation, image.Whole(invocation), b, packed_);
      image.ForBand(invocation, [&](const float* a, int64_t begin, int64_t end) {
        contraction.RunRows(invocation, a, b, packed_, begin, end);
      });
    };
  }

 private:
  size_t DepthAxes() const { return op_.window.rank() + 1; }
};

}  // namespace

int64_t DenseRunLength(const Conv& op, const Shape& weights) {
  return weights[1] * (op.groups == 1 && op.window.dilations.back() == 1 ? weights.back() : 1);
}

std::unique_ptr<HeadKernel> CompileDirectConv(const Machine& machine, const Conv& op,
                                              const Tensor& weights) {
  return std::make_unique<DirectConv>(machine, op, weights);
}

}  // namespace ridgeline::cpu
