#include "devices/cpu/tail.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "devices/cpu/bound_facts.h"
#include "devices/cpu/elementwise.h"
#include "ops/with_tail.h"

namespace ridgeline::cpu {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// The instruction that reads `value`, if there is just one such read.
std::optional<int> SoleReader(const std::vector<Instruction>& instructions, int value) {
  std::optional<int> reader;
  for (int index = value + 1; index < std::ssize(instructions); ++index) {
    for (size_t i = 0; i < ArityOf(instructions[index].function); ++i) {
      if (instructions[index].arguments[i] != value) continue;
      if (reader) return std::nullopt;
      reader = index;
    }
  }
  return reader;
}

// Adds function(result so far, other) to the epilogue, if that can take it.
bool Absorb(Function function, const Instruction& other, BoundTail& tail) {
  Epilogue& epilogue = tail.epilogue;
  if (function == Function::kAdd && other.function == Function::kInput && !epilogue.clamps &&
      epilogue.addend_count < std::ssize(tail.addend_operands)) {
    tail.addend_operands[epilogue.addend_count++] = other.arguments[0] - 1;
    return true;
  }
  const bool clamps = function == Function::kMax || function == Function::kMin;
  if (!clamps || other.function != Function::kConstant || std::isnan(other.constant)) return false;
  const auto bound = static_cast<float>(other.constant);
  for (float* limit : {&epilogue.low, &epilogue.high}) {
    *limit = function == Function::kMax ? std::max(*limit, bound) : std::min(*limit, bound);
  }
  epilogue.clamps = true;
  return true;
}

// `expression`, with instruction `value` read from input 0.
Expression StartingFrom(const Expression& expression, int value) {
  Expression result;
  std::vector<int> places;
  for (const Instruction& instruction : expression.instructions()) {
    std::vector<int> arguments;
    for (size_t i = 0; i < ArityOf(instruction.function); ++i) {
      arguments.push_back(places[instruction.arguments[i]]);
    }
    const Function function = instruction.function;
    const DataType type = instruction.type;
    places.push_back(std::ssize(places) == value    ? result.Input(0, type)
                     : function == Function::kInput ? result.Input(instruction.arguments[0], type)
                     : function == Function::kConstant ? result.Constant(instruction.constant, type)
                     : function == Function::kCast     ? result.Cast(arguments[0], type)
                                                       : result.Apply(function, arguments));
  }
  return result.Pruned(places.back());
}

// Moves the leading additions and clamps of a pruned expression into the epilogue, and returns the
// rest of it, if any.
std::optional<Expression> SplitEpilogue(const Expression& expression, BoundTail& tail) {
  tail.epilogue.low = -kInfinity;
  tail.epilogue.high = kInfinity;
  const std::vector<Instruction>& instructions = expression.instructions();
  const Instruction head{.function = Function::kInput, .type = DataType::kF32};
  auto value = static_cast<int>(std::ranges::find(instructions, head) - instructions.begin());
  while (const std::optional<int> reader = SoleReader(instructions, value)) {
    const Instruction& next = instructions[*reader];
    const Instruction& other = instructions[next.arguments[next.arguments[0] == value ? 1 : 0]];
    if (!Absorb(next.function, other, tail)) break;
    value = *reader;
  }
  if (value + 1 == std::ssize(instructions)) return std::nullopt;
  return StartingFrom(expression, value);
}

class KernelWithoutTail : public Kernel {
 public:
  explicit KernelWithoutTail(std::unique_ptr<HeadKernel> head) : head_(std::move(head)) {}

  std::string Name() const override { return head_->Name(); }
  bool Reads(size_t input) const override { return head_->Reads(input); }
  bool SharesBindings() const override { return head_->SharesBindings(); }
  const void* Packed() const override { return head_->Packed(); }

  BoundKernel Bind(BindContext& context) const override {
    const Shape shape = context.Output(0).shape;
    context.SetOutputOrder(0, head_->Arrange(context, shape.size()).order);
    return head_->Bind(context, shape, {});
  }

 protected:
  std::unique_ptr<HeadKernel> head_;
};

class KernelWithTail final : public KernelWithoutTail {
 public:
  KernelWithTail(const Machine& machine, const Node& node, std::unique_ptr<HeadKernel> head)
      : KernelWithoutTail(std::move(head)),
        machine_(machine),
        op_(*node.op->As<WithTail>()),
        input_count_(node.inputs.size()),
        whole_(op_.tail, machine.simd) {
    const Expression pruned = op_.tail.Pruned(static_cast<int>(op_.tail.instructions().size()) - 1);
    if (const auto rest = SplitEpilogue(pruned, split_))
      split_.rest = &rest_.emplace(*rest, machine.simd);
  }

  std::string Name() const override { return head_->Name() + " with tail"; }

