#include <algorithm>
#include <cmath>
#include <numbers>
#include <unordered_set>

#include "ops/algebra.h"
#include "ops/block_function.h"
#include "ops/conv.h"
#include "ops/integer_functions.h"
#include "ops/norm.h"
#include "ops/pool.h"
#include "ops/resize.h"
#include "ops/softmax.h"
#include "quant/multipliers.h"
#include "quant/node_writer.h"
#include "quant/tables.h"
#include "quant/weights.h"

namespace ridgeline::quant {
namespace {

using Kind = Layer::Kind;

constexpr const char* kDomain = "ridgeline";

// A tensor of integers.
struct Integers {
  std::string name;
  Channelwise unit;  // What 1 stands for.
  double bound;      // Of their size.
};

Integers InFormat(std::string name, const Format& format) {
  return {std::move(name), format.step, format.Greatest() + 1};
}

Tensor RoundedTo(const Tensor& real, double step, const Format& format) {
  std::vector<double> values = Converted(real, DataType::kF64).ToVector<double>();
  for (double& value : values) {
    value = std::isnan(value)
                ? 0
                : std::clamp(std::nearbyint(value / step), format.Least(), format.Greatest());
  }
  return Converted(Tensor::From(real.shape(), values), format.type());
}

class IntegerEmitter {
 public:
  IntegerEmitter(const Scheme& scheme, bool alone) : scheme_(scheme), alone_(alone) {}

  Emitted Run() && {
    for (size_t index = 0; index < scheme_.layers.size() && !alone_; ++index) {
      if (scheme_.widths[index]) produced_.insert(scheme_.layers[index].output);
    }
    for (size_t index = 0; index < scheme_.layers.size(); ++index) {
      if (scheme_.widths[index]) EmitLayer(index);
    }
    return std::move(writer_.emitted);
  }

 private:
  void Record(const std::string& tensor, const std::string& integers, const Format& format) {
    writer_.emitted.table.emplace(tensor, format.Describe(integers));
  }

  Integers Read(const Value* value) {
    const Format& format = scheme_.Stored(value);
    const std::string real = writer_.NameOf(value);
    const std::string name = real + ":int";
    if (!produced_.contains(value) && writer_.IsNew(name)) {
      if (value->fact.is_constant()) {
        writer_.AddTensor(name, RoundedTo(value->fact.constant, format.step[0], format));
      } else {
        writer_.AddConversion(kDomain, "Quantize", real, format, name);
      }
      Record(real, name, format);
    }
    return InFormat(name, format);
  }

  Integers ReadForProduct(size_t layer, size_t input) {
    const Value* value = scheme_.layers[layer].inputs[input];
    Integers stored = Read(value);
    const std::optional<Format> format = scheme_.Narrowed(layer, input);
    if (!format) return stored;
    const std::string name = stored.name + (format->step.uniform() ? "8" : "8c");
    if (writer_.IsNew(name)) {
      AddRescale({stored.unit / format->step, stored.bound}, {stored.name}, *format, {}, name);
      Record(name, name, *format);
    }
    return InFormat(name, *format);
  }

  // `inputs` are x and perhaps the other term.
  void AddRescale(const RealRescale& real, std::vector<std::string> inputs, const Format& format,
                  Attributes attributes, const std::string& output) {
    inputs.insert(inputs.begin() + 1,
                  writer_.AddTensor(output + ":rescale", RescaleParameters(real)));
    attributes.emplace_back("to", static_cast<int64_t>(format.type()));
    const int64_t axis = (real.ratio + real.other_ratio + real.bias).axis;
    if (axis != 0) attributes.emplace_back("axis", axis);
    writer_.Add({kDomain, "Rescale", std::move(inputs), output, std::move(attributes)});
  }

  std::string AddHead(const Layer& layer, std::string op_type, std::vector<std::string> inputs,
                      Attributes attributes = {}, std::string domain = kDomain) {
    const std::vector<std::string> nodes = layer.NodeNames();
    return writer_.Add({std::move(domain), std::move(op_type), std::move(inputs),
                        Stem(layer) + ":wide", std::move(attributes),
                        nodes.empty() || alone_ ? "" : nodes.front()});
  }

  std::string Stem(const Layer& layer) const {
    return layer.output->name + std::string(alone_ ? kAlone : "");
  }

  // The result has the gain in it. `offset` gets the bias correction.
  Integers EmitWeighted(size_t index, Channelwise& offset) {
    const Layer& layer = scheme_.layers[index];
    const Integers x = layer.is_product() ? ReadForProduct(index, 0) : Integers{"", {{1}}, 1};
    const Channelwise least_unit = scheme_.Stored(layer.output).step * Channelwise{{0x1p-26}};
    const QuantizedWeights weights = QuantizeWeights(scheme_, index, x.unit, least_unit);
    offset = weights.offset;
    const int bits = scheme_.widths[index]->weights;
    const std::string name =
        writer_.AddTensor(Stem(layer) + ":weights", weights.integers, bits == 4);
    Format format{bits, true, weights.unit / Channelwise{{std::ranges::max(x.unit.values)}}};
    const auto* conv = layer.head->op->As<Conv>();
    format.step.axis -= conv != nullptr ? 1 : 0;
    Record(name, name, format);
    if (!layer.is_product()) {
      return {AddHead(layer, "Gather", {name, layer.indices->name}, {}, ""), weights.unit, 0x1p15};
    }
    const double depth =
        static_cast<double>(layer.weights.size()) / static_cast<double>(weights.unit.values.size());
    const double bound = x.bound * format.Greatest() * depth;
    if (conv == nullptr) return {AddHead(layer, "MatMul", {x.name, name}), weights.unit, bound};
    Attributes attributes = AttributesOf(conv->window);
    attributes.emplace_back("group", conv->groups);
    return {AddHead(layer, "Conv", {x.name, name}, attributes), weights.unit, bound};
  }

