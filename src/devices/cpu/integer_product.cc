// Integer matmul and convolution, with a rescale or a tail.
#include "ops/integer_product.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "devices/cpu/conv.h"
#include "devices/cpu/conv_image.h"
#include "devices/cpu/integer_contraction.h"
#include "devices/cpu/integer_winograd.h"
#include "devices/cpu/kernels.h"
#include "ops/block_function.h"

namespace ridgeline::cpu {
namespace {

using enum IntegerProduct::Input;

const IntegerProduct& ProductOf(const Node& node) {
  const auto* rescaled = node.op->As<RescaledProduct>();
  return rescaled != nullptr ? rescaled->product : *HeadOf(node).As<IntegerProduct>();
}

bool AreBytes(const Node& node) {
  return SizeOf(node.inputs[kX]->fact.type) == 1 && SizeOf(node.inputs[kWeights]->fact.type) == 1;
}

// Whether each filter has a channel of its own, and sums that surely fit an int32.
bool IsDepthwise(const Node& node) {
  const std::optional<Conv>& conv = ProductOf(node).conv;
  const Fact& weights = node.inputs[kWeights]->fact;
  const Shape shape = weights.KnownShape().value_or(Shape());
  if (!conv || shape.empty() || conv->groups == 1 || shape[0] != conv->groups || shape[1] != 1) {
    return false;
  }
  if (AreBytes(node)) return true;
  if (!weights.is_constant() || node.inputs[kX]->fact.type == DataType::kU16) return false;
  const std::vector<double> values = Converted(weights.constant, DataType::kF64).ToVector<double>();
  const auto centered = [&](size_t zero) { return node.inputs[zero]->fact.KnownScalar() == 0.0; };
  const int64_t taps = ElementCount(conv->window.kernel);
  for (auto filter = values.begin(); filter != values.end(); filter += taps) {
    double sum = centered(kWeightZero) ? 0 : 255.0 * static_cast<double>(taps);
    std::for_each(filter, filter + taps, [&](double weight) { sum += std::abs(weight); });
    if (sum * (centered(kXZero) ? 32768 : 65535) >= 0x1p31) return false;
  }
  return true;
}

RowForm FormOf(const Machine& machine, const Node& node) {
  if (IsDepthwise(node)) return RowForm::kWords;
  const bool has_bytes = machine.simd.integer->multiply_bytes[0] != nullptr;
  return has_bytes && AreBytes(node) ? RowForm::kBytes : RowForm::kHalves;
}

// The weights, as matrices that an IntegerPacker takes.
struct Matrices {
  Layout each;
  int64_t run_length;
  std::vector<int64_t> offsets;  // In bytes.
};

class IntegerProductKernel final : public HeadKernel {
 public:
  IntegerProductKernel(const Machine& machine, const Node& node)
      : machine_(machine),
        conv_(ProductOf(node).conv),
        form_(FormOf(machine, node)),
        sums_type_(AreBytes(node) ? DataType::kI32 : DataType::kI64) {
    if (const auto* op = node.op->As<RescaledProduct>()) {
      adds_ = node.inputs.size() > RescaledProduct::kOther;
      rescaler_.emplace(machine, op->rescale,
                        node.inputs[RescaledProduct::kParameters]->fact.constant, sums_type_,
                        adds_ ? node.inputs.back()->fact.type : DataType::kUndefined);
    }
    const Tensor& weights = node.inputs[kWeights]->fact.constant;
    const Tensor& zeros = node.inputs[kWeightZero]->fact.constant;
    if (!weights.defined() || !zeros.defined() || weights.size() == 0) return;
    if (conv_ && AreBytes(node)) {
      winograd_ = IntegerWinograd::Make(machine, *conv_, node.inputs[kX]->fact, weights, zeros);
    }
    if (winograd_ == nullptr) Pack(weights, zeros);
  }

  std::string Name() const override {
    const char* width = sums_type_ == DataType::kI32 ? "int8" : "int16";
    const char* kind = !conv_                     ? "matmul"
                       : winograd_ != nullptr     ? "winograd conv"
                       : form_ == RowForm::kWords ? "depthwise conv"
                                                  : "conv";
    return fmt::format("{} {}{}", width, kind, rescaler_ ? " with rescale" : "");
  }

  bool Reads(size_t input) const override {
    if (rescaler_ && input == RescaledProduct::kParameters) return false;
    return (packed_ == nullptr && winograd_ == nullptr) ||
           (input != kWeights && input != kWeightZero);
  }

  bool HasEpilogue() const override { return false; }

  Arrangement Arrange(const BindContext& /*context*/, size_t rank) const override {
    return {conv_ ? OrderWithInnermost(rank, 1) : RowMajorOrder(rank)};
  }

  BoundKernel Bind(BindContext& context, const Shape& shape, BoundTail tail) const override {
    const Axes order = Arrange(context, shape.size()).order;
    if (adds_) context.RequireOrder(RescaledProduct::kOther, order);
    const DataType type = rescaler_ || tail.rest != nullptr ? context.Output(0).type : sums_type_;
    SumsTarget target{rescaler_ ? &*rescaler_ : nullptr,
                      adds_,
                      std::move(tail),
                      sums_type_,
                      static_cast<int64_t>(SizeOf(type)),
                      shape[order.back()]};
    if (context.Input(kWeights).size() == 0) return BindEmptySums(shape, std::move(target));
    if (winograd_ != nullptr) return winograd_->Bind(context, std::move(target));
    return conv_ ? BindConv(context, shape, std::move(target))
                 : BindMatMul(context, shape, std::move(target));
  }

