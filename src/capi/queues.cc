// The queue device and its pools.
#include <algorithm>
#include <climits>
#include <cstdio>
#include <mutex>

#include "capi/boundary.h"
#include "ridgeline/queue_device.h"

using ridgeline::QueueDevice;
using ridgeline::capi::Attempt;
using ridgeline::capi::Guard;
using ridgeline::capi::Require;
using ridgeline::capi::RequireArray;

struct RidgelineDevice {
  explicit RidgelineDevice(const char* options) : queues(options), chain(queues.Info().chain) {}

  struct Described {
    explicit Described(const ridgeline::QueueModelInfo& info)
        : tensors(info.model), reason(info.unbatched_reason) {
      tensors.SetScalings(info);
    }

    ridgeline::capi::Description tensors;
    std::string reason;
  };

  QueueDevice queues;
  std::string chain;
  std::mutex mutex;  // Of `described`.
  std::map<int, Described> described;
};

struct RidgelinePool : ridgeline::RequestPool {
  using RequestPool::RequestPool;
};

namespace {

QueueDevice& Of(RidgelineDevice* device) { return Require(device, "device").queues; }

ridgeline::QueueModelOptions ToOptions(const RidgelineModelParameters& model,
                                       const ridgeline::ModelSource& source) {
  ridgeline::QueueModelOptions options;
  if (model.precision != nullptr) options.precision = model.precision;
  if (model.threads != 0) options.threads = model.threads;
  if (model.max_batch != 0) options.max_batch = model.max_batch;
  if (model.scratch_bytes != 0) options.scratch_bytes = model.scratch_bytes;
  if (model.shapes == nullptr) return options;
  const RidgelineBuffer* given = model.shapes;
  for (const ridgeline::TensorInfo& input : ridgeline::InspectModel(source).inputs) {
    RIDGELINE_REQUIRE(given->rank >= 0 && given->rank <= RIDGELINE_MAX_RANK,
                      "input '{}' cannot have rank {}", input.name, given->rank);
    if (given->shape != nullptr)
      options.shapes[input.name] = {given->shape, given->shape + given->rank};
    ++given;
  }
  return options;
}

RidgelineExtendedStatistic ToC(const ridgeline::ExtendedStatistic& statistic) {
  RidgelineExtendedStatistic result = {.id = statistic.id, .value = statistic.value};
  statistic.name.copy(result.name, sizeof(result.name) - 1);
  return result;
}

ridgeline::DataType ToType(int32_t type) {
  RIDGELINE_REQUIRE(type >= 0 && type <= UINT8_MAX, "there is no conversion for type {}", type);
  return static_cast<ridgeline::DataType>(type);
}

int AsCount(size_t count) { return static_cast<int>(std::min<size_t>(count, INT_MAX)); }

}  // namespace

int RidgelineDeviceOpen(const char* options, RidgelineDevice** device) {
  return Attempt([&] {
    RidgelineDevice*& result = Require(device, "device");
    result = new RidgelineDevice(options != nullptr ? options : "");
  });
}

int RidgelineDeviceDescribe(RidgelineDevice* device, RidgelineQueueInfo* info) {
  return Attempt([&] {
    const ridgeline::QueueDeviceInfo known = Of(device).Info();
    Require(info, "info") = {device->chain.c_str(), known.max_queue_pairs, known.max_models,
                             known.max_depth,       known.queue_pairs,     known.started ? 1 : 0,
                             known.tiles,           known.tile_bytes,      known.page_bytes,
                             known.used_pages};
  });
}

int RidgelineDeviceConfigure(RidgelineDevice* device, int queue_pairs, int models) {
  return Attempt([&] { Of(device).Configure(queue_pairs, models); });
}

int RidgelineQueuePairSetUp(RidgelineDevice* device, int queue_pair, size_t depth) {
  return Attempt([&] { Of(device).SetUpQueuePair(queue_pair, depth); });
}

int RidgelineDeviceStart(RidgelineDevice* device) {
  return Attempt([&] { Of(device).Start(); });
}

int RidgelineDeviceStop(RidgelineDevice* device) {
  return Attempt([&] { Of(device).Stop(); });
}

int RidgelineDeviceClose(RidgelineDevice* device) {
  return Attempt([&] {
    Of(device).Close();
    delete device;
  });
}

int RidgelineDeviceDump(RidgelineDevice* device, char* text, size_t room) {
  return Guard([&] {
    return std::snprintf(RequireArray(text, room, "text").data(), room, "%s",
                         Of(device).Dump().c_str());
  });
}

int RidgelineDeviceSelfTest(RidgelineDevice* device) {
  return Attempt([&] { Of(device).SelfTest(); });
}

int RidgelineModelLoad(RidgelineDevice* device, const RidgelineModelParameters* model) {
  return Guard([&] {
    const ridgeline::ModelSource source = ridgeline::capi::ToSource(Require(model, "model"));
    return Of(device).LoadModel(source, ToOptions(*model, source));
  });
}

int RidgelineModelStart(RidgelineDevice* device, int model) {
  return Attempt([&] { Of(device).StartModel(model); });
}

int RidgelineModelStop(RidgelineDevice* device, int model) {
  return Attempt([&] { Of(device).StopModel(model); });
}