  Integers EmitMatMul(size_t index) {
    constexpr double kMaxDepth = 65536;  // Where it is open.
    const Layer& layer = scheme_.layers[index];
    const Integers a = ReadForProduct(index, 0);
    const Integers b = ReadForProduct(index, 1);
    const Dim& depth = layer.inputs[0]->fact.dims().back();
    return {
        AddHead(layer, "MatMul", {a.name, b.name}), a.unit * b.unit,
        a.bound * b.bound * (depth.known() ? static_cast<double>(depth.value()) + 1 : kMaxDepth)};
  }

  Integers EmitTable(size_t index, const Integers& x) {
    const Layer& layer = scheme_.layers[index];
    const auto [op, entries, unit] = FitTable(scheme_, index);
    const std::string table =
        writer_.AddTensor(Stem(layer) + ":table", Tensor::From({std::ssize(entries)}, entries));
    const Attributes attributes = {{"fraction_bits", op.fraction_bits},
                                   {"adds_relu", op.adds_relu ? 1 : 0}};
    return {AddHead(layer, "Lookup", {x.name, table}, attributes), {{unit}}, 0x1p15};
  }

  // The steps of a mask, as one bias in the format of the scores.
  std::string EmitMask(const Layer& layer) {
    const std::string stem = Stem(layer) + ":mask";
    const auto scalar = [&](const std::string& name, float value) {
      return writer_.IsNew(name) ? writer_.AddTensor(name, Tensor::From<float>({}, {value})) : name;
    };
    std::string mask;
    for (size_t i = 0; i < layer.masks.size(); ++i) {
      const auto& [kind, value] = layer.masks[i];
      const std::string operand = writer_.NameOf(value);
      const std::string next = stem + std::to_string(i);
      if (kind == MaskStep::Kind::kAdd) {
        mask = mask.empty() ? operand : writer_.Add({"", "Add", {mask, operand}, next});
        continue;
      }
      std::vector inputs = {operand, mask.empty() ? scalar("ridgeline:unmasked", 0) : mask,
                            scalar("ridgeline:masked", -HUGE_VALF)};
      if (kind == MaskStep::Kind::kMaskWhere) std::swap(inputs[1], inputs[2]);
      mask = writer_.Add({"", "Where", inputs, next});
    }
    const Format& format = scheme_.Stored(layer.inputs[0]);
    const auto is_bias = [&](const MaskStep& step) {
      return step.kind == MaskStep::Kind::kAdd &&
             scheme_.calibration.at(step.operand).UnmaskedPeak() > 0;
    };
    if (std::ranges::any_of(layer.masks, is_bias)) {
      // A bias that saturates must not become a mask.
      const std::string least =
          scalar(stem + ":least", static_cast<float>(-32767 * format.step[0]));
      const std::string is_mask = writer_.Add(
          {"", "Less", {mask, scalar("ridgeline:mask_level", kMaskLevel)}, stem + ":is_mask"});
      const std::string bias = writer_.Add({"", "Max", {mask, least}, stem + ":bias"});
      mask = writer_.Add(
          {"", "Where", {is_mask, scalar("ridgeline:masked", -HUGE_VALF), bias}, stem + ":either"});
    }
    return writer_.AddConversion(kDomain, "Quantize", mask, format, stem);
  }

  Integers EmitSoftmax(const Layer& layer, const Integers& x) {
    const double exponent =
        std::ldexp(x.unit[0] * std::numbers::log2e, IntegerSoftmax::kFractionBits);
    const int64_t shift = std::clamp(14 - std::ilogb(exponent), 0, 30);
    const int64_t axis = layer.head->op->As<Softmax>()->axis;
    const bool last = axis + 1 == std::ssize(layer.output->fact.dims());
    std::vector<std::string> inputs = {x.name};
    if (!layer.masks.empty()) inputs.push_back(EmitMask(layer));
    const Attributes attributes = {
        {"axis", last ? -1 : axis},
        {"multiplier",
         std::llround(std::min(std::ldexp(exponent, static_cast<int>(shift)), 0x1p15))},
        {"shift", shift},
        {"zero_masked", layer.zeroes_masked ? 1 : 0}};
    return {AddHead(layer, "Softmax", inputs, attributes), {{0x1p-15}}, 0x1p15};
  }

