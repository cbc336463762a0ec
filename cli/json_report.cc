#include <nlohmann/json.hpp>

#include "reports.h"

namespace ridgeline::cli {
namespace {

using Json = nlohmann::ordered_json;

template <class Item, class Convert>
Json ToArray(const std::vector<Item>& items, const Convert& convert) {
  Json array = Json::array();
  for (const Item& item : items) array.push_back(convert(item));
  return array;
}

Json FromSummaries(const std::vector<TensorSummary>& tensors, const char* contents_key) {
  return ToArray(tensors, [&](const TensorSummary& tensor) -> Json {
    return {{"name", tensor.name},
            {"dtype", NameOf(tensor.type)},
            {"shape", tensor.shape},
            {contents_key, tensor.contents}};
  });
}

Json FromDim(const DeclaredDim& dim) {
  if (const auto* name = std::get_if<std::string>(&dim))
    return name->empty() ? Json() : Json(*name);
  return std::get<int64_t>(dim);
}

Json FromTensorInfo(const TensorInfo& tensor) {
  return {{"name", tensor.name},
          {"dtype", tensor.type == DataType::kUndefined ? Json() : Json(NameOf(tensor.type))},
          {"shape", tensor.shape ? ToArray(*tensor.shape, FromDim) : Json()}};
}

Json FromOperator(const OperatorInfo& op) {
  return {{"domain", op.domain},
          {"type", op.type},
          {"opset", op.opset},
          {"count", op.count},
          {"supported", op.supported}};
}

Json FromPlacement(const NodePlacement& node) {
  return {{"op", node.op},       {"device", node.device}, {"kernel", node.kernel},
          {"nodes", node.nodes}, {"module", node.module}, {"reason", node.reason}};
}

Json FromDevice(const DeviceInfo& device) {
  return {{"name", device.name},
          {"description", device.description},
          {"memory_bytes", device.memory_bytes},
          {"missing", device.missing}};
}

// JSON has no infinity, so it comes out as null.
Json FromComparison(const Comparison& comparison) {
  return {{"name", comparison.tensor},
          {"max_error", comparison.max_error},
          {"snr", comparison.snr},
          {"problem", comparison.problem.empty() ? Json() : Json(comparison.problem)}};
}

Json FromCase(const CaseResult& result) {
  return {{"name", result.name},
          {"device", result.device},
          {"precision", result.precision},
          {"passed", result.Passed()},
          {"error", result.error.empty() ? Json() : Json(result.error)},
          {"fallback", result.fallback.empty() ? Json() : Json(result.fallback)},
          {"tensors", ToArray(result.comparisons, FromComparison)}};
}

Json FromBundle(const std::optional<BundleInfo>& bundle) {
  if (!bundle) return nullptr;
  return {{"format", bundle->format}, {"encrypted", bundle->encrypted}, {"bytes", bundle->bytes}};
}

Json Render(const ServedReport& /*report*/) { return Json::object(); }

Json Render(const WrittenReport& report) {
  return {{"output", report.path}, {"bundle", FromBundle(report.bundle)}};
}

Json Render(const BuildConfig& config) { return config.parts; }

Json Render(const QuantizeReport& report) { return Json::parse(ridgeline::ToJson(report)); }

Json Render(const VerifyReport& report) {
  return {{"passed", std::ssize(report.results) - report.Failures()},
          {"failed", report.Failures()},
          {"cases", ToArray(report.results, FromCase)}};
}

Json Render(const RunReport& report) {
  return {{"precision", report.precision},
          {"outputs", FromSummaries(report.outputs, report.written ? "file" : "values")}};
}

Json Render(const InspectReport& report) {
  const ModelInfo& info = report.info;
  Json json = {{"producer", info.producer},
               {"opsets", info.opsets},
               {"metadata", info.metadata},
               {"inputs", ToArray(info.inputs, FromTensorInfo)},
               {"outputs", ToArray(info.outputs, FromTensorInfo)},
               {"operators", ToArray(info.operators, FromOperator)},
               {"tensor_names", info.tensor_names},
               {"bundle", FromBundle(info.bundle)},
               {"fixed_point", Json::parse(ridgeline::ToJson(info.fixed_point))}};
  if (report.placement) {
    json["precision"] = report.precision;
    json["placement"] = ToArray(*report.placement, FromPlacement);
  }
  return json;
}

Json Render(const BenchReport& report) {
  return {{"device", report.device},   {"precision", report.precision},
          {"threads", report.threads}, {"inputs", FromSummaries(report.inputs, "values")},
          {"load_ms", report.load_ms}, {"first_result_ms", report.first_result_ms},
          {"runs", report.runs},       {"min_ms", report.min_ms},
          {"p10_ms", report.p10_ms},   {"median_ms", report.median_ms},
          {"p90_ms", report.p90_ms},   {"peak_memory_bytes", report.peak_memory_bytes}};
}

Json Render(const ProfileReport& report) {
  Json json = {{"inputs", FromSummaries(report.inputs, "values")}};
  json.update(Json::parse(ridgeline::ToJson(report.profile)));
  return json;
}

Json Render(const CompareReport& report) {
  Json json = {{"inputs", FromSummaries(report.inputs, "values")},
               {"made_up_inputs", report.made_up},
               {"sample_paths", report.sample_paths}};
  if (report.min_snr) json["passed"] = report.Passed();
  json.update(Json::parse(ridgeline::ToJson(report.comparison)));
  return json;
}

Json Render(const HlsReport& report) { return Json::parse(ridgeline::ToJson(report)); }

Json Render(const DevicePeak& peak) { return Json::parse(ridgeline::ToJson(peak)); }

Json Render(const PeakReport& report) { return Json::parse(ridgeline::ToJson(report)); }

Json Render(const DevicesReport& report) {
  return {{"devices", ToArray(report.devices, FromDevice)}};
}

}  // namespace

std::string ToJson(const Report& report) {
  const Json json = std::visit([](const auto& kind) { return Render(kind); }, report);
  // Names in a model need not be UTF-8.
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

}  // namespace ridgeline::cli
