// RNN, GRU and LSTM: one matmul projects the inputs of all steps, and a Recurrence does the rest.
#include <algorithm>
#include <cctype>
#include <functional>
#include <string>
#include <vector>

#include "formats/onnx/operators/activation.h"
#include "ops/accumulator.h"
#include "ops/matmul.h"
#include "ops/rearrange.h"
#include "ops/recurrence.h"
#include "ops/views.h"

namespace ridgeline::onnx {
namespace {

using enum Function;
using enum Recurrence::Operand;
using Names = std::vector<std::string>;

enum Input : uint8_t { kX, kW, kR, kBias, kLengths, kInitialHidden, kInitialCell, kPeepholes };

// Hands out a list attribute's values, in order, to the activations that take one.
class ParameterQueue {
 public:
  ParameterQueue(const NodeContext& node, std::string_view name)
      : values_(node.Get<std::vector<float>>(name, {})) {}

  float Take(float fallback) { return next_ < values_.size() ? values_[next_++] : fallback; }

 private:
  std::vector<float> values_;
  size_t next_ = 0;
};

using Activation = std::function<Term(Term)>;

Activation ParseActivation(std::string name, ParameterQueue& alphas, ParameterQueue& betas) {
  using namespace activation;  // NOLINT(google-build-using-namespace)
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  if (name == "sigmoid") return [](Term x) { return Call(kSigmoid, x); };
  if (name == "tanh") return [](Term x) { return Call(kTanh, x); };
  if (name == "relu") return [](Term x) { return AtLeast(x, 0); };
  if (name == "softsign") return Softsign;
  if (name == "softplus") return Softplus;
  if (name == "elu") return [a = alphas.Take(1)](Term x) { return Elu(x, a); };
  if (name == "leakyrelu") return [a = alphas.Take(0.01F)](Term x) { return LeakyRelu(x, a); };
  if (name == "thresholdedrelu") {
    return [a = alphas.Take(1)](Term x) { return ThresholdedRelu(x, a); };
  }
  if (name == "affine") {
    return [a = alphas.Take(1), b = betas.Take(0)](Term x) { return x * a + b; };
  }
  if (name == "scaledtanh") {
    return [a = alphas.Take(1), b = betas.Take(1)](Term x) { return Call(kTanh, x * b) * a; };
  }
  if (name == "hardsigmoid") {
    return [a = alphas.Take(0.2F), b = betas.Take(0.5F)](Term x) { return HardSigmoid(x, a, b); };
  }
  ThrowInvalid("activation '{}' is not one that ONNX defines", name);
}

// Where a cell's formulas are written, to become expressions of a Recurrence's operands.
class CellWriter {
 public:
  CellWriter(const NodeContext& node, DataType type, std::span<const Activation> activations)
      : builder_(graph_, {}), activations_(activations), clip_(node.Find<float>("clip")) {
    RIDGELINE_REQUIRE(clip_.value_or(1) > 0, "clip must be positive");
    for (int i = 0; i < Recurrence::kOperandCount; ++i) graph_.AddInput({}, {type, Dims{}});
  }

  Term Operand(int operand) { return {&builder_, graph_.inputs()[operand]}; }
  Term Gate(int gate) { return Operand(kFirstProjection + gate) + Operand(kFirstProduct + gate); }
  Term Unclipped(int index, Term x) const { return activations_[index](x); }
  Term Activate(int index, Term x) const {
    return Unclipped(index, clip_ ? activation::Clamp(x, -*clip_, *clip_) : x);
  }

  Expression Finish(Term result) const {
    Expression expression;
    const int last = Append(expression, result.value);
    return expression.Pruned(last);
  }

 private:
  int Append(Expression& expression, const Value* value) const {
    const DataType type = value->fact.type;
    if (const auto scalar = value->fact.KnownScalar()) return expression.Constant(*scalar, type);
    if (value->producer == nullptr) {
      const std::vector<Value*>& operands = graph_.inputs();
      return expression.Input(std::ranges::find(operands, value) - operands.begin(), type);
    }
    std::vector<int> arguments;
    for (const Value* input : value->producer->inputs) {
      arguments.push_back(Append(expression, input));
    }
    return expression.Inline(value->MadeBy<Elementwise>()->expression, arguments);
  }

