#include "quant/dataflow.h"

#include <algorithm>

#include "base/check.h"
#include "ops/concat.h"
#include "ops/gather.h"
#include "ops/integer_product.h"
#include "ops/pad.h"
#include "ops/pool.h"
#include "ops/quantize.h"
#include "ops/reduce.h"
#include "ops/resize.h"
#include "passes/optimize.h"
#include "passes/passes.h"

namespace ridgeline::quant {

bool OnlyMoves(const Node& node) {
  const Op& op = *node.op;
  if (const auto* pool = op.As<Pool>()) return pool->kind == Pool::Kind::kMax;
  if (const auto* reduce = op.As<Reduce>()) return reduce->kind == Reduce::Kind::kMax;
  if (const auto* resize = op.As<Resize>()) return resize->mode == Resize::Mode::kNearest;
  return op.As<ViewOp>() != nullptr || op.As<Concat>() != nullptr || op.As<Gather>() != nullptr ||
         op.As<Pad>() != nullptr;
}

std::vector<const Value*> FloatOperands(const Node& node) {
  std::vector<const Value*> operands;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Fact& fact = node.inputs[i]->fact;
    if (node.op->Use(i) == InputUse::kData && fact.type == DataType::kF32) {
      operands.push_back(node.inputs[i]);
    }
  }
  return operands;
}

Dataflow::Dataflow(const Model& model, std::set<std::string> measured)
    : model_(model),
      measured_(std::move(measured)),
      graph_(model.graph.Extract(model.graph.outputs())) {
  for (const Node& node : graph_.nodes()) {
    RIDGELINE_REQUIRE(
        node.op->As<Dequantize>() == nullptr && node.op->As<IntegerProduct>() == nullptr,
        "the model is quantised already, at {}; start from the float model", node.Describe());
  }
  FoldConstants(graph_);
  RemoveIdentities(graph_);
  Canonicalize(graph_);
  FoldConstants(graph_);
  FoldPads(graph_);
  FindSynonyms();
  for (const Node& node : graph_.nodes()) {
    positions_.emplace(&node, positions_.size());
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.op->Use(i) != InputUse::kShapeOnly) readers_[node.inputs[i]].push_back(&node);
    }
  }
}

void Dataflow::FindSynonyms() {
  std::vector<Value*> tensors;
  std::vector<std::string> names;
  for (const std::string& name : model_.info.tensor_names) {
    const auto found = model_.tensors.find(name);
    if (found == model_.tensors.end() || found->second->fact.type != DataType::kF32) continue;
    tensors.push_back(found->second);
    names.push_back(name);
  }
  Graph all = model_.graph.Extract(tensors);
  FoldConstants(all);
  RemoveIdentities(all);
  MergeDuplicates(all);
  std::unordered_map<const Value*, std::shared_ptr<std::vector<std::string>>> groups;
  for (size_t i = 0; i < names.size(); ++i) {
    auto& group = groups[all.outputs()[i]];
    if (group == nullptr) group = std::make_shared<std::vector<std::string>>();
    group->push_back(names[i]);
    synonyms_.emplace(names[i], group);
  }
}

std::vector<std::string> Dataflow::NamesOf(const Value* value) const {
  const auto found = synonyms_.find(value->name);
  return found != synonyms_.end() ? *found->second : std::vector<std::string>();
}

bool Dataflow::IsMeasured(const Value* value) const {
  return std::ranges::any_of(NamesOf(value),
                             [&](const std::string& name) { return measured_.contains(name); });
}

const std::vector<const Node*>& Dataflow::Readers(const Value* value) const {
  static const std::vector<const Node*> kNone;
  const auto found = readers_.find(value);
  return found != readers_.end() ? found->second : kNone;
}

bool Dataflow::IsOutput(const Value* value) const {
  return std::ranges::count(graph_.outputs(), value) > 0;
}

const Node* Dataflow::SoleReader(const Value* value) const {
  return Readers(value).size() == 1 && !IsOutput(value) ? Readers(value).front() : nullptr;
}

bool Dataflow::IsNamed(const Value* value) const {
  return !value->fact.is_constant() && model_.tensors.contains(value->name);
}

bool Dataflow::IsOperand(const Value* value) const {
  return value->fact.type == DataType::kF32 && value->fact.shape &&
         (value->fact.is_constant() || IsNamed(value));
}

}  // namespace ridgeline::quant
