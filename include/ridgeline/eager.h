/// @file
/// Running single operations on a framework's own tensors. docs/pytorch.md shows its use.
///
/// Everything but OpenEagerDevice is inline or virtual, so an adapter that is handed an
/// EagerDevice need not link to Ridgeline.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "ridgeline/data_type.h"
#include "ridgeline/device_memory.h"

namespace ridgeline {

/// A view that owns nothing. Strides are in elements, and not negative.
struct EagerTensor {
  DataType type = DataType::kUndefined;
  std::span<const int64_t> shape;
  std::span<const int64_t> strides;
  std::byte* data = nullptr;
  bool on_host = false;  ///< If not, it lies in the device's memory.
};

/// Says where results go.
class EagerResults {
 public:
  virtual ~EagerResults() = default;

  /// The memory for result `index`, of the type and shape of `wanted`. It may have any strides and
  /// overlap the inputs, but those of `wanted` spare a copy. The view must last until Run returns.
  virtual EagerTensor Place(size_t index, const EagerTensor& wanted) = 0;
};

/// Is told what the device has done, in order.
class EagerTracer {
 public:
  virtual ~EagerTracer() = default;

  virtual void Add(std::string_view name, bool is_copy, double seconds) = 0;
};

/// A compiled model. Many threads may run it at once.
class EagerProgram {
 public:
  virtual ~EagerProgram() = default;

  /// The inputs are in the model's order. With a `tracer`, it waits for the device.
  /// @throws InvalidError if they do not suit the model.
  virtual void Run(std::span<const EagerTensor> inputs, EagerResults& results,
                   EagerTracer* tracer) const = 0;
};

/// A device with a caching allocator, whose programs share their threads. It must outlive them,
/// and its memory.
class EagerDevice {
 public:
  virtual ~EagerDevice() = default;

  virtual DeviceMemory& Memory() = 0;

  /// `model` is an ONNX file. If it is `pointwise`, its inputs have one rank or none, and it does
  /// the same at every position; results then keep the memory order of the largest input.
  virtual std::unique_ptr<EagerProgram> Compile(std::span<const std::byte> model,
                                                bool pointwise) = 0;

  /// Between tensors of one type and shape, on either side. They may overlap.
  virtual void Copy(const EagerTensor& from, const EagerTensor& to, EagerTracer* tracer) = 0;
};

/// `chain` is as for an Inferencer. @throws Error if its first device is missing.
std::unique_ptr<EagerDevice> OpenEagerDevice(const std::string& chain, int threads);

}  // namespace ridgeline
