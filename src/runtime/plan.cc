#include "runtime/plan.h"

#include <algorithm>
#include <utility>

#include "base/build_parts.h"
#include "base/check.h"
#include "base/flush_denormals.h"
#include "device/queue.h"
#include "passes/optimize.h"
#include "passes/passes.h"
#include "ridgeline/sequence.h"
#include "runtime/control_step.h"
#include "runtime/device_stage.h"
#include "runtime/inline_vector.h"
#include "runtime/input_checks.h"
#include "runtime/interruption.h"
#include "runtime/observer.h"
#include "runtime/out_buffers.h"
#include "runtime/registers.h"
#include "runtime/transfers.h"

namespace ridgeline::runtime {
namespace {

void RequireUnchanged(const Model& model) {
  for (const auto& file : model.files) file->RequireUnchanged();
}

void ExplainDeclined(const Model& model, const Graph& graph, std::span<Site> sites) {
  auto site = sites.begin();
  for (const Node& node : graph.nodes()) {
    const auto found = model.declined.find(node.origin.empty() ? "" : node.origin.front()->name);
    if (site->role == Role::kKernel && found != model.declined.end()) site->reason = found->second;
    ++site;
  }
}

StagedProgram Build(const PlanEnvironment& environment, Graph graph, bool is_body) {
  const Model& model = environment.model;
  std::vector<bool> may_forward;
  for (const Value* output : graph.outputs()) {
    may_forward.push_back(is_body || IsContainer(output->fact.type));
  }
  if constexpr (IsBuilt(BuildPart::kType, "float16") || IsBuilt(BuildPart::kType, "bfloat16"))
    WidenHalves(graph);
  if (environment.optimize) Optimize(graph);
  std::vector<Site> sites =
      Place(graph, environment.devices, environment.precision, environment.strict, is_body);
  if (!model.declined.empty()) ExplainDeclined(model, graph, sites);
  const Device& copier = HostCopier(environment.devices);
  Program program = Compile(std::move(graph), sites, {model.files, copier, environment.weights});
  GroupByMemory(program);
  StagedProgram staged = CutIntoStages(std::move(program), may_forward, copier);
  UploadConstants(staged.stages);
  return staged;
}

Graph ExtractUnchanged(const Model& model, std::span<Value* const> outputs) {
  RequireUnchanged(model);
  return model.graph.Extract(outputs);
}

bool IsAlignedThroughout(const Tensor& input) {
  return IsSequence(input.type()) ? std::ranges::all_of(ItemsOf(input), &Tensor::IsAligned)
                                  : input.IsAligned();
}

}  // namespace

std::vector<std::string> OutputNames(const ModelInfo& info) {
  std::vector<std::string> names;
  for (const TensorInfo& output : info.outputs) names.push_back(output.name);
  return names;
}

Plan::Plan(const PlanEnvironment& environment, Graph graph, bool is_body)
    : environment_(environment), program_(Build(environment, std::move(graph), is_body)) {
  for (const Stage& stage : program_.stages) {
    bindings_.emplace_back(stage);
    const auto* op = stage.is_dynamic() ? stage.instructions.front().op->As<Control>() : nullptr;
    controls_.push_back(op != nullptr ? std::make_unique<ControlStep>(environment, *op) : nullptr);
  }
}

Plan::Plan(const PlanEnvironment& environment, const Graph& body)
    : Plan(environment, body.Extract(body.outputs()), /*is_body=*/true) {}

Plan::Plan(const PlanEnvironment& environment, std::span<Value* const> outputs,
           std::vector<std::string> names)
    : Plan(environment, ExtractUnchanged(environment.model, outputs), /*is_body=*/false) {
  RequireUnchanged(environment.model);  // Or the weights could be a mixture of two files.
  auto forward = program_.forwards.begin();
  for (size_t result = 0; result < names.size(); ++result) {
    const bool forwarded = forward != program_.forwards.end() && forward->result == result;
    (forwarded ? forwarded_names_ : names_).push_back(std::move(names[result]));
    if (forwarded) ++forward;
  }
  for (const Stage& stage : program_.stages) {
    for (const Stage::Input& input : stage.inputs) {
      const bool from_caller = input.source < environment.model.info.inputs.size();
      if (from_caller && input.last_use) required_inputs_.push_back(input.source);
    }
  }
}

Plan::Plan(const PlanEnvironment& environment)
    : Plan(environment, environment.model.graph.outputs(), OutputNames(environment.model.info)) {}

Plan::~Plan() = default;

NamedTensors Plan::Run(const NamedTensors& inputs, const RunOptions& options,
                       Observer* observer) const {
  std::optional<Interruption> interruption;
  if (options.deadline || options.cancelled) {
    interruption.emplace(options.deadline, options.cancelled ? &options.cancelled : nullptr);
    if (options.deadline) interruption->Check();
  }
  const FlushDenormals flush;
  Registers registers(program_.register_count, environment_.results, observer);
  MatchInputs(environment_.model.info.inputs, required_inputs_, inputs, registers.tensors());
  for (const size_t index : required_inputs_) {
    const Tensor& input = *registers.tensors()[index];
    if (!IsAlignedThroughout(input)) registers.Store(index, input.Copy(environment_.results));
  }
  RunUpToLastStage(registers, observer);
  InlineVector<const Tensor*> last_inputs;
  registers.Gather(program_.stages.back(), last_inputs);
  NamedTensors results = RunLastStage(last_inputs.span(), options, observer);
  for (size_t i = 0; i < program_.forwards.size(); ++i) {
    const auto [result, input] = program_.forwards[i];
    // What a container holds may be the caller's memory, or the plan's.
    results.emplace(results.begin() + static_cast<ptrdiff_t>(result), forwarded_names_[i],
                    last_inputs.span()[input]->Copy(environment_.results));
  }
  return results;
}

Plan::Direct Plan::BindDirect(const NamedTensors& inputs, const DeviceQueue* queue) const {
  Registers registers(program_.register_count, environment_.results, nullptr);
  MatchInputs(environment_.model.info.inputs, required_inputs_, inputs, registers.tensors());
  const Stage& stage = program_.stages.front();
  if (program_.stages.size() > 1 || stage.queue != queue || !program_.forwards.empty() ||
      std::ranges::any_of(stage.inputs, &Stage::Input::keyed)) {
    return {};
  }
  InlineVector<const Tensor*> gathered;
  for (const Stage::Input& input : stage.inputs) {
    gathered.push_back(registers.tensors()[input.source]);
  }
  return {bindings_.front().Get(gathered.span()), stage.inputs};
}

void Plan::RunDirect(const Direct& direct, Inputs inputs, InlineVector<std::byte*>& bases,
                     Observer* observer) const {
  const FlushDenormals flush;
  ExecuteAt(program_.stages.front(), direct.binding, inputs, bases, observer);
}

std::vector<Tensor> Plan::RunBody(Inputs inputs, Observer* observer) const {
  if (Interruption* interruption = Interruption::Current()) interruption->Check();
  Registers registers(program_.register_count, environment_.results, observer);
  std::ranges::copy(inputs, registers.tensors().begin());
  RunUpToLastStage(registers, observer);
  InlineVector<const Tensor*> last_inputs;
  const Stage& last = program_.stages.back();
  registers.Gather(last, last_inputs);
  std::vector<Tensor> results;
  if (!last.outputs.empty()) {
    results = RunInnerStage(program_.stages.size() - 1, last_inputs.span(), observer);
  }
  for (const auto [result, input] : program_.forwards) {
    results.insert(results.begin() + static_cast<ptrdiff_t>(result), *last_inputs.span()[input]);
  }
  for (Tensor& result : results) {
    if (result.memory() != nullptr)
      result = Transfer(result, nullptr, environment_.results, observer);
  }
  return results;
}

void Plan::RunUpToLastStage(Registers& registers, Observer* observer) const {
  for (size_t index = 0; index + 1 < program_.stages.size(); ++index) {
    const Stage& stage = program_.stages[index];
    InlineVector<const Tensor*> stage_inputs;
    registers.Gather(stage, stage_inputs);
    std::vector<Tensor> outputs = RunInnerStage(index, stage_inputs.span(), observer);
    for (size_t i = 0; i < outputs.size(); ++i) {
      registers.Store(stage.outputs[i].target, std::move(outputs[i]));
    }
    for (const Stage::Input& input : stage.inputs) {
      if (input.last_use) registers.Store(input.source, Tensor());
    }
  }
}

std::vector<Tensor> Plan::RunInnerStage(size_t index, Inputs inputs, Observer* observer) const {
  const Stage& stage = program_.stages[index];
  if (stage.is_dynamic()) return RunDynamicStage(stage, controls_[index].get(), inputs, observer);
  const std::shared_ptr<const Binding> binding = bindings_[index].Get(inputs);
  std::vector<Tensor> outputs;
  outputs.reserve(binding->outputs.size());
  const auto add_output = [&](size_t i) {
    return outputs.emplace_back(Allocate(binding->outputs[i], stage)).raw_data();
  };
  Execute(index, binding, inputs, add_output, observer);
  return outputs;
}

NamedTensors Plan::RunLastStage(Inputs inputs, const RunOptions& options,
                                Observer* observer) const {
  const Stage& stage = program_.stages.back();
  const std::shared_ptr<const Binding> binding = bindings_.back().Get(inputs);
  const OutBuffers buffers(options.out, names_, binding->outputs, inputs, stage.queue);
  NamedTensors results;
  results.reserve(names_.size());
  const auto add_result = [&](size_t i) {
    const Tensor* buffer = buffers.InPlace(i);
    results.emplace_back(names_[i],
                         buffer != nullptr ? *buffer : Allocate(binding->outputs[i], stage));
    return results.back().second.raw_data();
  };
  Execute(program_.stages.size() - 1, binding, inputs, add_result, observer);
  buffers.Deliver(results);
  DeviceMemory* home = options.on_device ? FirstPresent(environment_.devices).Queue() : nullptr;
  if (home == stage.queue) return results;
  for (auto& [name, result] : results) {
    if (std::ranges::count(options.out, name, &NamedTensors::value_type::first) > 0) continue;
    result = Transfer(result, home, environment_.results, observer);
  }
  return results;
}

void Plan::Execute(size_t index, const std::shared_ptr<const Binding>& binding, Inputs inputs,
                   FunctionRef<std::byte*(size_t)> output, Observer* observer) const {
  InlineVector<std::byte*> bases;
  for (const Tensor* input : inputs) bases.push_back(input->raw_data());
  for (size_t i = 0; i < binding->outputs.size(); ++i) bases.push_back(output(i));
  ExecuteAt(program_.stages[index], binding, inputs, bases, observer);
}

void Plan::ExecuteAt(const Stage& stage, const std::shared_ptr<const Binding>& binding,
                     Inputs inputs, InlineVector<std::byte*>& bases, Observer* observer) const {
  if (stage.queue == nullptr) {
    const WorkspacePool::Lease workspace(environment_.workspaces, binding->workspace_bytes);
    bases.push_back(workspace.data());
    if (observer != nullptr) return observer->RunStage(stage, inputs, binding, bases.span());
    Interruption* interruption = Interruption::Current();
    if (interruption == nullptr) return binding->Run(bases.span());
    const auto run_chain = [&](const Chain& chain) {
      interruption->Check();
      binding->RunChain(chain, bases.span());
    };
    const auto after = [&](size_t step, const Invocation& /*invocation*/) {
      if (step + 1 < binding->steps.size()) interruption->Check();
    };
    return binding->Run(bases.span(), after, run_chain);
  }
  const std::shared_ptr<std::byte> workspace = stage.queue->Allocate(binding->workspace_bytes);
  const WorkspacePool::Lease addresses(environment_.workspaces, binding->address_bytes);
  bases.push_back(workspace.get());
  bases.push_back(addresses.data());
  CheckingFaults(*stage.queue, *binding, workspace.get(), [&] {
    if (observer != nullptr) return observer->RunStage(stage, inputs, binding, bases.span());
    stage.queue->Replay(binding->recording, bases.span().first(bases.span().size() - 1),
                        [&] { binding->Run(bases.span()); });
  });
}

Tensor Plan::Allocate(const Layout& layout, const Stage& stage) const {
  Allocator& allocator = stage.queue != nullptr ? *stage.queue : environment_.results;
  std::shared_ptr<std::byte> block = allocator.Allocate(layout.bytes());
  std::byte* data = block.get();
  return {layout, data, std::move(block), stage.queue};
}

std::vector<NodePlacement> Plan::Placement() const {
  std::vector<NodePlacement> placement;
  for (size_t index = 0; index < program_.stages.size(); ++index) {
    for (const Instruction& instruction : program_.stages[index].instructions) {
      placement.push_back(instruction.placement);
    }
    if (controls_[index] != nullptr) controls_[index]->AppendPlacement(placement);
  }
  return placement;
}

}  // namespace ridgeline::runtime
