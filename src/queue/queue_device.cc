#include "ridgeline/queue_device.h"

#include <algorithm>
#include <deque>

#include "base/fork_depth.h"
#include "queue/model_table.h"
#include "queue/queue_pair.h"
#include "queue/self_test.h"

namespace ridgeline {
namespace {

using queue::Component;
using queue::Level;

constexpr int kMostModels = 4096;
constexpr size_t kMostDepth = size_t{1} << 24;

// A tensor's type and scaling.
std::pair<DataType, Scaling> FormatOf(const std::vector<TensorInfo>& tensors,
                                      const std::vector<std::optional<Scaling>>& scalings,
                                      size_t index) {
  RIDGELINE_REQUIRE(index < tensors.size(), "there is no tensor {} among {}", index,
                    tensors.size());
  if (!scalings[index]) ThrowUnsupported("'{}' has no single scale", tensors[index].name);
  return {tensors[index].type, *scalings[index]};
}

}  // namespace

class QueueDevice::Impl {
 public:
  enum State : uint8_t { kOpen = 1, kStopped = 2, kStarted = 4, kClosed = 8 };
  static constexpr int kConfigured = kStopped | kStarted;

  explicit Impl(std::string_view text) : options(queue::Options::Parse(text)), models(options) {
    ThreadPool threads(1);
    runtime::OpenDevices(options.chain, {threads, *SystemAllocator()}, /*strict=*/false);
    for (int i = 0; i < options.max_queue_pairs; ++i)
      pairs.emplace_back(options,
                         [this](std::span<Request*> window) { return models.Serve(window); });
  }

  bool IsInherited() const { return fork_depth_ != ForkDepth(); }

  // For a call that is allowed in `states`.
  [[nodiscard]] std::unique_lock<std::mutex> Enter(int states = kOpen | kConfigured) {
    if (IsInherited())
      ThrowUnsupported("the queue device was opened before this process was forked");
    std::unique_lock lock(control_);
    if ((state & states) != 0) return lock;
    throw BusyError(state == kOpen      ? "the device is not configured"
                    : state == kStopped ? "the device is stopped"
                    : state == kStarted ? "the device is started"
                                        : "the device is closed");
  }

  void Become(State next, const char* name) {
    state = next;
    options.log(Component::kDevice, Level::kInfo, "'{}' is {}", options.chain, name);
  }

  void RequireEmpty(int id) const {
    const QueueStatistics counts = pairs[id].Statistics();
    if (counts.enqueued == counts.dequeued) return;
    throw BusyError(fmt::format("queue pair {} has {} requests to dequeue", id,
                                counts.enqueued - counts.dequeued));
  }

  void Drain() const {
    for (const queue::QueuePair& pair : pairs) pair.Drain();
  }

  QueueStatistics Totals() const {
    QueueStatistics sum;
    for (const queue::QueuePair& pair : pairs) {
      const auto [enqueued, dequeued, refused, errors] = pair.Statistics();
      sum = {sum.enqueued + enqueued, sum.dequeued + dequeued, sum.refused + refused,
             sum.errors + errors};
    }
    return sum;
  }

  // Null if there is none.
  queue::QueuePair* Pair(int id) {
    return id >= 0 && id < options.max_queue_pairs && !IsInherited() ? &pairs[id] : nullptr;
  }

  const queue::Options options;
  queue::ModelTable models;
  std::deque<queue::QueuePair> pairs;
  int pair_count = 0;
  State state = kOpen;
  QueueStatistics at_reset;

