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
constexpr int64_t kMostUnpackedRows = 8;

class Product final : public Head {
 public:
  Product(const Target& target, const Node& node) : target_(target) {
    const Op& op = HeadOf(node);
    const auto* integer = op.As<IntegerProduct>();
    has_zeros_ = integer != nullptr;
    if (has_zeros_) conv_ = integer->conv;
    if (const auto* conv = op.As<Conv>()) conv_ = *conv;
    if (const auto* transposed = op.As<TransposedConv>()) transposed_ = *transposed;
    const size_t count = has_zeros_ ? kInputCount : 2;
    const std::vector<const Fact*> facts = node.InputFacts();
    type_ = op.Infer(std::span(facts).first(count)).front().type;
    const Fact& weights = *facts[kWeights];
    is_direct_ = conv_ && conv_->groups > 1 && weights.KnownShape() &&
                 weights.KnownShape()->front() / conv_->groups < kFewestTiledFilters;
    if (!weights.is_constant() || (has_zeros_ && !facts[kWeightZero]->is_constant())) return;
    if (is_direct_) {
      const Tensor& values = weights.constant;
      const Axes order = OrderWithInnermost(values.rank(), 0);
      const Tensor uploaded =
          values.View(Permute(values.shape(), order), Permute(values.strides(), order), 0)
              .To(&target.gpu);
      packed_ = uploaded.View(values.shape(), DenseStrides(values.shape(), order), 0);
      return;
    }
    const Shape shape = AsMatrix(weights.constant.shape());
    const Tensor uploaded = weights.constant.To(&target.gpu)
                                .View(shape, DenseStrides(shape, RowMajorOrder(shape.size())), 0);
    packed_ = Tensor(type_, PackedLayout(shape).shape, target.gpu);
    BindPacking(Operand::Owned(uploaded),
                has_zeros_
                    ? std::optional(Operand::Owned(facts[kWeightZero]->constant.To(&target.gpu)))
                    : std::nullopt,
                Operand::Owned(packed_))({});
  }

  std::string Name() const override {
    return is_direct_ ? "depthwise conv" : conv_ || transposed_ ? "tiled conv" : "tiled matmul";
  }

  bool Reads(size_t input) const override {
    return !packed_.defined() ||
           !(input == kWeights || (has_zeros_ && !is_direct_ && input == kWeightZero));
  }

  Axes Order(const BindContext& /*context*/, size_t rank) const override {
    return conv_ || transposed_ ? OrderWithInnermost(rank, 1) : RowMajorOrder(rank);
  }

  BoundKernel Bind(BindContext& context, const Sink& sink) const override {
    const auto zero = [&](size_t input) {
      return has_zeros_ ? std::optional(Operand::Input(context, input)) : std::nullopt;
    };
    const Operand x = Operand::Input(context, kX);
    Operand weights = Operand::Input(context, kWeights);
    if (x.layout.size() == 0) return BindZeros(target_, sink);
    if (is_direct_)
      return BindDirect(x, zero(kXZero), packed_.defined() ? Operand::Owned(packed_) : weights,
                        zero(kWeightZero), sink);
    const Shape shape = AsMatrix(weights.layout.shape);
    if (transposed_ && !packed_.defined()) {
      context.RequireOrder(kWeights, RowMajorOrder(weights.layout.rank()));
      weights.layout = Layout::RowMajor(type_, shape);
    }
    if (ReadsInPlace(weights.layout, sink.output.layout)) {
      weights.layout = PackedLayout(shape);
      weights.layout.strides = {shape.end()[-2] * shape.back(), kPanelColumns, shape.back(), 1};
      return BindContraction(target_, {x, {}, weights, nullptr, {shape.begin(), shape.end() - 2}},
                             sink);
    }
    const Operand packed = packed_.defined() ? Operand::Owned(packed_)
                                             : Operand::Scratch(context, PackedLayout(shape));
    BoundKernel product = transposed_ ? BindTransposed(context, x, packed, sink)
                                      : BindContraction(target_,
                                                        {x,
                                                         zero(kXZero),
                                                         packed,
                                                         conv_ ? &*conv_ : nullptr,
                                                         {shape.begin(), shape.end() - 2}},
                                                        sink);
    if (packed_.defined()) return product;
    return InSequence({BindPacking(weights, zero(kWeightZero), packed), std::move(product)});
  }

