// The nodes are imported twice. The first time tells which of them Ridgeline lacks, and what the
// tensors are like. Only then can they be dealt out.
#include "formats/onnx/delegation.h"

#include <algorithm>
#include <unordered_set>

#include "base/check.h"
#include "formats/onnx/node_order.h"
#include "formats/onnx/source_node.h"
#include "formats/onnx/writer.h"
#include "graph/group_by_side.h"
#include "ops/control.h"

namespace ridgeline::onnx {
namespace {

using Nodes = std::vector<const NodeProto*>;
using Entry = Delegates::Entry;

bool IsHeavy(const NodeProto* node) {
  constexpr std::string_view kWords[] = {"Conv", "MatMul", "Gemm", "Attention", "Einsum",
                                         "LSTM", "GRU",    "RNN",  "Loop",      "Scan"};
  return std::ranges::any_of(
      kWords, [&](std::string_view word) { return node->op_type.find(word) != std::string::npos; });
}

// An If imports though one of its branches does not.
bool HasUnsupportedBody(const Node* node) {
  const auto* control = node != nullptr ? node->op->As<Control>() : nullptr;
  return control != nullptr && std::ranges::any_of(control->bodies, [](const Body& body) {
           try {
             if (body.error) std::rethrow_exception(body.error);
           } catch (const Error& error) {
             return dynamic_cast<const UnsupportedError*>(&error) != nullptr;
           }
           return std::ranges::any_of(body.graph->nodes(),
                                      [](const Node& inner) { return HasUnsupportedBody(&inner); });
         });
}

class Delegation {
 public:
  Delegation(const ModelFile& file, const ModelProto& proto, const Delegates& delegates,
             Scope& scope, Model& model)
      : writer_(file),
        graph_(*proto.graph),
        delegates_(delegates),
        scope_(scope),
        whole_(scope),
        model_(model),
        nodes_(TopologicalOrder(graph_.nodes)) {
    for (const NodeProto* node : nodes_) {
      for (const std::string_view name : NamesRead(*node)) readers_[name].push_back(node);
    }
    for (const ValueInfoProto& output : graph_.outputs) readers_[output.name].push_back(nullptr);
  }

  void Run() {
    std::vector<SidedStep> steps;
    std::unordered_map<std::string_view, size_t> makers;
    for (const NodeProto* node : nodes_) {
      SidedStep& step = steps.emplace_back(SidedStep{Deal(*node)});
      for (const std::string_view name : NamesRead(*node)) {
        if (makers.contains(name)) step.needs.push_back(makers[name]);
      }
      for (const std::string_view name : node->outputs) {
        if (!name.empty() && !folded_.contains(node)) makers[name] = steps.size() - 1;
      }
    }
    const std::vector<size_t> order = GroupBySide(steps);
    const bool is_split = std::ranges::any_of(
        order, [&](size_t i) { return steps[i].side == nullptr && !folded_.contains(nodes_[i]); });
    for (size_t next = 0; next < order.size();) {
      const auto* entry = static_cast<const Entry*>(steps[order[next]].side);
      Nodes run;
      for (; next < order.size() && steps[order[next]].side == entry; ++next) {
        if (!folded_.contains(nodes_[order[next]])) run.push_back(nodes_[order[next]]);
      }
      if (entry != nullptr && !(is_split && IsIsland(*entry, run))) {
        Define(*entry, run);
        continue;
      }
      for (const NodeProto* node : run) scope_.ImportNodes({node, 1});
    }
    // What only a delegate's run computes can still be asked for, from the other devices.
    model_.tensors = std::move(whole_).TakeValues();
  }

