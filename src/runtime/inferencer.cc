#include "ridgeline/inferencer.h"

#include <algorithm>
#include <new>
#include <stdexcept>

#include "base/check.h"
#include "base/lack_of_memory.h"
#include "base/name_list.h"
#include "runtime/layer_tap.h"
#include "runtime/loaded_model.h"
#include "runtime/plan_cache.h"
#include "runtime/recorder.h"
#include "runtime/time_steps.h"

namespace ridgeline {

class Inferencer::Impl : public runtime::LoadedModel {
 public:
  explicit Impl(const LoadOptions& options) : LoadedModel(options), plans(environment) {}

  runtime::PlanCache plans;
  double load_seconds = 0;
};

const Tensor& NamedTensors::Get(std::string_view name) const {
  const auto found = std::ranges::find(*this, name, &value_type::first);
  RIDGELINE_REQUIRE(found != end(), "there is no tensor '{}'; the tensors are {}", name,
                    NameList(*this, &value_type::first));
  return found->second;
}

Inferencer::Inferencer(const LoadOptions& options) {
  const auto start = runtime::Clock::now();
  impl_ = ReportingLackOfMemory("loading", [&] { return std::make_shared<Impl>(options); });
  impl_->load_seconds = runtime::Seconds(runtime::Clock::now() - start);
}

NamedTensors Inferencer::Run(const NamedTensors& inputs, const RunOptions& options) const {
  return ReportingLackOfMemory("running", [&] { return impl_->plans.Run(inputs, options); });
}

StepTimes Inferencer::TimeSteps(const NamedTensors& inputs, const TimingOptions& options) const {
  StepTimes times = ReportingLackOfMemory("profiling", [&] {
    return runtime::TimeSteps(*impl_->plans.PlanFor(options.outputs), inputs, options.seconds);
  });
  times.threads = Threads();
  times.precision = PrecisionName();
  times.load_seconds = impl_->load_seconds;
  return times;
}

NamedTensors Inferencer::Watch(const NamedTensors& inputs, LayerWatcher& watcher,
                               const RunOptions& options) const {
  runtime::LayerTap tap(watcher);
  return ReportingLackOfMemory("running", [&] { return impl_->plans.Run(inputs, options, &tap); });
}

const ModelInfo& Inferencer::Info() const { return impl_->model.info; }

std::vector<NodePlacement> Inferencer::Placement() const {
  return impl_->plans.default_plan().Placement();
}

const std::string& Inferencer::DeviceNames() const { return impl_->options.device; }

const std::string& Inferencer::PrecisionName() const { return impl_->options.precision; }

LoadOptions Inferencer::Portable() const {
  LoadOptions options = impl_->options;
  options.source = {.bytes = ReportingLackOfMemory("copying", [&] {
                      return std::make_shared<const std::vector<std::byte>>(impl_->Serialize());
                    })};
  options.weight_allocator = nullptr;
  return options;
}

int Inferencer::Threads() const { return impl_->threads.threads(); }

Inferencer::Builder& Inferencer::Builder::WithModel(std::filesystem::path path) {
  options_.source.path = std::move(path);
  options_.source.bytes = nullptr;
  return *this;
}

Inferencer::Builder& Inferencer::Builder::WithModelBytes(std::span<const std::byte> bytes) {
  options_.source.bytes = ReportingLackOfMemory("copying", [&] {
    return std::make_shared<const std::vector<std::byte>>(bytes.begin(), bytes.end());
  });
  return *this;
}

Inferencer::Builder& Inferencer::Builder::WithExternalDataDir(std::filesystem::path directory) {
  options_.source.external_data_dir = std::move(directory);
  return *this;
}

Inferencer::Builder& Inferencer::Builder::WithKey(std::string key) {
  options_.source.key = std::move(key);
  return *this;
}

Inferencer::Builder& Inferencer::Builder::WithSource(ModelSource source) {
  options_.source = std::move(source);
  return *this;
}

Inferencer::Builder& Inferencer::Builder::WithDevice(std::string chain) {
  options_.device = std::move(chain);
  return *this;
}

Inferencer::Builder& Inferencer::Builder::WithPrecision(std::string precision) {
  options_.precision = std::move(precision);
  return *this;
}

Inferencer::Builder& Inferencer::Builder::WithThreads(int threads) {
  options_.threads = threads;
  return *this;
}

Inferencer::Builder& Inferencer::Builder::WithOptimize(bool optimize) {
  options_.optimize = optimize;
  return *this;
}

Inferencer::Builder& Inferencer::Builder::WithStrict(bool strict) {
  options_.strict = strict;
  return *this;
}

Inferencer::Builder& Inferencer::Builder::WithWeightAllocator(
    std::shared_ptr<Allocator> allocator) {
  options_.weight_allocator = std::move(allocator);
  return *this;
}

Inferencer Inferencer::Builder::Build() const { return Inferencer(options_); }

}  // namespace ridgeline
