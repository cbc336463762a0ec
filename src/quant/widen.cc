#include "quant/widen.h"

#include <algorithm>
#include <span>

#include "base/check.h"

namespace ridgeline::quant {

// Each layer is ranked by the noise that it makes when it alone is narrow. The noisiest are widened
// until the target is met, and then each of those is tried narrow again, least noisy first.
Widths Widen(const Widths& widths, std::vector<size_t> candidates, const QuantizeOptions& options,
             WidthJudge judge) {
  const double target = options.target_snr.value_or(0);
  const auto widened = [&](std::span<const size_t> layers) {
    Widths result = widths;
    for (const size_t layer : layers) result[layer] = LayerBits{16, 16};
    return result;
  };
  if (judge(widths, false) >= target) return widths;
  const Widths widest = widened(candidates);
  const double best = judge(widest, false);
  RIDGELINE_REQUIRE(best >= target, "the target of {} dB is out of reach: 16 bits give {:.1f} dB",
                    target, best);
  std::vector<double> snrs(widths.size());
  for (size_t done = 0; done < candidates.size(); ++done) {
    options.progress("ranking layers", static_cast<int64_t>(done), std::ssize(candidates));
    Widths trial = widest;
    trial[candidates[done]] = widths[candidates[done]];
    snrs[candidates[done]] = judge(trial, true);
  }
  std::ranges::stable_sort(candidates, {}, [&](size_t layer) { return snrs[layer]; });
  size_t enough = candidates.size();
  for (size_t too_few = 0; too_few + 1 < enough;) {
    const size_t middle = (too_few + enough) / 2;
    (judge(widened(std::span(candidates).first(middle)), false) >= target ? enough : too_few) =
        middle;
  }
  Widths result = widened(std::span(candidates).first(enough));
  for (size_t done = 0; done < enough; ++done) {
    options.progress("sparing layers", static_cast<int64_t>(done), static_cast<int64_t>(enough));
    Widths trial = result;
    trial[candidates[enough - 1 - done]] = widths[candidates[enough - 1 - done]];
    if (judge(trial, false) >= target) result = std::move(trial);
  }
  return result;
}

}  // namespace ridgeline::quant