  Graph graph_;
  Builder builder_;
  std::span<const Activation> activations_;
  std::optional<float> clip_;
};

// What sets the three operators apart.
struct LayerKind {
  int64_t gates;
  int64_t late_gates;
  Names default_activations;
  void (*write_cell)(const NodeContext& node, CellWriter& cell, Recurrence::Direction& direction);
  bool has_cell_state = false;
  bool resets_last_bias = false;  // The last gate's recurrence bias is then a per-unit vector.
};

void WriteRnn(const NodeContext& /*node*/, CellWriter& cell, Recurrence::Direction& direction) {
  direction.hidden = cell.Finish(cell.Activate(0, cell.Gate(0)));
}

// The gates are update, reset and candidate.
void WriteGru(const NodeContext& node, CellWriter& cell, Recurrence::Direction& direction) {
  const Term hidden = cell.Operand(kHiddenState);
  const Term reset = cell.Activate(0, cell.Gate(1));
  Term product = cell.Operand(kFirstProduct + 2);
  if (node.Flag("linear_before_reset")) {
    product = reset * (product + cell.Operand(kFirstVector + 2));
  } else {
    direction.memory = cell.Finish(reset * hidden);
  }
  const Term candidate = cell.Activate(1, cell.Operand(kFirstProjection + 2) + product);
  const Term update = cell.Activate(0, cell.Gate(0));
  direction.hidden =
      cell.Finish(Call(kSubtract, update.Constant(1), update) * candidate + update * hidden);
}

// The gates are input, output, forget and candidate.
void WriteLstm(const NodeContext& node, CellWriter& cell, Recurrence::Direction& direction) {
  const Term memory = cell.Operand(kMemoryState);
  const auto gate = [&](int index) {
    const Term sum = cell.Gate(index);
    const bool peeps = node.OptionalInput(kPeepholes) != nullptr;
    return cell.Activate(0, peeps ? sum + cell.Operand(kFirstVector + index) * memory : sum);
  };
  const Term input = gate(0);
  const Term forget =
      node.Flag("input_forget") ? Call(kSubtract, input.Constant(1), input) : gate(2);
  direction.memory = cell.Finish(forget * memory + input * cell.Activate(1, cell.Gate(3)));
  direction.hidden = cell.Finish(gate(1) * cell.Unclipped(2, memory));
}

std::vector<Recurrence::Direction> WriteDirections(const NodeContext& node, const LayerKind& kind,
                                                   DataType type) {
  const auto way = node.Get<std::string>("direction", "forward");
  RIDGELINE_REQUIRE(way == "forward" || way == "reverse" || way == "bidirectional",
                    "direction must be forward, reverse or bidirectional, not '{}'", way);
  std::vector<Recurrence::Direction> directions;
  if (way != "reverse") directions.push_back({false});
  if (way != "forward") directions.push_back({true});
  const Names names = node.Get<Names>("activations", {});
  const size_t each = kind.default_activations.size();
  // Some exporters list the activations of two directions for one.
  RIDGELINE_REQUIRE(
      names.empty() || names.size() == each * directions.size() || names.size() == each * 2,
      "it needs {} activations, not {}", each * directions.size(), names.size());
  ParameterQueue alphas(node, "activation_alpha");
  ParameterQueue betas(node, "activation_beta");
  for (size_t index = 0; index < directions.size(); ++index) {
    std::vector<Activation> activations;
    for (size_t i = 0; i < each; ++i) {
      activations.push_back(ParseActivation(
          names.empty() ? kind.default_activations[i] : names[index * each + i], alphas, betas));
    }
    CellWriter cell(node, type, activations);
    kind.write_cell(node, cell, directions[index]);
  }
  return directions;
}

// Arranges a node's inputs as a Recurrence takes them. Nothing here needs their ranks.
class LayerInputs {
 public:
  LayerInputs(NodeContext& node, const LayerKind& kind, int64_t directions)
      : node_(node),
        kind_(kind),
        directions_(directions),
        x_(TimeMajor(WidenHalf(node, node.Input(kX)))),
        units_(SizeOfAxis(node, node.Input(kR), -1)),
        batch_(SizeOfAxis(node, x_, 1)) {
    const Fact& r = node.Input(kR)->fact;
    const std::optional<int64_t> declared = node.Find<int64_t>("hidden_size");
    RIDGELINE_REQUIRE(!r.shape || (r.rank() == 3 && !Conflict(r.dims()[0], directions) &&
                                   !Conflict(r.dims()[1], r.dims()[2] * kind.gates) &&
                                   (!declared || !Conflict(r.dims()[2], *declared))),
                      "R must be [{}, {} * hidden_size, hidden_size], not {}", directions,
                      kind.gates, r.ToString());
  }

  std::vector<Value*> Arrange() {
    Value* weights = Reshaped(kR, {List({directions_, kind_.gates}), units_, units_});
    Value* lengths = node_.OptionalInput(kLengths);
    Value* hidden = State(kInitialHidden);
    return {Projected(),
            PermuteAxes(node_, weights, {0, 1, 3, 2}),
            Vectors(),
            lengths != nullptr ? Cast(node_, lengths, DataType::kI64)
                               : ExpandTo(node_, SizeOfAxis(node_, x_, 0), batch_),
            hidden,
            kind_.has_cell_state ? State(kInitialCell) : hidden};
  }

