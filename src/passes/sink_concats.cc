// f(concat(a, b), operands...) becomes concat(f(a, slices...), f(b, slices...)), where each part
// comes from a convolution, so that f can be its tail.
#include <algorithm>
#include <utility>
#include <vector>

#include "ops/concat.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/rearrange.h"
#include "passes/passes.h"
#include "passes/patterns.h"

namespace ridgeline {
namespace {

// These keep the pass linear.
constexpr size_t kMostParts = 16;
constexpr int kLongestTail = 8;

bool EndsConv(const Value* value) {
  for (int steps = 0; steps < kLongestTail && value->uses == 1; ++steps) {
    if (value->MadeBy<Elementwise>() == nullptr) return value->MadeBy<Conv>() != nullptr;
    if (!HaveSameShape(value, InputOf(value))) return false;
    value = InputOf(value);
  }
  return false;
}

bool JoinsChannelsOfConvs(const Value* value) {
  const auto* concat = value->MadeBy<Concat>();
  if (concat == nullptr || value->uses != 1 || !value->fact.shape ||
      NormalizeAxis(concat->axis, value->fact.rank()) != 1) {
    return false;
  }
  const std::vector<Value*>& parts = value->producer->inputs;
  return parts.size() <= kMostParts && value->fact.dims()[1].known() &&
         std::ranges::all_of(parts, EndsConv);
}

Value* Sink(Value* value, Builder& builder) {
  if (value->MadeBy<Elementwise>() == nullptr) return nullptr;
  const std::vector<Value*>& inputs = value->producer->inputs;
  const auto joined = std::ranges::find_if(inputs, JoinsChannelsOfConvs);
  if (joined == inputs.end() || !HaveSameShape(*joined, value) ||
      value->fact.type != (*joined)->fact.type) {
    return nullptr;
  }
  // The channels' axis, counted from the end as broadcasting does.
  const int64_t axis = 1 - std::ssize(value->fact.dims());
  const auto channels_of = [&](const Value* input) {
    return std::ssize(input->fact.dims()) >= -axis ? input->fact.dims().end()[axis] : Dim(1);
  };
  if (!std::ranges::all_of(inputs, &Dim::known, channels_of)) return nullptr;
  std::vector<Value*> parts;
  int64_t begin = 0;
  for (Value* part : (*joined)->producer->inputs) {
    const int64_t end = begin + channels_of(part).value();
    std::vector<Value*> operands = inputs;
    for (Value*& operand : operands) {
      if (operand == *joined) {
        operand = part;
      } else if (channels_of(operand) != 1) {
        operand = SliceAxis(builder, operand, axis, begin, end);
      }
    }
    parts.push_back(builder.AddNode(value->producer->op, std::move(operands)).front());
    begin = end;
  }
  return Join(builder, std::move(parts), 1);
}

}  // namespace

void SinkConcats(Graph& graph) { RewriteValues(graph, &Sink); }

}  // namespace ridgeline
