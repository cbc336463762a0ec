// The report of `ridgeline peak`, for people.
#include <fmt/format.h>

#include <algorithm>

#include "reports.h"
#include "ridgeline/text_table.h"

namespace ridgeline::cli {
namespace {

// Right-aligned, or a dash for 0.
std::string Number(double value, int decimals) {
  return value == 0 ? fmt::format("{:>7}", "-") : fmt::format("{:7.{}f}", value, decimals);
}

std::string Percent(double fraction) { return fmt::format("{:5.1f}%", 100 * fraction); }

std::string Size(int64_t bytes) {
  if (bytes == 0) return "-";
  const auto kibibytes = static_cast<double>(bytes) / 1024;
  return kibibytes < 1024 ? fmt::format("{:g} KiB", kibibytes)
                          : fmt::format("{:g} MiB", kibibytes / 1024);
}

TableRow ToRow(const std::pair<const char*, Roof>& named) {
  const auto& [type, roof] = named;
  return {type,
          Number(roof.ops_per_cycle, 1),
          Number(roof.gops_per_core, 1),
          Number(roof.gops, 1),
          Percent(roof.spread),
          roof.mix};
}

TableRow ToRow(const MemoryRoof& roof) {
  return {roof.level, Number(roof.gbps_per_core, 1), Number(roof.gbps, 1)};
}

TableRow ToRow(const InstructionTiming& timing) {
  return {timing.name,
          timing.mnemonic,
          timing.feature,
          Number(timing.per_cycle, 2),
          Number(timing.gops, 1),
          Number(timing.gbps, 1),
          Number(timing.latency_cycles.value_or(0), 1),
          Number(timing.latency_ns.value_or(0), 2),
          Percent(timing.spread)};
}

TableRow ToRow(const SweepPoint& point) {
  return {Size(point.bytes),          Number(point.read_gbps, 1),      Number(point.write_gbps, 1),
          Number(point.copy_gbps, 1), Number(point.latency_cycles, 1), Number(point.latency_ns, 1),
          Percent(point.spread)};
}

TableRow ToRow(const CacheSize& cache) {
  return {fmt::format("L{}", cache.level), Size(cache.measured_bytes), Size(cache.reported_bytes)};
}

TableRow ToRow(const MixTiming& timing) {
  return {timing.mix,
          Number(timing.cycles, 2),
          Number(timing.per_cycle, 2),
          Number(timing.gops, 1),
          Number(timing.gbps, 1),
          Percent(timing.spread)};
}

TableRow ToRow(const UnitGroup& group) {
  return {std::to_string(group.units), fmt::to_string(fmt::join(group.instructions, " "))};
}

template <class Item>
std::string Section(TableRow heading, const std::vector<Item>& items) {
  std::vector<TableRow> rows = {std::move(heading)};
  for (const Item& item : items) rows.push_back(ToRow(item));
  return items.empty() ? "" : '\n' + Table(rows);
}

std::string RooflineText(const Roofline& roofline) {
  const std::vector<std::pair<const char*, Roof>> roofs = {
      {"f32", roofline.f32},
      {"f32 with adds", roofline.f32_with_adds},
      {"f64", roofline.f64},
      {"i16", roofline.i16},
      {"int8", roofline.int8}};
  const std::string all = fmt::format("on {}", roofline.threads);
  return Section({"Roof", "ops/cycle", "GOP/s on 1", "GOP/s " + all, "spread", "loop"}, roofs) +
         Section({"Reading", "GB/s on 1", "GB/s " + all}, roofline.memory);
}

// A triangle: the pairs come in the order of its columns.
std::string PairsText(const std::vector<PairTiming>& pairs) {
  if (pairs.empty()) return "";
  TableRow names = {pairs.front().first};
  for (const PairTiming& pair : pairs) {
    if (pair.first == names.front()) names.push_back(pair.second);
  }
  std::vector<TableRow> rows = {{""}};
  for (size_t index = 0; index < names.size(); ++index) {
    if (index > 0) rows.front().push_back(fmt::format("{:>2}", index));
    rows.push_back({fmt::format("{:>2} {}", index + 1, names[index])});
  }
  for (const PairTiming& pair : pairs) {
    TableRow& row = rows[1 + (std::ranges::find(names, pair.second) - names.begin())];
    row.push_back(fmt::format("{:2.0f}", 10 * pair.overlap));
  }
  return "\nOverlap in tenths: 0 if two take turns, 10 if neither slows the other\n" + Table(rows);
}

}  // namespace

std::string PeakText(const DevicePeak& peak) {
  std::vector<TableRow> rows;
  for (const auto& [type, gops] : peak.gops)
    rows.push_back({type + " multiply-add", Number(gops, 1), "GOP/s"});
  rows.insert(rows.end(), {{"global reads", Number(peak.global_gbps, 1), "GB/s"},
                           {"local reads", Number(peak.local_gbps, 1), "GB/s"},
                           {"to the device", Number(peak.upload_gbps, 1), "GB/s"},
                           {"from the device", Number(peak.download_gbps, 1), "GB/s"},
                           {"launch latency", Number(peak.launch_microseconds, 1), "us"}});
  return fmt::format(
      "{}: {}\n{} compute units, wavefronts of {}, {} of local and {} of global memory\n\n{}",
      peak.device.name, Printable(peak.device.description), peak.compute_units, peak.wavefront,
      Size(peak.local_bytes), Size(peak.device.memory_bytes), Table(rows));
}

std::string PeakText(const PeakReport& report) {
  std::string text =
      fmt::format("{}, core {}, {}, {:.2f} GHz (spread {:.1f}%)\n", Printable(report.processor),
                  report.core, report.simd, report.clock_ghz, 100 * report.clock_spread);
  if (report.roofline) text += RooflineText(*report.roofline);
  text += Section({"Instruction", "mnemonic", "set", "a cycle", "  GOP/s", "   GB/s", "latency",
                   "     ns", "spread"},
                  report.instructions);
  text += Section({"Size", "read GB/s", "  write", "   copy", "latency", "     ns", "spread"},
                  report.sweep);
  text += Section({"Cache", "measured", "reported"}, report.caches);
  text += Section({"Mix", " cycles", "a cycle", "  GOP/s", "   GB/s", "spread"}, report.mixes);
  text += PairsText(report.pairs) + Section({"Units", "shared by"}, report.units);
  return report.noise.empty() ? text : text + "\nToo noisy to trust: " + report.noise + ".\n";
}

}  // namespace ridgeline::cli
