// Operators that take the state that a decoder keeps between calls, and return the next.
#include <cmath>
#include <string>

#include "formats/onnx/operators/attention_builder.h"
#include "ops/accumulator.h"
#include "ops/attention.h"
#include "ops/cache_write.h"
#include "ops/conv.h"
#include "ops/indexing.h"
#include "ops/linear_attention.h"
#include "ops/rearrange.h"

namespace ridgeline::onnx {
namespace {

using enum Function;

Outputs ImportTensorScatter(NodeContext& node) {
  Value* cache = node.Input(0);
  Value* update = node.Input(1);
  const int64_t axis = NormalizeAxis(node.Get<int64_t>("axis", -2), cache->fact.rank());
  RIDGELINE_REQUIRE(axis > 0, "axis cannot be the batch axis");
  const auto mode = node.Get<std::string>("mode", "linear");
  RIDGELINE_REQUIRE(mode == "linear" || mode == "circular",
                    "mode must be 'linear' or 'circular', not '{}'", mode);
  Value* starts = node.OptionalInput(2);
  const Term first{&node, InsertAxes(node, starts ? starts : node.Integers({0}), {1})};
  Term positions = first + PositionsAlong(node, update, axis);
  if (mode == "circular") {
    positions = Call(kFloorMod, positions, Term{&node, SizeOfAxis(node, cache, axis)});
  }
  Value* shape = Join(node, {SizeOfAxis(node, cache, 0), node.Integers({1})}, 0);
  return {node.Add(CacheWrite(axis),
                   {cache, update, ExpandTo(node, positions.value, shape), node.Integers({0})})};
}

Outputs ImportCausalConvWithState(NodeContext& node) {
  Value* x = node.Input(0);
  const Fact& weights = node.Input(1)->fact;
  RIDGELINE_REQUIRE(weights.rank() == 3, "weights {} must have 3 axes", weights.ToString());
  const Dim channels = weights.dims()[0];
  const Dim taps = weights.dims()[2];
  if (!channels.known() || !taps.known()) {
    ThrowUnsupported("weights {} need fixed sizes", weights.ToString());
  }
  // The padding in front keeps the window inside an input that has no new samples.
  const Window window{{taps.value()}, {1}, {node.Get<int64_t>("dilation", 1)}, {1}, {0}};
  window.Validate();
  Value* history = node.Integers({(taps.value() - 1) * window.dilations[0]});
  Value* shape = Join(node, {SizesOf(node, x, 0, 2), history}, 0);
  Value* past = node.OptionalInput(3);
  past = past ? ReshapeTo(node, past, shape) : ExpandTo(node, node.Scalar(x->fact.type, 0), shape);
  Value* all = Join(node, {past, x}, 2);
  Value* y = node.Add(Conv(window, channels.value()),
                      {WidenHalf(node, all), WidenHalf(node, node.Input(1))});
  if (Value* bias = node.OptionalInput(2)) {
    y = Apply(node, kAdd, {y, ReshapeToSizes(node, WidenHalf(node, bias), {channels.value(), 1})});
  }
  const auto activation = node.Get<std::string>("activation", "none");
  if (activation != "none") {
    RIDGELINE_REQUIRE(activation == "silu" || activation == "swish",
                      "activation must be 'none', 'silu' or 'swish', not '{}'", activation);
    y = Apply(node, kSilu, {y});
  }
  return {SliceAxis(node, Cast(node, y, x->fact.type), 2, 1, kToEnd),
          SliceBetween(node, all, 2, SizeOfAxis(node, x, 2), node.Integers({kToEnd}))};
}

// Input `index` as float32 [batch, heads, sequence, size], with each head `repeats` times.
Value* HeadsOf(NodeContext& node, size_t index, int64_t heads, int64_t repeats = 1) {
  Value* x = SplitHeads(node, Cast(node, node.Input(index), DataType::kF32), heads);
  return RepeatHeads(node, x, repeats);
}

// Throws unless the node has the input exactly if its rule uses it.
bool Uses(const NodeContext& node, size_t index, std::string_view name, std::string_view part) {
  const auto rule = node.Get<std::string>("update_rule", "gated_delta");
  RIDGELINE_REQUIRE(rule == "linear" || rule == "gated" || rule == "delta" || rule == "gated_delta",
                    "update_rule cannot be '{}'", rule);
  const bool used = rule.find(part) != std::string::npos;
  RIDGELINE_REQUIRE(used == (node.OptionalInput(index) != nullptr),
                    "update_rule '{}' {} the input {}", rule, used ? "needs" : "forbids", name);
  return used;
}

Outputs ImportLinearAttention(NodeContext& node) {
  const int64_t key_heads = HeadCount(node, "kv_num_heads");
  const int64_t heads = node.Flag("v_num_heads") ? HeadCount(node, "v_num_heads") : key_heads;
  RIDGELINE_REQUIRE(heads % key_heads == 0, "v_num_heads must be a multiple of kv_num_heads");
  Value* q = HeadsOf(node, 0, HeadCount(node, "q_num_heads"), heads / key_heads);
  Value* k = HeadsOf(node, 1, key_heads, heads / key_heads);
  Value* v = HeadsOf(node, 2, heads);
  Value* one = node.Scalar(DataType::kF32, 1);
  Value* decay =
      Uses(node, 4, "decay", "gated") ? Apply(node, kExp, {HeadsOf(node, 4, heads)}) : one;
  const bool corrects = Uses(node, 5, "beta", "delta");
  Value* beta = corrects ? SwapAxes(node, Cast(node, node.Input(5), DataType::kF32), 1, 2) : one;
  Value* past = node.OptionalInput(3);
  const DataType type = node.Input(0)->fact.type;
  const DataType state_type = past ? past->fact.type : type;
  Value* shape =
      Join(node, {SizesOf(node, k, 0, 2), SizeOfAxis(node, k, 3), SizeOfAxis(node, v, 3)}, 0);
  past = past ? Cast(node, past, DataType::kF32)
              : ExpandTo(node, node.Scalar(DataType::kF32, 0), shape);
  Outputs outputs = node.AddNode(std::make_shared<LinearAttention>(corrects, node.WantsOutput(2)),
                                 {q, k, v, ExpandTo(node, decay, SizesOf(node, k)),
                                  ExpandTo(node, beta, SizesOf(node, k, 0, 3)), past});
  const float scale = node.Get("scale", 0.0F);
  const Term y{&node, MergeHeads(node, outputs[0])};
  const Term size = Term{&node, SizeOfAxis(node, k, 3)}.As(DataType::kF32);
  outputs[0] = (scale != 0 ? y * scale : y / Call(kSqrt, size)).As(type).value;
  for (Value*& state : std::span(outputs).subspan(1)) state = Cast(node, state, state_type);
  return outputs;
}

constexpr Operator kOperators[] = {
    {"CausalConvWithState", ImportCausalConvWithState},
    {"LinearAttention", ImportLinearAttention},
    {"TensorScatter", ImportTensorScatter},
};

}  // namespace

std::span<const Operator> StatefulOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
