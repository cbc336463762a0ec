// The operators that hold graphs. Scan and SequenceMap are loops that pick their own inputs.
#include <algorithm>
#include <utility>

#include "base/check.h"
#include "formats/onnx/scope.h"
#include "formats/onnx/source_node.h"
#include "ops/branch.h"
#include "ops/elementwise.h"
#include "ops/gather.h"
#include "ops/indexing.h"
#include "ops/loop.h"
#include "ops/parameters.h"
#include "ops/rearrange.h"
#include "ops/sequences.h"
#include "ridgeline/sequence.h"

namespace ridgeline::onnx {
namespace {

using Values = std::span<Value* const>;

GraphProto Subgraph(const ScopedContext& node, std::string_view name) {
  return ParseGraph(node.Attribute(name, AttributeProto::Type::kGraph).message);
}

Outputs ImportIf(ScopedContext& node) {
  Value* condition = node.Input(0);
  RequireType(condition->fact, DataType::kBool, "the condition");
  RequireOneElement(condition->fact, "the condition");
  const GraphProto branches[] = {Subgraph(node, "else_branch"), Subgraph(node, "then_branch")};
  const auto import = [&](BodyBuilder* body, bool truth) {
    return node.scope.ImportSubgraph(branches[truth ? 1 : 0], {}, body);
  };
  if (const std::optional<bool> truth = KnownTruth(condition->fact)) return import(nullptr, *truth);
  return AddIf(node, condition, [&](BodyBuilder& body, bool truth) {
    try {
      return import(&body, truth);
    } catch (const Error&) {
      RethrowWithContext(truth ? "then_branch" : "else_branch");
    }
  });
}

// Bodies declare the index and the condition as scalars, or as lists of one element.
Value* AsDeclared(Builder& builder, Value* scalar, const ValueInfoProto& declared) {
  return declared.shape && declared.shape->size() == 1 ? InsertAxes(builder, scalar, {0}) : scalar;
}

Outputs ImportLoop(ScopedContext& node) {
  const GraphProto graph = Subgraph(node, "body");
  RIDGELINE_REQUIRE(graph.inputs.size() >= 2 && !graph.outputs.empty(),
                    "its body must take an index and a condition, and give a condition");
  Value* trips = node.OptionalInput(0);
  Value* condition = node.OptionalInput(1);
  std::vector<Value*> initial;
  for (size_t i = 2; i < node.input_count(); ++i) initial.push_back(node.Input(i));
  const auto step = [&](BodyBuilder& body, Value* index, Values carried) {
    Builder builder(body.graph(), OriginOf(node.proto));
    // An iteration only runs while the condition holds.
    std::vector<Value*> inputs = {
        AsDeclared(builder, index, graph.inputs[0]),
        AsDeclared(builder, builder.Scalar(DataType::kBool, 1), graph.inputs[1])};
    inputs.insert(inputs.end(), carried.begin(), carried.end());
    const Outputs outputs = node.scope.ImportSubgraph(graph, inputs, &body);
    const bool only_counts = trips != nullptr && condition == nullptr;
    return Iteration{{outputs.begin() + 1, outputs.end()}, only_counts ? nullptr : outputs[0]};
  };
  return AddLoop(node, trips, condition, initial, step);
}

// Looping to the longest of several lengths makes a shorter one an error.
Value* Longer(Builder& builder, Value* longest, Value* length) {
  return longest != nullptr ? Apply(builder, Function::kMax, {longest, length}) : length;
}

using ScanStep = FunctionRef<Outputs(BodyBuilder&, Values)>;

// Calls `step` with the state and then one slice of each of the last axes.size() inputs.
Outputs AddScan(const ScopedContext& node, Builder& outer, Values inputs, const Axes& axes,
                ScanStep step) {
  const Values scanned = inputs.last(axes.size());
  Value* trips = nullptr;
  for (size_t i = 0; i < axes.size(); ++i) {
    trips = Longer(outer, trips, SizeOfAxis(outer, scanned[i], axes[i]));
  }
  const auto slice = [&](BodyBuilder& body, Value* index, Values state) {
    Builder builder(body.graph(), OriginOf(node.proto));
    std::vector<Value*> parameters(state.begin(), state.end());
    for (size_t i = 0; i < axes.size(); ++i) {
      parameters.push_back(builder.Add(Gather(axes[i]), {body.Capture(scanned[i]), index}));
    }
    return Iteration{step(body, parameters)};
  };
  return AddLoop(outer, trips, nullptr, inputs.first(inputs.size() - axes.size()), slice);
}

// An attribute that has one integer for each scan input or output, 0 by default.
Axes ScanAttribute(const NodeContext& node, std::string_view name, size_t count) {
  Axes values = node.Get(name, Axes(count, 0));
  RIDGELINE_REQUIRE(values.size() == count, "attribute '{}' must have {} elements, not {}", name,
                    count, values.size());
  return values;
}

Value* Directed(Builder& builder, Value* x, int64_t axis, int64_t direction) {
  return direction == 0 ? x : SliceAxis(builder, x, axis, -1, -kToEnd, -1);
}

Value* MoveFirstAxis(Builder& builder, Value* x, int64_t axis) {
  if (axis == 0) return x;
  Axes permutation = RowMajorOrder(x->fact.rank());
  const auto first = permutation.begin();
  std::rotate(first, first + 1, first + NormalizeAxis(axis, permutation.size()) + 1);
  return PermuteAxes(builder, x, permutation);
}

// In opset 8, every input and output has a batch axis in front.
Outputs ImportBatchedScan(ScopedContext& node, const GraphProto& graph, size_t scans) {
  if (node.OptionalInput(0) != nullptr) ThrowUnsupported("sequence_lens is not supported");
  RIDGELINE_REQUIRE(scans < node.input_count(), "num_scan_inputs counts too many inputs");
  const Axes directions = ScanAttribute(node, "directions", scans);
  std::vector<Value*> inputs;
  for (size_t i = 1; i < node.input_count(); ++i) inputs.push_back(node.Input(i));
  for (size_t i = 0; i < scans; ++i) {
    Value*& input = inputs[inputs.size() - scans + i];
    input = Directed(node, input, 1, directions[i]);
  }
  return AddScan(node, node, inputs, Axes(inputs.size(), 0), [&](BodyBuilder& batch, Values row) {
    Builder builder(batch.graph(), OriginOf(node.proto));
    const Scope scope = node.scope.Nested(&batch);
    return AddScan(node, builder, row, Axes(scans, 0), [&](BodyBuilder& body, Values parameters) {
      return scope.ImportSubgraph(graph, parameters, &body);
    });
  });
}

Outputs ImportScan(ScopedContext& node) {
  const GraphProto graph = Subgraph(node, "body");
  const auto scans = static_cast<size_t>(node.Get<int64_t>("num_scan_inputs"));
  RIDGELINE_REQUIRE(scans >= 1 && scans <= node.input_count(),
                    "num_scan_inputs must be from 1 to {}", node.input_count());
  if (node.opset() < 9) return ImportBatchedScan(node, graph, scans);
  std::vector<Value*> inputs = node.Inputs();
  const size_t states = inputs.size() - scans;
  const Axes axes = ScanAttribute(node, "scan_input_axes", scans);
  const Axes directions = ScanAttribute(node, "scan_input_directions", scans);
  for (size_t i = 0; i < scans; ++i) {
    inputs[states + i] = Directed(node, inputs[states + i], axes[i], directions[i]);
  }
  Outputs outputs = AddScan(node, node, inputs, axes, [&](BodyBuilder& body, Values parameters) {
    return node.scope.ImportSubgraph(graph, parameters, &body);
  });
  const size_t stacks = outputs.size() - states;
  const Axes output_axes = ScanAttribute(node, "scan_output_axes", stacks);
  const Axes output_directions = ScanAttribute(node, "scan_output_directions", stacks);
  for (size_t i = 0; i < stacks; ++i) {
    Value*& output = outputs[states + i];
    output = MoveFirstAxis(node, Directed(node, output, 0, output_directions[i]), output_axes[i]);
  }
  return outputs;
}

Outputs ImportSequenceMap(ScopedContext& node) {
  const GraphProto graph = Subgraph(node, "body");
  const std::vector<Value*> inputs = node.Inputs();
  Value* trips = CountItems(node, inputs[0]);
  for (Value* input : std::span(inputs).subspan(1)) {
    if (IsSequence(input->fact.type)) trips = Longer(node, trips, CountItems(node, input));
  }
  const auto map = [&](BodyBuilder& body, Builder& builder, Value* index) {
    std::vector<Value*> items;
    for (Value* input : inputs) {
      Value* inner = body.Capture(input);
      items.push_back(IsSequence(inner->fact.type) ? ItemAt(builder, inner, index) : inner);
    }
    return node.scope.ImportSubgraph(graph, items, &body);
  };
  // A trial import tells the types of the sequences to fill.
  BodyBuilder trial;
  Builder trial_builder(trial.graph(), {});
  std::vector<Value*> empty;
  for (const Value* item :
       map(trial, trial_builder, trial.AddParameter({DataType::kI64, Dims()}))) {
    empty.push_back(ListItems(node, item->fact.type, {}));
  }
  return AddLoop(node, trips, nullptr, empty, [&](BodyBuilder& body, Value* index, Values filled) {
    Builder builder(body.graph(), OriginOf(node.proto));
    Outputs outputs = map(body, builder, index);
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i] = InsertItem(builder, filled[i], outputs[i], nullptr);
    }
    return Iteration{outputs};
  });
}

constexpr Operator kOperators[] = {
    {"If", Scoped<ImportIf>},
    {"Loop", Scoped<ImportLoop>},
    {"Scan", Scoped<ImportScan>},
    {"SequenceMap", Scoped<ImportSequenceMap>},
};

}  // namespace

std::span<const Operator> ControlFlowOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
