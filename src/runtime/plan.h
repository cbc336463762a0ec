#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "formats/model.h"
#include "ridgeline/inferencer.h"
#include "runtime/binding_cache.h"
#include "runtime/device_chain.h"
#include "runtime/inline_vector.h"
#include "runtime/stages.h"
#include "runtime/workspace_pool.h"

namespace ridgeline::runtime {

class ControlStep;
class Observer;
class Registers;

// What all the plans of an Inferencer share. It outlives them.
struct PlanEnvironment {
  const Model& model;
  const DeviceChain& devices;
  Precision precision;
  bool optimize;
  bool strict;
  Allocator& weights;
  Allocator& results;
  WorkspacePool& workspaces;
};

std::vector<std::string> OutputNames(const ModelInfo& info);

// The part of a model that some of its tensors need: optimised, placed, compiled and staged.
class Plan {
 public:
  // Computes the model's own outputs.
  explicit Plan(const PlanEnvironment& environment);
  // Computes the values `outputs` of the model's graph, as results called `names`.
  Plan(const PlanEnvironment& environment, std::span<Value* const> outputs,
       std::vector<std::string> names);
  // Computes the outputs of a graph inside a node.
  Plan(const PlanEnvironment& environment, const Graph& body);
  ~Plan();
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  // Many threads may call this at once. An `observer` times or watches the steps. The options'
  // `outputs` are ignored.
  NamedTensors Run(const NamedTensors& inputs, const RunOptions& options,
                   Observer* observer = nullptr) const;
  // The same for a body. Its results may share memory with `inputs`, and have any strides.
  std::vector<Tensor> RunBody(std::span<const Tensor* const> inputs, Observer* observer) const;

  // A whole run as one binding.
  struct Direct {
    std::shared_ptr<const Binding> binding;
    std::span<const Stage::Input> inputs;  // Their sources are the model's inputs.
  };
  // For the layouts of `inputs`, which it checks. It has no binding if the plan needs their
  // elements for that, has several stages, or works in another memory than `queue`.
  Direct BindDirect(const NamedTensors& inputs, const DeviceQueue* queue = nullptr) const;
  // `bases` are the addresses of its inputs and then of its outputs. `inputs` give only layouts.
  void RunDirect(const Direct& direct, std::span<const Tensor* const> inputs,
                 InlineVector<std::byte*>& bases, Observer* observer) const;

  std::vector<NodePlacement> Placement() const;

 private:
  using Inputs = std::span<const Tensor* const>;

  Plan(const PlanEnvironment& environment, Graph graph, bool is_body);

  void RunUpToLastStage(Registers& registers, Observer* observer) const;
  std::vector<Tensor> RunInnerStage(size_t index, Inputs inputs, Observer* observer) const;
  NamedTensors RunLastStage(Inputs inputs, const RunOptions& options, Observer* observer) const;
  // Runs a binding of stage `index`. output(i) gives the memory of its i-th output.
  void Execute(size_t index, const std::shared_ptr<const Binding>& binding, Inputs inputs,
               FunctionRef<std::byte*(size_t)> output, Observer* observer) const;
  void ExecuteAt(const Stage& stage, const std::shared_ptr<const Binding>& binding, Inputs inputs,
                 InlineVector<std::byte*>& bases, Observer* observer) const;

  Tensor Allocate(const Layout& layout, const Stage& stage) const;

  const PlanEnvironment& environment_;
  std::vector<std::string> names_;            // Of the last stage's outputs.
  std::vector<std::string> forwarded_names_;  // Of the sequences and optionals.
  StagedProgram program_;
  std::vector<size_t> required_inputs_;
  mutable std::deque<BindingCache> bindings_;                 // One for each stage.
  std::vector<std::unique_ptr<const ControlStep>> controls_;  // Null for most stages.
};

}  // namespace ridgeline::runtime
