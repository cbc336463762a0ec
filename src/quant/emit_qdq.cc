#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "base/check.h"
#include "ops/block_function.h"
#include "ops/conv.h"
#include "quant/node_writer.h"
#include "quant/weights.h"

namespace ridgeline::quant {
namespace {

class QdqEmitter {
 public:
  QdqEmitter(const Scheme& scheme, int64_t opset) : scheme_(scheme), opset_(opset) {}

  Emitted Run() && {
    for (size_t index = 0; index < scheme_.layers.size(); ++index) {
      if (scheme_.widths[index]) produced_.insert(scheme_.layers[index].output);
    }
    for (size_t index = 0; index < scheme_.layers.size(); ++index) {
      if (!scheme_.widths[index]) continue;
      const Layer& layer = scheme_.layers[index];
      const std::string& name = layer.output->name;
      // The model's own nodes serve where there are no weights and no inputs to narrow.
      const bool rewrites = layer.is_product() || layer.weights.defined();
      AddPair(rewrites ? EmitLayer(index) : name + ":float", scheme_.Stored(layer.output), name);
      writer_.emitted.changes.results.push_back(name);
      if (rewrites) writer_.Conclude(layer, name);
    }
    return std::move(writer_.emitted);
  }

 private:
  // ONNX Runtime's own domain has what an old opset lacks.
  std::string DomainFor(int bits) const {
    return opset_ >= (bits == 16 ? 21 : 13) ? "" : "com.microsoft";
  }

  void AddPair(const std::string& input, const Format& format, const std::string& output) {
    const std::string domain = DomainFor(format.bits);
    // ONNX Runtime would make this change itself, and from opset 21 it gets it wrong.
    const bool shifts = format.type() == DataType::kI8;
    writer_.AddConversion(domain, "QuantizeLinear", input, format, output + ":int", shifts);
    writer_.AddConversion(domain, "DequantizeLinear", output + ":int", format, output, shifts);
  }

  std::string Read(const Value* value, const std::optional<Format>& narrowed = {}) {
    std::string name = writer_.NameOf(value);
    if (!narrowed && produced_.contains(value)) return name;
    std::string rounded = name + (narrowed ? ":narrowed" : ":rounded");
    if (writer_.IsNew(rounded)) AddPair(name, narrowed.value_or(scheme_.Stored(value)), rounded);
    return rounded;
  }

  // x op constant, with the constant along the layer's axis.
  std::string Apply(const char* op_type, const std::string& x, const Channelwise& constant,
                    const std::string& output) {
    Tensor values = ToFloats(constant);
    if (!constant.uniform()) {
      Shape shape(-constant.axis, 1);
      shape[0] = values.size();
      values = values.View(shape, RowMajorStrides(shape));
    }
    return writer_.Add({"", op_type, {x, writer_.AddTensor(output + ":operand", values)}, output});
  }

  std::string Scaled(const std::string& x, const Channelwise& gain, const std::string& output) {
    return gain == Channelwise{{1}} ? x : Apply("Mul", x, gain, output);
  }

  // As int32 in the units of the sums, which lets a runtime fuse the convolution.
  std::string AddBias(const QuantizedWeights& weights, const std::string& name) {
    const Channelwise whole = Combined(weights.offset, weights.unit,
                                       [](double a, double b) { return std::round(a / b); });
    const Tensor integers =
        Converted(Tensor::From({std::ssize(whole.values)}, whole.values), DataType::kI32);
    return writer_.Add({DomainFor(8),
                        "DequantizeLinear",
                        {writer_.AddTensor(name + ":int", integers),
                         writer_.AddTensor(name + ":step", ToFloats(weights.unit))},
                        name,
                        {{"axis", 0}}});
  }

  std::string EmitWeighted(size_t index, const std::string& stem) {
    const Layer& layer = scheme_.layers[index];
    const int bits = scheme_.widths[index]->weights;
    const std::optional<Format> narrowed =
        layer.is_product() ? scheme_.Narrowed(index, 0) : std::nullopt;
    const Channelwise input = layer.is_product()
                                  ? narrowed.value_or(scheme_.Stored(layer.inputs[0])).step
                                  : Channelwise{{1}};
    const Channelwise least_unit =
        Combined(layer.offset, {{0x1p-30}}, [](double a, double b) { return std::abs(a) * b; });
    const QuantizedWeights weights = QuantizeWeights(scheme_, index, input, least_unit);
    const auto* conv = layer.head->op->As<Conv>();
    Format format{std::max(bits, 8), true, weights.unit / input};
    format.step.axis = conv != nullptr ? 0 : 1;
    const std::string real = writer_.AddConversion(
        DomainFor(format.bits), "DequantizeLinear",
        writer_.AddTensor(stem + ":weights", weights.integers), format, stem + ":real_weights");
    if (conv != nullptr) {
      Attributes attributes = AttributesOf(conv->window);
      attributes.emplace_back("group", conv->groups);
      const std::string bias = AddBias(weights, stem + ":bias");
      return writer_.Add(
          {"", "Conv", {Read(layer.inputs[0], narrowed), real, bias}, stem + ":sums", attributes});
    }
    const std::string sums = writer_.Add(
        layer.is_product()
            ? onnx::NewNode{"", "MatMul", {Read(layer.inputs[0], narrowed), real}, stem + ":sums"}
            : onnx::NewNode{"", "Gather", {real, layer.indices->name}, stem + ":sums"});
    return Apply("Add", sums, weights.offset, stem + ":biased");
  }

  std::string EmitLayer(size_t index) {
    const Layer& layer = scheme_.layers[index];
    const std::string& stem = layer.output->name;
    std::string y;
    if (layer.weights.defined()) {
      y = EmitWeighted(index, stem);
    } else {
      y = writer_.Add({"",
                       "MatMul",
                       {Read(layer.inputs[0], scheme_.Narrowed(index, 0)),
                        Read(layer.inputs[1], scheme_.Narrowed(index, 1))},
                       stem + ":sums"});
      y = Scaled(y, layer.gain, stem + ":scaled");
      if (layer.offset != Channelwise()) y = Apply("Add", y, layer.offset, stem + ":biased");
    }
    if (layer.addend != nullptr) {
      const std::string addend = Scaled(Read(layer.addend), layer.addend_gain, stem + ":addend");
      y = writer_.Add({"", "Add", {y, addend}, stem + ":sum"});
    }
    if (layer.low == 0) y = writer_.Add({"", "Relu", {y}, stem + ":low"});
    if (layer.low != 0 && !std::isinf(layer.low)) y = Apply("Max", y, {{layer.low}}, stem + ":low");
    return std::isinf(layer.high) ? y : Apply("Min", y, {{layer.high}}, stem + ":high");
  }

  const Scheme& scheme_;
  int64_t opset_;
  NodeWriter writer_;
  std::unordered_set<const Value*> produced_;
};

}  // namespace

Emitted EmitQdq(const Scheme& scheme, int64_t opset) {
  if (opset < 8) ThrowUnsupported("a QDQ file needs opset 8 or later, but the model has {}", opset);
  return QdqEmitter(scheme, opset).Run();
}

}  // namespace ridgeline::quant
