#include "ridgeline/hls.h"

#include <fmt/format.h>

#include "report/json.h"
#include "ridgeline/text_table.h"

namespace ridgeline {
namespace {

report::Json FromResources(const HlsResources& resources) {
  return {{"dsps", resources.dsps},
          {"block_rams", resources.block_rams},
          {"ultra_rams", resources.ultra_rams}};
}

}  // namespace

std::string ToText(const HlsReport& report) {
  using std::to_string;
  std::vector<TableRow> rows = {
      {"kernel", "lanes in", "out", "cycles", "DSPs", "block RAMs", "UltraRAMs", "for"}};
  rows.reserve(report.kernels.size() + 1);
  for (const HlsReport::Kernel& kernel : report.kernels) {
    rows.push_back({kernel.name, to_string(kernel.input_lanes), to_string(kernel.output_lanes),
                    to_string(kernel.cycles), to_string(kernel.resources.dsps),
                    to_string(kernel.resources.block_rams), to_string(kernel.resources.ultra_rams),
                    kernel.layer});
  }
  const HlsReport::Fifo& deepest =
      *std::ranges::max_element(report.fifos, {}, &HlsReport::Fifo::depth);
  return fmt::format(
      "Estimates for {} ({}). Nothing has been synthesised.\n\n{}\n"
      "Estimated: a sample every {} cycles, after a latency of {}.\n"
      "Estimated: {} of {} DSPs, {} of {} block RAMs, {} of {} UltraRAMs.\n"
      "The deepest of {} FIFOs has {} words of {} bits, from {} to {}.\n",
      report.part, report.platform, Table(rows), report.interval_cycles, report.latency_cycles,
      report.used.dsps, report.budget.dsps, report.used.block_rams, report.budget.block_rams,
      report.used.ultra_rams, report.budget.ultra_rams, report.fifos.size(), deepest.depth,
      deepest.word_bits, deepest.from, deepest.to);
}

std::string ToJson(const HlsReport& report) {
  report::Json json = {{"part", report.part},
                       {"platform", report.platform},
                       {"estimated_interval_cycles", report.interval_cycles},
                       {"estimated_latency_cycles", report.latency_cycles},
                       {"estimated_resources", FromResources(report.used)},
                       {"budget", FromResources(report.budget)}};
  for (const HlsReport::Kernel& kernel : report.kernels) {
    json["kernels"].push_back({{"name", kernel.name},
                               {"layer", kernel.layer},
                               {"input_lanes", kernel.input_lanes},
                               {"output_lanes", kernel.output_lanes},
                               {"estimated_cycles", kernel.cycles},
                               {"estimated_resources", FromResources(kernel.resources)}});
  }
  for (const auto& [from, to, word_bits, depth] : report.fifos) {
    json["fifos"].push_back(
        {{"from", from}, {"to", to}, {"word_bits", word_bits}, {"depth", depth}});
  }
  return report::Dump(json, 2);
}

}  // namespace ridgeline
