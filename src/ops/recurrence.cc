#include "ops/recurrence.h"

#include <algorithm>

#include "base/check.h"
#include "base/strided_copy.h"
#include "base/type_dispatch.h"
#include "ops/elementwise.h"
#include "ops/evaluate.h"
#include "ops/matmul.h"
#include "ops/parameters.h"

namespace ridgeline {
namespace {

// The part of `x` at these indices of its first axes.
Tensor At(const Tensor& x, const Shape& indices) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < indices.size(); ++axis) offset += indices[axis] * x.strides()[axis];
  return x.View({x.shape().begin() + std::ssize(indices), x.shape().end()},
                {x.strides().begin() + std::ssize(indices), x.strides().end()}, offset);
}

// Takes one sequence through one direction. `operands` holds its states, as rows, and its vectors.
void RunSequence(const Recurrence& op, std::span<const Tensor> inputs, const Tensor& history,
                 int64_t direction, int64_t sequence, std::vector<Tensor>& operands) {
  using enum Recurrence::Input;
  using enum Recurrence::Operand;
  const Recurrence::Direction& cell = op.directions[direction];
  const auto multiply = [&](const Tensor& state, int64_t first_gate, int64_t end_gate) {
    for (int64_t gate = first_gate; gate < end_gate; ++gate) {
      const Tensor factors[] = {state, At(inputs[kWeights], {direction, gate})};
      operands[kFirstProduct + gate] = Evaluate(MatMul(), factors)[0];
    }
  };
  const int64_t length = inputs[kLengths].data<int64_t>()[sequence];
  for (int64_t step = 0; step < length; ++step) {
    const int64_t time = cell.reverse ? length - 1 - step : step;
    for (int64_t gate = 0; gate < op.gates; ++gate) {
      operands[kFirstProjection + gate] = At(inputs[kProjected], {time, sequence, direction, gate});
    }
    multiply(operands[kHiddenState], 0, op.gates - op.late_gates);
    if (cell.memory) operands[kMemoryState] = Evaluate(Elementwise(*cell.memory), operands)[0];
    multiply(operands[kMemoryState], op.gates - op.late_gates, op.gates);
    operands[kHiddenState] = Evaluate(Elementwise(cell.hidden), operands)[0];
    CopyElements(At(operands[kHiddenState], {0}), At(history, {time, direction, sequence}));
  }
}

}  // namespace

void Recurrence::RequireLength(int64_t length, int64_t steps) {
  RIDGELINE_REQUIRE(length >= 0 && length <= steps,
                    "sequence length {} is out of range for {} steps", length, steps);
}

std::string Recurrence::Attributes() const {
  std::string text = fmt::format("{} gates, {} late", gates, late_gates);
  for (const Direction& direction : directions) {
    text += fmt::format(" {} [{}] [{}]", direction.reverse ? "reverse" : "forward",
                        direction.memory ? direction.memory->ToString() : "",
                        direction.hidden.ToString());
  }
  return text;
}

std::vector<Fact> Recurrence::Infer(Facts inputs) const {
  RequireInputCount(inputs, kInputCount, kInputCount);
  const DataType type = inputs[kProjected]->type;
  RIDGELINE_REQUIRE(FloatTypes::Contains(type), "it is not defined for {}", NameOf(type));
  for (const Input input : {kWeights, kVectors, kHidden, kMemory}) {
    RequireType(*inputs[input], type, "each weight and initial state");
  }
  RequireType(*inputs[kLengths], DataType::kI64, "the sequence lengths");
  const Dims sizes = inputs[kProjected]->shape.value_or(UnknownDims(5));
  RIDGELINE_REQUIRE(sizes.size() == 5, "the input must have 3 axes");
  const Dim count = std::ssize(directions);
  const Dim& batch = sizes[1];
  const Dim& units = sizes[4];
  const Dims state = {count, batch, units};
  RequireShape(*inputs[kProjected], {sizes[0], batch, count, gates, units}, "the projected input");
  RequireShape(*inputs[kWeights], {count, gates, units, units}, "the recurrence weights");
  RequireShape(*inputs[kVectors], {count, kVectorCount, units}, "the per-unit weights");
  RequireShape(*inputs[kLengths], {batch}, "the sequence lengths");
  RequireShape(*inputs[kHidden], state, "the initial hidden state");
  RequireShape(*inputs[kMemory], state, "the initial cell state");
  return {{type, Dims{sizes[0], count, batch, units}}, {type, state}, {type, state}};
}

void Recurrence::Compute(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  for (const Tensor& output : outputs) {
    std::fill_n(output.raw_data(), output.layout().bytes(), std::byte{0});
  }
  const Shape& shape = outputs[0].shape();
  for (int64_t sequence = 0; sequence < shape[2]; ++sequence) {
    const int64_t length = inputs[kLengths].data<int64_t>()[sequence];
    RequireLength(length, shape[0]);
    for (int64_t direction = 0; length > 0 && direction < shape[1]; ++direction) {
      const auto row = [&](const Tensor& states) {
        return At(states, {direction, sequence}).View({1, shape[3]}, {shape[3], 1});
      };
      // The operands that the cell does not read only need a shape.
      std::vector<Tensor> operands(kOperandCount, row(inputs[kHidden]));
      operands[kMemoryState] = row(inputs[kMemory]);
      for (int i = 0; i < kVectorCount; ++i) {
        operands[kFirstVector + i] = At(inputs[kVectors], {direction, i});
      }
      RunSequence(*this, inputs, outputs[0], direction, sequence, operands);
      CopyElements(operands[kHiddenState], row(outputs[1]));
      CopyElements(operands[kMemoryState], row(outputs[2]));
    }
  }
}

}  // namespace ridgeline