 private:
  // Imports the node into `whole_`, and returns who is to run it: null for the other devices.
  const Entry* Deal(const NodeProto& node) {
    if (const Entry* entry = AdoptWithMakers(node)) return entry;
    std::exception_ptr unsupported;
    try {
      whole_.ImportNodes({&node, 1});
    } catch (const UnsupportedError&) {
      unsupported = std::current_exception();
    }
    const auto is_constant = [&](std::string_view name) {
      return name.empty() || whole_.Lookup(name)->fact.is_constant();
    };
    if (!unsupported && std::ranges::all_of(node.outputs, is_constant)) {
      for (const std::string_view name : node.outputs) {
        if (!name.empty()) scope_.Define(name, whole_.Lookup(name));
      }
      folded_.insert(&node);
      return nullptr;
    }
    const bool is_foreign = unsupported || HasGap(node);
    for (const Entry& entry : delegates_.entries) {
      if (entry.is_last_resort && !is_foreign) break;
      const std::optional<std::string> reason = Decline(entry, node, is_foreign);
      if (!reason) {
        if (is_foreign) foreign_.insert(&node);
        if (unsupported) Adopt(entry, {&node});
        return &entry;
      }
      if (delegates_.strict) {
        ThrowUnsupported("{}: device '{}' declines it ({}), and strict mode allows no fallback",
                         Describe(node), entry.name, *reason);
      }
      model_.declined.emplace(OriginOf(node).front()->name, *reason);
    }
    if (unsupported) std::rethrow_exception(unsupported);
    return nullptr;
  }

  bool HasGap(const NodeProto& node) const {
    return (node.op_type == "If" || node.op_type == "Loop" || node.op_type == "Scan") &&
           std::ranges::any_of(node.outputs, [&](std::string_view name) {
             return !name.empty() && HasUnsupportedBody(whole_.Lookup(name)->producer);
           });
  }

  std::optional<std::string> Decline(const Entry& entry, const NodeProto& node, bool is_foreign) {
    try {
      return entry.delegate->DeclineNode(node.domain, is_foreign, [&] {
        return writer_.Write(Cut({&node}, whole_, /*with_weights=*/false));
      });
    } catch (const UnsupportedError& error) {
      return error.what();
    }
  }

  // Defines the outputs of the last of `nodes` in `whole_`, or notes that they are opaque.
  void Adopt(const Entry& entry, const Nodes& nodes) {
    Subgraph cut = Cut(nodes, whole_, /*with_weights=*/true);
    std::erase_if(cut.outputs, [&](const Subgraph::Entry& output) {
      return std::ranges::count(nodes.back()->outputs, output.name) == 0;
    });
    if (cut.outputs.empty()) return;
    Delegated op = Compile(entry, nodes, cut);
    for (size_t i = 0; i < cut.outputs.size(); ++i) {
      if (SizeOf(op.outputs[i].type) == 0) opaque_[cut.outputs[i].name] = {&entry, nodes};
    }
    const size_t hidden = std::erase_if(
        cut.outputs, [&](const Subgraph::Entry& output) { return opaque_.contains(output.name); });
    if (cut.outputs.empty()) return;
    Add(hidden > 0 ? Compile(entry, nodes, cut) : std::move(op), nodes, cut, whole_);
  }

  // A node that reads an opaque tensor goes where that is made. Null if it reads none.
  const Entry* AdoptWithMakers(const NodeProto& node) {
    const Entry* entry = nullptr;
    Nodes nodes;
    std::unordered_set<const NodeProto*> listed;
    for (const std::string_view name : NamesRead(node)) {
      const auto found = opaque_.find(name);
      if (found == opaque_.end()) continue;
      entry = found->second.entry;
      std::ranges::copy_if(found->second.makers, std::back_inserter(nodes),
                           [&](const NodeProto* maker) { return listed.insert(maker).second; });
    }
    if (entry == nullptr) return nullptr;
    nodes.push_back(&node);
    foreign_.insert(&node);
    Adopt(*entry, nodes);
    return entry;
  }

  bool IsIsland(const Entry& entry, const Nodes& run) {
    const auto is_needed = [&](const NodeProto* node) {
      return IsHeavy(node) || foreign_.contains(node);
    };
    if (!entry.delegate->HasMemory() || std::ranges::any_of(run, is_needed)) return false;
    for (const NodeProto* node : run) {
      model_.declined.emplace(OriginOf(*node).front()->name, kIslandReason);
    }
    return true;
  }

