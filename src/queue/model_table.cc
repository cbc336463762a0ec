#include "queue/model_table.h"

#include <algorithm>
#include <cerrno>

#include "queue/request_pool.h"

namespace ridgeline::queue {
namespace {

constexpr const char* kEventNames[] = {"loaded", "unloaded", "started", "stopped"};

bool IsAlike(const std::vector<TensorInfo>& old, const std::vector<TensorInfo>& updated) {
  return std::ranges::equal(old, updated, [](const TensorInfo& a, const TensorInfo& b) {
    return a.name == b.name && a.type == b.type && a.shape == b.shape;
  });
}

bool IsAlike(const std::vector<OperatorInfo>& old, const std::vector<OperatorInfo>& updated) {
  return std::ranges::equal(old, updated, [](const OperatorInfo& a, const OperatorInfo& b) {
    return a.domain == b.domain && a.type == b.type && a.count == b.count;
  });
}

}  // namespace

ModelTable::ModelTable(const Options& options) : options_(options) {}

void ModelTable::Resize(size_t count) {
  for (size_t id = count; id < slots_.size(); ++id) {
    if (slots_[id].model != nullptr)
      throw BusyError(fmt::format("model {} is loaded, and needs room for {} models", id, id + 1));
  }
  if (memory_ == nullptr && !options_.tiles_grow)
    memory_ = std::make_unique<ResidentMemory>(options_, std::span<const Footprint>());
  while (slots_.size() < count) slots_.emplace_back();
  while (slots_.size() > count) slots_.pop_back();
}

ModelTable::Slot& ModelTable::Loaded(int id) const {
  RIDGELINE_REQUIRE(id >= 0 && id < std::ssize(slots_) && slots_[id].model != nullptr,
                    "there is no model {}", id);
  return slots_[id];
}

ModelTable::Slot& ModelTable::Stopped(int id) const {
  if (IsStarted(id)) throw BusyError(fmt::format("model {} is started", id));
  return slots_[id];
}

void ModelTable::Count(Event event, int id) {
  ++events_[event];
  options_.log(Component::kModel, Level::kInfo, "model {} is {}", id, kEventNames[event]);
}

int ModelTable::Load(const ModelSource& source, const QueueModelOptions& options) {
  const auto slot = std::ranges::find_if(slots_, [](const Slot& one) { return !one.model; });
  if (slot == slots_.end())
    throw NoRoomError(fmt::format("the device is configured for {} models", slots_.size()));
  slot->statistics = std::make_unique<ModelStatistics>();
  slot->model = std::make_unique<QueueModel>(options_, source, options);
  slot->is_loaded = true;
  const auto id = static_cast<int>(slot - slots_.begin());
  Count(kLoaded, id);
  return id;
}

void ModelTable::Start(int id) {
  Slot& slot = Stopped(id);
  if (memory_ == nullptr) {
    std::vector<Footprint> needs;
    for (const Slot& other : slots_) {
      if (other.model != nullptr) needs.push_back(other.model->Needs());
    }
    memory_ = std::make_unique<ResidentMemory>(options_, needs);
  }
  const Residence residence = memory_->Reserve(id, slot.model->Needs());
  try {
    std::unique_ptr<Runner> runner = slot.model->Start(residence, *slot.statistics);
    const std::lock_guard lock(slot.running);
    slot.runner = std::move(runner);
  } catch (const std::exception&) {
    memory_->Release(id);
    throw;
  }
  options_.log(Component::kMemory, Level::kInfo,
               "model {} has {} bytes of weights and {} of scratch", id, residence.weights.size(),
               residence.scratch.size());
  Count(kStarted, id);
}

void ModelTable::Stop(int id, FunctionRef<void()> drain) {
  if (!IsStarted(id)) throw BusyError(fmt::format("model {} is not started", id));
  drain();
  {
    const std::lock_guard lock(slots_[id].running);
    slots_[id].runner = nullptr;
  }
  memory_->Release(id);
  options_.log(Component::kMemory, Level::kInfo, "the pages of model {} are free", id);
  Count(kStopped, id);
}

// A request that is still waiting must not reach the next model to get this id.
void ModelTable::Unload(int id, FunctionRef<void()> drain) {
  Slot& slot = Stopped(id);
  drain();
  slot.is_loaded = false;
  slot.model = nullptr;
  Count(kUnloaded, id);
}

void ModelTable::Update(int id, const ModelSource& source) {
  Slot& slot = Stopped(id);
  auto updated = std::make_unique<QueueModel>(options_, source, slot.model->options());
  const ModelInfo& before = slot.model->info().model;
  const ModelInfo& after = updated->info().model;
  RIDGELINE_REQUIRE(IsAlike(before.inputs, after.inputs) && IsAlike(before.outputs, after.outputs),
                    "the new file's inputs or outputs are not those of model {}", id);
  RIDGELINE_REQUIRE(IsAlike(before.operators, after.operators),
                    "the new file's operators are not those of model {}", id);
  slot.model = std::move(updated);
}

void ModelTable::Clear() {
  slots_.clear();
  memory_ = nullptr;
}

std::string ModelTable::Dump() const {
  std::string text;
  for (int id = 0; id < std::ssize(slots_); ++id) {
    const QueueModel* model = slots_[id].model.get();
    if (model == nullptr) continue;
    const QueueModelInfo& info = model->info();
    text +=
        fmt::format("model {}: {}; {} bytes of weights, {} of scratch; ", id,
                    IsStarted(id) ? "started" : "stopped", info.weight_bytes, info.scratch_bytes);
    if (IsStarted(id) && model->OutsideBytes() > 0)
      text += fmt::format("{} more bytes of weights on the heap; ", model->OutsideBytes());
    text += info.unbatched_reason.empty()
                ? fmt::format("batches of up to {}\n", model->options().max_batch)
                : fmt::format("not batched: {}\n", info.unbatched_reason);
  }
  return text + (memory_ != nullptr ? memory_->table().Draw() : "no resident memory yet\n");
}

std::vector<ExtendedStatistic> ModelTable::Statistics() const {
  std::vector<ExtendedStatistic> all;
  all.reserve(kEventCount);
  for (int event = 0; event < kEventCount; ++event)
    all.push_back({event, fmt::format("nb_models_{}", kEventNames[event]), events_[event]});
  for (int id = 0; id < std::ssize(slots_); ++id) {
    for (int i = 0; slots_[id].model != nullptr && i < ModelStatistics::kCount; ++i) {
      all.push_back({kEventCount + id * ModelStatistics::kCount + i,
                     fmt::format("Model-{}-{}", id, ModelStatistics::Name(i)),
                     slots_[id].statistics->Get(i)});
    }
  }
  return all;
}

void ModelTable::ResetStatistic(int id) {
  if (id < kEventCount) {
    events_.at(id) = 0;
    return;
  }
  const auto [model, index] = std::div(id - kEventCount, ModelStatistics::kCount);
  Loaded(model).statistics->Reset(index);
}

size_t ModelTable::Serve(std::span<Request*> window) {
  Request& request = *window.front();
  const bool is_known = request.model < slots_.size() && slots_[request.model].is_loaded;
  if (is_known) {
    Slot& slot = slots_[request.model];
    const std::lock_guard lock(slot.running);
    if (slot.runner != nullptr) return slot.runner->Serve(window);
  }
  SetStatus(request, is_known ? -EBUSY : -EINVAL,
            fmt::format(fmt::runtime(is_known ? "model {} is not started" : "there is no model {}"),
                        request.model));
  options_.log(Component::kQueue, Level::kError, "{}", request.error);
  window.front() = nullptr;
  return 1;
}

}  // namespace ridgeline::queue
