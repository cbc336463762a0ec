// Graph::Rewrite.
#include <algorithm>
#include <iterator>
#include <unordered_map>
#include <unordered_set>

#include "base/check.h"
#include "graph/graph.h"

namespace ridgeline {
namespace {

// Whether a shape rule may tell the two apart.
bool Differ(const Fact& a, const Fact& b) {
  return a.type != b.type || a.shape != b.shape || a.contents != b.contents || a.is_constant() ||
         b.is_constant();
}

bool IsUnused(const Node& node) {
  return std::ranges::all_of(node.outputs, [](const Value* value) { return value->uses == 0; });
}

void FreeIfUnusedConstant(Value& value) {
  if (value.uses == 0 && value.producer == nullptr && value.name.empty()) value.fact = {};
}

void Append(const Origin& from, Origin& to) {
  for (const auto& source : from) {
    if (to.size() < kMaxOriginSize && std::ranges::find(to, source) == to.end()) {
      to.push_back(source);
    }
  }
}

}  // namespace

// One sweep. A value's uses move to its replacement at once, but the later nodes that have those
// uses are only updated when the sweep reaches them.
class Graph::Rewriter {
 public:
  explicit Rewriter(Graph& graph) : graph_(graph) {}

  bool Run(const Rule& rule) {
    for (auto next = graph_.nodes_.begin(); next != graph_.nodes_.end();) {
      Node& node = *next++;
      Update(node);
      Offer(node, rule);
    }
    for (Value*& output : graph_.outputs_) output = Current(output);
    return !replacements_.empty();
  }

 private:
  Value* Current(Value* value) const {
    const auto found = replacements_.find(value);
    return found != replacements_.end() ? found->second : value;
  }

  void Update(Node& node) {
    bool stale = false;
    for (Value*& input : node.inputs) {
      stale |= changed_.contains(input);
      input = Current(input);
    }
    if (!stale) return;
    std::vector<Fact> facts;
    try {
      facts = node.op->Infer(node.InputFacts());
    } catch (const Error&) {
      RethrowWithContext(node.Describe());
    }
    for (size_t i = 0; i < facts.size(); ++i) {
      Value* output = node.outputs[i];
      if (Differ(output->fact, facts[i])) changed_.insert(output);
      output->fact = std::move(facts[i]);
    }
  }

  void Offer(Node& node, const Rule& rule) {
    const size_t old_nodes = graph_.nodes_.size();
    const size_t old_values = graph_.values_.size();
    Builder builder(graph_, node.origin);
    builder.position_ = node.position;
    const std::vector<Value*> results = rule(node, builder);

    added_.clear();
    for (auto at = node.position; added_.size() < graph_.nodes_.size() - old_nodes;) {
      added_.push_back(&*--at);
    }
    for (size_t i = 0; i < results.size(); ++i) Replace(node.outputs[i], results[i]);

    std::vector<Node*> unused;
    std::ranges::copy_if(added_, std::back_inserter(unused),
                         [](const Node* added) { return IsUnused(*added); });
    if (!results.empty() && IsUnused(node)) unused.push_back(&node);
    std::list<Node> removed = Remove(std::move(unused));
    if (!results.empty()) Bequeath(removed, results.front()->producer);
    for (Node& gone : removed) {
      for (Value* output : gone.outputs) *output = {};
    }
    for (size_t i = old_values; i < graph_.values_.size(); ++i) {
      FreeIfUnusedConstant(graph_.values_[i]);
    }
  }

  void Replace(Value* old_value, Value* new_value) {
    if (old_value == new_value) return;
    if (Differ(old_value->fact, new_value->fact)) changed_.insert(old_value);
    new_value->uses += std::exchange(old_value->uses, 0);
    if (new_value->producer != nullptr && new_value->name.empty()) {
      new_value->name.swap(old_value->name);
    }
    replacements_[old_value] = new_value;
  }

  // Takes out these nodes, and those that only they needed.
  std::list<Node> Remove(std::vector<Node*> unused) {
    std::list<Node> removed;
    while (!unused.empty()) {
      const Node* node = unused.back();
      unused.pop_back();
      removed.splice(removed.end(), graph_.nodes_, node->position);
      for (Value* input : node->inputs) {
        if (--input->uses > 0) continue;
        FreeIfUnusedConstant(*input);
        if (input->producer != nullptr && IsUnused(*input->producer)) {
          unused.push_back(input->producer);
        }
      }
    }
    return removed;
  }

  void Bequeath(const std::list<Node>& removed, Node* replacement) {
    for (const Node& gone : removed) {
      if (gone.outputs.front()->fact.contents) continue;  // Shape arithmetic names nothing.
      const auto namesake = std::ranges::find_if(added_, [&](const Node* added) {
        return !IsUnused(*added) && added->op->Name() == gone.op->Name();
      });
      if (namesake != added_.end()) {
        Append(std::exchange((*namesake)->origin, gone.origin), (*namesake)->origin);
      } else if (replacement != nullptr) {
        Append(gone.origin, replacement->origin);
      }
    }
  }

  Graph& graph_;
  std::unordered_map<const Value*, Value*> replacements_;
  std::unordered_set<const Value*> changed_;  // Values whose users must be inferred afresh.
  std::vector<Node*> added_;                  // By the rule, for the node on offer.
};

bool Graph::Rewrite(const Rule& rule) { return Rewriter(*this).Run(rule); }

}  // namespace ridgeline
