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
      constexpr float kZero = 0;
      if (invocation.band == nullptr) {
        const auto* a = reinterpret_cast<const float*>(image.Whole(invocation, &kZero));
        return contraction.Run(invocation, a, b, packed_);
      }
      image.ForBand(invocation, &kZero, [&](const std::byte* a, int64_t begin, int64_t end) {
        contraction.RunRows(invocation, reinterpret_cast<const float*>(a), b, packed_, begin, end);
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
