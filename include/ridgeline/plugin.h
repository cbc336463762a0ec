/// @file
/// All that a device plug-in needs. It is C, and a plug-in links to nothing of Ridgeline's.
/// docs/adding-a-device.md walks through one.
///
/// A function that returns `const char*` gives null for success, or else a message, which must stay
/// valid until the thread's next call. None may throw. Ridgeline makes one call on a device at a
/// time, from any thread. A call may only queue its work, so long as the work is done in order.
#ifndef RIDGELINE_PLUGIN_H_
#define RIDGELINE_PLUGIN_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Changes whenever this file does in a way that needs a rebuild.
#define RIDGELINE_PLUGIN_ABI 1

/// Dense and row-major.
typedef struct RidgelineTensor {
  int32_t type;  ///< As ONNX numbers them.
  int32_t rank;
  const int64_t* shape;
  void* block;    ///< From `allocate`, or a host address if the device has no memory.
  size_t offset;  ///< In bytes.
} RidgelineTensor;

typedef struct RidgelineDeviceInfo {
  const char* description;  ///< Valid for as long as the device is.
  int64_t memory_bytes;
} RidgelineDeviceInfo;

/// Where a run puts its results.
typedef struct RidgelineOutputs RidgelineOutputs;
struct RidgelineOutputs {
  /// Fills in the block and the offset of output `index`, given the rest. It may call `allocate`.
  /// If it fails, `run` should return its message.
  const char* (*make)(RidgelineOutputs* self, size_t index, RidgelineTensor* tensor);
};

typedef struct RidgelinePlugin {
  uint32_t abi;  ///< RIDGELINE_PLUGIN_ABI. It is first in every version.
  const char* name;

  /// Called once for each index and set of options; the device then lasts as long as the process.
  /// `options` holds keys and values by turns, and ends with null.
  const char* (*open)(int32_t index, const char* const* options, void** device,
                      RidgelineDeviceInfo* info);

  /// Memory. Leave all five null to work in the host's. `allocate` gives null if there is no room.
  /// `upload` and `download` return once the host's memory is done with.
  void* (*allocate)(void* device, size_t bytes);
  void (*release)(void* device, void* block);
  const char* (*upload)(void* device, const void* host, void* block, size_t offset, size_t bytes);
  const char* (*download)(void* device, void* block, size_t offset, void* host, size_t bytes);
  const char* (*synchronize)(void* device);

  /// Computing. Leave all four null to decline everything. A model is an ONNX ModelProto, valid
  /// during the call. `supports` gets one node, whose inputs are all declared and have no values,
  /// and its message is the reason to decline. `compile` gets many such nodes, with their weights.
  const char* (*supports)(void* device, const void* model, size_t bytes);
  const char* (*compile)(void* device, const void* model, size_t bytes, void** program);
  /// The tensors are in the order of the model's inputs.
  const char* (*run)(void* device, void* program, const RidgelineTensor* inputs,
                     RidgelineOutputs* outputs);
  void (*destroy)(void* device, void* program);
} RidgelinePlugin;

/// The one symbol that the library exports.
__attribute__((visibility("default"))) const RidgelinePlugin* RidgelineGetPlugin(void);

#ifdef __cplusplus
}
#endif

#endif  // RIDGELINE_PLUGIN_H_
