#include "ops/cost.h"

#include <algorithm>
#include <string_view>

#include "ops/attention.h"
#include "ops/elementwise.h"
#include "ops/norm.h"
#include "ops/pool.h"
#include "ops/recurrence.h"
#include "ops/with_tail.h"

namespace ridgeline {
namespace {

struct Call {
  const Op& op;
  std::span<const Layout> inputs;
  const Layout& output;  // The first.

  double Size(size_t input) const { return static_cast<double>(inputs[input].size()); }
  double OutputSize() const { return static_cast<double>(output.size()); }
  // The size of an input's axis, counted from the end.
  double Side(size_t input, int axis) const {
    return static_cast<double>(inputs[input].shape.end()[axis]);
  }
};

// The maximum, a subtraction, the exponential, the sum and a multiplication.
constexpr double kSoftmaxFlops = 5;

double FunctionCount(const Expression& expression) {
  return static_cast<double>(std::ranges::count_if(
      expression.instructions(), [](const Instruction& at) { return ArityOf(at.function) > 0; }));
}

// For an op that may skip parts of input 0: each output element needs at most `taps` of them.
void ReadAtMost(double taps, const Call& call, OpCost& cost) {
  const auto element = static_cast<double>(SizeOf(call.inputs[0].type));
  cost.input_bytes[0] = std::min(cost.input_bytes[0], taps * call.OutputSize() * element);
}

void Selecting(const Call& call, OpCost& cost) { ReadAtMost(1, call, cost); }

void OneForEachInput(const Call& call, OpCost& cost) { cost.other_flops = call.Size(0); }

void ForAttention(const Call& call, OpCost& cost) {
  const double width = call.Side(2, -1);
  const double scores = call.OutputSize() / std::max(width, 1.0) * call.Side(1, -1);
  cost.product_flops = 2 * scores * (call.Side(0, -1) + width);
  cost.other_flops = scores * (FunctionCount(call.op.As<Attention>()->score) + kSoftmaxFlops);
}

void ForConv(const Call& call, OpCost& cost) {
  const Shape& weights = call.inputs[1].shape;
  const auto depth = static_cast<double>(ElementCount(std::span(weights).subspan(1)));
  const auto taps = static_cast<double>(ElementCount(std::span(weights).subspan(2)));
  const auto channels = static_cast<double>(call.inputs[0].shape[1]);
  cost.product_flops = 2 * call.OutputSize() * depth;
  ReadAtMost(taps * channels / std::max(static_cast<double>(weights[0]), 1.0), call, cost);
}

void ForTransposedConv(const Call& call, OpCost& cost) {
  cost.product_flops =
      2 * call.Size(0) * call.Size(1) / static_cast<double>(call.inputs[1].shape[0]);
}

void ForElementwise(const Call& call, OpCost& cost) {
  cost.other_flops = call.OutputSize() * FunctionCount(call.op.As<Elementwise>()->expression);
}

// At each step, each element of the state decays, is updated, and is read by each query.
void ForLinearAttention(const Call& call, OpCost& cost) {
  const double updates = call.Size(1) * call.Side(2, -1);
  cost.product_flops = 2 * (updates + call.Size(0) * call.Side(2, -1));
  cost.other_flops = updates;
}

void ForMatMul(const Call& call, OpCost& cost) {
  cost.product_flops = 2 * call.OutputSize() * call.Side(0, -1);
}

// A square, its sum and a multiplication; to centre, also a sum and a subtraction.
void ForNorm(const Call& call, OpCost& cost) {
  cost.other_flops = call.OutputSize() * (call.op.As<Norm>()->centered ? 5 : 3);
}

void ForPool(const Call& call, OpCost& cost) {
  const Window& window = call.op.As<Pool>()->window;
  double taps = 1;
  for (size_t axis = 0; axis < window.rank(); ++axis) {
    taps *= static_cast<double>(std::min(window.kernel[axis], call.inputs[0].shape[axis + 2]));
  }
  cost.other_flops = call.OutputSize() * taps;
  ReadAtMost(taps, call, cost);
}

void ForRecurrence(const Call& call, OpCost& cost) {
  const Recurrence::Direction& cell = call.op.As<Recurrence>()->directions.front();
  const double functions =
      FunctionCount(cell.hidden) + (cell.memory ? FunctionCount(*cell.memory) : 0);
  cost.product_flops = 2 * call.Size(Recurrence::kProjected) * call.Side(Recurrence::kWeights, -1);
  cost.other_flops = call.OutputSize() * functions;
}

void ForSoftmax(const Call& call, OpCost& cost) {
  cost.other_flops = call.OutputSize() * kSoftmaxFlops;
}

struct Rule {
  std::string_view op;
  void (*apply)(const Call& call, OpCost& cost);
};

constexpr Rule kRules[] = {
    {"attention", ForAttention},
    {"block_matmul", ForMatMul},
    {"conv", ForConv},
    {"cumulative", OneForEachInput},
    {"elementwise", ForElementwise},
    {"gather", Selecting},
    {"gather_at", Selecting},
    {"integer_conv", ForConv},
    {"integer_matmul", ForMatMul},
    {"integer_norm", ForSoftmax},
    {"integer_softmax", ForSoftmax},
    {"linear_attention", ForLinearAttention},
    {"log_softmax", ForSoftmax},
    {"lookup", OneForEachInput},
    {"matmul", ForMatMul},
    {"norm", ForNorm},
    {"overlap_add", OneForEachInput},
    {"pad", Selecting},
    {"pool", ForPool},
    {"quantize", OneForEachInput},
    {"recurrence", ForRecurrence},
    {"reduce", OneForEachInput},
    {"region_pool", Selecting},
    {"rescale", OneForEachInput},
    {"resize", Selecting},
    {"sample", Selecting},
    {"softmax", ForSoftmax},
    {"transposed_conv", ForTransposedConv},
};

// The tail's operands may broadcast the head's result.
Layout HeadOutput(const WithTail& op, std::span<const Layout> inputs) {
  std::vector<Fact> facts(op.head_inputs);
  std::vector<const Fact*> pointers(op.head_inputs);
  for (size_t i = 0; i < facts.size(); ++i) pointers[i] = &(facts[i] = Fact::Of(inputs[i]));
  const Fact result = op.head->Infer(pointers).front();
  return Layout::RowMajor(result.type, result.KnownShape().value_or(Shape()));
}

void ApplyRule(const Call& call, OpCost& cost) {
  const Rule* rule = std::ranges::find(kRules, call.op.Name(), &Rule::op);
  if (rule != std::end(kRules)) rule->apply(call, cost);
}

}  // namespace

double DistinctBytes(const Layout& layout) {
  auto bytes = static_cast<double>(layout.bytes());
  for (size_t axis = 0; axis < layout.rank() && bytes > 0; ++axis) {
    if (layout.strides[axis] == 0) bytes /= static_cast<double>(layout.shape[axis]);
  }
  return bytes;
}

OpCost CostOf(const Op& op, std::span<const Layout> inputs, std::span<const Layout> outputs) {
  OpCost cost;
  for (size_t i = 0; i < inputs.size(); ++i) {
    cost.input_bytes.push_back(op.Use(i) == InputUse::kData ? DistinctBytes(inputs[i]) : 0);
  }
  for (const Layout& output : outputs) cost.output_bytes += DistinctBytes(output);
  if (const auto* fused = op.As<WithTail>()) {
    ApplyRule({*fused->head, inputs, HeadOutput(*fused, inputs)}, cost);
    cost.other_flops += static_cast<double>(outputs[0].size()) * FunctionCount(fused->tail);
  } else {
    ApplyRule({op, inputs, outputs[0]}, cost);
  }
  return cost;
}

}  // namespace ridgeline
