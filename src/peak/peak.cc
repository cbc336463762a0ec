#include "ridgeline/peak.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "base/check.h"
#include "base/default_threads.h"
#include "base/fork_safe_mutex.h"
#include "base/topology.h"
#include "peak/pairs.h"
#include "peak/roofs.h"
#include "peak/sweep.h"
#include "peak/time_limit.h"

namespace ridgeline {
namespace peak {
namespace {

constexpr double kQuickSeconds = 0.35;
constexpr size_t kMostMixes = 1000;

// Up to `threads` cpus, starting with `first`. Every core gets one before any gets two.
std::vector<int> ChooseCpus(int first, int threads) {
  std::vector<std::pair<int, int>> ranked;
  for (std::vector<int>& siblings : UsableCores()) {
    std::stable_partition(siblings.begin(), siblings.end(), [&](int cpu) { return cpu == first; });
    for (int rank = 0; const int cpu : siblings) {
      ranked.emplace_back(cpu == first ? -1 : rank, cpu);
      ++rank;
    }
  }
  std::ranges::sort(ranked);
  std::vector<int> cpus(ranked.size());
  std::ranges::transform(ranked, cpus.begin(), &std::pair<int, int>::second);
  if (cpus.front() != first) {
    std::ranges::sort(cpus);
    ThrowInvalid("core {} is not one that this process may use: {}", first,
                 fmt::to_string(fmt::join(cpus, ", ")));
  }
  cpus.resize(std::min<size_t>(cpus.size(), threads));
  return cpus;
}

// Those of `bits`, or of every width.
std::vector<InstructionTiming> MeasureInstructions(Sampler& sampler, std::optional<int> bits,
                                                   double seconds) {
  std::vector<const Instruction*> chosen;
  std::vector<Workload> workloads;
  for (const Instruction& instruction : Instructions()) {
    if (bits && instruction.bits != *bits) continue;
    chosen.push_back(&instruction);
    workloads.push_back(MixWorkload({{&instruction}}));
    if (instruction.bytes == 0) workloads.push_back(LatencyWorkload(instruction));
  }
  const std::vector<Timing> timings = sampler.Measure(workloads, seconds);
  const double ghz = sampler.ClockGhz();
  std::vector<InstructionTiming> results;
  for (auto timing = timings.begin(); const Instruction* instruction : chosen) {
    const Timing& throughput = *timing++;
    InstructionTiming result = {.name = instruction->Name(),
                                .mnemonic = instruction->mnemonic,
                                .feature = std::string(instruction->feature),
                                .per_cycle = throughput.per_cycle,
                                .gops = throughput.per_cycle * instruction->ops * ghz,
                                .gbps = throughput.per_cycle * instruction->bytes * ghz,
                                .spread = throughput.spread};
    if (instruction->bytes == 0) {
      const double cycles = 1 / (timing++)->per_cycle;
      result.latency_cycles = cycles;
      result.latency_ns = cycles / ghz;
    }
    results.push_back(std::move(result));
  }
  return results;
}

MixTiming Describe(const Mix& mix, const Timing& timing, double ghz) {
  MixTiming result = {.mix = ToText(mix),
                      .cycles = 1 / timing.per_cycle,
                      .per_cycle = timing.per_cycle * CountOf(mix),
                      .spread = timing.spread};
  for (const auto& [instruction, count] : mix) {
    result.gops += timing.per_cycle * count * instruction->ops * ghz;
    result.gbps += timing.per_cycle * count * instruction->bytes * ghz;
  }
  return result;
}

// Multiply-adds take turns with the mixes, as a witness of the noise.
void MeasureMixes(Sampler& sampler, std::span<const Mix> mixes, int bits, double seconds,
                  PeakReport& report) {
  std::vector<Workload> workloads(mixes.size());
  std::ranges::transform(mixes, workloads.begin(), MixWorkload);
  const Instruction* fma = FindInstruction("fma", bits);
  workloads.push_back(MixWorkload({{fma != nullptr ? fma : FindInstruction("mul", bits)}}));
  const std::vector<Timing> timings = sampler.Measure(workloads, seconds);
  for (size_t index = 0; index < mixes.size(); ++index) {
    report.mixes.push_back(Describe(mixes[index], timings[index], sampler.ClockGhz()));
  }
  report.noise = JudgeNoise(timings.back());
}

void MeasureEverything(Sampler& sampler, const Target& target, std::span<const int> cpus,
                       double seconds, PeakReport& report) {
  report.roofline = MeasureRoofline(sampler, target, cpus, 0.45 * seconds);
  report.noise = report.roofline->noise;
  report.sweep = Sweep(sampler, target.bits, BeyondCaches(cpus.first(1)), 0.25 * seconds);
  report.caches = FindCaches(report.sweep, DataCaches(cpus.front()));
  // Last, so that its rates follow from the clock that is reported.
  report.instructions = MeasureInstructions(sampler, std::nullopt, 0.3 * seconds);
}

PeakReport Measure(const PeakOptions& options, const Target& target, std::span<const Mix> mixes,
                   std::span<const int> cpus) {
  PeakReport report = {
      .processor = ProcessorName(), .simd = std::string(target.name), .core = cpus.front()};
  Sampler sampler;
  if (mixes.empty() && !options.pairs) {
    MeasureEverything(sampler, target, cpus, options.seconds, report);
  } else {
    MeasureMixes(sampler, mixes, target.bits, options.seconds / 8, report);
  }
  if (options.pairs) {
    report.instructions = MeasureInstructions(sampler, target.bits, options.seconds / 8);
    report.pairs = MeasurePairs(sampler, report.instructions, 0.75 * options.seconds);
    report.units = InferUnits(report.instructions, report.pairs);
  }
  report.clock_ghz = sampler.ClockGhz();
  report.clock_spread = (sampler.ClockGhz(0.75) - sampler.ClockGhz(0.25)) / report.clock_ghz;
  return report;
}

}  // namespace
}  // namespace peak

Roofline QuickRoofline(int threads) {
  RIDGELINE_REQUIRE(threads >= 1, "threads must be at least 1, not {}", threads);
  static ForkSafeMutex mutex;
  static std::map<std::pair<std::string_view, int>, Roofline> kept;
  const peak::Target target = peak::SelectTarget();
  const std::pair key(target.name, threads);
  if (const std::lock_guard lock(mutex); kept.contains(key)) return kept.at(key);
  const std::vector<int> cpus = peak::ChooseCpus(CurrentCpu(), threads);
  Roofline roofline;
  RunOnCpus({cpus.data(), 1}, [&](size_t) {
    peak::Sampler sampler;
    roofline = peak::MeasureRoofline(sampler, target, cpus, peak::kQuickSeconds);
  });
  const std::lock_guard lock(mutex);
  if (roofline.noise.empty()) kept.emplace(key, roofline);
  return roofline;
}

PeakReport MeasurePeak(const PeakOptions& options) {
  peak::RequireValidSeconds(options.seconds);
  RIDGELINE_REQUIRE(options.mixes.size() <= peak::kMostMixes, "give at most {} mixes, not {}",
                    peak::kMostMixes, options.mixes.size());
  const peak::Target target = peak::SelectTarget();
  std::vector<peak::Mix> mixes;
  mixes.reserve(options.mixes.size());
  for (const std::string& text : options.mixes) mixes.push_back(peak::ParseMix(text, target.bits));
  const std::vector<int> cpus =
      peak::ChooseCpus(options.core.value_or(CurrentCpu()), DefaultThreads());
  PeakReport report;
  RunOnCpus({cpus.data(), 1},
            [&](size_t) { report = peak::Measure(options, target, mixes, cpus); });
  return report;
}

}  // namespace ridgeline
