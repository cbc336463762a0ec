#include "runtime/time_steps.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "base/check.h"
#include "ridgeline/peak_memory.h"
#include "runtime/recorder.h"

namespace ridgeline {

Work& Work::operator+=(const Work& other) {
  flops += other.flops;
  executed_flops += other.executed_flops;
  fixed_point_flops += other.fixed_point_flops;
  int8_flops += other.int8_flops;
  int16_flops += other.int16_flops;
  recomputed_flops += other.recomputed_flops;
  weight_bytes += other.weight_bytes;
  activation_bytes += other.activation_bytes;
  return *this;
}

double Work::RecomputedShare() const {
  return fixed_point_flops > 0 ? recomputed_flops / fixed_point_flops : 0;
}

double StepTimes::StepSeconds() const {
  double sum = 0;
  for (const TimedStep& step : steps) sum += step.seconds;
  return sum;
}

double StepTimes::TransferSeconds() const {
  double sum = 0;
  for (const TimedStep& step : steps) sum += step.is_copy() ? step.seconds : 0;
  return sum;
}

namespace runtime {
namespace {

constexpr double kMaxSeconds = 3600;
constexpr size_t kMinSamples = 5;
constexpr size_t kMaxSamples = 1000;
// A sample is the mean of enough runs to last this long, since the clock ticks every 10 ns or so.
constexpr double kShortestSample = 100e-6;

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// Each step's median, from samples[step][sample]. Interrupts hit some step of every sample, but
// seldom the same one, so the medians add up to a few percent less than the median of the totals.
// They are scaled to it.
std::vector<double> ScaledMedians(const std::vector<std::vector<double>>& samples) {
  std::vector<double> totals(samples.front().size());
  std::vector<double> medians;
  double sum = 0;
  for (const std::vector<double>& step : samples) {
    std::ranges::transform(totals, step, totals.begin(), std::plus());
    sum += medians.emplace_back(std::max(Median(step), 0.0));
  }
  const double scale = sum > 0 ? std::max(Median(totals), 0.0) / sum : 0;
  for (double& median : medians) median *= scale;
  return medians;
}

}  // namespace

StepTimes TimeSteps(const Plan& plan, const NamedTensors& inputs, double seconds) {
  RIDGELINE_REQUIRE(seconds >= 0 && seconds <= kMaxSeconds, "seconds must be from 0 to {}, not {}",
                    kMaxSeconds, seconds);
  const auto run = [&](int64_t count, Recorder* recorder) {
    const RunOptions options;
    for (int64_t i = 0; i < count; ++i) plan.Run(inputs, options, recorder);
  };
  const auto time_unprofiled = [&](int64_t count) {
    const Clock::time_point start = Clock::now();
    run(count, nullptr);
    return Seconds(Clock::now() - start);
  };
  StepTimes result;
  Recorder recorder(result);
  recorder.Record(Recorder::Mode::kCount, [&] { run(1, &recorder); });
  result.peak_memory_bytes = PeakMemoryBytes();

  const double sample_seconds = std::max(kShortestSample, seconds / (2 * kMaxSamples));
  int64_t batch = 1;
  while (time_unprofiled(batch) < sample_seconds) batch *= 2;

  std::vector<double> unprofiled;
  std::vector<std::vector<double>> samples;  // By step.
  const Clock::time_point start = Clock::now();
  while (unprofiled.size() < kMinSamples ||
         (unprofiled.size() < kMaxSamples && Seconds(Clock::now() - start) < seconds)) {
    const std::vector<double> times =
        recorder.Record(Recorder::Mode::kTime, [&] { run(batch, &recorder); });
    samples.resize(times.size(), std::vector<double>(unprofiled.size()));
    for (size_t step = 0; step < times.size(); ++step) samples[step].push_back(times[step]);
    unprofiled.push_back(time_unprofiled(batch));
  }
  recorder.Record(Recorder::Mode::kTrace, [&] { run(1, &recorder); });

  const auto runs = static_cast<double>(batch);
  const std::vector<double> medians = ScaledMedians(samples);
  for (size_t i = 0; i < medians.size(); ++i) result.steps[i].seconds = medians[i] / runs;
  result.runs = batch * std::ssize(unprofiled);
  result.run_seconds = Median(unprofiled) / runs;
  return result;
}

}  // namespace runtime
}  // namespace ridgeline
