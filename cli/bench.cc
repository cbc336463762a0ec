#include <algorithm>
#include <chrono>

#include "commands.h"
#include "inputs.h"
#include "ridgeline/peak_memory.h"

namespace ridgeline::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kMinRuns = 5;
constexpr size_t kMaxRuns = 100'000;  // More timings would show in the peak memory.
constexpr double kWarmUpMs = 100;

double MillisecondsSince(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

}  // namespace

BenchReport Bench(const Arguments& arguments) {
  BenchReport report;
  const RunConfig config = ReadConfig(arguments.inputs);
  const Clock::time_point load_start = Clock::now();
  const Inferencer net = LoadModel(arguments.model, config);
  report.load_ms = MillisecondsSince(load_start);
  const Inputs inputs = CompleteInputs(net.Info(), arguments.inputs, config);
  const RunOptions options = {.outputs = arguments.outputs};
  const auto time_one_run = [&] {
    const Clock::time_point start = Clock::now();
    net.Run(inputs.tensors, options);
    return MillisecondsSince(start);
  };
  const double first_run_ms = time_one_run();
  for (double warm = first_run_ms; warm < kWarmUpMs;) warm += time_one_run();

  std::vector<double> times;
  const size_t least = arguments.runs.value_or(kMinRuns);
  const size_t most = arguments.runs.value_or(kMaxRuns);
  for (double total = 0;
       times.size() < least || (times.size() < most && total < 1000 * arguments.seconds);) {
    total += times.emplace_back(time_one_run());
  }
  std::sort(times.begin(), times.end());

  report.device = arguments.model.Chain();
  report.precision = net.PrecisionName();
  report.threads = net.Threads();
  report.inputs = inputs.summaries;
  report.first_result_ms = report.load_ms + first_run_ms;
  report.runs = std::ssize(times);
  report.min_ms = times.front();
  report.p10_ms = times[times.size() / 10];
  report.median_ms = (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
  report.p90_ms = times[times.size() * 9 / 10];
  report.peak_memory_bytes = PeakMemoryBytes();
  return report;
}

}  // namespace ridgeline::cli
