#include "runtime/chain.h"

#include <algorithm>
#include <array>

#include "base/arithmetic.h"
#include "ridgeline/allocator.h"

namespace ridgeline::runtime {
namespace {

struct Range {
  int64_t begin = INT64_MAX;
  int64_t end = 0;
};

// The bytes of an input that some rows of a step need. If those are none, `begin` is still where
// the need of later ones starts.
Range Needed(const BandOffer& offer, const Range& rows, size_t input, int64_t input_bytes) {
  const WindowAxis window = input == 0 ? offer.window : WindowAxis();
  const int64_t row_bytes = input_bytes / (offer.rows / window.output * window.input);
  const auto byte_at = [&](int64_t row, int64_t tap) {
    const int64_t position = row % window.output * window.stride - window.pad_begin + tap;
    return (row / window.output * window.input + std::clamp<int64_t>(position, 0, window.input)) *
           row_bytes;
  };
  return {byte_at(rows.begin, 0),
          rows.end > rows.begin ? byte_at(rows.end - 1, window.extent()) : 0};
}

bool IsInside(const StepFlow::Source& source, const ChainChoice& choice) {
  return source.step >= choice.first && source.step < choice.end;
}

using RowCounts = std::array<int64_t, kMaxChainSteps>;

// Adds the calls that bring the chain's results through `units`. `done` is the row at which each
// member stopped.
void AddBand(std::span<const StepFlow> steps, const ChainChoice& choice, const Range& units,
             RowCounts& done, Chain& chain) {
  const auto first_call = std::ssize(chain.calls);
  Range needs[kMaxChainSteps];
  for (size_t member = chain.members.size(); member-- > 0;) {
    const StepFlow& step = steps[choice.first + member];
    const int64_t unit = step.offer->rows / choice.units;
    const Range need = chain.members[member].is_private
                           ? needs[member]
                           : Range{units.begin * unit, units.end * unit};
    const int64_t begin = std::max(need.begin, done[member]);
    done[member] = std::max(need.end, begin);
    if (done[member] > begin) chain.calls.push_back({member, need.begin, begin, done[member]});
    for (size_t input = 0; input < step.sources.size(); ++input) {
      const StepFlow::Source& source = step.sources[input];
      if (!IsInside(source, choice)) continue;
      const Range bytes = Needed(*step.offer, {begin, done[member]}, input, source.bytes);
      const int64_t row_bytes = chain.members[source.step - choice.first].row_bytes;
      Range& all = needs[source.step - choice.first];
      all = {std::min(all.begin, bytes.begin / row_bytes),
             std::max(all.end, CeilDivide(bytes.end, row_bytes))};
    }
  }
  std::reverse(chain.calls.begin() + first_call, chain.calls.end());
}

Chain::Member Describe(const StepFlow& step, const ChainChoice& choice) {
  const auto is_cold = [&](const StepFlow::Source& source) {
    return source.by_rows && !IsInside(source, choice);
  };
  const bool is_private = step.last_reader < choice.end;
  return {is_private, !is_private || std::ranges::any_of(step.sources.subspan(1), is_cold),
          step.output_bytes / step.offer->rows};
}

// What a call reads from outside the chain is fetched by the last one before it that can.
void AddFetches(std::span<const StepFlow> steps, const ChainChoice& choice, Chain& chain) {
  Chain::Call* fetcher = nullptr;
  for (Chain::Call& call : chain.calls) {
    const StepFlow& step = steps[choice.first + call.member];
    for (size_t input = 0; fetcher != nullptr && input < step.sources.size(); ++input) {
      const StepFlow::Source& source = step.sources[input];
      if (!source.by_rows || source.bytes == 0 || IsInside(source, choice) ||
          fetcher->fetch_count == Chain::kMaxFetches)
        continue;
      const Range bytes = Needed(*step.offer, {call.begin, call.end}, input, source.bytes);
      chain.fetches.push_back({call.member, input, bytes.begin, bytes.end});
      ++fetcher->fetch_count;
    }
    call.first_fetch = chain.fetches.size();
    if (step.offer->prefetches) fetcher = &call;
  }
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
  AddFetches(steps, choice, *this);
  PlaceBuffers(steps, *this);
}

}  // namespace ridgeline::runtime
