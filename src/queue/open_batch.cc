// The shape rules run again with one symbol, B, on the first axis of every input. Each tensor is
// then one of three kinds, and a node passes only if a rule shows that it keeps the rows apart.
#include "queue/open_batch.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/check.h"
#include "ops/control.h"
#include "ops/random.h"
#include "ops/shape.h"
#include "queue/row_rules.h"

namespace ridgeline::queue {
namespace {

class Proof {
 public:
  explicit Proof(Model& model) : model_(model) {}

  void Run() {
    RIDGELINE_REQUIRE(!model_.graph.inputs().empty(), "it has no inputs");
    for (Value* input : model_.graph.inputs()) AddInput(*input);
    for (const Node& node : model_.graph.nodes()) {
      try {
        Follow(node);
      } catch (const Error&) {
        RethrowWithContext(node.Describe());
      }
    }
    for (size_t i = 0; i < model_.info.outputs.size(); ++i) {
      const Tracked& output = Find(model_.graph.outputs()[i]);
      RIDGELINE_REQUIRE(output.kind == Tracked::kRows && output.axis == 0 && output.outer == 1 &&
                            (!opens_ || output.fact.dims()[0] == batch_),
                        "the first axis of output '{}' is not the batch",
                        model_.info.outputs[i].name);
    }
  }

  // Returns whether it has opened the batch.
  bool Apply() {
    if (!opens_) return false;
    for (auto& [value, tracked] : values_) value->fact = std::move(tracked.fact);
    for (auto* side : {&model_.info.inputs, &model_.info.outputs}) {
      for (TensorInfo& tensor : *side) {
        if (tensor.shape && !tensor.shape->empty()) tensor.shape->front() = "batch";
      }
    }
    return true;
  }

 private:
  void AddInput(Value& input) {
    Fact fact = input.fact;
    RIDGELINE_REQUIRE(fact.shape && fact.rank() > 0, "input '{}' has no first axis", input.name);
    const Dim first = std::exchange(fact.shape->front(), batch_);
    RIDGELINE_REQUIRE(!Conflict(first, 1), "the first axis of input '{}' is fixed", input.name);
    RIDGELINE_REQUIRE(values_.empty() || opens_ == first.known(),
                      "only some of the inputs have an open first axis");
    opens_ = first.known();
    fact.contents.reset();
    for (const Dim& dim : std::span(*fact.shape).subspan(1)) {
      for (const Dim::SymbolId symbol : dim.Symbols()) free_symbols_.insert(symbol);
    }
    values_[&input] = {std::move(fact), Tracked::kRows};
  }

  Tracked& Find(Value* value) {
    return values_.try_emplace(value, Tracked{value->fact}).first->second;
  }

  // A size that no rule could work out may hide the batch.
  bool Varies(const Dim& dim) const {
    return std::ranges::any_of(
        dim.Symbols(), [&](Dim::SymbolId symbol) { return !free_symbols_.contains(symbol); });
  }

  void Follow(const Node& node) {
    RIDGELINE_REQUIRE(node.op->As<Random>() == nullptr, "it draws random numbers");
    const auto* control = node.op->As<Control>();
    RIDGELINE_REQUIRE(
        node.op->As<Delegated>() == nullptr && (control == nullptr || control->bodies.empty()),
        "the proof does not look inside it");
    std::vector<const Tracked*> inputs;
    std::vector<const Fact*> facts;
    for (Value* input : node.inputs) facts.push_back(&inputs.emplace_back(&Find(input))->fact);
    std::vector<Fact> results = node.op->Infer(facts);
    const auto has = [&](Tracked::Kind kind) {
      return std::ranges::count(inputs, kind, &Tracked::kind) > 0;
    };
    for (size_t i = 0; i < results.size(); ++i) {
      Tracked& output = values_[node.outputs[i]] = {std::move(results[i])};
      if (!has(Tracked::kRows) && !has(Tracked::kSizes)) continue;
      RIDGELINE_REQUIRE(output.fact.shape, "the rank of its result is open");
      const bool measures =
          node.op->As<ShapeOf>() != nullptr || node.op->As<SizeProduct>() != nullptr;
      if (output.fact.contents && (measures || !has(Tracked::kRows))) {
        const bool varies =
            std::ranges::any_of(*output.fact.contents, [&](const Dim& dim) { return Varies(dim); });
        output.kind = varies ? Tracked::kSizes : Tracked::kShared;
      } else {
        FindRows(*node.op, inputs, i, output);
      }
    }
  }

  void FindRows(const Op& op, std::span<const Tracked* const> inputs, size_t index,
                Tracked& output) const {
    const Dims& dims = output.fact.dims();
    const auto varies = [&](const Dim& dim) { return Varies(dim); };
    RIDGELINE_REQUIRE(std::ranges::count_if(dims, varies) == 1, "{}", kMixesRows);
    output.kind = Tracked::kRows;
    output.axis = std::ranges::find_if(dims, varies) - dims.begin();
    output.outer = FollowRows(op, inputs, index, output);
    const Dim inner = FloorDivide(dims[output.axis], output.outer * batch_);
    RIDGELINE_REQUIRE(!Varies(inner) && !Varies(output.outer) &&
                          inner * output.outer * batch_ == dims[output.axis],
                      "{}", kMixesRows);
  }

  Model& model_;
  const Dim batch_ = Dim::Symbol("batch");
  bool opens_ = false;
  std::unordered_set<Dim::SymbolId> free_symbols_;
  std::unordered_map<Value*, Tracked> values_;
};

}  // namespace

Batching OpenBatch(Model& model) {
  Proof proof(model);
  try {
    proof.Run();
  } catch (const Error& error) {
    return {error.what()};
  }
  return {"", proof.Apply()};
}

}  // namespace ridgeline::queue