 private:
  Value* List(const std::vector<int64_t>& sizes) { return node_.Integers(sizes); }

  Value* TimeMajor(Value* x) { return node_.Flag("layout") ? PermuteAxes(node_, x, {1, 0, 2}) : x; }

  Value* Reshaped(Input input, std::vector<Value*> sizes) {
    return ReshapeTo(node_, WidenHalf(node_, node_.Input(input)), Join(node_, std::move(sizes), 0));
  }

  Value* Zeros(std::vector<Value*> sizes) {
    return ExpandTo(node_, node_.Scalar(x_->fact.type, 0), Join(node_, std::move(sizes), 0));
  }

  Value* State(Input input) {
    Value* given = node_.OptionalInput(input);
    return given != nullptr ? TimeMajor(WidenHalf(node_, given))
                            : Zeros({List({directions_}), batch_, units_});
  }

  // [D, G, H]: part 0 goes with W, and part 1 with R.
  Value* Bias(int64_t part) {
    return node_.Add(Pick(1, part),
                     {Reshaped(kBias, {List({directions_, 2, kind_.gates}), units_})});
  }

  Value* Projected() {
    Value* gates = List({directions_, kind_.gates});
    Value* columns = ApplyScalar(node_, kMultiply, units_, directions_ * kind_.gates);
    Value* w = Reshaped(kW, {columns, SizeOfAxis(node_, node_.Input(kW), -1)});
    Value* y = node_.Add(MatMul(), {x_, PermuteAxes(node_, w, {1, 0})});
    if (node_.OptionalInput(kBias) != nullptr) {
      Value* bias = Apply(node_, kAdd, {Bias(0), Bias(1)});
      if (kind_.resets_last_bias) {
        bias =
            Join(node_, {SliceAxis(node_, bias, 1, 0, 2), SliceAxis(node_, Bias(0), 1, 2, 3)}, 1);
      }
      y = Apply(node_, kAdd, {y, ReshapeTo(node_, bias, columns)});
    }
    return ReshapeTo(node_, y, Join(node_, {SizeOfAxis(node_, x_, 0), batch_, gates, units_}, 0));
  }

  Value* Vectors() {
    const std::vector<Value*> sizes = {List({directions_, Recurrence::kVectorCount}), units_};
    if (kind_.resets_last_bias && node_.OptionalInput(kBias) != nullptr) return Bias(1);
    const bool peeps = kind_.has_cell_state && node_.OptionalInput(kPeepholes) != nullptr;
    return peeps ? Reshaped(kPeepholes, sizes) : Zeros(sizes);
  }

  NodeContext& node_;
  const LayerKind& kind_;
  int64_t directions_;
  Value* x_;
  Value* units_;
  Value* batch_;
};

Outputs ImportLayer(NodeContext& node, const LayerKind& kind) {
  const Fact& x = node.Input(kX)->fact;
  const DataType type = x.type;
  RIDGELINE_REQUIRE(IsFloat(type) && (!x.shape || x.rank() == 3),
                    "X must be floats with 3 axes, not {}", x.ToString());
  const auto op = std::make_shared<const Recurrence>(
      kind.gates, kind.late_gates, WriteDirections(node, kind, WorkingType(type)));
  Outputs outputs = node.AddNode(op, LayerInputs(node, kind, std::ssize(op->directions)).Arrange());
  if (!kind.has_cell_state) outputs.pop_back();
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (node.Flag("layout")) {
      outputs[i] = PermuteAxes(node, outputs[i], i == 0 ? Axes{2, 0, 1, 3} : Axes{1, 0, 2});
    }
    outputs[i] = Cast(node, outputs[i], type);
  }
  return outputs;
}

Outputs ImportRnn(NodeContext& node) { return ImportLayer(node, {1, 0, {"Tanh"}, WriteRnn}); }

Outputs ImportGru(NodeContext& node) {
  const bool linear = node.Flag("linear_before_reset");
  return ImportLayer(node, {.gates = 3,
                            .late_gates = linear ? 0 : 1,
                            .default_activations = {"Sigmoid", "Tanh"},
                            .write_cell = WriteGru,
                            .resets_last_bias = linear});
}

Outputs ImportLstm(NodeContext& node) {
  return ImportLayer(node, {4, 0, {"Sigmoid", "Tanh", "Tanh"}, WriteLstm, /*has_cell_state=*/true});
}

constexpr Operator kOperators[] = {{"GRU", ImportGru}, {"LSTM", ImportLstm}, {"RNN", ImportRnn}};

}  // namespace

std::span<const Operator> RecurrentOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
