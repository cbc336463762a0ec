#include "queue/executor.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "base/flush_denormals.h"

namespace ridgeline::queue {
namespace {

size_t Padded(size_t bytes) { return RoundUp(bytes, Allocator::kAlignment); }

}  // namespace

Executor::Executor(runtime::LoadedModel& loaded, std::span<std::byte> scratch)
    : loaded_(loaded),
      scratch_(scratch),
      plan_(loaded.environment),
      results_(loaded.model.info.outputs.size()) {}

void Executor::Clear() {
  for (Result& result : results_) result.owner = nullptr;
  made_.clear();
  spills_.clear();
  unclaimed_ = scratch_;
  spilled_ = false;
}

size_t Executor::Bind(const std::vector<Shape>& shapes) {
  Clear();
  const auto shape_of = [](const auto& input) -> const Shape& { return input.second.shape(); };
  if (!bound_.empty() && std::ranges::equal(shapes, bound_, {}, {}, shape_of)) return bound_bytes_;
  NamedTensors inputs;
  size_t bytes = 0;
  for (const TensorInfo& input : loaded_.model.info.inputs) {
    const Layout layout = Layout::RowMajor(input.type, shapes[inputs.size()]);
    inputs.emplace_back(input.name, Tensor(layout, nullptr));
    bytes += Padded(layout.bytes());
  }
  direct_ = plan_.BindDirect(inputs);
  bound_ = std::move(inputs);
  if (direct_.binding != nullptr) {
    bytes += Padded(direct_.binding->workspace_bytes);
    for (const Layout& output : direct_.binding->outputs) bytes += Padded(output.bytes());
  }
  return bound_bytes_ = bytes;
}

std::byte* Executor::Claim(size_t bytes) {
  if (Padded(bytes) > unclaimed_.size()) {
    spilled_ = true;
    return spills_.emplace_back(loaded_.results.Allocate(bytes)).get();
  }
  return std::exchange(unclaimed_, unclaimed_.subspan(Padded(bytes))).data();
}

std::span<const Executor::Result> Executor::Run(std::span<const std::span<std::byte>> inputs,
                                                Placer place) {
  direct_.binding != nullptr ? RunDirectly(inputs, place) : RunInStages(inputs);
  return results_;
}

void Executor::RunDirectly(std::span<const std::span<std::byte>> inputs, Placer place) {
  const runtime::Binding& binding = *direct_.binding;
  std::byte* workspace = Claim(binding.workspace_bytes);
  bases_.clear();
  for (const runtime::Stage::Input& input : direct_.inputs)
    bases_.push_back(inputs[input.source].data());
  for (size_t i = 0; i < results_.size(); ++i) {
    Result& result = results_[i];
    const size_t bytes = binding.outputs[i].bytes();
    result.shape = &binding.outputs[i].shape;
    result.bytes = {static_cast<std::byte*>(nullptr), bytes};
    place(i, result);
    if (result.bytes.data() == nullptr) result.bytes = {Claim(bytes), bytes};
    bases_.push_back(result.bytes.data());
  }
  bases_.push_back(workspace);
  const FlushDenormals flush;
  binding.Run(bases_);
}

void Executor::RunInStages(std::span<const std::span<std::byte>> inputs) {
  NamedTensors tensors;
  for (const auto& [name, empty] : bound_)
    tensors.emplace_back(name, Tensor(empty.layout(), inputs[tensors.size()].data()));
  loaded_.workspaces.Lend(unclaimed_);
  made_ = plan_.Run(tensors, {});
  spilled_ |= loaded_.workspaces.most_unmet() > 0;
  for (size_t i = 0; i < results_.size(); ++i) {
    const Tensor& made = made_[i].second;
    results_[i] = {&made.shape(), {made.raw_data(), made.layout().bytes()}, made.owner()};
  }
}

size_t Executor::Rehearse(const std::vector<Shape>& shapes, bool runs) {
  Bind(shapes);
  if (runs || direct_.binding == nullptr) {
    std::vector<std::span<std::byte>> inputs;
    for (const auto& [name, empty] : bound_) {
      const size_t bytes = empty.layout().bytes();
      std::memset(inputs.emplace_back(Claim(bytes), bytes).data(), 0, bytes);
    }
    Run(inputs, [](size_t /*output*/, Result& /*result*/) {});
    Clear();
  }
  return Padded(direct_.binding != nullptr ? direct_.binding->workspace_bytes
                                           : loaded_.workspaces.most_unmet());
}

}  // namespace ridgeline::queue
