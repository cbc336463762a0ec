#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "ops/block_function.h"
#include "ops/control.h"
#include "ops/cost.h"
#include "ops/delegated.h"
#include "ops/evaluate.h"
#include "ops/quantize.h"
#include "ops/random.h"
#include "ops/shape.h"
#include "passes/folding_budget.h"
#include "passes/passes.h"
#include "ridgeline/error.h"

namespace ridgeline {
namespace {

// A result may have this many elements, or as many as its inputs together.
constexpr int64_t kMaxNewElements = int64_t{1} << 20;
// The most that all results together may have beyond their largest inputs.
constexpr int64_t kMaxTotalGrowth = int64_t{1} << 27;
// Work is counted in operations and bytes. It may be this, and a multiple of the weights' bytes.
constexpr double kFreeWork = 1 << 27;
constexpr double kWorkPerWeightByte = 256;  // DeBERTa projects 512 positions in each layer.

thread_local FoldingBudget* current_budget = nullptr;

// Evaluate, also for a fused op. Returns nothing if a part of that does not fold.
std::vector<Tensor> EvaluateAny(const Op& op, std::span<const Tensor> inputs) {
  const auto* fused = op.As<FusedOp>();
  if (fused == nullptr) return Evaluate(op, inputs);
  Graph parts;
  Builder builder(parts, {});
  std::vector<Value*> constants;
  for (const Tensor& input : inputs) constants.push_back(builder.Constant(input));
  for (Value* output : fused->Decompose(builder, constants)) parts.AddOutput(output);
  FoldConstants(parts);
  std::vector<Tensor> results;
  for (const Value* output : parts.outputs()) {
    if (!output->fact.is_constant()) return {};
    results.push_back(output->fact.constant);
  }
  return results;
}

class Folder {
 public:
  explicit Folder(const Graph& graph) {
    for (Value* input : graph.inputs()) {
      if (!input->fact.shape) continue;
      for (size_t axis = 0; axis < input->fact.rank(); ++axis) {
        const std::optional<Dim::SymbolId> symbol = input->fact.dims()[axis].AsSymbol();
        if (symbol) axes_.try_emplace(*symbol, input, axis);
      }
    }
  }

  std::vector<Value*> Fold(const Node& node, Builder& builder) {
    if (node.op->As<Dimensions>() != nullptr || node.op->As<Control>() != nullptr ||
        node.op->As<Random>() != nullptr || node.op->As<Delegated>() != nullptr ||
        node.op->As<Dequantize>() != nullptr)
      return {};
    if (node.outputs.size() == 1 && node.outputs[0]->fact.contents) {
      if (Value* value = FromContents(node.outputs[0]->fact, builder)) return {value};
    }
    const auto is_constant = [](const Value* input) { return input->fact.is_constant(); };
    if (!std::ranges::all_of(node.inputs, is_constant)) return {};
    std::vector<Tensor> inputs;
    for (const Value* input : node.inputs) inputs.push_back(input->fact.constant);
    std::vector<Value*> results;
    try {
      if (!Afford(node)) return {};
      for (Tensor& result : EvaluateAny(*node.op, inputs)) {
        results.push_back(builder.Constant(std::move(result)));
      }
    } catch (const Error&) {
      return {};  // A device may have a kernel for it, or else the run reports the error.
    }
    return results;
  }

 private:
  static bool Afford(const Node& node) {
    int64_t given = 0;
    int64_t largest = 0;
    for (const Value* input : std::unordered_set(node.inputs.begin(), node.inputs.end())) {
      given += input->fact.constant.size();
      largest = std::max(largest, input->fact.constant.size());
    }
    int64_t made = 0;
    for (const Value* output : node.outputs) {
      const std::optional<Shape> shape = output->fact.KnownShape();
      if (!shape && node.op->As<DynamicOp>() == nullptr) return false;
      made += shape ? ElementCount(*shape) : largest;
    }
    const int64_t growth = std::max<int64_t>(made - largest, 0);
    return made <= std::max(given, kMaxNewElements) && current_budget->Spend(growth, WorkOf(node));
  }

  static double WorkOf(const Node& node) {
    if (node.op->As<ViewOp>() != nullptr) return 0;
    std::vector<Layout> inputs;
    std::vector<Layout> outputs;
    double bytes = 0;
    for (const Value* input : node.inputs) {
      bytes += static_cast<double>(inputs.emplace_back(input->fact.constant.layout()).bytes());
    }
    for (const Value* output : node.outputs) {
      const std::optional<Shape> shape = output->fact.KnownShape();
      if (!shape) return bytes;
      outputs.push_back(Layout::RowMajor(output->fact.type, *shape));
    }
    const OpCost cost = CostOf(*node.op, inputs, outputs);
    return bytes + cost.product_flops + cost.other_flops;
  }

  Value* FromContents(const Fact& fact, Builder& builder) const {
    const std::optional<Shape> shape = fact.KnownShape();
    if (!shape) return nullptr;
    if (const std::optional<std::vector<int64_t>> integers = fact.KnownIntegers()) {
      Tensor tensor(fact.type, *shape);
      CastElements(integers->data(), DataType::kI64, tensor.raw_data(), fact.type, tensor.size());
      return builder.Constant(std::move(tensor));
    }
    if (fact.type != DataType::kI64) return nullptr;
    std::vector<Value*> inputs;
    std::vector<Dimensions::Source> sources;
    for (const Dim& formula : *fact.contents) {
      for (const Dim::SymbolId symbol : formula.Symbols()) {
        const auto found = axes_.find(symbol);
        if (found == axes_.end()) return nullptr;
        if (std::ranges::count(sources, symbol, &Dimensions::Source::symbol) > 0) continue;
        const auto [input, axis] = found->second;
        const size_t place = std::ranges::find(inputs, input) - inputs.begin();
        if (place == inputs.size()) inputs.push_back(input);
        sources.push_back({symbol, place, axis});
      }
    }
    return builder.Add(Dimensions(*fact.contents, std::move(sources), shape->empty()), inputs);
  }

  // The graph input and axis whose size each symbol is.
  std::unordered_map<Dim::SymbolId, std::pair<Value*, size_t>> axes_;
};

}  // namespace

FoldingBudget::FoldingBudget(const Graph& graph) : growth_(kMaxTotalGrowth), work_(kFreeWork) {
  if (current_budget != nullptr) return;
  current_budget = this;
  std::unordered_set<const Value*> counted;
  for (const Node& node : graph.nodes()) {
    for (const Value* input : node.inputs) {
      if (!input->fact.is_constant() || !counted.insert(input).second) continue;
      work_ += kWorkPerWeightByte * DistinctBytes(input->fact.constant.layout());
    }
  }
}

FoldingBudget::~FoldingBudget() {
  if (current_budget == this) current_budget = nullptr;
}

bool FoldingBudget::Spend(int64_t growth, double work) {
  if (growth > growth_ || work > work_) return false;
  growth_ -= growth;
  work_ -= work;
  return true;
}

void FoldConstants(Graph& graph) {
  const FoldingBudget budget(graph);
  Folder folder(graph);
  graph.Rewrite([&](const Node& node, Builder& builder) { return folder.Fold(node, builder); });
}

}  // namespace ridgeline
