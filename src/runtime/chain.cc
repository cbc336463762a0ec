#include "runtime/chain.h"

#include <algorithm>
#include <array>

#include "base/arithmetic.h"
#include "ridgeline/allocator.h"

namespace ridgeline::runtime {
namespace {

struct Rows {
  int64_t begin = INT64_MAX;
  int64_t end = 0;
};

// The rows of `source` that some rows of a step need. If those are none, `begin` is still where
// the need of later ones starts.
Rows Needed(const Rows& rows, int64_t row_count, const WindowAxis& window, const StepFlow& source) {
  const int64_t row_bytes = source.output_bytes / (row_count / window.output * window.input);
  const auto byte_at = [&](int64_t row, int64_t tap) {
    const int64_t position = row % window.output * window.stride - window.pad_begin + tap;
    return (row / window.output * window.input + std::clamp<int64_t>(position, 0, window.input)) *
           row_bytes;
  };
  const int64_t source_row_bytes = source.output_bytes / source.offer->rows;
  return {byte_at(rows.begin, 0) / source_row_bytes,
          rows.end > rows.begin
              ? CeilDivide(byte_at(rows.end - 1, window.extent()), source_row_bytes)
              : 0};
}

using RowCounts = std::array<int64_t, kMaxChainSteps>;

// Adds the calls that bring the chain's results through `units`. `done` is the row at which each
// member stopped.
void AddBand(std::span<const StepFlow> steps, const ChainChoice& choice, const Rows& units,
             RowCounts& done, Chain& chain) {
  const auto first_call = std::ssize(chain.calls);
  Rows needs[kMaxChainSteps];
  for (size_t member = chain.members.size(); member-- > 0;) {
    const StepFlow& step = steps[choice.first + member];
    const int64_t unit = step.offer->rows / choice.units;
    const Rows need = chain.members[member].is_private ? needs[member]
                                                       : Rows{units.begin * unit, units.end * unit};
    const int64_t begin = std::max(need.begin, done[member]);
    done[member] = std::max(need.end, begin);
    if (done[member] > begin) chain.calls.push_back({member, need.begin, begin, done[member]});
    for (const StepFlow::Source& source : step.sources) {
      if (source.step < choice.first || source.step >= choice.end) continue;
      const WindowAxis window = &source == step.sources.data() ? step.offer->window : WindowAxis();
      const Rows rows = Needed({begin, done[member]}, step.offer->rows, window, steps[source.step]);
      Rows& all = needs[source.step - choice.first];
      all = {std::min(all.begin, rows.begin), std::max(all.end, rows.end)};
    }
  }
  std::reverse(chain.calls.begin() + first_call, chain.calls.end());
}

Chain::Member Describe(const StepFlow& step, const ChainChoice& choice) {
  const auto is_cold = [&](const StepFlow::Source& source) {
    return source.step < choice.first || source.step >= choice.end;
  };
  const bool is_private = step.last_reader < choice.end;
  return {is_private, is_cold(step.sources.front()),
          !is_private || std::ranges::any_of(
                             step.sources.subspan(1),
                             [&](const auto& source) { return source.by_rows && is_cold(source); }),
          step.output_bytes / step.offer->rows};
}

void PlaceBuffers(std::span<const StepFlow> steps, Chain& chain) {
  RowCounts most_rows{};
  for (const Chain::Call& call : chain.calls) {
    const BandOffer& offer = *steps[chain.first_step + call.member].offer;
    const int64_t spanned =
        (call.end - call.begin - 1) * offer.window.stride + offer.window.extent();
    chain.thread_bytes =
        std::max(chain.thread_bytes, spanned * static_cast<int64_t>(offer.scratch_row_bytes));
    most_rows[call.member] = std::max(most_rows[call.member], call.end - call.first_held);
  }
  for (size_t index = 0; index < chain.members.size(); ++index) {
    Chain::Member& member = chain.members[index];
    member.buffer_offset = RoundUp(chain.thread_bytes, Allocator::kAlignment);
    if (member.is_private)
      chain.thread_bytes = member.buffer_offset + most_rows[index] * member.row_bytes;
  }
  chain.thread_bytes = RoundUp(chain.thread_bytes, Allocator::kAlignment);
}

}  // namespace

Chain::Chain(std::span<const StepFlow> steps, const ChainChoice& choice)
    : first_step(choice.first), part_starts{0}, pool(steps[choice.first].offer->pool) {
  members.reserve(choice.end - choice.first);
  for (size_t step = choice.first; step < choice.end; ++step) {
    members.push_back(Describe(steps[step], choice));
  }
  const int64_t bands = choice.parts * choice.part_bands;
  calls.reserve(bands * members.size());
  for (int64_t band = 0; band < bands; part_starts.push_back(calls.size())) {
    RowCounts done{};
    for (const int64_t end = band + choice.part_bands; band < end; ++band) {
      AddBand(steps, choice, {choice.units * band / bands, choice.units * (band + 1) / bands}, done,
              *this);
    }
  }
  PlaceBuffers(steps, *this);
}

}  // namespace ridgeline::runtime
