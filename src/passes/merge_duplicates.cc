#include <string>
#include <unordered_map>

#include "base/check.h"
#include "ops/random.h"
#include "passes/passes.h"

namespace ridgeline {
namespace {

std::string KeyOf(const Value* input) {
  return input->fact.is_constant() ? KeyOfConstant(input->fact.constant)
                                   : fmt::format("{};", static_cast<const void*>(input));
}

}  // namespace

void MergeDuplicates(Graph& graph) {
  // A node in here stays alive, since it has the uses of each duplicate that goes.
  std::unordered_map<std::string, const Node*> seen;
  graph.Rewrite([&](const Node& node, Builder& /*builder*/) -> std::vector<Value*> {
    if (node.op->As<Random>() != nullptr) return {};
    const std::string attributes = node.op->Attributes();
    std::string key = fmt::format("{} {} {}", node.op->Name(), attributes.size(), attributes);
    for (const Value* input : node.inputs) key += KeyOf(input);
    const auto [first, is_new] = seen.try_emplace(std::move(key), &node);
    if (is_new) return {};
    return first->second->outputs;
  });
}

}  // namespace ridgeline
