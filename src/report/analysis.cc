// The least time that each step's work needs on this machine.
#include "report/analysis.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/check.h"

namespace ridgeline {
namespace {

constexpr double kGiga = 1e9;

const Roof& RoofFor(const Roofline& roofline, DataType type) {
  if (type == DataType::kF64) return roofline.f64;
  if (type == DataType::kI16 || type == DataType::kU16) return roofline.i16;
  if (type == DataType::kI8 || type == DataType::kU8) return roofline.int8;
  return roofline.f32;
}

struct Traffic {
  double seconds = 0;
  const MemoryRoof* level = nullptr;
};

// The least time to move `bytes` of a working set of `footprint`. Each level must deliver the share
// that the caches before it cannot hold, so a set just too large for one is only a little slower.
Traffic LeastTraffic(const Roofline& roofline, double bytes, double footprint) {
  Traffic slowest{0, &roofline.memory.front()};
  double held = 0;
  for (const MemoryRoof& level : roofline.memory) {
    if (held >= footprint) break;
    const double seconds = bytes * (1 - held / footprint) / (level.gbps * kGiga);
    if (seconds > slowest.seconds) slowest = {seconds, &level};
    held += static_cast<double>(level.total_bytes);
  }
  return slowest;
}

double PerCall(const TimedStep& step, double amount) {
  return amount / static_cast<double>(std::max<int64_t>(step.calls, 1));
}

// Activations were just written, so only the step's own data competes with them for the caches.
// Weights were last read a whole run ago, or in a loop an iteration ago.
Traffic StepTraffic(const Roofline& roofline, const TimedStep& step, double model_bytes) {
  const Work& work = step.work;
  const double own = PerCall(step, work.weight_bytes + work.activation_bytes);
  const Traffic all = LeastTraffic(roofline, work.weight_bytes + work.activation_bytes, own);
  const Traffic weights =
      LeastTraffic(roofline, work.weight_bytes, step.calls > 1 ? own : model_bytes);
  return weights.seconds > all.seconds ? weights : all;
}

// Work that the guard does again is a loss, so it adds nothing to the roof.
double LeastArithmetic(const Roofline& roofline, const TimedStep& step) {
  const Work& work = step.work;
  const double halves = work.fixed_point_flops + work.int16_flops;
  const double others = work.executed_flops - halves - work.int8_flops;
  return (work.int8_flops / roofline.int8.gops + halves / roofline.i16.gops +
          others / RoofFor(roofline, step.type).gops) /
         kGiga;
}

StepRoof Judge(const Roofline& roofline, const TimedStep& step, double model_bytes) {
  if (!step.on_host) return {.saving_seconds = step.seconds};
  const double compute = LeastArithmetic(roofline, step);
  const Traffic traffic = StepTraffic(roofline, step, model_bytes);
  StepRoof roof{.roof_seconds = std::max(compute, traffic.seconds)};
  if (roof.roof_seconds > 0) {
    roof.bound = compute >= traffic.seconds ? StepRoof::Bound::kCompute : StepRoof::Bound::kMemory;
    roof.level = traffic.level->level;
  }
  roof.share = step.seconds > 0 ? roof.roof_seconds / step.seconds : 0;
  roof.saving_seconds = std::max(step.seconds - roof.roof_seconds, 0.0);
  return roof;
}

// On a busy machine the threads seldom all run at once, and a model can beat their joint rate. One
// core's rate suffers far less, and bounds every core's.
void DistrustJointRates(Roofline& roofline) {
  for (Roof* roof : {&roofline.f32, &roofline.f64, &roofline.i16, &roofline.int8}) {
    roof->gops = std::max(roof->gops, roof->gops_per_core * roofline.threads);
  }
  for (MemoryRoof& level : roofline.memory) {
    const int scale = &level == &roofline.memory.back() ? 1 : roofline.threads;
    level.gbps = std::max(level.gbps, level.gbps_per_core * scale);
  }
}

bool IsComplete(const Roofline& roofline) {
  const auto flows = [](const MemoryRoof& level) { return level.gbps > 0; };
  return std::min({roofline.f32.gops, roofline.f64.gops, roofline.i16.gops, roofline.int8.gops}) >
             0 &&
         !roofline.memory.empty() && std::ranges::all_of(roofline.memory, flows);
}

}  // namespace

std::string_view report::NameOf(StepRoof::Bound bound) {
  constexpr std::string_view kNames[] = {"none", "compute", "memory"};
  return kNames[static_cast<size_t>(bound)];
}

Profile CompareWithRoofs(StepTimes times, Roofline roofline) {
  RIDGELINE_REQUIRE(IsComplete(roofline), "the roofline lacks the rate of a type or of memory");
  if (!roofline.noise.empty()) DistrustJointRates(roofline);
  Profile profile{std::move(times), std::move(roofline)};
  double model_bytes = 0;
  for (const TimedStep& step : profile.times.steps) {
    model_bytes += PerCall(step, step.work.weight_bytes);
    profile.work += step.work;
  }
  for (const TimedStep& step : profile.times.steps) {
    StepRoof& roof = profile.ranking.emplace_back(Judge(profile.roofline, step, model_bytes));
    roof.step = profile.ranking.size() - 1;
    profile.roof_seconds += roof.roof_seconds;
  }
  std::ranges::stable_sort(profile.ranking, std::greater(), &StepRoof::saving_seconds);
  const double run_seconds = profile.times.run_seconds;
  profile.share = run_seconds > 0 ? profile.roof_seconds / run_seconds : 0;
  return profile;
}

// The model goes first, so that a wrong input fails at once, and the peak memory is its own.
Profile ProfileModel(const Inferencer& net, const NamedTensors& inputs,
                     const TimingOptions& options) {
  StepTimes times = net.TimeSteps(inputs, options);
  return CompareWithRoofs(std::move(times), QuickRoofline(net.Threads()));
}

}  // namespace ridgeline
