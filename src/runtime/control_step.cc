#include "runtime/control_step.h"

#include <utility>

#include "base/check.h"
#include "device/queue.h"
#include "ops/delegated.h"
#include "ops/evaluate.h"
#include "runtime/inline_vector.h"
#include "runtime/observer.h"

namespace ridgeline::runtime {

ControlStep::ControlStep(const PlanEnvironment& environment, const Control& op) : op_(op) {
  for (const Body& body : op.bodies) {
    CompiledBody& compiled = bodies_.emplace_back(CompiledBody{.error = body.error});
    if (body.graph == nullptr) continue;
    try {
      compiled.plan = std::make_unique<const Plan>(environment, *body.graph);
    } catch (const InvalidError&) {
      compiled.error = std::current_exception();
    }
  }
}

std::vector<Tensor> ControlStep::Run(std::span<Tensor> inputs, Observer* observer) const {
  // Or a loop could copy a strided capture in every iteration.
  for (Tensor& input : inputs) {
    if (!input.layout().IsRowMajor()) input = input.Copy();
  }
  const auto run_body = [&](size_t index, std::span<const Tensor> parameters) {
    const CompiledBody& body = bodies_[index];
    if (body.plan == nullptr) std::rethrow_exception(body.error);
    InlineVector<const Tensor*> arguments;
    for (const Tensor& parameter : parameters) arguments.push_back(&parameter);
    const size_t first = op_.FirstCapture(index, inputs.size());
    for (const Tensor& capture : inputs.subspan(first, op_.bodies[index].captures)) {
      arguments.push_back(&capture);
    }
    return body.plan->RunBody(arguments.span(), observer);
  };
  return op_.procedure({op_, inputs, run_body});
}

void ControlStep::AppendPlacement(std::vector<NodePlacement>& placement) const {
  for (const CompiledBody& body : bodies_) {
    if (body.plan == nullptr) continue;
    for (NodePlacement& node : body.plan->Placement()) placement.push_back(std::move(node));
  }
}

std::vector<Tensor> RunDynamicStage(const Stage& stage, const ControlStep* control,
                                    std::span<const Tensor* const> inputs, Observer* observer) {
  std::vector<Tensor> values(stage.value_count);
  for (size_t i = 0; i < inputs.size(); ++i) values[stage.inputs[i].value] = *inputs[i];
  for (const auto& [value, constant, resident] : stage.constants) {
    values[value] = Tensor(constant->layout, constant->fact.constant.raw_data());
  }
  const Instruction& instruction = stage.instructions.front();
  std::vector<Tensor> arguments;
  for (const ValueId input : instruction.inputs) arguments.push_back(values[input]);
  const auto run = [&] {
    if (control != nullptr) return control->Run(arguments, observer);
    if (stage.queue == nullptr) return Evaluate(*instruction.op, arguments);
    for (Tensor& argument : arguments) argument = argument.Contiguous().To(stage.queue);
    return instruction.op->As<Delegated>()->Run(arguments);
  };
  try {
    std::vector<Tensor> made =
        observer == nullptr ? run() : observer->RunDynamic(instruction, arguments, run);
    for (size_t i = 0; i < made.size(); ++i) values[instruction.outputs[i]] = std::move(made[i]);
  } catch (const Error&) {
    RethrowWithContext(instruction.description);
  }
  std::vector<Tensor> outputs;
  for (const Stage::Output& output : stage.outputs) {
    outputs.push_back(std::move(values[output.value]));
  }
  return outputs;
}

}  // namespace ridgeline::runtime
