// Operators that read or write the places that indices name.
#include "base/type_dispatch.h"
#include "formats/onnx/node_context.h"
#include "ops/accumulator.h"
#include "ops/cumulative.h"
#include "ops/elementwise.h"
#include "ops/gather.h"
#include "ops/gather_at.h"
#include "ops/log_cumulative.h"
#include "ops/nonzero.h"
#include "ops/parameters.h"
#include "ops/range.h"
#include "ops/rearrange.h"
#include "ops/reverse_sequence.h"
#include "ops/scatter.h"
#include "ops/views.h"

namespace ridgeline::onnx {
namespace {

// Core ops take int64 indices; ONNX also allows int32. Other types are left for the op to refuse.
Value* Widen(Builder& builder, Value* indices) {
  if (indices == nullptr || indices->fact.type != DataType::kI32) return indices;
  return Cast(builder, indices, DataType::kI64);
}

Outputs ImportSlice(NodeContext& node) {
  const auto list = [&](std::string_view name, size_t index) {
    return node.opset() < 10 ? node.IntegerList(name, 10, index)
                             : Widen(node, node.OptionalInput(index));
  };
  Value* starts = list("starts", 1);
  Value* ends = list("ends", 2);
  Value* axes = list("axes", 3);
  Value* steps = list("steps", 4);
  RIDGELINE_REQUIRE(starts != nullptr && ends != nullptr, "the starts or the ends are missing");
  if (const std::optional<size_t> count = ListLength(starts->fact, "the starts")) {
    if (axes == nullptr) axes = node.Integers(RowMajorOrder(*count));
    if (steps == nullptr) steps = node.Integers(Shape(*count, 1));
  } else {
    Value* length = SizesOf(node, starts);
    Value* one = node.Scalar(DataType::kI64, 1);
    if (axes == nullptr) axes = node.Add(Range(), {node.Scalar(DataType::kI64, 0), length, one});
    if (steps == nullptr) steps = ExpandTo(node, one, length);
  }
  return {node.Add(Slice(), {node.Input(0), starts, ends, axes, steps})};
}

Outputs ImportGather(NodeContext& node) {
  const auto axis = node.Get<int64_t>("axis", 0);
  Value* indices = Widen(node, node.Input(1));
  const Fact& fact = indices->fact;
  const auto known = fact.type == DataType::kI64 ? fact.KnownIntegers() : std::nullopt;
  if (known && fact.rank() == 0) return {node.Add(Pick(axis, known->front()), {node.Input(0)})};
  return {node.Add(Gather(axis), {node.Input(0), indices})};
}

using Kind = Addressing::Kind;

Addressing AddressingOf(const NodeContext& node, Kind kind) {
  return {kind, node.Get<int64_t>(kind == Kind::kElements ? "axis" : "batch_dims", 0)};
}

template <Kind kKind>
Outputs ImportGatherAt(NodeContext& node) {
  const Addressing addressing = AddressingOf(node, kKind);
  return {node.Add(GatherAt(addressing), {node.Input(0), Widen(node, node.Input(1))})};
}

std::optional<Function> ReductionOf(std::string_view name, DataType type) {
  const bool logical = type == DataType::kBool;
  if (name == "none") return std::nullopt;
  if (name == "add") return logical ? Function::kOr : Function::kAdd;
  if (name == "mul") return logical ? Function::kAnd : Function::kMultiply;
  if (name == "max") return logical ? Function::kOr : Function::kMax;
  if (name == "min") return logical ? Function::kAnd : Function::kMin;
  ThrowInvalid("reduction '{}' is not one of none, add, mul, max, min and mean", name);
}

// Each element's mean with its updates, in 64 bits. Integers round down; their quotients and
// remainders are summed apart, since the plain sum may overflow.
Value* ScatterMean(Builder& builder, Addressing addressing, Value* x, Value* indices,
                   Value* updates) {
  const DataType type = x->fact.type;
  RIDGELINE_REQUIRE(type != DataType::kBool, "reduction 'mean' does not take bool");
  RequireType(updates->fact, type, "the updates");
  const DataType integer = type == DataType::kU64 ? type : DataType::kI64;
  const DataType wide = IsFloat(type) ? DataType::kF64 : integer;
  x = Cast(builder, x, wide);
  updates = Cast(builder, updates, wide);
  const auto sum = [&](Value* base, Value* terms) {
    return builder.Add(Scatter(addressing, Function::kAdd), {base, indices, terms});
  };
  const auto apply = [&](Function function, Value* a, Value* b) {
    return Apply(builder, function, {a, b});
  };
  Value* one = builder.Scalar(wide, 1);
  Value* counts = sum(ExpandTo(builder, one, SizesOf(builder, x)),
                      ExpandTo(builder, one, SizesOf(builder, updates)));
  if (IsFloat(type)) return Cast(builder, apply(Function::kDivide, sum(x, updates), counts), type);

  Value* update_counts = builder.Add(GatherAt(addressing), {counts, indices});
  const auto sum_of = [&](Function part) {
    return sum(apply(part, x, counts), apply(part, updates, update_counts));
  };
  Value* rest = sum_of(Function::kTruncateMod);
  rest = apply(Function::kSubtract, rest, apply(Function::kFloorMod, rest, counts));
  Value* carry = apply(Function::kDivide, rest, counts);
  return Cast(builder, apply(Function::kAdd, sum_of(Function::kDivide), carry), type);
}

template <Kind kKind>
Outputs ImportScatter(NodeContext& node) {
  const Addressing addressing = AddressingOf(node, kKind);
  Value* x = node.Input(0);
  Value* indices = Widen(node, node.Input(1));
  Value* updates = node.Input(2);
  const auto reduction = node.Get<std::string>("reduction", "none");
  if (reduction == "mean") return {ScatterMean(node, addressing, x, indices, updates)};
  return {
      node.Add(Scatter(addressing, ReductionOf(reduction, x->fact.type)), {x, indices, updates})};
}

Outputs ImportNonZero(NodeContext& node) {
  return {node.Add(NonZero(), {Cast(node, node.Input(0), DataType::kBool)})};
}

Outputs ImportCompress(NodeContext& node) {
  const std::optional<int64_t> axis = node.Find<int64_t>("axis");
  Value* x = axis ? node.Input(0) : ReshapeToSizes(node, node.Input(0), {-1});
  Value* indices = RemoveAxes(node, node.Add(NonZero(), {node.Input(1)}), {0});
  return {node.Add(Gather(axis.value_or(0)), {x, indices})};
}

template <Function kFunction>
Outputs ImportCumulative(NodeContext& node) {
  const DataType type = node.Input(0)->fact.type;
  // A running sum in 16 bits would soon stop growing.
  Value* x = WidenHalf(node, node.Input(0));
  Value* result = node.Add(Cumulative(kFunction, node.Flag("exclusive"), node.Flag("reverse")),
                           {x, Widen(node, node.Input(1))});
  return {Cast(node, result, type)};
}

Outputs ImportLogCumSumExp(NodeContext& node) {
  return {node.Add(LogCumulative(node.Get<int64_t>("axis", 0)), {node.Input(0)})};
}

Outputs ImportReverseSequence(NodeContext& node) {
  const auto batch_axis = node.Get<int64_t>("batch_axis", 1);
  const auto time_axis = node.Get<int64_t>("time_axis", 0);
  RIDGELINE_REQUIRE((time_axis == 0 || time_axis == 1) && batch_axis == 1 - time_axis,
                    "batch_axis and time_axis must be 0 and 1 in either order, not {} and {}",
                    batch_axis, time_axis);
  return {node.Add(ReverseSequence(time_axis == 0), {node.Input(0), node.Input(1)})};
}

constexpr Operator kOperators[] = {
    {"Compress", ImportCompress},
    {"CumProd", ImportCumulative<Function::kMultiply>},
    {"CumSum", ImportCumulative<Function::kAdd>},
    {"Gather", ImportGather},
    {"GatherElements", ImportGatherAt<Kind::kElements>},
    {"GatherND", ImportGatherAt<Kind::kTuples>},
    {"LogCumSumExp", ImportLogCumSumExp},
    {"NonZero", ImportNonZero},
    {"ReverseSequence", ImportReverseSequence},
    {"Scatter", ImportScatter<Kind::kElements>},
    {"ScatterElements", ImportScatter<Kind::kElements>},
    {"ScatterND", ImportScatter<Kind::kTuples>},
    {"Slice", ImportSlice},
};

}  // namespace

std::span<const Operator> IndexingOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
