// Matmul and convolution: packing the second operand, and choosing the kernel.
#include "base/arithmetic.h"
#include "devices/gpu/contraction.h"
#include "devices/gpu/windows.h"
#include "ops/integer_product.h"

namespace ridgeline::gpu {
namespace {

using enum IntegerProduct::Input;

// With fewer in a group, most of a tile would be empty.
constexpr int64_t kFewestTiledFilters = 4;

class Product final : public Head {
 public:
  Product(const Target& target, const Node& node) : target_(target) {
    const Op& op = HeadOf(node);
    const auto* integer = op.As<IntegerProduct>();
    has_zeros_ = integer != nullptr;
    if (has_zeros_) conv_ = integer->conv;
    if (const auto* conv = op.As<Conv>()) conv_ = *conv;
    const size_t count = has_zeros_ ? kInputCount : 2;
    const std::vector<const Fact*> facts = node.InputFacts();
    type_ = op.Infer(std::span(facts).first(count)).front().type;
    const Fact& weights = *facts[kWeights];
    is_direct_ = conv_ && conv_->groups > 1 && weights.KnownShape() &&
                 weights.KnownShape()->front() / conv_->groups < kFewestTiledFilters;
    if (is_direct_ || !weights.is_constant() || (has_zeros_ && !facts[kWeightZero]->is_constant()))
      return;
    const auto upload = [&](size_t input) {
      return Operand::Owned(facts[input]->constant.To(&target.gpu));
    };
    const Layout layout = PackedLayout(weights.constant.shape());
    packed_ = Tensor(layout.type, layout.shape, target.gpu);
    BindPacking(upload(kWeights), has_zeros_ ? std::optional(upload(kWeightZero)) : std::nullopt,
                Operand::Owned(packed_))({});
  }

  std::string Name() const override {
    return is_direct_ ? "depthwise conv" : conv_ ? "tiled conv" : "tiled matmul";
  }

  bool Reads(size_t input) const override {
    return !packed_.defined() || !(input == kWeights || (has_zeros_ && input == kWeightZero));
  }

  Axes Order(const BindContext& /*context*/, size_t rank) const override {
    return conv_ ? OrderWithInnermost(rank, 1) : RowMajorOrder(rank);
  }

  BoundKernel Bind(BindContext& context, const Sink& sink) const override {
    const auto zero = [&](size_t input) {
      return has_zeros_ ? std::optional(Operand::Input(context, input)) : std::nullopt;
    };
    const Operand x = Operand::Input(context, kX);
    const Operand weights = Operand::Input(context, kWeights);
    if (x.layout.size() == 0) return BindZeros(target_, sink);
    if (is_direct_) return BindDirect(x, zero(kXZero), weights, zero(kWeightZero), sink);
    const Shape& shape = weights.layout.shape;
    const Operand packed = packed_.defined() ? Operand::Owned(packed_)
                                             : Operand::Scratch(context, PackedLayout(shape));
    BoundKernel product = BindContraction(
        target_,
        {x, zero(kXZero), packed, conv_ ? &*conv_ : nullptr, {shape.begin(), shape.end() - 2}},
        sink);
    if (packed_.defined()) return product;
    return InSequence({BindPacking(weights, zero(kWeightZero), packed), std::move(product)});
  }

 private:
  int64_t ColumnsOf(const Shape& weights) const {
    return conv_ ? weights[0] / conv_->groups : weights.back();
  }

  Layout PackedLayout(const Shape& weights) const {
    const std::span<const int64_t> sizes(weights);
    return Layout::RowMajor(
        type_, {conv_ ? conv_->groups : ElementCount(sizes.first(sizes.size() - 2)),
                CeilDivide(ColumnsOf(weights), kPanelColumns),
                conv_ ? ElementCount(sizes.subspan(1)) : weights.end()[-2], kPanelColumns});
  }

