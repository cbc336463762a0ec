#include "formats/onnx/operators/rotary.h"

#include <limits>

#include "formats/onnx/operators/attention_builder.h"
#include "ops/accumulator.h"
#include "ops/gather.h"
#include "ops/rearrange.h"

namespace ridgeline::onnx {

Rotation::Rotation(Builder& builder, Value* cosines, Value* sines, Value* positions,
                   bool interleaved)
    : builder_(builder), pair_axis_(interleaved ? 4 : 3) {
  const auto angles = [&](Value* table) {
    if (positions != nullptr) table = builder.Add(Gather(0), {table, positions});
    RIDGELINE_REQUIRE(table->fact.rank() == 3, "the angles {} must be [batch, sequence, pairs]",
                      table->fact.ToString());
    return Term{&builder, InsertAxes(builder, WidenHalf(builder, table), {1, pair_axis_})};
  };
  cosines_ = angles(cosines).value;
  // Spelling out each pair lets the rotation run along whole rows.
  if (interleaved) cosines_ = Join(builder, {cosines_, cosines_}, pair_axis_);
  Value* signs = Cast(builder, builder.Integers({-1, 1}), cosines_->fact.type);
  if (!interleaved) signs = InsertAxes(builder, signs, {1});
  signed_sines_ = (angles(sines) * Term{&builder, signs}).value;
}

// With the two elements of a pair on an axis of their own, their partners are a reversed view.
Value* Rotation::Apply(Value* x) const {
  Builder& builder = builder_;
  Value* width = CountOf(builder, signed_sines_, 3, 5);
  Value* front = SliceBetween(builder, x, 3, builder.Integers({0}), width);
  Value* shape =
      Join(builder, {SizesOf(builder, x, 0, 3), SizesOf(builder, signed_sines_, 3, 5)}, 0);
  const Term pairs{&builder, WidenHalf(builder, ReshapeTo(builder, front, shape))};
  const Term partners{&builder, SliceAxis(builder, pairs.value, pair_axis_, -1,
                                          std::numeric_limits<int64_t>::min(), -1)};
  const Term straight = pairs * Term{&builder, cosines_};
  const Term rotated = (straight + partners * Term{&builder, signed_sines_}).As(x->fact.type);
  front = ReshapeTo(builder, rotated.value, SizesOf(builder, front));
  if (front->fact.dims()[3] == x->fact.dims()[3]) return front;
  return Join(builder, {front, SliceBetween(builder, x, 3, width, builder.Integers({kToEnd}))}, 3);
}

namespace {

Value* Rotate(NodeContext& node, Value* cosines, Value* sines, Value* positions) {
  Value* x = node.Input(0);
  const bool merged = x->fact.rank() == 3;
  if (merged && node.Flag("num_heads")) {
    x = SplitHeads(node, x, HeadCount(node, "num_heads"));
  } else if (merged) {
    const Dim size = cosines->fact.rank() > 0 ? cosines->fact.dims().back() * 2 : 0;
    const Dim hidden = x->fact.dims()[2];
    RIDGELINE_REQUIRE(size.known() && hidden.known() && size != 0 && hidden.value() >= size.value(),
                      "input {} needs the attribute num_heads", x->fact.ToString());
    x = SplitHeads(node, x, hidden.value() / size.value());
  }
  RIDGELINE_REQUIRE(x->fact.rank() == 4, "input {} must have 3 or 4 axes", x->fact.ToString());
  const Rotation rotation(node, cosines, sines, positions, node.Flag("interleaved"));
  const auto declared = node.Get<int64_t>("rotary_embedding_dim", 0);
  const Dim width = declared != 0 ? declared : x->fact.dims()[3];
  RIDGELINE_REQUIRE(!Conflict(width, cosines->fact.dims().back() * 2),
                    "the cosines {} do not rotate {} elements", cosines->fact.ToString(),
                    width.ToString());
  x = rotation.Apply(x);
  return merged ? MergeHeads(node, x) : x;
}

Outputs ImportRotaryEmbedding(NodeContext& node) {
  return {Rotate(node, node.Input(1), node.Input(2), node.OptionalInput(3))};
}

// A lone position is that of the first token.
Outputs ImportMicrosoftRotaryEmbedding(NodeContext& node) {
  RefuseFlags(node, {"is_packed_batching"});
  if (node.Get("scale", 1.0F) != 1) ThrowUnsupported("the attribute scale is not supported");
  Value* positions = node.Input(1);
  if (positions->fact.rank() < 2) {
    const Term first{&node, ReshapeToSizes(node, positions, {1, 1})};
    positions = (first + PositionsAlong(node, node.Input(0), -2)).value;
  }
  return {Rotate(node, node.Input(2), node.Input(3), positions)};
}

constexpr Operator kOperators[] = {
    {"RotaryEmbedding", ImportRotaryEmbedding},
    {"RotaryEmbedding", ImportMicrosoftRotaryEmbedding, "com.microsoft"},
};

}  // namespace

std::span<const Operator> RotaryOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
