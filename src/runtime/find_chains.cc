#include "runtime/find_chains.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/arithmetic.h"

namespace ridgeline::runtime {
namespace {

// The share of the cache that a band's tensors and the weights may fill.
constexpr double kCacheShare = 0.9;
// A band of one unit may be this much too large: each step needs only its neighbours' share.
constexpr double kMostOverflow = 2;
// Costs in cycles of one core. A byte spills if it is written and read beyond that core's cache,
// and migrates if other cores held its line before.
constexpr double kSpilledByte = 0.15;
constexpr double kMigratedByte = 0.08;
constexpr double kSpilledWeightByte = 0.05;
constexpr double kBarrier = 4000;
constexpr double kCall = 400;
// Further parts let the other threads make up for one that is late, and may repeat this share.
constexpr double kRepeatedForBalance = 0.02;

bool HasWindow(const BandOffer& offer) { return offer.window.input * offer.window.output > 1; }

// A chain that grows backwards from its last step, and what it is estimated to save.
class Candidate {
 public:
  Candidate(std::span<const StepFlow> steps, size_t end) : steps_(steps), choice_{end, end} {}

  const ChainChoice& choice() const { return choice_; }

  // Takes in the step before, if it can.
  bool Extend() {
    if (choice_.first == 0 || choice_.end - choice_.first == kMaxChainSteps) return false;
    const size_t index = choice_.first - 1;
    const StepFlow& step = steps_[index];
    if (step.offer == nullptr) return false;
    const BandOffer& offer = *step.offer;
    const Demand demand = demands_[choice_.end - 1 - index];
    const bool escapes = step.last_reader >= choice_.end;
    // Parts overlap before a window, and must not both write a result that others see.
    if (demand.whole || (escapes && has_window_)) return false;
    choice_.first = index;
    if (!has_window_) choice_.units = std::gcd(choice_.units, offer.rows);
    has_window_ |= HasWindow(offer);
    PassOn(step, demand);
    AddCosts(step, demand, escapes);
    return true;
  }

  // Chooses the parts and bands. Returns the cycles saved on all cores together.
  double Cut() {
    const int64_t threads = threads_;
    const double cache =
        kCacheShare * static_cast<double>(steps_[choice_.first].offer->cache_bytes);
    const double room = cache - kept_bytes_ - std::min(weight_bytes_, cache / 2);
    const double units = static_cast<double>(choice_.units);
    if (choice_.units < threads || band_bytes_ / units + kept_bytes_ > kMostOverflow * cache)
      return 0;
    const double band_units = std::max(std::floor(room / band_bytes_ * units), 1.0);
    const int64_t thread_units = CeilDivide(choice_.units, threads);
    const auto thread_bands =
        static_cast<int64_t>(std::ceil(static_cast<double>(thread_units) / band_units));
    const double affordable = kRepeatedForBalance * cycles_ / (repeated_cycles_ + 1);
    const auto thread_parts =
        static_cast<int64_t>(threads == 1 ? 1
                                          : std::clamp(affordable / static_cast<double>(threads),
                                                       1.0, static_cast<double>(thread_bands)));
    choice_.parts = std::min(threads * thread_parts, choice_.units);
    choice_.part_bands = CeilDivide(thread_bands, thread_parts);

    const auto bands = static_cast<double>(threads * thread_bands);
    const auto cores = static_cast<double>(threads);
    const double spilled_weights = weight_bytes_ > cache / 2 ? weight_bytes_ : 0;
    const double idle = static_cast<double>(thread_units) * cores / units - 1;
    return saved_cycles_ - (threads > 1 ? kBarrier * cores : 0) - idle * cycles_ -
           (cores - 1) * repeated_cycles_ -
           bands * static_cast<double>(choice_.end - choice_.first) * kCall -
           (bands - cores) * spilled_weights * kSpilledWeightByte;
  }

 private:
  // What the later steps of the chain ask of an output, in shares of it.
  struct Demand {
    bool read = false;
    bool whole = false;
    double overlap = 0;  // What two parts both need.
    double kept = 0;     // What a band leaves for the next.
  };

