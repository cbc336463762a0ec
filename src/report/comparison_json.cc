// A comparison as JSON.
#include <cmath>

#include "report/json.h"
#include "ridgeline/compare.h"

namespace ridgeline {
namespace {

using report::Json;
using report::Number;

Json TextOrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json FromRow(const WorstRow& row) {
  Json index = Json::array();
  for (const auto& position : row.index) index.push_back(position ? Json(*position) : Json());
  return {{"snr", Number(row.snr)}, {"sample", row.sample}, {"index", index}};
}

Json FromChannel(const WorstChannel& channel) {
  return {{"snr", Number(channel.snr)}, {"axis", channel.axis}, {"index", channel.index}};
}

Json FromTensor(const TensorComparison& tensor) {
  return {{"name", TextOrNull(tensor.name)},
          {"dtype", report::FromType(tensor.type)},
          {"shape", tensor.shape},
          {"snr", tensor.snr ? Number(*tensor.snr) : Json()},
          {"max_error", tensor.snr ? Number(tensor.max_error) : Json()},
          {"values", tensor.values},
          {"differing", tensor.differing},
          {"worst_row", tensor.worst_row ? FromRow(*tensor.worst_row) : Json()},
          {"worst_channel", tensor.worst_channel ? FromChannel(*tensor.worst_channel) : Json()},
          {"problem", TextOrNull(tensor.problem)}};
}

Json FromOutput(const OutputComparison& output) {
  Json json = FromTensor(output);
  json["baseline_name"] = TextOrNull(output.baseline_name);
  json["top1"] = nullptr;
  if (output.top1_rows > 0)
    json["top1"] = {{"equal", output.top1_equal}, {"rows", output.top1_rows}};
  return json;
}

Json FromLayer(const LayerComparison& layer) {
  Json json = FromTensor(layer);
  report::AddNode(layer.node, json);
  json["baseline_kernel"] = layer.baseline_kernel;
  report::AddArithmetic(layer.work, json);
  return json;
}

Json FromSide(const ComparedSide& side) {
  Json json = {{"device", side.device}, {"precision", side.precision}};
  report::AddArithmetic(side.work, json);
  return json;
}

}  // namespace

std::string ToJson(const ModelComparison& comparison) {
  Json json = {{"tested", FromSide(comparison.tested)},
               {"baseline", FromSide(comparison.baseline)},
               {"samples", comparison.samples},
               {"snr", Number(comparison.OutputSnr())},
               {"first_difference", nullptr},
               {"largest_drop", nullptr},
               {"outputs", Json::array()},
               {"layers", Json::array()}};
  const auto refer_to = [&](size_t layer) -> Json {
    return {{"layer", layer}, {"name", comparison.layers[layer].name}};
  };
  if (const auto& layer = comparison.first_difference) json["first_difference"] = refer_to(*layer);
  if (const auto& drop = comparison.largest_drop) {
    (json["largest_drop"] = refer_to(drop->layer))["decibels"] = Number(drop->decibels);
  }
  for (const auto& output : comparison.outputs) json["outputs"].push_back(FromOutput(output));
  for (const auto& layer : comparison.layers) json["layers"].push_back(FromLayer(layer));
  return report::Dump(json, 2);
}

}  // namespace ridgeline