  // An element less its zero point, which may have one entry for each column.
  std::string Centered(KernelSource& code, const std::string& element,
                       const std::optional<Operand>& zero, const std::string& column) const {
    std::string value = fmt::format("({}){}", StoredType(type_), element);
    if (!zero) return value;
    const int64_t stride = zero->layout.size() > 1 ? zero->layout.strides[0] : 0;
    return fmt::format("({} - {})", value, code.Load(*zero, column + " * " + code.Number(stride)));
  }

  // A thread packs one column on a GPU, and a panel's row on a CPU.
  BoundKernel BindPacking(const Operand& weights, const std::optional<Operand>& zero,
                          const Operand& packed) const {
    const Layout& layout = weights.layout;
    const auto rank = std::ssize(layout.shape);
    const int64_t run = target_.is_cpu() ? kPanelColumns : 1;
    Shape threads = packed.layout.shape;
    threads.back() /= run;
    KernelSource code(target_);
    const std::vector<std::string> at =
        code.Coordinates(code.ForEachElement(threads, RowMajorOrder(4)));
    const Axes all = conv_ ? OrderWithInnermost(rank, 1) : RowMajorOrder(rank);
    const Position position =
        conv_
            ? Position{layout.shape, {{at[2], {all.begin() + 1, all.end()}}}}
            : Position{layout.shape, {{at[0], {all.begin(), all.end() - 2}}, {at[2], {rank - 2}}}};
    const std::string start = code.Let("Index", code.Offset(position, layout));
    const std::string columns = code.Number(ColumnsOf(layout.shape));
    code.Line("for (int lane = 0; lane < {}; ++lane) {{", run);
    code.Line("const Index column = {} * {} + {} + lane;", at[1], kPanelColumns, at[3]);
    const std::string filter = conv_ ? fmt::format("({} * {} + column)", at[0], columns) : "column";
    const std::string offset = code.Offset(filter, {2}, {layout.strides[conv_ ? 0 : rank - 1]});
    code.Store(
        packed, fmt::format("i * {} + lane", run),
        fmt::format("column < {} ? {} : 0", columns,
                    Centered(code, code.Load(weights, start + " + " + offset), zero, filter)));
    code.Close();
    return code.Finish();
  }

  // One thread for each result.
  BoundKernel BindDirect(const Operand& x, const std::optional<Operand>& x_zero,
                         const Operand& weights, const std::optional<Operand>& weight_zero,
                         const Sink& sink) const {
    KernelSource code(target_);
    const Position position = ForEachResult(code, sink);
    code.Line("{} sum = 0;", StoredType(type_));
    const std::vector<std::string> at = code.Coordinates(position);
    const int64_t channels = weights.layout.shape[1];
    auto [tap, pixel] = TapLoops(code, conv_->window, x.layout.shape, at);
    const std::string channel = code.Loop(channels);
    pixel.insert(pixel.begin(), {at[0], fmt::format("{} / {} * {} + {}", at[1],
                                                    code.Number(ColumnsOf(weights.layout.shape)),
                                                    code.Number(channels), channel)});
    tap.insert(tap.begin(), {at[1], channel});
    code.Line("sum += {} * {};",
              Centered(code, code.Load(x, OffsetAt(code, pixel, x.layout.strides)), x_zero, "0"),
              Centered(code, code.Load(weights, OffsetAt(code, tap, weights.layout.strides)),
                       weight_zero, at[1]));
    code.Close(conv_->window.rank() + 1);
    sink.Emit(code, position, "sum");
    return code.Finish();
  }

  Target target_;
  std::optional<Conv> conv_;
  bool has_zeros_;
  bool is_direct_;
  DataType type_;  // Of the sums.
  Tensor packed_;  // For constant weights.
};

}  // namespace

std::unique_ptr<Head> CompileProduct(const Target& target, const Node& node) {
  return std::make_unique<Product>(target, node);
}

}  // namespace ridgeline::gpu
