#include "runtime/placement.h"

#include <algorithm>
#include <optional>
#include <span>
#include <unordered_set>

#include "base/check.h"
#include "formats/delegate.h"
#include "ops/control.h"
#include "ops/random.h"
#include "runtime/transfers.h"

namespace ridgeline::runtime {
namespace {

using Devices = std::span<const std::unique_ptr<Device>>;
using ValueSet = std::unordered_set<const Value*>;

// The site has no device if all decline.
Site FindDevice(const Node& node, Devices devices, bool only_host = false) {
  Site site;
  for (const auto& device : devices) {
    if (only_host && device->Queue() != nullptr) continue;
    const std::optional<std::string> reason = device->Decline(node);
    if (!reason) {
      site.device = device.get();
      break;
    }
    if (device == devices.front()) site.reason = *reason;
  }
  return site;
}

void DecomposeDeclined(Graph& graph, Devices devices) {
  const Graph::Rule decompose = [&](const Node& node, Builder& builder) -> std::vector<Value*> {
    const auto* fused = node.op->As<FusedOp>();
    if (fused == nullptr) return {};
    for (const auto& device : devices) {
      if (!device->Decline(node)) return {};
      if (device->WantsParts(node)) break;
    }
    return fused->Decompose(builder, node.inputs);
  };
  // The parts may be fused ops themselves.
  while (graph.Rewrite(decompose)) {
  }
}

bool AnyOutputIn(const Node& node, const ValueSet& values) {
  return std::ranges::any_of(node.outputs,
                             [&](const Value* output) { return values.contains(output); });
}

// The values whose elements decide some shape.
ValueSet FindParameters(const Graph& graph) {
  ValueSet parameters;
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    const bool makes_parameters = AnyOutputIn(*node, parameters);
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      const InputUse use = node->op->Use(i);
      if (use == InputUse::kParameters || (use == InputUse::kData && makes_parameters)) {
        parameters.insert(node->inputs[i]);
      }
    }
  }
  return parameters;
}

// Recognises shape arithmetic, when it is shown the nodes in order.
class ShapeArithmetic {
 public:
  explicit ShapeArithmetic(const Graph& graph) : parameters_(FindParameters(graph)) {
    for (const Value* input : graph.inputs()) {
      const std::optional<Shape> shape = input->fact.KnownShape();
      if (shape && ElementCount(*shape) <= Fact::kMaxContents) known_.insert(input);
    }
  }

  bool DecidesAShape(const Node& node) const { return AnyOutputIn(node, parameters_); }

  // Whether its first input was computed to decide a shape too.
  bool BranchesOff(const Node& node) const {
    return !node.inputs.empty() && node.inputs[0]->producer != nullptr &&
           parameters_.contains(node.inputs[0]);
  }

  bool Admit(const Node& node) {
    if (node.op->As<PlainOp>() == nullptr && node.op->As<ViewOp>() == nullptr) return false;
    if (node.op->As<Random>() != nullptr) return false;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      // Binding has the elements of every parameter, so an op with no other inputs needs no device.
      if (node.op->Use(i) != InputUse::kData) continue;
      const bool known = node.inputs[i]->fact.is_constant() || known_.contains(node.inputs[i]);
      if (!known || !DecidesAShape(node)) return false;
    }
    known_.insert(node.outputs.begin(), node.outputs.end());
    return true;
  }

 private:
  ValueSet parameters_;
  ValueSet known_;  // The values, other than constants, whose elements binding can have.
};

Site PlaceOnDevice(const Node& node, Devices devices) {
  Site site = FindDevice(node, devices);
  if (site.device == nullptr) {
    ThrowUnsupported("{}: device '{}' declines it ({}), and strict mode allows no fallback",
                     node.Describe(), devices.front()->Describe().name, site.reason);
  }
  return site;
}

// An island stays where it is if `reference` alone would take its nodes, since that is far slower.
void EmptyIslands(const Graph& graph, Devices devices, bool is_body, std::vector<Site>& sites) {
  std::vector<const Node*> nodes;
  for (const Node& node : graph.nodes()) nodes.push_back(&node);
  for (const size_t place : FindIslands(graph, sites, is_body)) {
    const Device* host = FindDevice(*nodes[place], devices.first(devices.size() - 1), true).device;
    if (host == nullptr) continue;
    sites[place].device = host;
    sites[place].reason = kIslandReason;
  }
}

}  // namespace

std::vector<Site> Place(Graph& graph, const DeviceChain& chain, Precision precision, bool strict,
                        bool is_body) {
  const Devices devices = Devices(chain).first(strict ? 1 : chain.size());
  DecomposeDeclined(graph, devices);
  ShapeArithmetic shape_arithmetic(graph);
  std::vector<Site> sites;
  for (const Node& node : graph.nodes()) {
    if (shape_arithmetic.Admit(node)) {
      sites.push_back({Role::kShape});
    } else if (node.op->As<ViewOp>() != nullptr) {
      sites.push_back({Role::kView});
    } else if (node.op->As<DynamicOp>() != nullptr || node.op->As<Control>() != nullptr) {
      sites.push_back({Role::kDynamic});
    } else {
      sites.push_back(PlaceOnDevice(node, devices));
      // What branches off is small, and is then stretched to that shape, with its error.
      const bool exact = shape_arithmetic.DecidesAShape(node) || shape_arithmetic.BranchesOff(node);
      sites.back().precision = exact ? Precision::kPlainSums : precision;
    }
  }
  if (std::ranges::any_of(devices, &Device::Queue)) EmptyIslands(graph, devices, is_body, sites);
  return sites;
}

}  // namespace ridgeline::runtime
