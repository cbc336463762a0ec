#include "runtime/control_step.h"

#include <utility>

#include "runtime/inline_vector.h"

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

}  // namespace ridgeline::runtime
