#include "profiler.h"

#include <c10/util/ApproximateClock.h>
#include <libkineto.h>
#include <output_base.h>
#include <torch/csrc/profiler/standalone/privateuse1_profiler.h>

#include <atomic>
#include <mutex>
#include <set>

namespace ridgeline::adapter {
namespace {

using libkineto::ActivityType;
using libkineto::GenericTraceActivity;

struct Recording {
  std::atomic<bool> is_on = false;
  std::mutex mutex;
  std::unique_ptr<libkineto::CpuTraceBuffer> buffer;
};

Recording& TheRecording() {
  static auto* const kRecording = new Recording;
  return *kRecording;
}

// The profiler's numbers for the operators that this thread is inside.
std::vector<uint64_t>& OpenOperators() {
  thread_local std::vector<uint64_t> operators;
  return operators;
}

class Session final : public libkineto::IActivityProfilerSession {
 public:
  void start() override {
    const std::lock_guard lock(TheRecording().mutex);
    TheRecording().buffer = std::make_unique<libkineto::CpuTraceBuffer>();
    TheRecording().is_on = true;
  }
  void stop() override {
    const std::lock_guard lock(TheRecording().mutex);
    TheRecording().is_on = false;
    if (TheRecording().buffer != nullptr) buffer_ = std::move(TheRecording().buffer);
  }
  void toggleCollectionDynamic(bool enable) override { TheRecording().is_on = enable; }

  void pushCorrelationId(uint64_t id) override { OpenOperators().push_back(id); }
  void popCorrelationId() override {
    if (!OpenOperators().empty()) OpenOperators().pop_back();
  }

  void processTrace(libkineto::ActivityLogger& /*logger*/) override {}
  void processTrace(libkineto::ActivityLogger& logger, libkineto::getLinkedActivityCallback find,
                    int64_t start, int64_t /*end*/) override {
    std::set<int32_t> devices;
    for (const auto& activity : buffer_->activities) {
      activity->linked = find(activity->id);
      activity->log(logger);
      devices.insert(activity->device);
    }
    for (const int32_t device : devices) {
      logger.handleResourceInfo({0, 0, device, "ridge:" + std::to_string(device)}, start);
    }
  }

  std::vector<std::string> errors() override { return {}; }
  std::unique_ptr<libkineto::DeviceInfo> getDeviceInfo() override { return nullptr; }
  std::vector<libkineto::ResourceInfo> getResourceInfos() override { return {}; }
  std::unique_ptr<libkineto::CpuTraceBuffer> getTraceBuffer() override {
    return std::move(buffer_);
  }

 private:
  std::unique_ptr<libkineto::CpuTraceBuffer> buffer_ =
      std::make_unique<libkineto::CpuTraceBuffer>();
};

class Profiler final : public libkineto::IActivityProfiler {
 public:
  const std::string& name() const override { return name_; }
  const std::set<ActivityType>& availableActivities() const override { return activities_; }

  std::unique_ptr<libkineto::IActivityProfilerSession> configure(
      const std::set<ActivityType>& /*types*/, const libkineto::Config& config) override {
    return config.deviceTracingEnabled() ? std::make_unique<Session>() : nullptr;
  }
  std::unique_ptr<libkineto::IActivityProfilerSession> configure(
      int64_t /*start*/, int64_t /*duration*/, const std::set<ActivityType>& types,
      const libkineto::Config& config) override {
    return configure(types, config);
  }

 private:
  std::string name_ = "ridge";
  std::set<ActivityType> activities_ = {ActivityType::CONCURRENT_KERNEL, ActivityType::GPU_MEMCPY};
};

REGISTER_PRIVATEUSE1_PROFILER(Profiler);

}  // namespace

EagerTracer* Tracer::get() {
  if (!TheRecording().is_on.load(std::memory_order_relaxed)) return nullptr;
  next_start_ = c10::getTime();
  return this;
}

void Tracer::Add(std::string_view name, bool is_copy, double seconds) {
  const std::lock_guard lock(TheRecording().mutex);
  libkineto::CpuTraceBuffer* buffer = TheRecording().buffer.get();
  if (buffer == nullptr) return;
  buffer->emplace_activity(buffer->span,
                           is_copy ? ActivityType::GPU_MEMCPY : ActivityType::CONCURRENT_KERNEL,
                           std::string(name));
  GenericTraceActivity& activity = *buffer->activities.back();
  activity.startTime = next_start_;
  activity.endTime = next_start_ += static_cast<int64_t>(seconds * 1e9);
  activity.device = index_;
  activity.id = OpenOperators().empty() ? 0 : static_cast<int32_t>(OpenOperators().back());
}

}  // namespace ridgeline::adapter
