// A convolution of a few wide groups becomes one for each group, since Winograd and paired
// products need a single matrix of weights. That gains more than the concat costs.
#include <optional>
#include <utility>
#include <vector>

#include "ops/conv.h"
#include "ops/rearrange.h"
#include "passes/passes.h"
#include "passes/patterns.h"

namespace ridgeline {
namespace {

constexpr int64_t kMostGroups = 16;
constexpr int64_t kFewestChannels = 32;
constexpr int64_t kFewestFilters = 48;

Value* Split(Value* value, Builder& builder) {
  const auto* conv = value->MadeBy<Conv>();
  if (conv == nullptr || conv->groups == 1 || conv->groups > kMostGroups ||
      ElementCount(conv->window.kernel) == 1 || !InputOf(value, 1)->fact.is_constant()) {
    return nullptr;
  }
  const Shape shape = InputOf(value, 1)->fact.constant.shape();
  const int64_t filters = shape[0] / conv->groups;
  const int64_t channels = shape[1];
  // Slices would hide a wrong number of channels.
  const Fact& x = InputOf(value)->fact;
  if (channels < kFewestChannels || filters < kFewestFilters || !x.shape || !x.dims()[1].known()) {
    return nullptr;
  }
  std::vector<Value*> parts;
  for (int64_t group = 0; group < conv->groups; ++group) {
    const auto part_of = [&](size_t input, int64_t axis, int64_t size) {
      return SliceAxis(builder, InputOf(value, input), axis, group * size, (group + 1) * size);
    };
    parts.push_back(
        builder.Add(Conv(conv->window, 1), {part_of(0, 1, channels), part_of(1, 0, filters)}));
  }
  return Join(builder, std::move(parts), 1);
}

}  // namespace

void SplitGroups(Graph& graph) { RewriteValues(graph, &Split); }

}  // namespace ridgeline