int RidgelineModelUnload(RidgelineDevice* device, int model) {
  return Attempt([&] {
    const std::lock_guard lock(Require(device, "device").mutex);
    device->queues.UnloadModel(model);
    device->described.erase(model);
  });
}

int RidgelineModelDescribe(RidgelineDevice* device, int model, RidgelineModelInfo* info) {
  return Attempt([&] {
    const std::lock_guard lock(Require(device, "device").mutex);
    const ridgeline::QueueModelInfo known = device->queues.DescribeModel(model);
    const auto entry = device->described.try_emplace(model, known).first;
    Require(info, "info") = entry->second.tensors.View();
    info->unbatched_reason = entry->second.reason.c_str();
    info->weight_bytes = known.weight_bytes;
    info->scratch_bytes = known.scratch_bytes;
    info->started = known.started ? 1 : 0;
  });
}

int RidgelineModelUpdate(RidgelineDevice* device, int model,
                         const RidgelineModelParameters* weights) {
  return Attempt([&] {
    const std::lock_guard lock(Require(device, "device").mutex);
    device->queues.UpdateModel(model, ridgeline::capi::ToSource(Require(weights, "weights")));
    device->described.erase(model);
  });
}

size_t RidgelineEnqueueBurst(RidgelineDevice* device, int queue_pair,
                             RidgelineRequest* const* requests, size_t count) {
  if (device == nullptr || requests == nullptr) return 0;
  return device->queues.Enqueue(queue_pair, {requests, count});
}

size_t RidgelineDequeueBurst(RidgelineDevice* device, int queue_pair, RidgelineRequest** requests,
                             size_t count) {
  if (device == nullptr || requests == nullptr) return 0;
  return device->queues.Dequeue(queue_pair, {requests, count});
}

int RidgelinePoolCreate(size_t count, size_t inputs, size_t outputs, RidgelinePool** pool) {
  return Attempt([&] {
    RidgelinePool*& result = Require(pool, "pool");
    result = new RidgelinePool(count, inputs, outputs);
  });
}

RidgelineRequest* RidgelinePoolTake(RidgelinePool* pool) {
  return pool != nullptr ? pool->Take() : nullptr;
}

void RidgelinePoolGive(RidgelinePool* pool, RidgelineRequest* request) {
  if (pool != nullptr) pool->Give(request);
}

void RidgelinePoolDestroy(RidgelinePool* pool) { delete pool; }

int RidgelineQuantizeInput(RidgelineDevice* device, int model, size_t input, const float* values,
                           size_t count, void* result) {
  return Guard([&] {
    return AsCount(
        Of(device).QuantizeInput(model, input, RequireArray(values, count, "values"), result));
  });
}

int RidgelineDequantizeOutput(RidgelineDevice* device, int model, size_t output, const void* values,
                              size_t count, float* result) {
  return Attempt([&] {
    Of(device).DequantizeOutput(model, output, values, RequireArray(result, count, "result"));
  });
}

int RidgelineQuantize(int32_t type, float scale, int64_t zero_point, const float* values,
                      size_t count, void* result) {
  return Guard([&] {
    return AsCount(ridgeline::QuantizeValues(RequireArray(values, count, "values"), ToType(type),
                                             {scale, zero_point}, result));
  });
}

int RidgelineDequantize(int32_t type, float scale, int64_t zero_point, const void* values,
                        size_t count, float* result) {
  return Attempt([&] {
    ridgeline::DequantizeValues(values, ToType(type), {scale, zero_point},
                                RequireArray(result, count, "result"));
  });
}

int RidgelineStatisticsGet(RidgelineDevice* device, RidgelineStatistics* statistics) {
  return Attempt([&] {
    const auto [enqueued, dequeued, refused, errors] = Of(device).Statistics();
    Require(statistics, "statistics") = {enqueued, dequeued, refused, errors};
  });
}

int RidgelineStatisticsReset(RidgelineDevice* device) {
  return Attempt([&] { Of(device).ResetStatistics(); });
}

int RidgelineExtendedList(RidgelineDevice* device, RidgelineExtendedStatistic* list, size_t room) {
  return Guard([&] {
    const std::vector<ridgeline::ExtendedStatistic> all = Of(device).ExtendedStatistics();
    RequireArray(list, room, "list");
    for (size_t i = 0; i < std::min(room, all.size()); ++i) list[i] = ToC(all[i]);
    return AsCount(all.size());
  });
}

int RidgelineExtendedByName(RidgelineDevice* device, const char* name,
                            RidgelineExtendedStatistic* statistic) {
  return Attempt([&] {
    Require(statistic, "statistic") = ToC(Of(device).FindStatistic(&Require(name, "name")));
  });
}

int RidgelineExtendedById(RidgelineDevice* device, int id, RidgelineExtendedStatistic* statistic) {
  return Attempt([&] { Require(statistic, "statistic") = ToC(Of(device).FindStatistic(id)); });
}

int RidgelineExtendedReset(RidgelineDevice* device, const int* ids, size_t count) {
  return Attempt([&] { Of(device).ResetExtendedStatistics(RequireArray(ids, count, "ids")); });
}
