/// @file
/// The buffers and requests of the C interface and of queues. It is C. docs/queues.md is the guide.
#ifndef RIDGELINE_REQUEST_H_
#define RIDGELINE_REQUEST_H_

#include <stddef.h>
#include <stdint.h>

#define RIDGELINE_MAX_RANK 32

/// A request's status if its results are there, but hold NaN or infinity, or were saturated.
#define RIDGELINE_WARNING 1

/// A flag: the device supplies the outputs' memory, and sets their `data` and `bytes`. It lasts
/// until the request is enqueued again, or goes back to its pool.
#define RIDGELINE_ALLOCATE_OUTPUTS 1

/// A dense row-major tensor in host memory, of the type that the model has for it.
typedef struct RidgelineBuffer {
  void* data;
  size_t bytes;  ///< An input's exact size, or the room for an output.
  /// May be null: an input then has the model's shape, with the batch on an open first axis. An
  /// output's shape is written here, so it needs room for its rank, at most RIDGELINE_MAX_RANK.
  int64_t* shape;
  int32_t rank;
  size_t needed;  ///< Set for an output to its size in bytes, also when it has too little room.
} RidgelineBuffer;

/// It comes from a pool. From enqueue to dequeue, it and its buffers belong to the device.
typedef struct RidgelineRequest {
  uint16_t model;
  uint16_t flags;
  uint32_t batch;  ///< For the inputs that have no `shape`.
  /// 0, RIDGELINE_WARNING or a negative errno value. The device sets it, and `error`.
  int32_t status;
  uint16_t input_count;  ///< As the pool made it. The model may use fewer.
  uint16_t output_count;
  uint64_t user;         ///< The device leaves it alone.
  uint64_t deadline_ns;  ///< On CLOCK_MONOTONIC. If not 0, it stops or never starts then.
  RidgelineBuffer* inputs;
  RidgelineBuffer* outputs;
  const char* error;  ///< Empty unless there is a warning or an error.
  void* internal;
} RidgelineRequest;

#endif  // RIDGELINE_REQUEST_H_
