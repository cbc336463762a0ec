// The profile for a terminal.
#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "report/analysis.h"
#include "report/shares.h"

namespace ridgeline {
namespace {

std::string Duration(double seconds) {
  if (seconds < 1e-6) return fmt::format("{:.0f} ns", seconds * 1e9);
  if (seconds < 1e-3) return fmt::format("{:.1f} us", seconds * 1e6);
  return fmt::format("{:.2f} ms", seconds * 1e3);
}

// Three digits and a decimal prefix.
std::string Amount(double amount) {
  constexpr std::string_view kPrefixes[] = {"", "k", "M", "G", "T", "P"};
  size_t prefix = 0;
  for (; amount >= 999.5 && prefix + 1 < std::size(kPrefixes); ++prefix) amount /= 1000;
  return fmt::format("{:.3g}{}", amount, kPrefixes[prefix]);
}

double Mebibytes(int64_t bytes) { return static_cast<double>(bytes) / (1 << 20); }

std::string Summary(const Profile& profile) {
  const StepTimes& times = profile.times;
  const Roofline& roofline = profile.roofline;
  const bool fixed_point = profile.work.fixed_point_flops > 0;
  std::string text;
  const auto add = [&](std::string_view title, const std::string& line) {
    text += fmt::format("{:<8}{}\n", title, line);
  };
  std::string roofs = fmt::format("f32 {:.0f} GFLOP/s", roofline.f32.gops);
  if (fixed_point) roofs += fmt::format(", i16 {:.0f} GOP/s", roofline.i16.gops);
  for (const MemoryRoof& level : roofline.memory) {
    roofs += fmt::format(", {} {:.0f} GB/s", level.level, level.gbps);
  }
  add("Machine", fmt::format("{} ({}), precision: {}, threads: {}", Printable(roofline.processor),
                             roofline.simd, times.precision, times.threads));
  // The roofs are the processor's, and say nothing of a step on another device.
  const bool has_roof = std::ranges::all_of(times.steps, &TimedStep::on_host);
  if (has_roof) add("Roofs", roofs);
  if (!roofline.noise.empty()) add("Noise", roofline.noise);
  add("Run", fmt::format("{} unprofiled; the steps add up to {} (medians of {} runs)",
                         Duration(times.run_seconds), Duration(times.StepSeconds()), times.runs));
  if (has_roof) {
    add("Roof", fmt::format("{}, so the model is at {:.0f}% of it", Duration(profile.roof_seconds),
                            100 * profile.share));
  }
  add("Work",
      fmt::format("{} FLOPs, of which {} are executed; {}B of weights, {}B of activations",
                  Amount(profile.work.flops), Amount(profile.work.executed_flops),
                  Amount(profile.work.weight_bytes), Amount(profile.work.activation_bytes)));
  if (fixed_point) add("i16", report::DescribeFixedPoint(profile.work));
  add("Other", fmt::format("load {}, bind {}, transfer {}", Duration(times.load_seconds),
                           Duration(times.bind_seconds), Duration(times.TransferSeconds())));
  add("Memory", fmt::format("peak {:.1f} MiB, workspace {:.1f} MiB",
                            Mebibytes(times.peak_memory_bytes), Mebibytes(times.workspace_bytes)));
  return text;
}

std::string Nodes(const NodePlacement& node) {
  if (node.nodes.empty()) return "";
  const size_t more = node.nodes.size() - 1;
  return Printable(node.nodes.front()) + (more > 0 ? fmt::format(" +{}", more) : "");
}

template <class... Cells>
std::string Line(const Cells&... cells) {
  std::string line =
      fmt::format("{:>9} {:>9} {:>4}  {:<11} {:>5} {:>8} {:>5} {:>5}  {:<9} {:<28} {}", cells...);
  return line.erase(line.find_last_not_of(' ') + 1) + '\n';
}

std::string Row(const TimedStep& step, const StepRoof& roof) {
  const Work& work = step.work;
  std::string bound(report::NameOf(roof.bound));
  if (roof.bound == StepRoof::Bound::kMemory && roof.level != bound) bound += " " + roof.level;
  if (roof.bound == StepRoof::Bound::kCompute && work.fixed_point_flops > 0) bound += " i16";
  std::string kernel = step.node.kernel.empty() ? step.node.op : step.node.kernel;
  if (work.recomputed_flops > 0) {
    kernel += fmt::format(", {} recomputed", report::Percent(work.RecomputedShare()));
  }
  return Line(Duration(roof.saving_seconds), Duration(step.seconds),
              step.on_host ? fmt::format("{:.0f}%", 100 * roof.share) : "", bound,
              Amount(work.flops),
              work.executed_flops != work.flops ? Amount(work.executed_flops) : "",
              Amount(work.weight_bytes + work.activation_bytes), step.calls, step.node.device,
              kernel, Nodes(step.node));
}

}  // namespace

std::string ToText(const Profile& profile, size_t rows) {
  std::string text = Summary(profile) + '\n' +
                     Line("Saving", "Time", "Roof", "Bound", "FLOPs", "Executed", "Bytes", "Calls",
                          "Device", "Kernel", "Nodes");
  const std::span ranking = profile.ranking;
  rows = std::min(rows, ranking.size());
  for (const StepRoof& roof : ranking.first(rows))
    text += Row(profile.times.steps[roof.step], roof);
  if (rows == ranking.size()) return text;
  double saving = 0;
  double seconds = 0;
  for (const StepRoof& roof : ranking.subspan(rows)) {
    saving += roof.saving_seconds;
    seconds += profile.times.steps[roof.step].seconds;
  }
  return text + fmt::format("{:>9} {:>9}  in {} more steps\n", Duration(saving), Duration(seconds),
                            ranking.size() - rows);
}

}  // namespace ridgeline
