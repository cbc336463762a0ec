// The com.microsoft operators that ONNX Runtime's quantisers write. Most are a plain operator
// between a dequantisation and a quantisation, which the passes then join.
#include "formats/onnx/operators/channels_last.h"
#include "formats/onnx/operators/integer_product.h"
#include "formats/onnx/operators/linear_quantization.h"
#include "formats/onnx/registry.h"
#include "ops/rearrange.h"

namespace ridgeline::onnx {
namespace {

constexpr std::string_view kDomain = "com.microsoft";

// A list of scales is for the last axis.
Value* RealOf(NodeContext& node, const Scaled& in) {
  return ConvertAlong(node, in, -1, 0, [&](const Scaled& each) { return Dequantized(node, each); });
}

// For an input that its scale and zero point follow.
Value* RealInput(NodeContext& node, size_t index) {
  return RealOf(node, {node.Input(index), node.Input(index + 1), node.OptionalInput(index + 2)});
}

// With the scale that is input `scale`, and the zero point after it. Input `like` has the type.
Outputs Result(NodeContext& node, Value* y, size_t scale, size_t like = 0) {
  return {ConvertAlong(
      node, {y, node.Input(scale), node.OptionalInput(scale + 1)}, -1, 0,
      [&](const Scaled& each) { return Quantized(node, each, node.Input(like)->fact.type); })};
}

Value* Plain(NodeContext& node, std::string_view type, std::vector<Value*> inputs,
             int64_t opset = 19) {
  NodeContext plain = node.With(std::move(inputs), opset);
  return ImportAs(plain, type).front();
}

Outputs Unary(NodeContext& node, std::string_view type, int64_t opset = 19) {
  return Result(node, Plain(node, type, {RealInput(node, 0)}, opset), 3);
}

Outputs ImportSigmoid(NodeContext& node) { return Unary(node, "Sigmoid"); }
Outputs ImportLeakyRelu(NodeContext& node) { return Unary(node, "LeakyRelu"); }
Outputs ImportSoftmax(NodeContext& node) {
  return Unary(node, "Softmax", node.Get<int64_t>("opset"));
}

template <Function kFunction>
Outputs ImportBinary(NodeContext& node) {
  return Result(node, Apply(node, kFunction, {RealInput(node, 0), RealInput(node, 3)}), 6);
}

template <bool kGlobal>
Outputs ImportAveragePool(NodeContext& node) {
  const std::string_view type = kGlobal ? "GlobalAveragePool" : "AveragePool";
  if (!node.Flag("channels_last")) return Unary(node, type);
  const size_t rank = node.Input(0)->fact.rank();
  Value* y = Plain(node, type, {ToChannelsFirst(node, RealInput(node, 0), rank)});
  return Result(node, ToChannelsLast(node, y, rank), 3);
}

Outputs ImportConcat(NodeContext& node) {
  std::vector<Value*> parts;
  for (size_t index = 2; index < node.input_count(); index += 3) {
    parts.push_back(RealInput(node, index));
  }
  return Result(node, Plain(node, "Concat", std::move(parts)), 0, 2);
}

Outputs ImportWhere(NodeContext& node) {
  Value* y = Plain(node, "Where", {node.Input(0), RealInput(node, 1), RealInput(node, 4)});
  return Result(node, y, 7, 1);
}

// sums * a.scale * b.scale.
Term RealProduct(NodeContext& node, const Scaled& a, const Scaled& b, Value* bias = nullptr) {
  Term sums{&node, IntegerMatMul(node, {a.x, a.zero_point}, {b.x, b.zero_point})};
  if (bias != nullptr) sums = sums + Term{&node, bias};
  const Term left = Term{&node, AlongAxis(node, a.scale, 1)}.As(DataType::kF32);
  return sums.As(DataType::kF32) *
         (left * Term{&node, AlongAxis(node, b.scale, 0)}.As(DataType::kF32));
}

Outputs WithBias(NodeContext& node, Term y, size_t index) {
  if (node.OptionalInput(index) != nullptr) y = y + InputTerm(node, index).As(y.type());
  return {y.As(node.Input(2)->fact.type).value};
}

Outputs ImportGemm(NodeContext& node) {
  const auto operand = [&](size_t index, std::string_view transposed) -> Scaled {
    Value* x = node.Input(index);
    return {node.Flag(transposed) ? PermuteAxes(node, x, {1, 0}) : x, node.Input(index + 1),
            node.Input(index + 2)};
  };
  const Scaled a = operand(0, "transA");
  const Term y =
      RealProduct(node, a, operand(3, "transB"), node.OptionalInput(6)) * node.Get("alpha", 1.0F);
  return node.OptionalInput(7) != nullptr ? Result(node, y.value, 7, 8) : Outputs{y.value};
}

Outputs ImportMatMulIntegerToFloat(NodeContext& node) {
  const Scaled a{node.Input(0), node.Input(2), node.OptionalInput(4)};
  return WithBias(node, RealProduct(node, a, {node.Input(1), node.Input(3), node.OptionalInput(5)}),
                  6);
}

Outputs ImportDynamicMatMul(NodeContext& node) {
  const Scaled b{node.Input(1), node.Input(2), node.OptionalInput(3)};
  return WithBias(node, RealProduct(node, QuantizedByRange(InputTerm(node, 0)), b), 4);
}

// The weights are [directions, inputs, 4 * units], with a scale for each direction or each column.
Outputs ImportDynamicLstm(NodeContext& node) {
  std::vector<Value*> inputs;
  for (size_t index = 0; index < 8; ++index) inputs.push_back(node.OptionalInput(index));
  for (const size_t index : {1, 2}) {
    const auto parameter = [&](size_t place) {
      return ReshapeToSizes(node, node.Input(6 + 2 * index + place), {0, 1, -1});
    };
    inputs[index] = PermuteAxes(
        node, Dequantized(node, {node.Input(index), parameter(0), parameter(1)}), {0, 2, 1});
  }
  NodeContext plain = node.With(std::move(inputs), 14);
  return ImportAs(plain, "LSTM");
}

Outputs ImportAttention(NodeContext& node) {
  NodeContext plain =
      node.With({RealOf(node, {node.Input(0), node.Input(3), node.OptionalInput(6)}),
                 RealOf(node, {node.Input(1), node.Input(4), node.OptionalInput(7)}), node.Input(2),
                 node.OptionalInput(5), node.OptionalInput(8)},
                1);
  return ImportAs(plain, "Attention", kDomain);
}

// Three tables, the scale and the bias come first, then their scales, and then their zero points.
Outputs ImportEmbedding(NodeContext& node) {
  std::vector<Value*> inputs = {node.Input(0), node.OptionalInput(1)};
  for (size_t index = 2; index < 7; ++index) {
    const Scaled in{node.OptionalInput(index), node.OptionalInput(index + 6),
                    node.OptionalInput(index + 11)};
    inputs.push_back(in.x != nullptr ? RealOf(node, {in.x, node.Input(index + 6), in.zero_point})
                                     : nullptr);
  }
  inputs.push_back(node.OptionalInput(7));
  NodeContext plain = node.With(std::move(inputs), 1);
  return ImportAs(plain, "EmbedLayerNormalization", kDomain);
}

Outputs ImportQuantize(NodeContext& node) { return ImportAs(node, "QuantizeLinear"); }
Outputs ImportDequantize(NodeContext& node) { return ImportAs(node, "DequantizeLinear"); }

constexpr Operator kOperators[] = {
    {"DequantizeLinear", ImportDequantize, kDomain},
    {"DynamicQuantizeLSTM", ImportDynamicLstm, kDomain},
    {"DynamicQuantizeMatMul", ImportDynamicMatMul, kDomain},
    {"MatMulIntegerToFloat", ImportMatMulIntegerToFloat, kDomain},
    {"QAttention", ImportAttention, kDomain},
    {"QEmbedLayerNormalization", ImportEmbedding, kDomain},
    {"QGemm", ImportGemm, kDomain},
    {"QLinearAdd", ImportBinary<Function::kAdd>, kDomain},
    {"QLinearAveragePool", ImportAveragePool<false>, kDomain},
    {"QLinearConcat", ImportConcat, kDomain},
    {"QLinearGlobalAveragePool", ImportAveragePool<true>, kDomain},
    {"QLinearLeakyRelu", ImportLeakyRelu, kDomain},
    {"QLinearMul", ImportBinary<Function::kMultiply>, kDomain},
    {"QLinearSigmoid", ImportSigmoid, kDomain},
    {"QLinearSoftmax", ImportSoftmax, kDomain},
    {"QLinearWhere", ImportWhere, kDomain},
    {"QuantizeLinear", ImportQuantize, kDomain},
};

}  // namespace

std::span<const Operator> QuantizedLayerOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