 private:
  Matrices MatricesOf(const Layout& weights) const {
    const auto size = static_cast<int64_t>(SizeOf(weights.type));
    const size_t rank = weights.rank();
    Axes axes = {static_cast<int64_t>(rank - 1), static_cast<int64_t>(rank - 2)};
    if (conv_) axes = OrderWithInnermost(rank, 1);
    Matrices matrices{{weights.type, Permute(weights.shape, axes), Permute(weights.strides, axes)}};
    Layout& each = matrices.each;
    matrices.run_length = conv_ ? DenseRunLength(*conv_, weights.shape) : each.shape.back();
    if (conv_ && form_ != RowForm::kWords) each.shape[0] /= conv_->groups;
    for (int64_t index = 0; index < weights.size() / each.size(); ++index) {
      matrices.offsets.push_back(
          size * (conv_ ? index * each.shape[0] * each.strides[0]
                        : OffsetOf(index * each.size(), weights.shape, weights.strides)));
    }
    return matrices;
  }

  void Pack(const Tensor& weights, const Tensor& zeros) {
    const Matrices matrices = MatricesOf(weights.layout());
    const IntegerPacker& packer =
        packer_.emplace(machine_, matrices.each, matrices.run_length, form_);
    packed_ = std::reinterpret_pointer_cast<int32_t>(
        AllocateWeights(machine_, std::ssize(matrices.offsets) * packer.size()));
    const Tensor scratch(DataType::kI32, {packer.scratch_size()});
    const int64_t stride = ZeroStride(zeros.layout());
    for (int64_t index = 0; index < std::ssize(matrices.offsets); ++index) {
      packer.Pack(weights.raw_data() + matrices.offsets[index],
                  zeros.raw_data() + (conv_ ? index * matrices.each.shape[0] * stride : 0), stride,
                  packed_.get() + index * packer.size(), scratch.data<int32_t>());
    }
  }

  static int64_t ZeroStride(const Layout& zeros) {
    return zeros.size() > 1 ? zeros.strides[0] * static_cast<int64_t>(SizeOf(zeros.type)) : 0;
  }

  IntegerContraction::Weights WeightsFor(const BindContext& context) const {
    if (packed_ != nullptr) return {*packer_, packed_.get()};
    Matrices matrices = MatricesOf(context.Input(kWeights));
    return {IntegerPacker(machine_, matrices.each, matrices.run_length, form_), nullptr,
            std::move(matrices.offsets), ZeroStride(context.Input(kWeightZero)), conv_.has_value()};
  }

  static BoundKernel BindEmptySums(const Shape& shape, SumsTarget target) {
    return [size = ElementCount(shape), target = std::move(target)](const Invocation& invocation) {
      const int32_t zero = 0;
      for (int64_t i = 0; i < size; ++i) {
        target.Finish(invocation, DataType::kI32, &zero, i / target.output_stride,
                      i % target.output_stride, 1, 1);
      }
    };
  }

  BoundKernel BindMatMul(BindContext& context, const Shape& shape, SumsTarget target) const {
    Layout x = context.Input(kX);
    if (x.shape.back() > 1 && x.strides.back() != 1) {
      x = context.RequireOrder(kX, RowMajorOrder(x.rank()));
    }
    const Shape weights = context.Input(kWeights).shape;
    IntegerContraction contraction(machine_, context, DescribeProducts(x, weights, shape), form_,
                                   /*may_overread=*/false, WeightsFor(context), std::move(target));
    if (weights.size() == 2) {
      BandOffer& offer = contraction.OfferBands(context, 1);
      if (x.IsRowMajor()) offer.ReadByRows(kX);
    }
    return [contraction = std::move(contraction)](const Invocation& invocation) {
      const Band* band = invocation.band;
      if (band == nullptr) return contraction.Run(invocation, invocation.inputs[kX]);
      contraction.RunRows(invocation, invocation.inputs[kX], band->begin, band->end);
    };
  }

  BoundKernel BindConv(BindContext& context, const Shape& shape, SumsTarget target) const {
    const Shape weights = context.Input(kWeights).shape;
    const int64_t run_length = DenseRunLength(*conv_, weights);
    if (run_length > weights[1]) context.RequireOrder(kX, OrderWithInnermost(shape.size(), 1));
    ConvImage image(machine_, context, conv_->window);
    ContractionShape windows = DescribeWindows(*conv_, image.layout(), shape, run_length);
    if (form_ == RowForm::kWords) {
      windows.products.resize(1);
      windows.columns = shape[1];
    }
    IntegerContraction contraction(machine_, context, std::move(windows), form_, image.is_padded(),
                                   WeightsFor(context), std::move(target));
    if (image.SuitsBands()) image.DescribeBands(contraction.OfferBands(context, image.band_row()));
    return [image = std::move(image),
            contraction = std::move(contraction)](const Invocation& invocation) {
      const std::byte* zero = invocation.inputs[kXZero];
      if (invocation.band == nullptr)
        return contraction.Run(invocation, image.Whole(invocation, zero));
      image.ForBand(invocation, zero, [&](const std::byte* x, int64_t begin, int64_t end) {
        contraction.RunRows(invocation, x, begin, end);
      });
    };
  }

  const Machine& machine_;
  std::optional<Conv> conv_;
  RowForm form_;
  DataType sums_type_;
  std::optional<Rescaler> rescaler_;
  bool adds_ = false;
  std::optional<IntegerPacker> packer_;  // For constant weights, as is the next.
  std::shared_ptr<int32_t> packed_;
  std::unique_ptr<IntegerWinograd> winograd_;  // In place of those two.
};

}  // namespace

std::unique_ptr<HeadKernel> CompileIntegerProduct(const Machine& machine, const Node& node) {
  return std::make_unique<IntegerProductKernel>(machine, node);
}

}  // namespace ridgeline::cpu
