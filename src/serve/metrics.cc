#include "serve/metrics.h"

#include <fmt/core.h>

#include <algorithm>

namespace ridgeline::serve {
namespace {

std::string Heading(std::string_view name, std::string_view type, std::string_view help) {
  return fmt::format("# HELP ridgeline_{0} {2}\n# TYPE ridgeline_{0} {1}\n", name, type, help);
}

std::string Label(const std::string& name) {
  std::string label = "model=\"";
  for (const char c : Printable(name))
    label += c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return label + '"';
}

}  // namespace

Metrics::Metrics(const std::vector<std::string>& models) {
  for (const std::string& name : models) models_.push_back({Label(name)});
}

void Metrics::CountAnswer(size_t model, int status, double seconds) {
  const std::lock_guard lock(mutex_);
  OfModel& counts = models_[model];
  ++counts.statuses[status];
  if (status != 200) return;
  ++counts.buckets[std::ranges::lower_bound(kBounds, seconds) - kBounds.begin()];
  counts.seconds += seconds;
}

void Metrics::CountRefusal(int status) {
  const std::lock_guard lock(mutex_);
  ++refusals_[status];
}

std::string Metrics::Write(const QueueDevice& device, int connections) const {
  const QueueStatistics totals = device.Statistics();
  std::map<std::string, uint64_t> statistics;
  for (const auto& [id, name, value] : device.ExtendedStatistics()) statistics[name] = value;
  const std::lock_guard lock(mutex_);
  std::string answers = Heading("requests_total", "counter", "Inference requests, by status.");
  std::string times =
      Heading("request_seconds", "histogram", "From a whole request to its answer.");
  std::string runs =
      Heading("runs_total", "counter", "Runs of a model, each for one request or more.");
  for (size_t id = 0; id < models_.size(); ++id) {
    const auto& [label, statuses, buckets, seconds] = models_[id];
    for (const auto& [status, count] : statuses)
      answers +=
          fmt::format("ridgeline_requests_total{{{},code=\"{}\"}} {}\n", label, status, count);
    uint64_t count = 0;
    for (size_t i = 0; i < buckets.size(); ++i) {
      times += fmt::format("ridgeline_request_seconds_bucket{{{},le=\"{}\"}} {}\n", label,
                           i < kBounds.size() ? fmt::format("{}", kBounds[i]) : "+Inf",
                           count += buckets[i]);
    }
    times += fmt::format(
        "ridgeline_request_seconds_sum{{{0}}} {1}\nridgeline_request_seconds_count{{{0}}} {2}\n",
        label, seconds, count);
    runs += fmt::format("ridgeline_runs_total{{{}}} {}\n", label,
                        statistics[fmt::format("Model-{}-Runs", id)]);
  }
  std::string text = answers + times + runs +
                     Heading("refused_total", "counter", "Requests whose bodies were not read.");
  for (const auto& [status, count] : refusals_)
    text += fmt::format("ridgeline_refused_total{{code=\"{}\"}} {}\n", status, count);
  return text + Heading("queued", "gauge", "Requests that wait or run.") +
         fmt::format("ridgeline_queued {}\n", totals.enqueued - totals.dequeued) +
         Heading("connections", "gauge", "Open connections.") +
         fmt::format("ridgeline_connections {}\n", connections);
}

}  // namespace ridgeline::serve
