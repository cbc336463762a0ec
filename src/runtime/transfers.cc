#include "runtime/transfers.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "graph/group_by_side.h"
#include "ops/cost.h"
#include "ridgeline/error.h"

namespace ridgeline::runtime {
namespace {

// In the operations that a CPU does meanwhile. One copy waits about 10 microseconds.
constexpr double kCostOfCopy = 1e6;
constexpr double kCostOfByte = 10;
constexpr int64_t kOpenSize = 64;  // Stands for a size that only a run tells.

Layout LikelyLayout(const Value* value) {
  Shape shape;
  for (const Dim& dim : value->fact.shape.value_or(Dims())) {
    shape.push_back(dim.known() ? dim.value() : kOpenSize);
  }
  return {value->fact.type, shape, Strides(shape.size(), 1)};
}

double CopyCost(const Value* value) {
  const Shape shape = LikelyLayout(value).shape;
  return kCostOfCopy + std::accumulate(shape.begin(), shape.end(),
                                       kCostOfByte * static_cast<double>(SizeOf(value->fact.type)),
                                       std::multiplies());
}

double WorkOf(const Node& node) {
  std::vector<Layout> sides[2];
  for (const std::vector<Value*>* values : {&node.inputs, &node.outputs}) {
    for (const Value* value : *values) {
      if (!value->fact.shape || CopyCost(value) > 1e13) return HUGE_VAL;
      sides[values == &node.outputs ? 1 : 0].push_back(LikelyLayout(value));
    }
  }
  try {
    const OpCost cost = CostOf(*node.op, sides[0], sides[1]);
    return cost.product_flops + cost.other_flops;
  } catch (const InvalidError&) {
    return HUGE_VAL;  // The guessed sizes do not fit its weights.
  }
}

const DeviceQueue* QueueOf(const Device* device) {
  return device != nullptr ? device->Queue() : nullptr;
}

class Regions {
 public:
  Regions(const Graph& graph, std::span<const Site> sites) : parents_(sites.size()) {
    std::iota(parents_.begin(), parents_.end(), 0);
    for (const Node& node : graph.nodes()) {
      const size_t place = places_.size();
      places_.emplace(&node, place);
      const bool follows = sites[place].role == Role::kView && node.inputs[0]->producer != nullptr;
      queues_.push_back(follows ? queues_[places_.at(node.inputs[0]->producer)]
                                : QueueOf(sites[place].device));
      for (const Value* input : node.inputs) {
        if (input->producer == nullptr || queues_[place] == nullptr) continue;
        const size_t source = places_.at(input->producer);
        if (queues_[source] == queues_[place]) parents_[Root(source)] = Root(place);
      }
    }
  }

  // The number of places stands for the host, where the model's inputs and outputs are.
  size_t Of(const Node* node) {
    const bool on_host = node == nullptr || queues_[places_.at(node)] == nullptr;
    return on_host ? parents_.size() : Root(places_.at(node));
  }

 private:
  size_t Root(size_t place) {
    while (parents_[place] != place) place = parents_[place] = parents_[parents_[place]];
    return place;
  }

  std::unordered_map<const Node*, size_t> places_;
  std::vector<const DeviceQueue*> queues_;
  std::vector<size_t> parents_;
};

}  // namespace

std::vector<size_t> FindIslands(const Graph& graph, std::span<const Site> sites, bool is_body) {
  Regions regions(graph, sites);
  std::vector<double> gains(sites.size() + 1);
  bool host_works = is_body;
  auto site = sites.begin();
  for (const Node& node : graph.nodes()) {
    const size_t region = regions.Of(&node);
    const Role role = site++->role;
    host_works |= region == sites.size() && (role == Role::kKernel || role == Role::kDynamic);
    if (role == Role::kKernel && region < sites.size()) gains[region] += WorkOf(node);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Value* input = node.inputs[i];
      const size_t source = regions.Of(input->producer);
      if (source == region || input->fact.is_constant() || node.op->Use(i) != InputUse::kData) {
        continue;
      }
      for (const size_t side : {source, region}) gains[side] -= CopyCost(input);
    }
  }
  for (const Value* output : graph.outputs())
    gains[regions.Of(output->producer)] -= CopyCost(output);
  std::vector<size_t> islands;
  size_t place = 0;
  // A model that runs wholly on a device stays there, since its tensors may never be on the host.
  for (const Node& node : graph.nodes()) {
    if (host_works && QueueOf(sites[place].device) != nullptr && gains[regions.Of(&node)] < 0) {
      islands.push_back(place);
    }
    ++place;
  }
  return islands;
}

void GroupByMemory(Program& program) {
  std::vector<Instruction>& instructions = program.instructions;
  const auto queue_of = [](const Instruction& instruction) { return QueueOf(instruction.device); };
  if (std::ranges::none_of(instructions, queue_of)) return;
  std::vector<size_t> makers(program.constants.size(), SIZE_MAX);
  std::vector<SidedStep> steps;
  for (const Instruction& instruction : instructions) {
    SidedStep& step = steps.emplace_back(SidedStep{queue_of(instruction)});
    for (const ValueId input : instruction.inputs) {
      if (makers[input] != SIZE_MAX) step.needs.push_back(makers[input]);
    }
    for (const ValueId output : instruction.outputs) makers[output] = steps.size() - 1;
  }
  // Views and shape arithmetic go with their first reader, or else with their source.
  const auto is_free = [&](size_t i) {
    return instructions[i].role == Role::kView || instructions[i].role == Role::kShape;
  };
  for (size_t i = 0; i < steps.size(); ++i) {
    if (is_free(i) && !steps[i].needs.empty()) steps[i].side = steps[steps[i].needs.front()].side;
  }
  for (size_t i = steps.size(); i-- > 0;) {
    for (const size_t need : steps[i].needs) {
      if (is_free(need)) steps[need].side = steps[i].side;
    }
  }
  std::vector<Instruction> ordered;
  for (const size_t i : GroupBySide(steps)) ordered.push_back(std::move(instructions[i]));
  instructions = std::move(ordered);
}

}  // namespace ridgeline::runtime
