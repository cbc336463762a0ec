// Fourier transforms, and the windows and filter bank that go with them.
#include <numbers>

#include "formats/onnx/operators/formula.h"
#include "ops/accumulator.h"
#include "ops/fourier.h"
#include "ops/gather.h"
#include "ops/range.h"
#include "ops/rearrange.h"

namespace ridgeline::onnx {
namespace {

using enum Function;

Term ScalarOf(Builder& builder, Value* value, DataType type = DataType::kI64) {
  return Term{&builder, ReshapeToSizes(builder, value, {})}.As(type);
}

// 0, step, 2 step, ..., short of `limit`.
Term Multiples(Term limit, Term step) {
  Builder* builder = limit.builder;
  return {builder, builder->Add(Range(), {limit.Constant(0).value, limit.value, step.value})};
}

Term CountTo(Term limit) { return Multiples(limit, limit.Constant(1)); }

Term AsColumn(Term list) { return {list.builder, InsertAxes(*list.builder, list.value, {1})}; }

DataType OutputType(const NodeContext& node) {
  return ToDataType(node.Get<int64_t>("output_datatype", 1));
}

Outputs ImportDft(NodeContext& node) {
  Value* axis =
      node.opset() < 20 ? node.Integers({node.Get<int64_t>("axis", 1)}) : node.OptionalInput(2);
  std::vector<Value*> inputs = {node.Input(0), axis != nullptr ? axis : node.Integers({-2})};
  if (Value* length = node.OptionalInput(1)) inputs.push_back(ScalarOf(node, length).value);
  return {node.Add(Fourier(node.Flag("inverse"), node.Flag("onesided")), inputs)};
}

Outputs ImportStft(NodeContext& node) {
  const DataType type = node.Input(0)->fact.type;
  Value* signal = WidenHalf(node, node.Input(0));
  // PyTorch leaves the last axis off a real signal.
  if (signal->fact.shape && signal->fact.rank() == 2) signal = InsertAxes(node, signal, {2});
  RIDGELINE_REQUIRE(!signal->fact.shape || signal->fact.rank() == 3,
                    "the signal must have 3 axes, not {}", signal->fact.ToString());
  const Term step = ScalarOf(node, node.Input(1));
  RIDGELINE_REQUIRE(node.Input(1)->fact.KnownScalar().value_or(1) > 0,
                    "frame_step must be positive");
  Value* window = node.OptionalInput(2);
  Value* given_length = node.OptionalInput(3);
  const Term samples = ScalarOf(node, SizeOfAxis(node, signal, 1));
  const Term length = given_length != nullptr ? ScalarOf(node, given_length)
                      : window != nullptr     ? ScalarOf(node, SizeOfAxis(node, window, 0))
                                              : samples;
  const Term starts = Multiples(Call(kSubtract, samples, length) + 1, step);
  Value* frames = node.Add(Gather(1), {signal, (AsColumn(starts) + CountTo(length)).value});
  if (window != nullptr) {
    window = ReshapeTo(node, WidenHalf(node, window), InsertAxes(node, length.value, {0}));
    frames = Apply(node, kMultiply, {frames, InsertAxes(node, window, {1})});
  }
  const Fourier transform(/*inverse=*/false, node.Flag("onesided", true));
  return {Cast(node, node.Add(transform, {frames, node.Integers({2})}), type)};
}

// a0 - a1 cos(t) + a2 cos(2 t), as t goes once round the circle.
Outputs CosineWindow(NodeContext& node, double a0, double a1, double a2) {
  const Term size = ScalarOf(node, node.Input(0));
  const Term period = (node.Flag("periodic", true) ? size : size + -1).As(DataType::kF64);
  const Term angle = CountTo(size).As(DataType::kF64) * (2 * std::numbers::pi) / period;
  Term window = Call(kCos, angle) * -a1 + a0;
  if (a2 != 0) window = window + Call(kCos, angle * 2) * a2;
  return {window.As(OutputType(node)).value};
}

Outputs ImportHann(NodeContext& node) { return CosineWindow(node, 0.5, 0.5, 0); }

Outputs ImportBlackman(NodeContext& node) { return CosineWindow(node, 0.42, 0.5, 0.08); }

Outputs ImportHamming(NodeContext& node) {
  if (node.opset() < 29) return CosineWindow(node, 25.0 / 46, 21.0 / 46, 0);
  return CosineWindow(node, node.Get("alpha", 0.54F), node.Get("beta", 0.46F), 0);
}

// Triangles whose corners are whole bins, evenly spaced in log(1 + hertz / 700).
Outputs ImportMelWeightMatrix(NodeContext& node) {
  const auto real = [&](size_t input) { return ScalarOf(node, node.Input(input), DataType::kF64); };
  const Term low = Call(kLog1p, real(3) / 700);
  const Term spacing = Call(kSubtract, Call(kLog1p, real(4) / 700), low) / (real(0) + 2);
  const Term bands = CountTo(ScalarOf(node, node.Input(0))).As(DataType::kF64);
  const auto corner = [&](int index) {
    const Term hertz = Call(kExpm1, (bands + index) * spacing + low) * 700;
    return Call(kFloor, hertz * (real(1) + 1) / real(2));
  };
  const Term bins = AsColumn(CountTo(ScalarOf(node, node.Input(1)) / 2 + 1).As(DataType::kF64));
  const Term peak = corner(1);
  const Term foot = Select(bins < peak, corner(0), corner(2));
  const Term slope = Call(kSubtract, bins, foot) / Call(kSubtract, peak, foot);
  const Term inside =
      Call(kLess, Call(kAbs, Call(kSubtract, bins, peak)), Call(kAbs, Call(kSubtract, foot, peak)));
  return {Select(inside, slope, Call(kEqual, bins, peak).As(DataType::kF64))
              .As(OutputType(node))
              .value};
}

constexpr Operator kOperators[] = {
    {"BlackmanWindow", ImportBlackman},         {"DFT", ImportDft},
    {"HammingWindow", ImportHamming},           {"HannWindow", ImportHann},
    {"MelWeightMatrix", ImportMelWeightMatrix}, {"STFT", ImportStft},
};

}  // namespace

std::span<const Operator> SpectralOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