 private:
  std::mutex control_;
  int fork_depth_ = ForkDepth();
};

QueueDevice::QueueDevice(std::string_view options) : impl_(std::make_unique<Impl>(options)) {}

QueueDevice::~QueueDevice() {
  // After a fork its threads do not exist, so it can be neither stopped nor destroyed.
  if (impl_->IsInherited()) {
    [[maybe_unused]] const Impl* leaked = impl_.release();
    return;
  }
  for (queue::QueuePair& pair : impl_->pairs) pair.Stop();
}

QueueDeviceInfo QueueDevice::Info() const {
  const auto lock = impl_->Enter();
  const queue::Options& options = impl_->options;
  const queue::ResidentMemory* memory = impl_->models.memory();
  return {.chain = options.chain,
          .max_queue_pairs = options.max_queue_pairs,
          .max_models = kMostModels,
          .max_depth = kMostDepth,
          .queue_pairs = impl_->pair_count,
          .started = impl_->state == Impl::kStarted,
          .tiles = options.tiles,
          .tile_bytes = memory != nullptr    ? memory->tile_bytes()
                        : options.tiles_grow ? 0
                                             : options.tile_bytes,
          .page_bytes = options.page_bytes,
          .used_pages = memory != nullptr ? memory->table().UsedPages() : 0};
}

void QueueDevice::Configure(int queue_pairs, int models) {
  const auto lock = impl_->Enter(Impl::kOpen | Impl::kStopped);
  RIDGELINE_REQUIRE(queue_pairs >= 1 && queue_pairs <= impl_->options.max_queue_pairs,
                    "it cannot have {} queue pairs; the option max_qps is {}", queue_pairs,
                    impl_->options.max_queue_pairs);
  RIDGELINE_REQUIRE(models >= 1 && models <= kMostModels, "it takes 1 to {} models, not {}",
                    kMostModels, models);
  for (int id = 0; id < impl_->pair_count; ++id) impl_->RequireEmpty(id);
  impl_->models.Resize(models);
  for (queue::QueuePair& pair : impl_->pairs) pair.SetUp(0, {});
  impl_->pair_count = queue_pairs;
  impl_->Become(Impl::kStopped, "configured");
}

void QueueDevice::SetUpQueuePair(int id, size_t depth, std::function<void()> on_completion) {
  const auto lock = impl_->Enter(Impl::kStopped);
  RIDGELINE_REQUIRE(id >= 0 && id < impl_->pair_count, "there is no queue pair {} among {}", id,
                    impl_->pair_count);
  RIDGELINE_REQUIRE(depth >= 1 && depth <= kMostDepth, "a depth is from 1 to {}, not {}",
                    kMostDepth, depth);
  impl_->RequireEmpty(id);
  impl_->pairs[id].SetUp(depth, std::move(on_completion));
}

void QueueDevice::Start() {
  const auto lock = impl_->Enter(Impl::kStopped);
  for (int id = 0; id < impl_->pair_count; ++id) {
    if (impl_->pairs[id].depth() == 0)
      throw BusyError(fmt::format("queue pair {} is not set up", id));
  }
  try {
    for (int id = 0; id < impl_->pair_count; ++id) impl_->pairs[id].Start();
  } catch (const std::system_error& error) {
    for (queue::QueuePair& pair : impl_->pairs) pair.Stop();
    throw NoRoomError(fmt::format("cannot start a worker: {}", error.what()));
  }
  impl_->Become(Impl::kStarted, "started");
}

void QueueDevice::Stop() {
  const auto lock = impl_->Enter(Impl::kStarted);
  for (queue::QueuePair& pair : impl_->pairs) pair.Stop();
  impl_->Become(Impl::kStopped, "stopped");
}

void QueueDevice::Close() {
  const auto lock = impl_->Enter(Impl::kOpen | Impl::kStopped);
  for (int id = 0; id < impl_->pair_count; ++id) impl_->RequireEmpty(id);
  impl_->models.Clear();
  impl_->Become(Impl::kClosed, "closed");
}

std::string QueueDevice::Dump() const {
  const auto lock = impl_->Enter();
  std::string text = fmt::format("device '{}': {}\n", Printable(impl_->options.chain),
                                 impl_->state == Impl::kStarted   ? "started"
                                 : impl_->state == Impl::kStopped ? "stopped"
                                                                  : "not configured");
  for (int id = 0; id < impl_->pair_count; ++id) {
    const QueueStatistics counts = impl_->pairs[id].Statistics();
    text += fmt::format("queue pair {}: {} of {} requests\n", id, counts.enqueued - counts.dequeued,
                        impl_->pairs[id].depth());
  }
  return text + impl_->models.Dump();
}

void QueueDevice::SelfTest() const { queue::SelfTest(Info().chain); }

int QueueDevice::LoadModel(const ModelSource& source, const QueueModelOptions& options) {
  const auto lock = impl_->Enter(Impl::kConfigured);
  return impl_->models.Load(source, options);
}

void QueueDevice::StartModel(int id) {
  const auto lock = impl_->Enter();
  impl_->models.Start(id);
}

void QueueDevice::StopModel(int id) {
  const auto lock = impl_->Enter();
  impl_->models.Stop(id, [&] { impl_->Drain(); });
}

void QueueDevice::UnloadModel(int id) {
  const auto lock = impl_->Enter();
  impl_->models.Unload(id, [&] { impl_->Drain(); });
}

void QueueDevice::UpdateModel(int id, const ModelSource& source) {
  const auto lock = impl_->Enter();
  impl_->models.Update(id, source);
}

QueueModelInfo QueueDevice::DescribeModel(int id) const {
  const auto lock = impl_->Enter();
  QueueModelInfo info = impl_->models.Info(id);
  info.started = impl_->models.IsStarted(id);
  return info;
}

size_t QueueDevice::QuantizeInput(int model, size_t input, std::span<const float> values,
                                  void* result) const {
  auto lock = impl_->Enter();
  const QueueModelInfo& info = impl_->models.Info(model);
  const auto [type, scaling] = FormatOf(info.model.inputs, info.input_scalings, input);
  lock.unlock();
  return QuantizeValues(values, type, scaling, result);
}

void QueueDevice::DequantizeOutput(int model, size_t output, const void* values,
                                   std::span<float> result) const {
  auto lock = impl_->Enter();
  const QueueModelInfo& info = impl_->models.Info(model);
  const auto [type, scaling] = FormatOf(info.model.outputs, info.output_scalings, output);
  lock.unlock();
  DequantizeValues(values, type, scaling, result);
}

size_t QueueDevice::Enqueue(int queue_pair, std::span<Request* const> requests) noexcept {
  queue::QueuePair* pair = impl_->Pair(queue_pair);
  return pair != nullptr ? pair->Enqueue(requests) : 0;
}

size_t QueueDevice::Dequeue(int queue_pair, std::span<Request*> requests) noexcept {
  queue::QueuePair* pair = impl_->Pair(queue_pair);
  return pair != nullptr ? pair->Dequeue(requests) : 0;
}

QueueStatistics QueueDevice::Statistics() const {
  const auto lock = impl_->Enter();
  const QueueStatistics now = impl_->Totals();
  const QueueStatistics& then = impl_->at_reset;
  return {now.enqueued - then.enqueued, now.dequeued - then.dequeued, now.refused - then.refused,
          now.errors - then.errors};
}

void QueueDevice::ResetStatistics() {
  const auto lock = impl_->Enter();
  impl_->at_reset = impl_->Totals();
}

std::vector<ExtendedStatistic> QueueDevice::ExtendedStatistics() const {
  const auto lock = impl_->Enter();
  return impl_->models.Statistics();
}

ExtendedStatistic QueueDevice::FindStatistic(std::string_view name) const {
  const std::vector<ExtendedStatistic> all = ExtendedStatistics();
  const auto found = std::ranges::find(all, name, &ExtendedStatistic::name);
  RIDGELINE_REQUIRE(found != all.end(), "there is no statistic '{}'", name);
  return *found;
}

ExtendedStatistic QueueDevice::FindStatistic(int id) const {
  const std::vector<ExtendedStatistic> all = ExtendedStatistics();
  const auto found = std::ranges::find(all, id, &ExtendedStatistic::id);
  RIDGELINE_REQUIRE(found != all.end(), "there is no statistic {}", id);
  return *found;
}

void QueueDevice::ResetExtendedStatistics(std::span<const int> ids) {
  const auto lock = impl_->Enter();
  const std::vector<ExtendedStatistic> all = impl_->models.Statistics();
  for (const int id : ids) {
    RIDGELINE_REQUIRE(std::ranges::binary_search(all, id, {}, &ExtendedStatistic::id),
                      "there is no statistic {}", id);
  }
  for (const int id : ids) impl_->models.ResetStatistic(id);
  if (!ids.empty()) return;
  for (const ExtendedStatistic& statistic : all) impl_->models.ResetStatistic(statistic.id);
}

}  // namespace ridgeline
