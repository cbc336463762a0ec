// What a device implements. A node goes through Decline, Compile, Bind and then any number of runs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/strides.h"
#include "base/thread_pool.h"
#include "graph/graph.h"
#include "ridgeline/allocator.h"
#include "ridgeline/devices.h"

namespace ridgeline {

class Delegate;
class DeviceQueue;
struct Band;
struct BandOffer;
struct KernelWork;

// The memory of one step in one run. Each pointer is the element whose indices are all zero.
struct Invocation {
  const std::byte* const* inputs;  // Null for those that the kernel does not read.
  std::byte* const* outputs;       // They overlap no input.
  std::byte* scratch;              // On a multiple of Allocator::kAlignment, as are the next.
  std::byte* thread_scratch;       // That of thread 0.
  size_t thread_scratch_stride;
  const void* packed = nullptr;  // Kernel::Packed of the step's own kernel.
  const Band* band = nullptr;    // Null for the whole output. See device/band.h.
  std::byte* status = nullptr;   // See BindContext::AddFault.

  template <class T>
  const T* Input(size_t index) const {
    return reinterpret_cast<const T*>(inputs[index]);
  }
  template <class T>
  T* Output(size_t index = 0) const {
    return reinterpret_cast<T*>(outputs[index]);
  }
};

// A kernel for fixed shapes and strides. Many threads may call it at once. It may refer to the
// Kernel that made it, and throws an Error only for bad elements, such as an index out of range.
using BoundKernel = std::function<void(const Invocation&)>;

// What a kernel sees, and settles, while it is bound.
//
// Shapes are always the model's own; memory order is a matter of strides. An input arrives
// aligned, in whatever strides its producer chose or a view gave it. A kernel that cannot read
// those asks for an order, and the runtime inserts a copy. So channels-last needs no graph pass.
class BindContext {
 public:
  virtual ~BindContext() = default;

  virtual Layout Input(size_t index) const = 0;

  // Makes the input dense in `order`, copying only if it is not, and returns its layout.
  virtual Layout RequireOrder(size_t index, const Axes& order) = 0;

  // The elements of a kParameters input.
  virtual const Tensor& Parameters(size_t index) const = 0;

  // Dense; row-major until SetOutputOrder says otherwise.
  virtual Layout Output(size_t index) const = 0;
  virtual void SetOutputOrder(size_t index, const Axes& order) = 0;

  // Whether the first output goes on, through elementwise steps at most, to be a result. In any
  // order but row-major it then costs a copy.
  virtual bool FeedsResult() const = 0;

  // Reserves memory for the duration of the step, and returns its aligned offset in
  // Invocation::scratch. May be called many times.
  virtual size_t ReserveScratch(size_t bytes) = 0;

  // The same for each of `threads` threads, in Invocation::thread_scratch. A thread's part is the
  // same memory in every step, so its cache lines never move between cores.
  virtual size_t ReserveThreadScratch(size_t bytes, int threads) = 0;

  // For a queued kernel, which cannot throw. To fail the run with this message, it writes the
  // result to the uint32 at Invocation::status.
  virtual uint32_t AddFault(std::string_view message) = 0;

  // For a kernel that can run in bands to fill in. See device/band.h.
  virtual BandOffer& Bands() = 0;

  // Null unless the binding is for a profile. See device/kernel_work.h.
  virtual KernelWork* ProfiledWork() = 0;
};

// A compiled node: what does not depend on shapes, such as packed weights. All bindings and
// threads share it. It keeps no reference to its Node, nor to the memory of a constant, which may
// be a mapped file.
class Kernel {
 public:
  virtual ~Kernel() = default;

  // For people, such as "winograd 4x4".
  virtual std::string Name() const = 0;

  // False for a constant input that the kernel packed. The runtime then keeps only its shape.
  virtual bool Reads(size_t /*input*/) const { return true; }

  // Whether one Bind may serve other kernels of the same Name and op, given the same layouts and
  // parameters, as in a network's repeated layers. If so, the bound kernel must reach whatever came
  // from the elements of a constant through Invocation::packed.
  virtual bool SharesBindings() const { return false; }
  virtual const void* Packed() const { return nullptr; }

  // The shapes have passed the op's rule. Not called if every output is empty.
  virtual BoundKernel Bind(BindContext& context) const = 0;
};

// The least exact arithmetic that a device may use for products of float32 tensors.
enum class Precision : uint8_t {
  kPlainSums,  // f32 without the transforms, such as Winograd's, that round more.
  kF32,
  kI16,
  kTf32,
  kF16,
};

// What an Inferencer lends to its devices. Both outlive the device and all that it makes.
struct DeviceResources {
  ThreadPool& threads;
  Allocator& weights;
};

// One entry of a chain, such as "ort(provider=QNN)" or "cuda:1".
struct DeviceRequest {
  // Removes an option and returns it. Any that are left when the device is open are an error.
  std::optional<std::string> Take(const std::string& key) {
    auto entry = options.extract(key);
    return entry ? std::optional(std::move(entry.mapped())) : std::nullopt;
  }

  bool IsPath() const { return kind.find('/') != std::string::npos || kind.ends_with(".so"); }
  std::string Name() const { return index == 0 ? kind : kind + ":" + std::to_string(index); }

  std::string kind;
  int index = 0;
  std::map<std::string, std::string> options;
  std::string library;  // As SetDeviceLibrary gave it.
};

class Device {
 public:
  virtual ~Device() = default;

  virtual DeviceInfo Describe() const = 0;

  // Why the device cannot run this node, a PlainOp or a FusedOp; nothing if it can. To accept is
  // to accept every shape that the node's facts allow.
  virtual std::optional<std::string> Decline(const Node& node) const = 0;

  // Whether a fused op that it declines should be taken apart for it, rather than go to the next.
  virtual bool WantsParts(const Node& /*node*/) const { return false; }

  // Null if it works in host memory. Otherwise its kernels get addresses of this, and only queue
  // their work.
  virtual DeviceQueue* Queue() const { return nullptr; }

  // Not null if it takes ONNX nodes, in place of core ops.
  virtual const Delegate* AsDelegate() const { return nullptr; }

  virtual std::unique_ptr<Kernel> Compile(const Node& node, Precision precision) const = 0;

  // A copy from input 0 to output 0, which have one shape and type, and any strides. By default
  // it is a plain loop on the host.
  virtual BoundKernel BindCopy(const Layout& from, const Layout& to) const;
};

}  // namespace ridgeline
