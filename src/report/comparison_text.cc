// A comparison for a terminal.
#include <fmt/format.h>

#include <cmath>
#include <vector>

#include "base/type_dispatch.h"
#include "report/shares.h"
#include "ridgeline/compare.h"
#include "ridgeline/text_table.h"

namespace ridgeline {
namespace {

std::string Decibels(double snr) {
  return std::isinf(snr) && snr > 0 ? " equal" : fmt::format("{:6.1f}", snr);
}

std::string RowText(const std::optional<WorstRow>& row, bool many_samples) {
  if (!row) return "";
  std::vector<std::string> index;
  for (const auto& position : row->index)
    index.push_back(position ? fmt::to_string(*position) : ":");
  return fmt::format("{} {}[{}]", Decibels(row->snr),
                     many_samples ? fmt::format("#{} ", row->sample) : "", fmt::join(index, ","));
}

std::string ChannelText(const std::optional<WorstChannel>& channel) {
  return channel ? fmt::format("{} [{}]", Decibels(channel->snr), channel->index) : "";
}

TableRow Figures(const TensorComparison& tensor, bool many_samples) {
  return {tensor.snr ? Decibels(*tensor.snr) : "     -", RowText(tensor.worst_row, many_samples),
          ChannelText(tensor.worst_channel)};
}

std::string Remark(const TensorComparison& tensor) {
  if (!tensor.problem.empty()) return fmt::format(" ({})", tensor.problem);
  if (tensor.differing == 0 || IsFloat(tensor.type)) return "";
  return fmt::format(" ({} of {} values differ)", tensor.differing, tensor.values);
}

std::string LayerTable(const ModelComparison& comparison) {
  const bool fixed_point = comparison.tested.work.fixed_point_flops > 0;
  std::vector<TableRow> rows = {{"SNR dB", " Worst row", " Worst channel", "Kernel", "Layer"}};
  if (fixed_point) rows[0].insert(rows[0].begin() + 3, "Recomputed");
  for (const LayerComparison& layer : comparison.layers) {
    TableRow& row = rows.emplace_back(Figures(layer, comparison.samples > 1));
    if (fixed_point) {
      const Work& work = layer.work;
      row.push_back(work.fixed_point_flops > 0 ? report::Percent(work.RecomputedShare()) : "");
    }
    const NodePlacement& node = layer.node;
    row.push_back(node.kernel.empty() ? node.op : node.kernel);
    row.push_back(layer.name.empty() ? fmt::format("(inside {})", fmt::join(node.nodes, ", "))
                                     : layer.name + Remark(layer));
  }
  return comparison.layers.empty() ? "" : Table(rows) + '\n';
}

std::string OutputTable(const ModelComparison& comparison) {
  std::vector<TableRow> rows = {{"SNR dB", " Worst row", " Worst channel", "Same top-1", "Output"}};
  for (const OutputComparison& output : comparison.outputs) {
    TableRow& row = rows.emplace_back(Figures(output, comparison.samples > 1));
    row.push_back(
        output.top1_rows > 0 ? fmt::format("{} of {}", output.top1_equal, output.top1_rows) : "");
    std::string name = output.name;
    if (!output.snr) {
      name += " (the baseline has no such output)";
    } else if (output.baseline_name != output.name) {
      name += " against " + output.baseline_name;
    }
    row.push_back(name + Remark(output));
  }
  return Table(rows) + '\n';
}

std::string SideText(const ComparedSide& side) {
  std::string text = side.device + ", " + side.precision;
  if (side.work.fixed_point_flops > 0)
    return text + " for " + report::DescribeFixedPoint(side.work);
  return side.precision == "f32" ? text : text + ", but no step ran in fixed point";
}

std::string Summary(const ModelComparison& comparison) {
  std::vector<TableRow> rows = {{"Tested", SideText(comparison.tested)},
                                {"Baseline", SideText(comparison.baseline)},
                                {"Samples", fmt::to_string(comparison.samples)}};
  if (comparison.first_difference) {
    const LayerComparison& layer = comparison.layers[*comparison.first_difference];
    rows.push_back(
        {"First difference", fmt::format("{:.1f} dB at {}", layer.snr.value(), layer.name)});
  }
  if (const auto& drop = comparison.largest_drop) {
    const LayerComparison& layer = comparison.layers[drop->layer];
    rows.push_back({"Largest drop", fmt::format("by {:.1f} to {:.1f} dB at {}", drop->decibels,
                                                layer.snr.value(), layer.name)});
  }
  return Table(rows);
}

}  // namespace

std::string ToText(const ModelComparison& comparison) {
  return LayerTable(comparison) + OutputTable(comparison) + Summary(comparison);
}

}  // namespace ridgeline
