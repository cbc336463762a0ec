#include "report/json.h"
#include "ridgeline/device_peak.h"
#include "ridgeline/peak.h"

namespace ridgeline {
namespace {

using report::Json;

template <class Value>
Json OrNull(const Value& value) {
  return value == Value() ? Json() : Json(value);
}

Json From(const Roof& roof) {
  return {{"mix", roof.mix},
          {"ops_per_cycle", roof.ops_per_cycle},
          {"gops_per_core", roof.gops_per_core},
          {"gops", roof.gops},
          {"spread", roof.spread}};
}

Json From(const MemoryRoof& roof) {
  return {{"level", roof.level},
          {"bytes", OrNull(roof.bytes)},
          {"total_bytes", OrNull(roof.total_bytes)},
          {"gbps_per_core", roof.gbps_per_core},
          {"gbps", roof.gbps}};
}

Json From(const InstructionTiming& timing) {
  return {{"name", timing.name},
          {"mnemonic", timing.mnemonic},
          {"feature", timing.feature},
          {"per_cycle", timing.per_cycle},
          {"gops", timing.gops},
          {"gbps", timing.gbps},
          {"latency_cycles", OrNull(timing.latency_cycles.value_or(0))},
          {"latency_ns", OrNull(timing.latency_ns.value_or(0))},
          {"spread", timing.spread}};
}

Json From(const SweepPoint& point) {
  return {{"bytes", point.bytes},           {"read_gbps", point.read_gbps},
          {"write_gbps", point.write_gbps}, {"copy_gbps", point.copy_gbps},
          {"latency_ns", point.latency_ns}, {"latency_cycles", point.latency_cycles},
          {"spread", point.spread}};
}

Json From(const CacheSize& cache) {
  return {{"level", cache.level},
          {"measured_bytes", OrNull(cache.measured_bytes)},
          {"reported_bytes", OrNull(cache.reported_bytes)}};
}

Json From(const MixTiming& timing) {
  return {{"mix", timing.mix},   {"cycles", timing.cycles}, {"per_cycle", timing.per_cycle},
          {"gops", timing.gops}, {"gbps", timing.gbps},     {"spread", timing.spread}};
}

Json From(const PairTiming& pair) {
  return {{"first", pair.first},
          {"second", pair.second},
          {"per_cycle", pair.per_cycle},
          {"overlap", pair.overlap}};
}

Json From(const UnitGroup& group) {
  return {{"instructions", group.instructions}, {"units", group.units}};
}

template <class Item>
void AddList(Json& json, const char* key, const std::vector<Item>& items) {
  for (const Item& item : items) json[key].push_back(From(item));
}

}  // namespace

std::string ToJson(const DevicePeak& peak) {
  Json gops;
  for (const auto& [type, rate] : peak.gops) gops[type] = rate;
  const Json json = {{"device", peak.device.name},
                     {"description", peak.device.description},
                     {"memory_bytes", peak.device.memory_bytes},
                     {"compute_units", peak.compute_units},
                     {"wavefront", peak.wavefront},
                     {"local_bytes", peak.local_bytes},
                     {"gops", gops},
                     {"global_gbps", peak.global_gbps},
                     {"local_gbps", peak.local_gbps},
                     {"upload_gbps", peak.upload_gbps},
                     {"download_gbps", peak.download_gbps},
                     {"launch_microseconds", peak.launch_microseconds}};
  return report::Dump(json, 2);
}

std::string ToJson(const PeakReport& report) {
  Json json = {{"processor", report.processor},
               {"simd", report.simd},
               {"core", report.core},
               {"clock_ghz", report.clock_ghz},
               {"clock_spread", report.clock_spread},
               {"noise", OrNull(report.noise)}};
  if (const std::optional<Roofline>& roofline = report.roofline) {
    json["threads"] = roofline->threads;
    json["roofs"] = {{"f32", From(roofline->f32)},
                     {"f32_with_adds", From(roofline->f32_with_adds)},
                     {"f64", From(roofline->f64)},
                     {"i16", From(roofline->i16)},
                     {"int8", From(roofline->int8)}};
    AddList(json, "memory", roofline->memory);
  }
  AddList(json, "instructions", report.instructions);
  AddList(json, "sweep", report.sweep);
  AddList(json, "caches", report.caches);
  AddList(json, "mixes", report.mixes);
  AddList(json, "pairs", report.pairs);
  AddList(json, "units", report.units);
  return report::Dump(json, 2);
}

}  // namespace ridgeline
