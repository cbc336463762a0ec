#include "quant/functions.h"

#include <algorithm>
#include <unordered_map>

#include "ops/elementwise.h"
#include "ops/evaluate.h"
#include "passes/patterns.h"

namespace ridgeline::quant {
namespace {

using enum Function;
using Nodes = std::vector<const Node*>;

constexpr size_t kMaxNodes = 32;

bool IsOneOf(const Node* node, std::initializer_list<Function> functions) {
  return std::ranges::any_of(
      functions, [&](Function function) { return IsApplication(node->outputs[0], function); });
}

// Roots, logarithms and quotients are too steep near zero for evenly spaced entries.
bool SuitsTable(const Node* node) {
  return IsOneOf(node, {kNegate,   kAbs,     kExp,  kExpm1, kLog1p,     kErf,   kTanh,
                        kAtan,     kSigmoid, kSilu, kGelu,  kGeluTanh,  kAdd,   kSubtract,
                        kMultiply, kMin,     kMax,  kLess,  kLessEqual, kSelect});
}

bool IsRamp(const Node* node) {
  return IsOneOf(node, {kNegate}) ||
         (IsOneOf(node, {kAdd, kSubtract, kMultiply, kMin, kMax}) &&
          std::ranges::any_of(node->inputs, [](const Value* x) { return x->fact.is_constant(); }));
}

bool Contains(const Nodes& nodes, const Node* node) { return std::ranges::count(nodes, node) > 0; }

// All the free nodes that depend on `x` alone.
Nodes Dependents(const Dataflow& flow, const Value* x, FunctionRef<bool(const Node*)> is_free) {
  Nodes nodes;
  const auto is_inside = [&](const Value* input) {
    return input == x || Contains(nodes, input->producer) || ScalarFor(input, x);
  };
  for (size_t done = 0; done <= nodes.size(); ++done) {
    for (const Node* reader : flow.Readers(done == 0 ? x : nodes[done - 1]->outputs[0])) {
      if (nodes.size() < kMaxNodes && !Contains(nodes, reader) && SuitsTable(reader) &&
          is_free(reader) && std::ranges::all_of(reader->inputs, is_inside)) {
        nodes.push_back(reader);
      }
    }
  }
  std::ranges::sort(nodes, {}, [&](const Node* node) { return flow.PositionOf(node); });
  return nodes;
}

// Those of `nodes` that the last needs.
Nodes Ancestors(const Nodes& nodes) {
  Nodes needed = {nodes.back()};
  for (auto node = nodes.rbegin() + 1; node != nodes.rend(); ++node) {
    const auto reads = [&](const Node* later) {
      return std::ranges::count(later->inputs, (*node)->outputs[0]) > 0;
    };
    if (std::ranges::any_of(needed, reads)) needed.insert(needed.begin(), *node);
  }
  return needed;
}

}  // namespace

Nodes FindFunction(const Dataflow& flow, const Node& first, const Value* x,
                   FunctionRef<bool(const Node*)> is_free) {
  for (Nodes candidates = Dependents(flow, x, is_free); !candidates.empty();
       candidates.pop_back()) {
    Nodes nodes = Ancestors(candidates);
    const auto is_enclosed = [&](const Node* node) {
      return !flow.IsOutput(node->outputs[0]) &&
             std::ranges::all_of(flow.Readers(node->outputs[0]),
                                 [&](const Node* reader) { return Contains(nodes, reader); });
    };
    if (Contains(nodes, &first) && flow.IsOperand(nodes.back()->outputs[0]) &&
        std::all_of(nodes.begin(), nodes.end() - 1, is_enclosed)) {
      return std::ranges::all_of(nodes, IsRamp) ? Nodes() : nodes;
    }
  }
  return {};
}

Tensor EvaluateFunction(const Nodes& nodes, const Value* x, const Tensor& points) {
  std::unordered_map<const Value*, Tensor> values = {{x, points}};
  for (const Node* node : nodes) {
    std::vector<Tensor> inputs;
    for (const Value* input : node->inputs) {
      inputs.push_back(input->fact.is_constant() ? input->fact.constant.View({}, {})
                                                 : values[input]);
    }
    values[node->outputs[0]] = Evaluate(*node->op, inputs).front();
  }
  return values[nodes.back()->outputs[0]];
}

}  // namespace ridgeline::quant