 private:
  // Packing does not repay one tile of rows.
  bool ReadsInPlace(const Layout& weights, const Layout& result) const {
    if (packed_.defined() || conv_ || transposed_ || has_zeros_) return false;
    const int64_t matrices = PackedLayout(weights.shape).shape[0];
    return weights.shape.back() % kPanelColumns == 0 &&
           IsDenseIn(weights, RowMajorOrder(weights.rank())) &&
           result.size() <= kMostUnpackedRows * matrices * result.shape.back();
  }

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

  // A thread has one result on a GPU, and a vector of channels on a CPU.
  BoundKernel BindDirect(const Operand& x, const std::optional<Operand>& x_zero,
                         const Operand& weights, const std::optional<Operand>& weight_zero,
                         const Sink& sink) const {
    Shape shape = sink.output.layout.shape;
    const int64_t lanes = !target_.is_cpu()    ? 1
                          : shape[1] % 16 == 0 ? 16
                          : shape[1] % 8 == 0  ? 8
                                               : 1;
    const int64_t channels = weights.layout.shape[1];
    const int64_t filters = ColumnsOf(weights.layout.shape);
    shape[1] /= lanes;
    KernelSource code(target_);
    code.ForEachElement(ElementCount(shape), lanes);
    const Axes order = OrderWithInnermost(shape.size(), 1);
    const std::vector<std::string> at = code.Coordinates({shape, {{"i", order}}});
    const auto open_lanes = [&] {
      code.Line(
          "#pragma unroll\nfor (int lane = 0; lane < {0}; ++lane) {{\nconst Index filter = {1} * "
          "{0} + lane;",
          lanes, at[1]);
    };
    code.Line("{} sums[{}] = {{0}};", StoredType(type_), lanes);
    auto [tap, pixel] = TapLoops(code, conv_->window, x.layout.shape, at);
    const bool is_depthwise = channels == 1 && filters == 1;
    const std::string channel = is_depthwise ? "0" : code.Loop(channels);
    open_lanes();
    pixel.insert(pixel.begin(),
                 {at[0], is_depthwise ? "filter"
                                      : fmt::format("filter / {} * {} + {}", code.Number(filters),
                                                    code.Number(channels), channel)});
    tap.insert(tap.begin(), {channel, "filter"});
    Strides strides = weights.layout.strides;
    std::swap(strides[0], strides[1]);
    code.Line(
        "sums[lane] += {} * {};",
        Centered(code, code.Load(x, OffsetAt(code, pixel, x.layout.strides)), x_zero, "0"),
        Centered(code, code.Load(weights, OffsetAt(code, tap, strides)), weight_zero, "filter"));
    code.Close(conv_->window.rank() + (is_depthwise ? 1 : 2));
    const std::string place = code.Let("Index", "i / " + code.Number(shape[1]));
    open_lanes();
    sink.Emit(
        code,
        {sink.output.layout.shape, {{place, {order.begin(), order.end() - 1}}, {"filter", {1}}}},
        "sums[lane]");
    code.Close();
    return code.Finish();
  }

  // The patches are a matmul of the pixels, and a second kernel adds them up.
  BoundKernel BindTransposed(BindContext& context, Operand x, const Operand& packed,
                             const Sink& sink) const {
    const Axes order = OrderWithInnermost(x.layout.rank(), 1);
    x.layout = {x.layout.type, Permute(x.layout.shape, order), Permute(x.layout.strides, order)};
    Shape shape = x.layout.shape;
    shape.back() = AsMatrix(context.Input(kWeights).shape).back();
    const Operand patches = Operand::Scratch(context, Layout::RowMajor(type_, shape));
    return InSequence({BindContraction(target_, {x, std::nullopt, packed}, {patches}),
                       BindPatchSums(target_, *transposed_, patches, sink)});
  }

  Shape AsMatrix(const Shape& weights) const {
    return transposed_ ? Shape{weights[0], ElementCount(std::span(weights).subspan(1))} : weights;
  }

  Target target_;
  std::optional<Conv> conv_;
  std::optional<TransposedConv> transposed_;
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
