// The attention operators of the default domain and of com.microsoft.
#include <cmath>
#include <string>
#include <vector>

#include "formats/onnx/operators/attention_builder.h"
#include "formats/onnx/operators/normalize.h"
#include "formats/onnx/operators/rotary.h"
#include "ops/cache_write.h"
#include "ops/matmul.h"
#include "ops/pad.h"
#include "ops/rearrange.h"

namespace ridgeline::onnx {
namespace {

using enum Function;
using Stage = AttentionBuilder::Stage;

struct Heads {
  Value* q;
  Value* k;
  Value* v;
};

// Puts the past, if there is one, before the keys and values. Returns its length.
Term PrependPast(Builder& builder, Value* past_k, Value* past_v, Heads& heads) {
  RIDGELINE_REQUIRE((past_k == nullptr) == (past_v == nullptr),
                    "past keys and past values must be given together");
  if (past_k == nullptr) return {&builder, builder.Integers({0})};
  heads.k = Join(builder, {past_k, heads.k}, 2);
  heads.v = Join(builder, {past_v, heads.v}, 2);
  return {&builder, SizeOfAxis(builder, past_k, 2)};
}

// Fills the end of an axis that is shorter than `length`.
Value* Lengthen(Builder& builder, Value* x, int64_t axis, Value* length, double fill) {
  Value* zero = builder.Integers({0});
  Value* gap = Apply(builder, kSubtract, {length, SizeOfAxis(builder, x, axis)});
  Value* pads = Join(builder, {zero, Apply(builder, kMax, {gap, zero})}, 0);
  if (pads->fact.KnownIntegers() == std::vector<int64_t>{0, 0}) return x;
  return builder.Add(Pad(Pad::Mode::kConstant),
                     {x, pads, builder.Scalar(x->fact.type, fill), builder.Integers({axis})});
}

void ApplyMask(NodeContext& node, Value* mask, Value* keys, AttentionBuilder& attention) {
  const bool is_bool = mask->fact.type == DataType::kBool;
  if (!is_bool) mask = Cast(node, mask, WorkingType(mask->fact.type));
  if (mask->fact.rank() > 0) {
    mask = Lengthen(node, mask, -1, SizeOfAxis(node, keys, 2), is_bool ? 0 : -HUGE_VAL);
  }
  is_bool ? attention.Allow({&node, mask}) : attention.AddBias(mask);
}

int64_t WindowSize(const NodeContext& node, std::string_view name) {
  const auto size = node.Get<int64_t>(name, -1);
  RIDGELINE_REQUIRE(size >= -1, "{} cannot be {}", name, size);
  return size;
}

Outputs ImportAttention(NodeContext& node) {
  Heads heads{node.Input(0), node.Input(1), node.Input(2)};
  const bool merged = heads.q->fact.rank() == 3;
  if (merged) {
    const int64_t groups = HeadCount(node, "kv_num_heads");
    heads = {SplitHeads(node, heads.q, HeadCount(node, "q_num_heads")),
             SplitHeads(node, heads.k, groups), SplitHeads(node, heads.v, groups)};
  }
  Term offset = PrependPast(node, node.OptionalInput(4), node.OptionalInput(5), heads);
  const bool in_double = ToDataType(node.Get<int64_t>("softmax_precision", 1)) == DataType::kF64;
  AttentionBuilder attention(node, heads.q, heads.k, heads.v,
                             {node.Find<float>("scale"), node.Get("softcap", 0.0F), in_double});
  if (Value* mask = node.OptionalInput(3)) ApplyMask(node, mask, heads.k, attention);
  if (Value* lengths = node.OptionalInput(6)) {
    RIDGELINE_REQUIRE(!node.OptionalInput(4), "nonpad_kv_seqlen cannot go with a past");
    const Term length = PerBatch(node, lengths);
    attention.Allow(attention.KeyPositions() < length);
    offset = Call(kSubtract, length, Term{&node, SizeOfAxis(node, heads.q, 2)});
  }
  const int64_t after = WindowSize(node, "right_window_size");
  attention.AllowWindow(offset, WindowSize(node, "left_window_size"),
                        node.Flag("is_causal") ? 0 : after);
  const auto mode = node.Get<int64_t>("qk_matmul_output_mode", 0);
  RIDGELINE_REQUIRE(mode >= 0 && mode <= 3, "qk_matmul_output_mode cannot be {}", mode);
  Value* y = attention.Result();
  return {merged ? MergeHeads(node, y) : y, heads.k, heads.v,
          node.WantsOutput(3) ? attention.Scores(static_cast<Stage>(mode)) : nullptr};
}

// In com.microsoft, a scale of 0 asks for the default.
AttentionBuilder MicrosoftAttention(NodeContext& node, const Heads& heads) {
  const float scale = node.Get("scale", 0.0F);
  return {node,
          heads.q,
          heads.k,
          heads.v,
          {scale != 0 ? std::optional(scale) : std::nullopt, node.Get("softcap", 0.0F)}};
}

// A list holds where each batch entry's keys end and then, optionally, where they start.
Term UnpaddedKeys(NodeContext& node, Value* mask, Value* q, Term keys) {
  const size_t rank = mask->fact.rank();
  if (rank == 2) return Term{&node, InsertAxes(node, mask, {1, 2})} > 0;
  if (rank == 3) return Term{&node, InsertAxes(node, mask, {1})} > 0;
  if (rank != 1) ThrowUnsupported("a padding mask of {} axes is not supported", rank);
  Value* lists =
      ReshapeTo(node, mask, Join(node, {node.Integers({-1}), SizeOfAxis(node, q, 0)}, 0));
  const Term has_starts = Term{&node, SizeOfAxis(node, lists, 0)} + -1;
  lists = ExpandTo(node, lists, node.Integers({2, 1}));
  const Term start = PerBatch(node, SliceAxis(node, lists, 0, 1, 2)) * has_starts;
  const Term before_end = keys < PerBatch(node, SliceAxis(node, lists, 0, 0, 1));
  return Call(kAnd, before_end, Call(kLessEqual, start, keys));
}

AttentionBuilder PaddedAttention(NodeContext& node, const Heads& heads, Term past_length,
                                 Value* mask, Value* bias) {
  AttentionBuilder attention = MicrosoftAttention(node, heads);
  if (mask != nullptr) {
    attention.Allow(UnpaddedKeys(node, mask, heads.q, attention.KeyPositions()),
                    node.Get("mask_filter_value", -10000.0F));
  }
  if (node.Flag("unidirectional")) attention.AllowWindow(past_length, -1, 0);
  if (bias != nullptr) attention.AddBias(bias);
  return attention;
}

// From [batch, sequence, (query_heads + 2 * key_heads) * size].
Heads Unpack(Builder& builder, Value* packed, int64_t query_heads, int64_t key_heads) {
  Value* all = SplitHeads(builder, packed, query_heads + 2 * key_heads);
  return {SliceAxis(builder, all, 1, 0, query_heads),
          SliceAxis(builder, all, 1, query_heads, query_heads + key_heads),
          SliceAxis(builder, all, 1, query_heads + key_heads, kToEnd)};
}

Heads Project(NodeContext& node) {
  const int64_t count = HeadCount(node, "num_heads");
  Value* packed = node.Add(MatMul(), {node.Input(0), node.Input(1)});
  if (Value* bias = node.OptionalInput(2)) packed = Apply(node, kAdd, {packed, bias});
  const auto sizes = node.Find<std::vector<int64_t>>("qkv_hidden_sizes");
  if (!sizes) return Unpack(node, packed, count, count);
  RIDGELINE_REQUIRE(sizes->size() == 3 && (*sizes)[0] == (*sizes)[1] && (*sizes)[0] > 0,
                    "qkv_hidden_sizes must be three positive sizes, the first two equal");
  const auto part = [&](int64_t begin, int64_t end) {
    return SplitHeads(node, SliceAxis(node, packed, 2, begin, end), count);
  };
  const int64_t values_start = (Dim(sizes->front()) * 2).value();
  return {part(0, sizes->front()), part(sizes->front(), values_start), part(values_start, kToEnd)};
}

Outputs ImportProjectingAttention(NodeContext& node) {
  RefuseFlags(node, {"do_rotary", "past_present_share_buffer"});
  RefuseInputs(node, {{6, "past_sequence_length"}});
  Heads heads = Project(node);
  Value* past = node.OptionalInput(4);
  const auto half = [&](int64_t index) {
    return past ? RemoveAxes(node, SliceAxis(node, past, 0, index, index + 1), {0}) : nullptr;
  };
  const Term past_length = PrependPast(node, half(0), half(1), heads);
  const AttentionBuilder attention =
      PaddedAttention(node, heads, past_length, node.OptionalInput(3), node.OptionalInput(5));
  Value* y = MergeHeads(node, attention.Result());
  if (!node.WantsOutput(1)) return {y};
  return {y, Join(node, {InsertAxes(node, heads.k, {0}), InsertAxes(node, heads.v, {0})}, 0)};
}

Outputs ImportMultiHeadAttention(NodeContext& node) {
  RefuseInputs(node, {{8, "past_sequence_length"}, {9, "cache_indirection"}});
  if (!node.OptionalInput(2)) ThrowUnsupported("packed keys and values are not supported");
  const int64_t count = HeadCount(node, "num_heads");
  Value* bias = node.OptionalInput(3);
  const auto part = [&](size_t index) {
    Value* x = node.Input(index);
    // Keys and values that come as heads have had their bias.
    if (index > 0 && x->fact.rank() == 4) return x;
    if (bias != nullptr) {
      const Term begin = Term{&node, SizeOfAxis(node, node.Input(0), 2)} * static_cast<int>(index);
      const Term end = begin + Term{&node, SizeOfAxis(node, x, 2)};
      x = Apply(node, kAdd, {x, SliceBetween(node, bias, 0, begin.value, end.value)});
    }
    return SplitHeads(node, x, count);
  };
  Heads heads{part(0), part(1), part(2)};
  const Term past_length = PrependPast(node, node.OptionalInput(6), node.OptionalInput(7), heads);
  const AttentionBuilder attention =
      PaddedAttention(node, heads, past_length, node.OptionalInput(4), node.OptionalInput(5));
  return {MergeHeads(node, attention.Result()), heads.k, heads.v,
          node.WantsOutput(3) ? attention.Scores(Stage::kMasked) : nullptr};
}

void RefuseGroupQueryOptions(const NodeContext& node) {
  RefuseFlags(node, {"sliding_window_cache"});
  RefuseInputs(node, {{11, "head_sink"}, {12, "k_scale"}, {13, "v_scale"}, {16, "query_seqlens"}});
  if (node.Get<int64_t>("smooth_softmax", -1) == 1) RefuseFlags(node, {"smooth_softmax"});
  if (node.WantsOutput(3)) ThrowUnsupported("the output output_qk is not supported");
  for (const std::string_view name : {"k_quant_type", "v_quant_type"}) {
    if (node.Get<std::string>(name, "NONE") != "NONE") {
      ThrowUnsupported("the attribute {} is not supported", name);
    }
  }
}

// The new tokens' heads, normalised and rotated. `positions` is [batch, sequence].
Heads GroupQueryHeads(NodeContext& node, Value* positions) {
  const int64_t count = HeadCount(node, "num_heads");
  const int64_t groups = HeadCount(node, "kv_num_heads");
  Heads heads = !node.OptionalInput(1) ? Unpack(node, node.Input(0), count, groups)
                                       : Heads{SplitHeads(node, node.Input(0), count),
                                               SplitHeads(node, node.Input(1), groups),
                                               SplitHeads(node, node.Input(2), groups)};
  if (node.OptionalInput(14) || node.OptionalInput(15)) {
    const float epsilon = node.Get("qk_norm_epsilon", 1e-6F);
    heads.q = Normalize(node, Norm(1, node.Get("q_norm_epsilon", epsilon), false), heads.q,
                        node.Input(14));
    heads.k = Normalize(node, Norm(1, node.Get("k_norm_epsilon", epsilon), false), heads.k,
                        node.Input(15));
  }
  if (!node.Flag("do_rotary")) return heads;
  if (Value* given = node.OptionalInput(9)) positions = given;
  const Rotation rotation(node, node.Input(7), node.Input(8), positions,
                          node.Flag("rotary_interleaved"));
  return {rotation.Apply(heads.q), rotation.Apply(heads.k), heads.v};
}

// The reshape changes nothing, but shows that every layer has the same sizes and can share a mask.
Value* FilledPart(Builder& builder, Value* cache, Value* added, Value* length) {
  Value* shape =
      Join(builder, {SizesOf(builder, added, 0, 2), length, SizeOfAxis(builder, added, 3)}, 0);
  return ReshapeTo(builder, SliceBetween(builder, cache, 2, builder.Integers({0}), length), shape);
}

// The new tokens of each batch entry end at its own length, except in a first prompt, which starts
// at 0 and is padded on the right. The cache grows to the total length if it is shorter.
Outputs ImportGroupQueryAttention(NodeContext& node) {
  RefuseGroupQueryOptions(node);
  Value* total = Cast(node, ReshapeToSizes(node, node.Input(6), {1}), DataType::kI64);
  const Term lengths = PerBatch(node, node.Input(5)) + 1;
  const Term added{&node, SizeOfAxis(node, node.Input(0), 1)};
  const Term starts = Call(kMax, Call(kSubtract, lengths, added), lengths.Constant(0));
  Value* positions =
      RemoveAxes(node, (starts + PositionsAlong(node, node.Input(0), 1)).value, {1, 2});
  Heads heads = GroupQueryHeads(node, positions);
  Outputs outputs = {nullptr, heads.k, heads.v};
  if (node.OptionalInput(3) || node.OptionalInput(4)) {
    outputs[1] = node.Add(CacheWrite(2), {node.Input(3), heads.k, positions, total});
    outputs[2] = node.Add(CacheWrite(2), {node.Input(4), heads.v, positions, total});
    heads.k = FilledPart(node, outputs[1], heads.k, total);
    heads.v = FilledPart(node, outputs[2], heads.v, total);
  }
  AttentionBuilder attention = MicrosoftAttention(node, heads);
  attention.Allow(attention.KeyPositions() < lengths);
  const int64_t window = WindowSize(node, "local_window_size");
  RIDGELINE_REQUIRE(window != 0, "local_window_size cannot be 0");
  attention.AllowWindow(starts, window - 1, node.Flag("causal", true) ? 0 : -1);
  if (Value* bias = node.OptionalInput(10)) attention.AddBias(bias);
  outputs[0] = MergeHeads(node, attention.Result());
  return outputs;
}

constexpr Operator kOperators[] = {
    {"Attention", ImportAttention},
    {"Attention", ImportProjectingAttention, "com.microsoft"},
    {"GroupQueryAttention", ImportGroupQueryAttention, "com.microsoft"},
    {"MultiHeadAttention", ImportMultiHeadAttention, "com.microsoft"},
};

}  // namespace

std::span<const Operator> AttentionOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
