// The profile as JSON, and its timeline as a trace.
#include "report/json.h"

#include <cmath>

#include "base/atomic_write.h"
#include "report/analysis.h"

namespace ridgeline {
namespace {

using report::Dump;
using report::Json;

constexpr double kMilli = 1e3;

void AddWork(const Work& work, Json& json) {
  report::AddArithmetic(work, json);
  json.update({{"weight_bytes", work.weight_bytes}, {"activation_bytes", work.activation_bytes}});
}

Json FromStep(const TimedStep& step, const StepRoof& roof) {
  Json json = {{"index", roof.step}};
  report::AddNode(step.node, json);
  json.update({{"dtype", report::FromType(step.type)},
               {"shape", step.shape},
               {"calls", step.calls},
               {"ms", step.seconds * kMilli},
               {"roof_ms", roof.roof_seconds * kMilli},
               {"saving_ms", roof.saving_seconds * kMilli},
               {"share", roof.share},
               {"bound", report::NameOf(roof.bound)},
               {"level", roof.level}});
  AddWork(step.work, json);
  return json;
}

Json FromRoofline(const Roofline& roofline) {
  Json levels = Json::array();
  for (const MemoryRoof& level : roofline.memory) {
    levels.push_back({{"level", level.level}, {"bytes", level.total_bytes}, {"gbps", level.gbps}});
  }
  return {{"processor", roofline.processor},
          {"simd", roofline.simd},
          {"gops",
           {{"f32", roofline.f32.gops},
            {"f64", roofline.f64.gops},
            {"i16", roofline.i16.gops},
            {"int8", roofline.int8.gops}}},
          {"memory", levels},
          {"noise", roofline.noise}};
}

}  // namespace

std::string ToJson(const Profile& profile) {
  const StepTimes& times = profile.times;
  Json json = {{"precision", times.precision},
               {"threads", times.threads},
               {"runs", times.runs},
               {"run_ms", times.run_seconds * kMilli},
               {"steps_ms", times.StepSeconds() * kMilli},
               {"roof_ms", profile.roof_seconds * kMilli},
               {"share", profile.share},
               {"load_ms", times.load_seconds * kMilli},
               {"bind_ms", times.bind_seconds * kMilli},
               {"transfer_ms", times.TransferSeconds() * kMilli},
               {"clock_ms", times.clock_seconds * kMilli},
               {"peak_memory_bytes", times.peak_memory_bytes},
               {"workspace_bytes", times.workspace_bytes}};
  AddWork(profile.work, json);
  json["roofs"] = FromRoofline(profile.roofline);
  Json& steps = json["steps"] = Json::array();
  for (const StepRoof& roof : profile.ranking) {
    steps.push_back(FromStep(times.steps[roof.step], roof));
  }
  return Dump(json, 2);
}

// Whole nanoseconds, since a viewer takes slices that overlap by a rounding error to be nested.
std::string ToTrace(const Profile& profile) {
  const auto nanoseconds = [](double seconds) { return std::round(seconds * 1e9); };
  Json events = {
      {{"name", "process_name"}, {"ph", "M"}, {"pid", 1}, {"args", {{"name", "ridgeline"}}}}};
  for (const TimelineEvent& event : profile.times.timeline) {
    const NodePlacement& node = profile.times.steps[event.step].node;
    const double start = nanoseconds(event.start);
    events.push_back({{"name", node.kernel.empty() ? node.op : node.kernel},
                      {"cat", node.device},
                      {"ph", "X"},
                      {"ts", start / 1000},
                      {"dur", (nanoseconds(event.start + event.seconds) - start) / 1000},
                      {"pid", 1},
                      {"tid", 1},
                      {"args", {{"index", event.step}, {"nodes", node.nodes}}}});
  }
  return Dump({{"displayTimeUnit", "ns"}, {"traceEvents", std::move(events)}}, -1);
}

void WriteTrace(const Profile& profile, const std::filesystem::path& path) {
  const std::string text = ToTrace(profile);
  WriteAtomically(path, {std::as_bytes(std::span(text))});
}

}  // namespace ridgeline
