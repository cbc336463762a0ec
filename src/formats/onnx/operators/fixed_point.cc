// The "ridgeline" domain: the layers that `ridgeline quantize` writes. Stored bundles depend on
// them, so their results may never change. docs/fixed-point.md is their specification.
#include "formats/onnx/element_types.h"
#include "formats/onnx/operators/formula.h"
#include "formats/onnx/operators/integer_product.h"
#include "formats/onnx/operators/window_attributes.h"
#include "formats/onnx/registry.h"
#include "ops/integer_functions.h"
#include "ops/parameters.h"
#include "ops/pool.h"
#include "ops/rearrange.h"
#include "ops/reduce.h"
#include "ops/rescale.h"
#include "ops/resize.h"

namespace ridgeline::onnx {
namespace {

constexpr double kMeanUnit = 256;
constexpr int kResizeBits = 8;  // Of the weights along one axis.

Term NarrowInput(NodeContext& node) {
  RIDGELINE_REQUIRE(NarrowTypes::Contains(node.Input(0)->fact.type),
                    "input {} must be integers of 8 or 16 bits", node.Input(0)->fact.ToString());
  return InputTerm(node, 0);
}

Outputs ImportQuantize(NodeContext& node) { return ImportAs(node, "QuantizeLinear"); }
Outputs ImportDequantize(NodeContext& node) { return ImportAs(node, "DequantizeLinear"); }

Outputs ImportConv(NodeContext& node) {
  const Conv conv(ReadWindow(node, KernelOf(node)), node.Get<int64_t>("group", 1));
  return {IntegerConv(node, conv, {node.Input(0)}, {node.Input(1)})};
}

Outputs ImportMatMul(NodeContext& node) {
  return {IntegerMatMul(node, {node.Input(0)}, {node.Input(1)})};
}

Outputs ImportMultiply(NodeContext& node) {
  return {(NarrowInput(node).As(DataType::kI32) * InputTerm(node, 1).As(DataType::kI32)).value};
}

void RequireShifts(const Fact& parameters) {
  RIDGELINE_REQUIRE(parameters.is_constant() && parameters.type == DataType::kI64,
                    "the parameters must be a constant of int64, not {}", parameters.ToString());
  const std::vector<int64_t> numbers = parameters.constant.ToVector<int64_t>();
  for (size_t i = 3; i < numbers.size(); i += 4) {
    RIDGELINE_REQUIRE(numbers[i] >= 0 && numbers[i] <= Rescale::kMaxShift, "a shift cannot be {}",
                      numbers[i]);
  }
}

Outputs ImportRescale(NodeContext& node) {
  Rescale op(ToDataType(node.Get<int64_t>("to")), node.Get<int64_t>("axis", -1));
  op.low = node.Get("low", op.low);
  op.high = node.Get("high", op.high);
  Value* x = node.Input(0);
  RequireShifts(node.Input(1)->fact);
  Value* other = node.OptionalInput(2);
  if (other == nullptr) return {node.Add(op, {x, node.Input(1)})};
  if (!x->fact.shape || x->fact.shape != other->fact.shape) {
    x = ExpandTo(node, x, SizesOf(node, other));
    other = ExpandTo(node, other, SizesOf(node, x));
  }
  return {node.Add(op, {x, node.Input(1), other})};
}

Outputs ImportLookup(NodeContext& node) {
  const Lookup op(node.Get<int64_t>("fraction_bits"), node.Flag("adds_relu"));
  return {node.Add(op, {node.Input(0), node.Input(1)})};
}

Outputs ImportSoftmax(NodeContext& node) {
  IntegerSoftmax op;
  op.multiplier = node.Get<int64_t>("multiplier");
  op.shift = node.Get<int64_t>("shift");
  op.zeroes_masked = node.Flag("zero_masked");
  const auto axis = node.Get<int64_t>("axis", -1);
  Value* x = node.Input(0);
  if (axis != -1) return {SwapAxes(node, node.Add(op, {SwapAxes(node, x, axis, -1)}), axis, -1)};
  Value* mask = node.OptionalInput(1);
  if (mask == nullptr) return {node.Add(op, {x})};
  return {node.Add(op, {x, ExpandTo(node, mask, SizeOfAxis(node, x, -1))})};
}

Outputs ImportNorm(NodeContext& node) {
  IntegerNorm op;
  op.axis_count = node.Get<int64_t>("axis_count");
  op.epsilon = node.Get<int64_t>("epsilon");
  op.centered = node.Flag("centered");
  return {node.Add(op, {node.Input(0)})};
}

Outputs ImportMean(NodeContext& node) {
  const Term x = NarrowInput(node);
  const Axes axes = NormalizeAxes(node.Get<Axes>("axes"), x.value->fact.rank());
  Term count{&node, node.Integers({1})};
  for (const int64_t axis : axes) count = count * Term{&node, SizeOfAxis(node, x.value, axis)};
  const std::optional<Shape> known = count.value->fact.KnownIntegers();
  const bool fits = known && known->front() <= int64_t{1} << (31 - 8 * SizeOf(x.type()));
  Value* wide = x.As(fits ? DataType::kI32 : DataType::kI64).value;
  const Term sum{&node, node.Add(Reduce(Reduce::Kind::kSum), {wide, node.Integers(axes)})};
  Value* mean = (sum.As(DataType::kI64) * kMeanUnit / count).As(DataType::kI32).value;
  return {node.Flag("keepdims", true) ? mean : RemoveAxes(node, mean, axes)};
}

Outputs ImportAveragePool(NodeContext& node) {
  const Pool op(node.Flag("count_include_pad") ? Pool::Kind::kPaddedAverage : Pool::Kind::kAverage,
                ReadWindow(node, node.Get<Shape>("kernel_shape")));
  return {node.Add(op, {(NarrowInput(node).As(DataType::kI32) * kMeanUnit).value})};
}

// A byte times two weights is exact in float32, whose kernels therefore serve.
Outputs ImportResize(NodeContext& node) {
  const Term x = NarrowInput(node).As(DataType::kF32);
  Resize op;
  op.mode = Resize::Mode::kLinear;
  op.coordinates = ReadCoordinates(node);
  op.axes = node.Get("axes", Axes());
  op.weight_bits = kResizeBits;
  const auto resize = [&](Term bytes) {
    Value* y = node.Add(op, {bytes.value, node.Input(1), node.Constant({DataType::kF32, {0}})});
    return (Term{&node, y} * (1 << 2 * kResizeBits)).As(DataType::kI32);
  };
  if (SizeOf(node.Input(0)->fact.type) == 1) return {resize(x).value};
  const Term high = Call(Function::kFloor, x * (1.0 / 256));
  return {(resize(high) * 256 + resize(x + high * -256)).value};
}

constexpr std::string_view kDomain = "ridgeline";

constexpr Operator kOperators[] = {
    {"AveragePool", ImportAveragePool, kDomain}, {"Conv", ImportConv, kDomain},
    {"Dequantize", ImportDequantize, kDomain},   {"Lookup", ImportLookup, kDomain},
    {"MatMul", ImportMatMul, kDomain},           {"Mean", ImportMean, kDomain},
    {"Multiply", ImportMultiply, kDomain},       {"Norm", ImportNorm, kDomain},
    {"Quantize", ImportQuantize, kDomain},       {"Rescale", ImportRescale, kDomain},
    {"Resize", ImportResize, kDomain},           {"Softmax", ImportSoftmax, kDomain},
};

}  // namespace

std::span<const Operator> FixedPointOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
