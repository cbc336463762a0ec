/// @file
/// The C interface: loading and running a model, and queues. docs/c.md and docs/queues.md are the
/// guides, and ridgeline/queue_device.h has the details of the functions that it shares.
///
/// A function that returns `int` gives 0 or more for success, or else -EINVAL for a wrong argument
/// or model, -EBUSY for the wrong state, -ENOMEM for lack of room, or -ENOTSUP.
#ifndef RIDGELINE_C_API_H_
#define RIDGELINE_C_API_H_

#include "ridgeline/request.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The message of this thread's last failed call.
const char* RidgelineLastError(void);

/// What is zero or null takes its default.
typedef struct RidgelineModelParameters {
  const char* path;   ///< An ONNX file or a bundle...
  const void* bytes;  ///< ...or its contents, which are copied.
  size_t size;
  const void* key;  ///< The contents of a key file.
  size_t key_size;
  const char* external_data_dir;
  const char* precision;
  int32_t threads;
  /// The rest is for queues.
  uint32_t max_batch;
  size_t scratch_bytes;
  const RidgelineBuffer* shapes;  ///< One for each input, with the largest `shape` or none.
} RidgelineModelParameters;

typedef struct RidgelineTensorInfo {
  const char* name;
  int32_t type;          ///< As ONNX numbers them.
  int32_t rank;          ///< -1 if open.
  const int64_t* shape;  ///< -1 on an open axis.
  size_t bytes;          ///< For a batch of 1; 0 if another axis is open.
  float scale;           ///< On a queue device, for RidgelineQuantize; 0 if it has no single one.
  int64_t zero_point;
} RidgelineTensorInfo;

/// Its pointers are valid until the model is unloaded or updated.
typedef struct RidgelineModelInfo {
  size_t input_count;
  size_t output_count;
  const RidgelineTensorInfo* inputs;
  const RidgelineTensorInfo* outputs;
  /// The rest is for queues.
  const char* unbatched_reason;
  size_t weight_bytes;
  size_t scratch_bytes;
  int32_t started;
} RidgelineModelInfo;

/// @name Plain runs
/// @{
typedef struct RidgelineNet RidgelineNet;
typedef struct RidgelineResults RidgelineResults;

/// `device` is a chain, or null for "cpu".
int RidgelineLoad(const RidgelineModelParameters* model, const char* device, RidgelineNet** net);
int RidgelineDescribe(const RidgelineNet* net, RidgelineModelInfo* info);
/// Takes a buffer for each of the model's inputs and outputs. Unless `results` is null, the library
/// supplies the outputs' memory, which lasts until `*results` is freed. Many threads may call it.
int RidgelineRun(const RidgelineNet* net, uint32_t batch, const RidgelineBuffer* inputs,
                 RidgelineBuffer* outputs, RidgelineResults** results);
void RidgelineFreeResults(RidgelineResults* results);
void RidgelineUnload(RidgelineNet* net);
/// @}

/// @name The queue device
/// @{
typedef struct RidgelineDevice RidgelineDevice;

typedef struct RidgelineQueueInfo {
  const char* chain;  ///< Valid until the device is closed.
  int32_t max_queue_pairs;
  int32_t max_models;
  size_t max_depth;
  int32_t queue_pairs;
  int32_t started;
  size_t tiles;
  size_t tile_bytes;
  size_t page_bytes;
  size_t used_pages;
} RidgelineQueueInfo;

int RidgelineDeviceOpen(const char* options, RidgelineDevice** device);
int RidgelineDeviceDescribe(RidgelineDevice* device, RidgelineQueueInfo* info);
int RidgelineDeviceConfigure(RidgelineDevice* device, int queue_pairs, int models);
int RidgelineQueuePairSetUp(RidgelineDevice* device, int queue_pair, size_t depth);
int RidgelineDeviceStart(RidgelineDevice* device);
int RidgelineDeviceStop(RidgelineDevice* device);
/// On success the handle is gone, so no other thread may be using it.
int RidgelineDeviceClose(RidgelineDevice* device);
/// As snprintf: writes what fits, and returns the length of the whole.
int RidgelineDeviceDump(RidgelineDevice* device, char* text, size_t room);
int RidgelineDeviceSelfTest(RidgelineDevice* device);

/// Returns the model's id.
int RidgelineModelLoad(RidgelineDevice* device, const RidgelineModelParameters* model);
int RidgelineModelStart(RidgelineDevice* device, int model);
int RidgelineModelStop(RidgelineDevice* device, int model);
int RidgelineModelUnload(RidgelineDevice* device, int model);
int RidgelineModelDescribe(RidgelineDevice* device, int model, RidgelineModelInfo* info);
/// Of `weights` it reads only what says where the file is, and its key.
int RidgelineModelUpdate(RidgelineDevice* device, int model,
                         const RidgelineModelParameters* weights);

/// These two never block, lock or allocate. They return how many they moved.
size_t RidgelineEnqueueBurst(RidgelineDevice* device, int queue_pair,
                             RidgelineRequest* const* requests, size_t count);
size_t RidgelineDequeueBurst(RidgelineDevice* device, int queue_pair, RidgelineRequest** requests,
                             size_t count);
/// @}

/// @name Pools of requests
/// @{
typedef struct RidgelinePool RidgelinePool;

int RidgelinePoolCreate(size_t count, size_t inputs, size_t outputs, RidgelinePool** pool);
/// Null if all are taken.
RidgelineRequest* RidgelinePoolTake(RidgelinePool* pool);
void RidgelinePoolGive(RidgelinePool* pool, RidgelineRequest* request);
/// None of its requests may be in a queue pair.
void RidgelinePoolDestroy(RidgelinePool* pool);
/// @}

/// @name Between float32 and a model's types
/// Those that quantise return how many values did not fit, up to INT_MAX.
/// @{
int RidgelineQuantizeInput(RidgelineDevice* device, int model, size_t input, const float* values,
                           size_t count, void* result);
int RidgelineDequantizeOutput(RidgelineDevice* device, int model, size_t output, const void* values,
                              size_t count, float* result);
int RidgelineQuantize(int32_t type, float scale, int64_t zero_point, const float* values,
                      size_t count, void* result);
int RidgelineDequantize(int32_t type, float scale, int64_t zero_point, const void* values,
                        size_t count, float* result);
/// @}

/// @name Statistics
/// @{
typedef struct RidgelineStatistics {
  uint64_t enqueued;
  uint64_t dequeued;
  uint64_t refused;
  uint64_t errors;
} RidgelineStatistics;

typedef struct RidgelineExtendedStatistic {
  int32_t id;
  char name[60];
  uint64_t value;
} RidgelineExtendedStatistic;

int RidgelineStatisticsGet(RidgelineDevice* device, RidgelineStatistics* statistics);
int RidgelineStatisticsReset(RidgelineDevice* device);
/// Writes as many as fit, and returns how many there are.
int RidgelineExtendedList(RidgelineDevice* device, RidgelineExtendedStatistic* list, size_t room);
int RidgelineExtendedByName(RidgelineDevice* device, const char* name,
                            RidgelineExtendedStatistic* statistic);
int RidgelineExtendedById(RidgelineDevice* device, int id, RidgelineExtendedStatistic* statistic);
/// All of them if `count` is 0.
int RidgelineExtendedReset(RidgelineDevice* device, const int* ids, size_t count);
/// @}

#ifdef __cplusplus
}
#endif

#endif  // RIDGELINE_C_API_H_
