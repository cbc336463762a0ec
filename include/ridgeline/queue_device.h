/// @file
/// Queues of requests, for programs that cannot block or allocate. docs/queues.md is the guide.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ridgeline/error.h"
#include "ridgeline/model_info.h"
#include "ridgeline/request.h"
#include "ridgeline/tensor.h"

namespace ridgeline {

using Request = RidgelineRequest;

/// A time as a request's `deadline_ns` has it.
inline uint64_t ToNanoseconds(std::chrono::steady_clock::time_point time) {
  return std::chrono::duration_cast<std::chrono::nanoseconds>(time.time_since_epoch()).count();
}

/// An input of that shape, which must outlive it. The device only reads both.
inline RidgelineBuffer InputBuffer(const void* data, size_t bytes, const Shape& shape) {
  static constexpr int64_t kNoSizes = 0;  // A scalar's; a null shape would mean the declared one.
  return {const_cast<void*>(data), bytes,
          const_cast<int64_t*>(shape.empty() ? &kNoSizes : shape.data()),
          static_cast<int32_t>(shape.size())};
}

/// A fixed number of requests. Many threads may use it, and it takes no lock.
class RequestPool {
 public:
  /// Each request has that many input and output buffers.
  RequestPool(size_t count, size_t inputs, size_t outputs);
  ~RequestPool();

  /// Null if all are taken. It is cleared, with a batch of 1.
  Request* Take() noexcept;
  void Give(Request* request) noexcept;

 private:
  struct Slots;

  std::unique_ptr<Slots> slots_;
};

/// real = (integer - zero_point) * scale.
struct Scaling {
  float scale = 1;
  int64_t zero_point = 0;
};

/// Writes `values` as `type`, rounding ties to even. NaN becomes an integer type's zero point.
/// @returns how many did not fit, and were saturated or became infinite.
size_t QuantizeValues(std::span<const float> values, DataType type, Scaling scaling, void* result);
void DequantizeValues(const void* values, DataType type, Scaling scaling, std::span<float> result);

struct QueueModelOptions {
  std::string precision = "f32";
  std::optional<int> threads;  ///< For one run. Default: as for an Inferencer.
  int64_t max_batch = 64;      ///< The most rows that waiting requests are joined into.
  /// By input: the largest shapes to reserve scratch for. Default: 1 on each open axis.
  std::map<std::string, Shape> shapes;
  std::optional<size_t> scratch_bytes;  ///< Default: from the shapes and the weights.
};

struct QueueModelInfo {
  /// Where a fixed batch of 1 could be opened, the inputs' first axes are open here.
  ModelInfo model;
  /// As the model's DequantizeLinear or QuantizeLinear has it. Absent if that is not one scale.
  std::vector<std::optional<Scaling>> input_scalings;
  std::vector<std::optional<Scaling>> output_scalings;
  std::string unbatched_reason;  ///< Why requests are never joined; empty if they are.
  size_t weight_bytes = 0;
  size_t scratch_bytes = 0;
  bool started = false;
};

struct QueueDeviceInfo {
  std::string chain;
  int max_queue_pairs = 0;
  int max_models = 0;
  size_t max_depth = 0;
  int queue_pairs = 0;  ///< As configured.
  bool started = false;
  size_t tiles = 0;
  size_t tile_bytes = 0;  ///< Unless it was given, 0 until the first model starts.
  size_t page_bytes = 0;
  size_t used_pages = 0;
};

struct QueueStatistics {
  uint64_t enqueued = 0;
  uint64_t dequeued = 0;
  uint64_t refused = 0;  ///< Offered to a queue pair that was full or stopped.
  uint64_t errors = 0;   ///< Finished with a negative status.
};

struct ExtendedStatistic {
  int id;
  std::string name;
  uint64_t value;
};

/// Any thread may call any function. A call in the wrong state throws a BusyError, a wrong argument
/// an InvalidError, and lack of room a NoRoomError; such a call changes nothing.
class QueueDevice {
 public:
  /// Opens it, with a device chain and options such as "cpu,max_qps=4,ocm_alloc_mode=largest".
  explicit QueueDevice(std::string_view options = "cpu");
  /// Stops it first.
  ~QueueDevice();

  QueueDeviceInfo Info() const;
  /// While stopped, with every request dequeued. The queue pairs must then be set up again.
  void Configure(int queue_pairs, int models);
  /// Likewise. `depth` is the most requests between enqueue and dequeue. The worker calls
  /// `on_completion`, if given, when more can be dequeued; of this class it may only use the
  /// bursts.
  void SetUpQueuePair(int id, size_t depth, std::function<void()> on_completion = {});
  void Start();
  /// Refuses new requests, and waits until the accepted ones are finished and can be dequeued.
  void Stop();
  /// Unloads the models. It must be stopped, with every request dequeued.
  void Close();

  /// Its state, queue pairs, models and page map, for people.
  std::string Dump() const;
  /// Runs a small model through a queue of its own, on the same chain. @throws Error if wrong.
  void SelfTest() const;

  /// @returns the lowest free id.
  int LoadModel(const ModelSource& source, const QueueModelOptions& options = {});
  /// Reserves its pages, and packs its weights into them.
  void StartModel(int id);
  /// Waits for the requests that were accepted before, and frees its pages.
  void StopModel(int id);
  /// It waits for them too.
  void UnloadModel(int id);
  /// Gives a stopped model the weights of a file that has the same inputs, outputs and operators.
  void UpdateModel(int id, const ModelSource& source);
  QueueModelInfo DescribeModel(int id) const;

  /// QuantizeValues and DequantizeValues, with the type and scaling of a model's input or output.
  size_t QuantizeInput(int model, size_t input, std::span<const float> values, void* result) const;
  void DequantizeOutput(int model, size_t output, const void* values,
                        std::span<float> result) const;

  /// The bursts never block, lock or allocate, and return how many they moved. One thread may
  /// enqueue while another dequeues, but neither during Configure or SetUpQueuePair.
  size_t Enqueue(int queue_pair, std::span<Request* const> requests) noexcept;
  size_t Dequeue(int queue_pair, std::span<Request*> requests) noexcept;

  QueueStatistics Statistics() const;
  void ResetStatistics();

  /// Those of the device and of each loaded model. An id always stands for the same name.
  std::vector<ExtendedStatistic> ExtendedStatistics() const;
  ExtendedStatistic FindStatistic(std::string_view name) const;
  ExtendedStatistic FindStatistic(int id) const;
  /// All of them if `ids` is empty.
  void ResetExtendedStatistics(std::span<const int> ids = {});

 private:
  class Impl;

  std::unique_ptr<Impl> impl_;
};

}  // namespace ridgeline