  BoundKernel Bind(BindContext& context) const override {
    const Shape shape = context.Output(0).shape;
    const BoundFacts facts(context, *op_.head, op_.head_inputs);
    const Fact head = op_.head->Infer(facts.get())[0];
    const Shape head_shape = head.KnownShape().value();
    const HeadKernel::Arrangement arrangement = head_->Arrange(context, head_shape.size());
    // Axes that the operands add go outermost.
    const size_t added = shape.size() - head_shape.size();
    Axes order = RowMajorOrder(added);
    order.reserve(shape.size());
    for (const int64_t axis : arrangement.order)
      order.push_back(axis + static_cast<int64_t>(added));
    context.SetOutputOrder(0, order);

    std::vector<Layout> operands;
    operands.reserve(input_count_ - op_.head_inputs);
    for (size_t input = op_.head_inputs; input < input_count_; ++input) {
      operands.push_back(RequireDenseOrRepeated(context, input, shape, order));
      if (IsDenseIn(operands.back(), order)) context.Bands().ReadByRows(input);
    }
    if (head_shape == shape) {
      if (auto tail = AsMatrices(operands, arrangement)) {
        return head_->Bind(context, shape, std::move(*tail));
      }
    }
    const Layout middle{head.type, head_shape, DenseStrides(head_shape, arrangement.order)};
    BoundKernel bound = BindInTwoPasses(context, middle, std::move(operands));
    context.Bands() = {};  // The head's offer does not cover the second pass.
    return bound;
  }

 private:
  std::optional<BoundTail> AsMatrices(const std::vector<Layout>& operands,
                                      const HeadKernel::Arrangement& arrangement) const {
    const std::span<const int64_t> order = arrangement.order;
    const auto row_axes = order.first(order.size() - arrangement.column_axes);
    const auto column_axes = order.last(arrangement.column_axes);
    BoundTail tail = split_;
    tail.operands.reserve(operands.size());
    for (const Layout& operand : operands) {
      const auto rows = MergedStride(operand.shape, operand.strides, row_axes);
      const auto columns = MergedStride(operand.shape, operand.strides, column_axes);
      if (!rows || !columns) return std::nullopt;
      tail.operands.push_back({op_.head_inputs + tail.operands.size(), *rows, *columns,
                               static_cast<int64_t>(SizeOf(operand.type))});
    }
    const auto is_dense = [&](size_t operand) { return tail.operands[operand].column_stride == 1; };
    if (head_->HasEpilogue() &&
        std::ranges::all_of(std::span(tail.addend_operands, tail.epilogue.addend_count),
                            is_dense)) {
      return tail;
    }
    return BoundTail{.operands = std::move(tail.operands), .rest = &whole_};
  }

  BoundKernel BindInTwoPasses(BindContext& context, const Layout& middle,
                              std::vector<Layout> operands) const {
    const Layout output = context.Output(0);
    operands.insert(operands.begin(),
                    {middle.type, output.shape, BroadcastStrides(middle, output.shape)});
    return [this, scratch = Scratch<std::byte>(context, static_cast<int64_t>(middle.bytes())),
            head = head_->Bind(context, middle.shape, {}),
            tail = BoundElementwise(machine_, whole_, operands, output)](
               const Invocation& invocation) {
      std::byte* result = scratch.In(invocation);
      Invocation first = invocation;
      first.outputs = &result;
      head(first);
      const std::byte* inputs[BlockProgram::kMaxInputs] = {result};
      std::copy(invocation.inputs + op_.head_inputs, invocation.inputs + input_count_, inputs + 1);
      tail.Run(inputs, invocation.outputs[0], nullptr);
    };
  }

  const Machine& machine_;
  WithTail op_;
  size_t input_count_;
  BlockProgram whole_;
  std::optional<BlockProgram> rest_;
  BoundTail split_;  // Without its operands.
};

}  // namespace

void BoundTail::FinishInto(const Invocation& invocation, const void* block, int64_t block_stride,
                           void* out, int64_t out_stride, int64_t row, int64_t column, int64_t rows,
                           int64_t columns, int64_t row_step) const {
  BlockOperand inputs[BlockProgram::kMaxInputs];
  inputs[0] = {static_cast<const std::byte*>(block), block_stride, 1};
  for (size_t i = 0; i < operands.size(); ++i) {
    const Operand& operand = operands[i];
    const int64_t offset = row * operand.row_stride + column * operand.column_stride;
    inputs[i + 1] = {invocation.inputs[operand.input] + offset * operand.element_size,
                     operand.row_stride * row_step, operand.column_stride};
  }
  rest->Run(inputs, out, out_stride, rows, columns);
}

std::unique_ptr<Kernel> AttachTail(const Machine& machine, const Node& node,
                                   std::unique_ptr<HeadKernel> head) {
  if (node.op->As<WithTail>() == nullptr)
    return std::make_unique<KernelWithoutTail>(std::move(head));
  return std::make_unique<KernelWithTail>(machine, node, std::move(head));
}

}  // namespace ridgeline::cpu
