// The quantiser's report, for a terminal, as JSON and as a page.
#include "ridgeline/quantize.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/atomic_write.h"
#include "report/json.h"
#include "ridgeline/text_table.h"

namespace ridgeline {
namespace {

using report::Json;
using Rows = std::vector<TableRow>;

std::string Decibels(double snr) { return snr == HUGE_VAL ? "exact" : fmt::format("{:5.1f}", snr); }

std::string RadixText(const FixedPointFormat& format) {
  const auto [least, most] = std::ranges::minmax(format.radix);
  return least == most ? std::to_string(least) : fmt::format("{} to {}", least, most);
}

Rows LayerRows(const QuantizeReport& report) {
  Rows rows = {{"Kind", "Weights", "Input", "Result", "Radix", "Alone dB", "Accumulated dB",
                "Saturated", "Layer"}};
  const auto bits = [](int count) { return count > 0 ? std::to_string(count) : ""; };
  for (const QuantizedLayer& layer : report.layers) {
    rows.push_back({layer.kind, bits(layer.weight_bits.value_or(0)), bits(layer.input_bits),
                    fmt::format("{}int{}", layer.format.is_signed ? "" : "u", layer.format.bits),
                    RadixText(layer.format), Decibels(layer.snr_alone),
                    Decibels(layer.snr_accumulated), std::to_string(layer.saturated), layer.name});
  }
  return rows;
}

Rows FloatRows(const QuantizeReport& report) {
  Rows rows = {{"Stays in float", "Because", "Node"}};
  for (const FloatNode& node : report.floats) rows.push_back({node.op, node.reason, node.name});
  return rows;
}

Rows OutputRows(const QuantizeReport& report) {
  Rows rows = {{"SNR dB", "Output"}};
  for (const auto& [name, snr] : report.outputs) rows.push_back({Decibels(snr), name});
  return rows;
}

Rows SummaryRows(const QuantizeReport& report) {
  return {{"Written", fmt::format("{}, {} bytes{}", report.output.string(), report.bytes,
                                  report.encrypted ? ", encrypted" : "")},
          {"Samples", fmt::format("{} for calibration, and {} of those for these figures",
                                  report.samples, report.measured_samples)},
          {"Layers", fmt::format("{} in fixed point, and {} more nodes in float",
                                 report.layers.size(), report.floats.size())}};
}

Json FromLayer(const QuantizedLayer& layer) {
  Json json = {{"name", layer.name},
               {"kind", layer.kind},
               {"nodes", layer.nodes},
               {"weight_bits", layer.weight_bits ? Json(*layer.weight_bits) : Json()},
               {"input_bits", layer.input_bits > 0 ? Json(layer.input_bits) : Json()},
               {"snr_alone", report::Number(layer.snr_alone)},
               {"snr_accumulated", report::Number(layer.snr_accumulated)},
               {"values", layer.values},
               {"saturated", layer.saturated}};
  json.update(Json::parse(ToJson(FixedPointTable{{"", layer.format}}))[""]);
  return json;
}

std::string Escaped(std::string_view text) {
  std::string escaped;
  for (const char character : Printable(text)) {
    const bool special = std::string_view("<>&\"'").find(character) != std::string_view::npos;
    escaped += special ? fmt::format("&#{};", int{character}) : std::string(1, character);
  }
  return escaped;
}

// Cells of the columns `first_bar` and the next get a bar as long as their decibels.
std::string HtmlTable(const Rows& rows, bool has_head, size_t first_bar = SIZE_MAX - 1) {
  constexpr double kLongestBar = 80;
  std::string html = "<table>\n";
  for (const TableRow& row : rows) {
    const bool is_head = has_head && &row == rows.data();
    html += "<tr>";
    for (size_t column = 0; column < row.size(); ++column) {
      const bool has_bar = !is_head && (column == first_bar || column == first_bar + 1);
      const double snr =
          row[column] == "exact" ? kLongestBar : std::strtod(row[column].c_str(), nullptr);
      const std::string bar = fmt::format(R"( class="bar" style="background-size: {:.0f}%")",
                                          100 * std::clamp(snr / kLongestBar, 0.0, 1.0));
      html += fmt::format("<{0}{1}>{2}</{0}>", is_head ? "th" : "td", has_bar ? bar : "",
                          Escaped(row[column]));
    }
    html += "</tr>\n";
  }
  return html + "</table>\n";
}

constexpr std::string_view kPageStart = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<title>Ridgeline: fixed point</title>
<style>
body { font: 14px system-ui, sans-serif; margin: 2em; color-scheme: light dark; }
table { border-collapse: collapse; margin-bottom: 2em; font-variant-numeric: tabular-nums; }
th, td { padding: 0.2em 0.8em; text-align: left; border-bottom: 1px solid #8884; }
th { position: sticky; top: 0; background: Canvas; }
.bar { min-width: 9em; background: linear-gradient(#39f6, #39f6) no-repeat; }
</style>
<h1>Fixed point</h1>
)";

}  // namespace

std::string ToText(const QuantizeReport& report) {
  return Table(LayerRows(report)) + (report.floats.empty() ? "" : '\n' + Table(FloatRows(report))) +
         '\n' + Table(OutputRows(report)) + '\n' + Table(SummaryRows(report));
}

std::string ToJson(const QuantizeReport& report) {
  Json json = {{"output", report.output.string()},
               {"bytes", report.bytes},
               {"encrypted", report.encrypted},
               {"samples", report.samples},
               {"measured_samples", report.measured_samples},
               {"snr", report::Number(report.OutputSnr())},
               {"outputs", Json::array()},
               {"layers", Json::array()},
               {"floats", Json::array()}};
  for (const auto& [name, snr] : report.outputs) {
    json["outputs"].push_back({{"name", name}, {"snr", report::Number(snr)}});
  }
  for (const QuantizedLayer& layer : report.layers) json["layers"].push_back(FromLayer(layer));
  for (const auto& [name, op, reason] : report.floats) {
    json["floats"].push_back({{"name", name}, {"op", op}, {"reason", reason}});
  }
  return report::Dump(json, 2);
}

void WriteHtml(const QuantizeReport& report, const std::filesystem::path& path) {
  constexpr size_t kAloneColumn = 5;
  const std::string page = std::string(kPageStart) + HtmlTable(SummaryRows(report), false) +
                           HtmlTable(OutputRows(report), true) +
                           HtmlTable(LayerRows(report), true, kAloneColumn) +
                           (report.floats.empty() ? "" : HtmlTable(FloatRows(report), true));
  WriteAtomically(path, {std::as_bytes(std::span(page))});
}

std::string ProgressBar(std::string_view stage, int64_t done, int64_t total) {
  constexpr int64_t kWidth = 30;
  if (total <= 0) return fmt::format("{:<15} {}", stage, done);
  const std::string bar(std::clamp<int64_t>(kWidth * done / total, 0, kWidth), '#');
  return fmt::format("{:<15} [{:<{}}] {}/{}", stage, bar, kWidth, done, total);
}

}  // namespace ridgeline