  // With `with_weights`, it has only the outputs that something else reads.
  Subgraph Cut(const Nodes& nodes, const Scope& scope, bool with_weights) const {
    Subgraph cut;
    const std::unordered_set<const NodeProto*> inside(nodes.begin(), nodes.end());
    const auto is_outside = [&](const NodeProto* node) { return !inside.contains(node); };
    std::unordered_set<std::string_view> known = {""};
    for (const NodeProto* node : nodes) {
      cut.nodes.push_back(node - graph_.nodes.data());
      for (const std::string_view name : NamesRead(*node)) {
        if (!known.insert(name).second) continue;
        const Fact& fact = scope.Lookup(name)->fact;
        (with_weights && fact.is_constant() ? cut.constants : cut.inputs).push_back({name, fact});
      }
      for (const std::string_view name : node->outputs) {
        if (!known.insert(name).second) continue;
        const auto readers = readers_.find(name);
        if (with_weights && &scope == &scope_ &&
            (readers == readers_.end() || std::ranges::none_of(readers->second, is_outside))) {
          continue;
        }
        if (&scope == &scope_ && opaque_.contains(name)) {
          ThrowUnsupported("'{}' must be declared, as a tensor of a type that Ridgeline has", name);
        }
        const bool is_imported = &scope == &scope_ || (!with_weights && whole_.Has(name));
        cut.outputs.push_back({name, is_imported ? whole_.Lookup(name)->fact : Fact()});
      }
    }
    return cut;
  }

  void Define(const Entry& entry, const Nodes& nodes) {
    const Subgraph cut = Cut(nodes, scope_, /*with_weights=*/true);
    if (!cut.outputs.empty()) Add(Compile(entry, nodes, cut), nodes, cut, scope_);
  }

  Delegated Compile(const Entry& entry, const Nodes& nodes, const Subgraph& cut) {
    try {
      Delegated op = entry.delegate->CompileModel(writer_.Write(cut), cut.outputs.size());
      op.device = entry.name;
      op.first_output = cut.outputs.front().name;
      op.outputs.resize(cut.outputs.size());
      for (size_t i = 0; i < cut.outputs.size(); ++i) {
        const auto& [name, fact] = cut.outputs[i];
        if (fact.type != DataType::kUndefined) op.outputs[i] = {fact.type, fact.shape};
        if (op.outputs[i].type == DataType::kUndefined)
          op.outputs[i].type = writer_.DeclaredType(name);
      }
      return op;
    } catch (const Error&) {
      RethrowWithContext(fmt::format("device '{}', from {}", entry.name, Describe(*nodes.front())));
    }
  }

  void Add(Delegated op, const Nodes& nodes, const Subgraph& cut, Scope& scope) {
    Origin origin;
    for (const NodeProto* node : nodes) origin.push_back(OriginOf(*node).front());
    std::vector<Value*> inputs;
    for (const auto& input : cut.inputs) inputs.push_back(scope.Lookup(input.name));
    const std::vector<Value*> outputs =
        Builder(model_.graph, origin).AddNode(std::make_shared<Delegated>(std::move(op)), inputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i]->name = cut.outputs[i].name;
      scope.Define(cut.outputs[i].name, outputs[i]);
    }
  }

  // A tensor of a type that Ridgeline lacks, which must stay inside a delegate's run.
  struct Opaque {
    const Entry* entry;
    Nodes makers;
  };

  SubgraphWriter writer_;
  const GraphProto& graph_;
  const Delegates& delegates_;
  Scope& scope_;
  Scope whole_;  // With a delegate only for what cannot be imported.
  Model& model_;
  Nodes nodes_;
  std::unordered_map<std::string_view, Nodes> readers_;  // Null stands for the model's outputs.
  std::unordered_set<const NodeProto*> folded_;          // Those that give constants.
  std::unordered_set<const NodeProto*> foreign_;
  std::unordered_map<std::string_view, Opaque> opaque_;
};

}  // namespace

std::vector<Value*> ImportDelegating(const ModelFile& file, const ModelProto& proto,
                                     const Delegates& delegates, Scope& scope, Model& model) {
  scope.ImportInitializers(*proto.graph);
  Delegation(file, proto, delegates, scope, model).Run();
  return scope.OutputsOf(*proto.graph);
}

}  // namespace ridgeline::onnx