  void PassOn(const StepFlow& step, const Demand& demand) {
    const WindowAxis& window = step.offer->window;
    const int64_t input_rows = step.offer->rows / window.output * window.input;
    const double shared =
        static_cast<double>(std::max<int64_t>(window.extent() - window.stride, 0)) /
        static_cast<double>(input_rows);
    for (const StepFlow::Source& source : step.sources) {
      if (source.step == StepFlow::kOutside) continue;
      if (source.by_rows && !IsRead(source.step)) band_bytes_ += static_cast<double>(source.bytes);
      if (choice_.end - source.step > kMaxChainSteps) continue;
      Demand& asked = demands_[choice_.end - 1 - source.step];
      const double own = &source == step.sources.data() ? shared : 0;
      asked = {true, asked.whole || !source.by_rows, std::max(asked.overlap, demand.overlap + own),
               std::max(asked.kept, own)};
    }
  }

  bool IsRead(size_t step) const {
    const size_t back = choice_.end - 1 - step;
    return back < kMaxChainSteps && demands_[back].read;
  }

  void AddCosts(const StepFlow& step, const Demand& demand, bool escapes) {
    const BandOffer& offer = *step.offer;
    const auto bytes = static_cast<double>(step.output_bytes);
    const auto scratch =
        static_cast<double>(offer.scratch_row_bytes * offer.rows * offer.window.stride);
    band_bytes_ += scratch + (demand.read ? 0 : bytes);
    kept_bytes_ += demand.kept * bytes;
    weight_bytes_ += offer.weight_bytes;
    cycles_ += offer.cycles;
    repeated_cycles_ += demand.overlap * offer.cycles;
    threads_ = std::max(threads_, offer.threads);
    // A result that escapes is still written, but its readers here find it in the cache.
    saved_cycles_ += Traffic(offer, scratch) + Traffic(offer, bytes) * (!demand.read ? 0
                                                                        : escapes    ? 0.3
                                                                                     : 1);
    if (offer.threads > 1) saved_cycles_ += kBarrier * static_cast<double>(offer.threads);
  }

  // The cost of passing a whole tensor from one step to the next.
  static double Traffic(const BandOffer& offer, double bytes) {
    const double load = bytes / static_cast<double>(offer.threads * offer.cache_bytes);
    return bytes * (kSpilledByte * std::clamp(2 * load - 0.5, 0.0, 1.0) +
                    (offer.threads > 1 ? kMigratedByte : 0));
  }

  std::span<const StepFlow> steps_;
  ChainChoice choice_;
  Demand demands_[kMaxChainSteps];  // From the last step backwards.
  bool has_window_ = false;
  int64_t threads_ = 1;
  double band_bytes_ = 0;  // All that is read or written by rows.
  double kept_bytes_ = 0;
  double weight_bytes_ = 0;
  double cycles_ = 0;
  double repeated_cycles_ = 0;  // At each border between parts.
  double saved_cycles_ = 0;
};

}  // namespace

std::vector<ChainChoice> FindChains(std::span<const StepFlow> steps) {
  // For each number of leading steps: the most that they can save, and the chain that ends them.
  struct Best {
    double saving = 0;
    ChainChoice last;
  };
  std::vector<Best> best(steps.size() + 1);
  for (size_t end = 1; end <= steps.size(); ++end) {
    best[end].saving = best[end - 1].saving;
    for (Candidate candidate(steps, end); candidate.Extend();) {
      const double saving = candidate.Cut() + best[candidate.choice().first].saving;
      if (saving > best[end].saving) best[end] = {saving, candidate.choice()};
    }
  }
  std::vector<ChainChoice> chains;
  for (size_t end = steps.size(); end > 0;) {
    const ChainChoice& last = best[end].last;
    if (last.end == end) chains.push_back(last);
    end = last.end == end ? last.first : end - 1;
  }
  std::ranges::reverse(chains);
  return chains;
}

}  // namespace ridgeline::runtime