  Integers EmitNorm(const Layer& layer, const Integers& x) {
    const Norm& op = *layer.head->op->As<Norm>();
    const double unit = x.unit[0] / IntegerNorm::kMeanUnit;
    const Attributes attributes = {
        {"axis_count", op.axis_count},
        {"epsilon", std::llround(std::clamp(op.epsilon / unit / unit, 0.0, 0x1p50))},
        {"centered", op.centered ? 1 : 0}};
    return {AddHead(layer, "Norm", {x.name}, attributes),
            {{std::ldexp(1, -IntegerNorm::kFractionBits)}},
            0x1p28};
  }

  Integers EmitAverage(const Layer& layer, const Integers& x) {
    const Node& node = *layer.head;
    std::string name;
    double parts = 256;
    if (const auto* pool = node.op->As<Pool>()) {
      Attributes attributes = AttributesOf(pool->window);
      attributes.emplace_back("count_include_pad",
                              pool->kind == Pool::Kind::kPaddedAverage ? 1 : 0);
      name = AddHead(layer, "AveragePool", {x.name}, attributes);
    } else if (const auto* resize = node.op->As<Resize>()) {
      const auto mode = Resize::kCoordinateNames[static_cast<size_t>(resize->coordinates)];
      Attributes attributes = {{"coordinate_transformation_mode", std::string(mode)}};
      if (!resize->axes.empty()) attributes.emplace_back("axes", resize->axes);
      name = AddHead(layer, "Resize", {x.name, writer_.NameOf(node.inputs[Resize::kTarget])},
                     attributes);
      parts = 0x1p16;
    } else {
      name = AddHead(layer, "Mean", {x.name},
                     {{"axes", *node.inputs[1]->fact.KnownIntegers()},
                      {"keepdims", layer.drops_axes ? 0 : 1}});
    }
    return {name, x.unit / Channelwise{{parts}}, x.bound * parts};
  }

  // For a layer without weights.
  Integers EmitHead(size_t index) {
    const Layer& layer = scheme_.layers[index];
    if (layer.kind == Kind::kMatMul) return EmitMatMul(index);
    Integers x = Read(layer.inputs[0]);
    switch (layer.kind) {
      case Kind::kAdd:
        return x;
      case Kind::kMultiply: {
        const Integers y = Read(layer.inputs[1]);
        const auto* algebra = layer.head->op->As<Algebra>();
        const int64_t terms = algebra != nullptr ? algebra->dimension : 1;
        const char* type = terms == 1 ? "Multiply" : terms == 2 ? "ComplexMul" : "QuaternionMul";
        return {AddHead(layer, type, {x.name, y.name}), x.unit * y.unit,
                x.bound * y.bound * static_cast<double>(terms)};
      }
      case Kind::kTable:
        return EmitTable(index, x);
      case Kind::kSoftmax:
        return EmitSoftmax(layer, x);
      case Kind::kNorm:
        return EmitNorm(layer, x);
      default:
        return EmitAverage(layer, x);
    }
  }

  // A bound of the clamp, in the output's integers. Where steps differ, it is zero or infinite.
  static void AddBound(const char* name, double bound, const Format& format,
                       Attributes& attributes) {
    const double steps = std::nearbyint(bound / format.step[0]);
    if (std::isinf(bound)) return;
    attributes.emplace_back(name,
                            std::llround(std::clamp(steps, format.Least(), format.Greatest())));
  }

  void EmitLayer(size_t index) {
    const Layer& layer = scheme_.layers[index];
    const Format& format = scheme_.Stored(layer.output);
    Channelwise offset = layer.offset;
    Integers wide = layer.weights.defined() ? EmitWeighted(index, offset) : EmitHead(index);
    if (!layer.weights.defined()) wide.unit = wide.unit * layer.gain;
    RealRescale real{wide.unit / format.step, wide.bound, {}, offset / format.step};
    std::vector<std::string> inputs = {wide.name};
    if (layer.addend != nullptr) {
      const Integers addend = Read(layer.addend);
      real.other_ratio = addend.unit * layer.addend_gain / format.step;
      inputs.push_back(addend.name);
    }
    const std::string stem = Stem(layer);
    if (layer.kind == Kind::kSoftmax && real.ratio == Channelwise{{1}}) {
      writer_.emitted.changes.nodes.back().output = stem + ":int";
    } else {
      Attributes bounds;
      AddBound("low", layer.low, format, bounds);
      AddBound("high", layer.high, format, bounds);
      AddRescale(real, inputs, format, bounds, stem + ":int");
    }
    Record(stem, stem + ":int", format);
    writer_.Conclude(layer,
                     writer_.AddConversion(kDomain, "Dequantize", stem + ":int", format, stem));
  }

  const Scheme& scheme_;
  bool alone_;
  NodeWriter writer_;
  std::unordered_set<const Value*> produced_;  // Those whose integers come from a layer.
};

}  // namespace

Emitted EmitIntegers(const Scheme& scheme) { return IntegerEmitter(scheme, false).Run(); }

Emitted EmitAlone(const Scheme& scheme) { return IntegerEmitter(scheme, true).Run(); }

}  // namespace ridgeline::quant
