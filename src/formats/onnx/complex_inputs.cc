#include "formats/onnx/complex_inputs.h"

#include <algorithm>

#include "base/type_dispatch.h"
#include "ops/complex_view.h"
#include "ops/rearrange.h"
#include "ops/views.h"

namespace ridgeline::onnx {
namespace {

// These run no kernel.
constexpr std::string_view kViews[] = {"Expand",  "Flatten",   "Identity", "If",    "Loop",
                                       "Reshape", "Shape",     "Size",     "Slice", "Split",
                                       "Squeeze", "Transpose", "Unsqueeze"};
// These run once on the real parts, and once on the imaginary ones.
constexpr std::string_view kMovers[] = {
    "Compress", "Concat", "Gather", "GatherElements", "GatherND", "Pad", "Tile", "Trilu", "Where"};

Value* MoveOnePart(const Operator& entry, NodeContext& node, int64_t part) {
  std::vector<Value*> inputs;
  for (size_t i = 0; i < node.input_count(); ++i) {
    Value*& x = inputs.emplace_back(node.OptionalInput(i));
    if (x == nullptr) continue;
    RIDGELINE_REQUIRE(!IsFloat(x->fact.type), "it mixes complex numbers with {}",
                      NameOf(x->fact.type));
    if (IsComplex(x->fact.type)) x = node.Add(Pick(-1, part), {PartsOf(node, x)});
  }
  NodeContext real = node.With(inputs, node.opset());
  return InsertAxes(node, entry.import(real).front(), {-1});
}

}  // namespace

Outputs ImportMindingComplex(const Operator& entry, NodeContext& node) {
  constexpr bool kHasComplex =
      IsBuilt(BuildPart::kType, "complex64") || IsBuilt(BuildPart::kType, "complex128");
  if (!kHasComplex || !node.HasComplexInput() || entry.type.starts_with("Complex") ||
      entry.type.starts_with("Quaternion") || std::ranges::count(kViews, entry.type) > 0) {
    return entry.import(node);
  }
  if (std::ranges::count(kMovers, entry.type) == 0) {
    ThrowUnsupported(
        "it takes no complex numbers; see ComplexToParts and the other Complex operators of the "
        "domain 'ridgeline'");
  }
  return {node.Add(ComplexView(),
                   {Join(node, {MoveOnePart(entry, node, 0), MoveOnePart(entry, node, 1)}, -1)})};
}

}  // namespace ridgeline::onnx
