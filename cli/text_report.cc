#include <fmt/format.h>

#include <algorithm>

#include "reports.h"
#include "ridgeline/text_table.h"

namespace ridgeline::cli {
namespace {

TableRow ToRow(const std::string& name) { return {name}; }

TableRow ToRow(const std::pair<const std::string, std::string>& entry) {
  return {entry.first, entry.second};
}

TableRow ToRow(const TensorSummary& tensor) {
  return {tensor.name, std::string(NameOf(tensor.type)), ToString(tensor.shape), tensor.contents};
}

std::string DimText(const DeclaredDim& dim) {
  if (const auto* name = std::get_if<std::string>(&dim)) return name->empty() ? "?" : *name;
  return std::to_string(std::get<int64_t>(dim));
}

TableRow ToRow(const TensorInfo& tensor) {
  std::string shape = "any shape";
  if (tensor.shape) {
    TableRow dims(tensor.shape->size());
    std::transform(tensor.shape->begin(), tensor.shape->end(), dims.begin(), DimText);
    shape = fmt::format("[{}]", fmt::join(dims, ", "));
  }
  return {tensor.name, std::string(NameOf(tensor.type)), shape};
}

TableRow ToRow(const OperatorInfo& op) {
  return {op.domain.empty() ? op.type : op.domain + "." + op.type, fmt::format("{:>5}", op.count),
          fmt::format("opset {}", op.opset), op.supported ? "" : "UNSUPPORTED"};
}

TableRow ToRow(const NodePlacement& node) {
  const std::string origin = fmt::to_string(fmt::join(node.nodes, ", "));
  return {node.op, node.device, node.kernel, node.module.empty() ? origin : node.module,
          node.reason};
}

TableRow ToRow(const FixedPointTable::value_type& entry) {
  const auto& [name, format] = entry;
  const std::string type = fmt::format("{}int{}", format.is_signed ? "" : "u", format.bits);
  const auto [least, most] = std::ranges::minmax(format.radix);
  return {name, type,
          format.axis ? fmt::format("radix {} to {} along axis {}", least, most, *format.axis)
                      : fmt::format("radix {}, scale {:.6f}", least, format.scale.front())};
}

TableRow ToRow(const DeviceInfo& device) {
  if (!device.missing.empty()) return {device.name, "missing", device.missing};
  const double gibibytes = static_cast<double>(device.memory_bytes) / (1 << 30);
  return {device.name, gibibytes > 0 ? fmt::format("{:.3g} GiB", gibibytes) : "host",
          device.description};
}

template <class Items>
std::vector<TableRow> ToRows(const Items& items) {
  std::vector<TableRow> rows;
  rows.reserve(items.size());
  for (const auto& item : items) rows.push_back(ToRow(item));
  return rows;
}

template <class Items>
std::string Section(std::string_view title, const Items& items) {
  return items.empty() ? "" : fmt::format("{}\n{}", title, Table(ToRows(items), "  "));
}

std::string Duration(double milliseconds) {
  return milliseconds < 1 ? fmt::format("{:.1f} us", 1000 * milliseconds)
                          : fmt::format("{:.2f} ms", milliseconds);
}

// Where a report has no line for the precision, it mentions any but the default.
std::string Mention(const std::string& precision) {
  return precision == "f32" ? "" : " in " + precision;
}

std::string Render(const RunReport& report) {
  const std::string precision = Mention(report.precision);
  return Table(ToRows(report.outputs)) + (precision.empty() ? "" : "Computed" + precision + '\n');
}

std::string Describe(const BundleInfo& bundle) {
  return fmt::format("format {}, {} bytes, {}", bundle.format, bundle.bytes,
                     bundle.encrypted ? "encrypted" : "not encrypted");
}

std::string Render(const ServedReport& /*report*/) { return "stopped\n"; }

std::string Render(const WrittenReport& report) {
  return fmt::format("Wrote {}: {}\n", Printable(report.path),
                     report.bundle ? Describe(*report.bundle) : "a key; keep it secret");
}

std::string Render(const BuildConfig& config) { return ridgeline::ToText(config); }

std::string Render(const QuantizeReport& report) { return ridgeline::ToText(report); }

std::string Render(const InspectReport& report) {
  const ModelInfo& info = report.info;
  std::string text = info.producer.empty() ? "" : Section("Producer", TableRow{info.producer});
  if (info.bundle) text += Section("Bundle", TableRow{Describe(*info.bundle)});
  text += Section("Metadata", info.metadata) + Section("Inputs", info.inputs) +
          Section("Outputs", info.outputs) + Section("Operators", info.operators) +
          Section("Tensors", info.tensor_names) + Section("Fixed point", info.fixed_point);
  if (!report.placement) return text;
  return text + Section("Placement" + Mention(report.precision), *report.placement);
}

std::string Render(const BenchReport& report) {
  const double mebibytes = static_cast<double>(report.peak_memory_bytes) / (1 << 20);
  return Section("Inputs", report.inputs) +
         Table({
             {"Device", fmt::format("{}, precision: {}, threads: {}", report.device,
                                    report.precision, report.threads)},
             {"First result", fmt::format("{} (loading {})", Duration(report.first_result_ms),
                                          Duration(report.load_ms))},
             {"Median", fmt::format("{} over {} runs", Duration(report.median_ms), report.runs)},
             {"Spread",
              fmt::format("fastest {}, 10th to 90th percentile {} to {}", Duration(report.min_ms),
                          Duration(report.p10_ms), Duration(report.p90_ms))},
             {"Peak memory", fmt::format("{:.1f} MiB", mebibytes)},
         });
}

std::string Render(const ProfileReport& report) {
  return Section("Inputs", report.inputs) + ToText(report.profile, report.rows);
}

std::string Render(const CompareReport& report) {
  std::string text =
      Section(report.comparison.samples > 1 ? "Inputs of the first sample" : "Inputs",
              report.inputs) +
      '\n' + ToText(report.comparison);
  if (!report.made_up.empty()) {
    text += Printable(fmt::format("Made-up inputs: {}. Real data can give very different figures.",
                                  fmt::join(report.made_up, ", "))) +
            '\n';
  }
  if (!report.min_snr) return text;
  return text + (report.Passed()
                     ? fmt::format("ok: every output reaches {} dB\n", *report.min_snr)
                     : fmt::format("FAIL: an output is under {} dB\n", *report.min_snr));
}

std::string Render(const VerifyReport& report) {
  std::vector<TableRow> rows;
  for (const CaseResult& result : report.results) {
    const std::string device = result.device + Mention(result.precision);
    if (!result.error.empty()) rows.push_back({"FAIL", result.name, device, result.error});
    for (const Comparison& tensor : result.comparisons) {
      const std::string errors =
          fmt::format("max error {:.3g}, SNR {:.1f} dB", tensor.max_error, tensor.snr);
      const bool passed = tensor.problem.empty();
      rows.push_back({passed ? "ok" : "FAIL", result.name, device,
                      tensor.tensor + ": " + (passed ? errors : tensor.problem),
                      result.fallback.empty() ? "" : "fell back at " + result.fallback});
    }
  }
  return Table(rows) + fmt::format("{} passed, {} failed\n",
                                   std::ssize(report.results) - report.Failures(),
                                   report.Failures());
}

std::string Render(const HlsReport& report) { return ridgeline::ToText(report); }

std::string Render(const DevicePeak& peak) { return PeakText(peak); }

std::string Render(const PeakReport& report) { return PeakText(report); }

std::string Render(const DevicesReport& report) { return Table(ToRows(report.devices)); }

}  // namespace

std::string ToText(const Report& report) {
  return std::visit([](const auto& kind) { return Render(kind); }, report);
}

}  // namespace ridgeline::cli
