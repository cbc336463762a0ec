#include "ops/evaluate.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/check.h"
#include "base/type_dispatch.h"
#include "ops/block_function.h"

namespace ridgeline {
namespace {

bool IsHalf(const Tensor& tensor) { return HalfTypes::Contains(tensor.type()); }

void CastTensor(const Tensor& from, const Tensor& to) {
  CastElements(from.raw_data(), from.type(), to.raw_data(), to.type(), from.size());
}

Shape ShapeOfResult(const Op& op, const Fact& fact) {
  std::optional<Shape> shape = fact.KnownShape();
  if (!shape) ThrowUnsupported("the shape of a result of {} cannot be worked out", op.Name());
  return *std::move(shape);
}

std::vector<Tensor> DenseInputs(const Op& op, std::span<const Tensor> inputs) {
  std::vector<Tensor> dense(inputs.begin(), inputs.end());
  for (size_t i = 0; i < dense.size(); ++i) {
    if (op.Use(i) != InputUse::kShapeOnly) dense[i] = dense[i].Contiguous();
  }
  return dense;
}

Tensor EvaluateView(const ViewOp& op, Tensor source, Facts facts, const Fact& result) {
  const Shape shape = ShapeOfResult(op, result);
  std::optional<View> view = op.MakeView(source.layout(), facts, shape);
  if (!view) {
    source = source.Copy();
    view = op.MakeView(source.layout(), facts, shape);
  }
  return {{result.type, shape, view.value().strides},
          source.raw_data() + view.value().offset * static_cast<int64_t>(SizeOf(result.type)),
          source.owner(),
          source.memory()};
}

}  // namespace

std::vector<Tensor> Evaluate(const Op& op, std::span<const Tensor> inputs) {
  std::vector<Fact> facts(inputs.size());
  std::vector<const Fact*> pointers(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    facts[i] =
        op.Use(i) == InputUse::kShapeOnly ? Fact::Of(inputs[i].layout()) : Fact::Of(inputs[i]);
    pointers[i] = &facts[i];
  }
  const std::vector<Fact> results = op.Infer(pointers);

  if (const auto* dynamic = op.As<DynamicOp>()) return dynamic->Run(DenseInputs(op, inputs));
  if (const auto* view = op.As<ViewOp>()) {
    return {EvaluateView(*view, inputs[0], pointers, results[0])};
  }
  const auto* plain = op.As<PlainOp>();
  if (plain == nullptr) ThrowUnsupported("{} has no plain kernel", op.Name());
  std::vector<Tensor> outputs;
  outputs.reserve(results.size());
  for (const Fact& result : results) outputs.emplace_back(result.type, ShapeOfResult(op, result));
  if (std::ranges::any_of(outputs, [](const Tensor& output) { return output.size() > 0; })) {
    Evaluate(*plain, DenseInputs(op, inputs), outputs);
  }
  return outputs;
}

void Evaluate(const PlainOp& op, std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
  if (op.TakesHalves() ||
      (std::ranges::none_of(inputs, IsHalf) && std::ranges::none_of(outputs, IsHalf))) {
    op.Compute(inputs, outputs);
    return;
  }
  std::vector<Tensor> wide_inputs(inputs.begin(), inputs.end());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!IsHalf(inputs[i]) || op.Use(i) == InputUse::kShapeOnly) continue;
    wide_inputs[i] = Tensor(DataType::kF32, inputs[i].shape());
    CastTensor(inputs[i], wide_inputs[i]);
  }
  std::vector<Tensor> wide_outputs(outputs.begin(), outputs.end());
  for (Tensor& output : wide_outputs) {
    if (IsHalf(output)) output = Tensor(DataType::kF32, output.shape());
  }
  op.Compute(wide_inputs, wide_outputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (IsHalf(outputs[i])) CastTensor(wide_outputs[i], outputs[i]);
  }
}

}  // namespace ridgeline
