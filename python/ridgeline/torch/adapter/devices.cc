#include "devices.h"

#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/library.h>

#include <chrono>
#include <vector>

#include "ridgeline/error.h"

namespace ridgeline::adapter {
namespace {

// Written once, before any use, and never freed: tensors may outlive static objects.
std::vector<EagerDevice*>& Devices() {
  static auto* const kDevices = new std::vector<EagerDevice*>;
  return *kDevices;
}

c10::DeviceIndex& CurrentIndex() {
  thread_local c10::DeviceIndex index = 0;
  return index;
}

// Each device has one queue, so it has one stream, and an event is the time at which it emptied.
class Guard final : public c10::impl::NoOpDeviceGuardImpl<kRidge> {
 public:
  c10::Device exchangeDevice(c10::Device device) const override {
    return {kRidge, std::exchange(CurrentIndex(), Resolve(device.index()))};
  }
  c10::Device getDevice() const override { return {kRidge, CurrentIndex()}; }
  void setDevice(c10::Device device) const override { exchangeDevice(device); }
  void uncheckedSetDevice(c10::Device device) const noexcept override {
    CurrentIndex() = device.index();
  }
  c10::DeviceIndex deviceCount() const noexcept override {
    return static_cast<c10::DeviceIndex>(Devices().size());
  }

  c10::Stream getStream(c10::Device device) const noexcept override {
    return c10::Stream(c10::Stream::DEFAULT, device.has_index() ? device : getDevice());
  }
  c10::Stream getDefaultStream(c10::Device device) const override { return getStream(device); }
  c10::Stream getNewStream(c10::Device device, int /*priority*/) const override {
    return getStream(device);
  }
  c10::Stream exchangeStream(c10::Stream stream) const noexcept override { return stream; }
  void synchronizeStream(const c10::Stream& stream) const override {
    synchronizeDevice(stream.device_index());
  }
  void synchronizeDevice(c10::DeviceIndex index) const override {
    DeviceAt(index).Memory().Synchronize();
  }

  void record(void** event, const c10::Stream& stream, c10::DeviceIndex /*index*/,
              c10::EventFlag /*flag*/) const override {
    synchronizeStream(stream);
    delete static_cast<Time*>(std::exchange(*event, new Time(Time::clock::now())));
  }
  void destroyEvent(void* event, c10::DeviceIndex /*index*/) const noexcept override {
    delete static_cast<Time*>(event);
  }
  void block(void* /*event*/, const c10::Stream& /*stream*/) const override {}
  bool queryEvent(void* /*event*/) const override { return true; }
  void synchronizeEvent(void* /*event*/) const override {}
  double elapsedTime(void* start, void* end, c10::DeviceIndex /*index*/) const override {
    const auto elapsed = *static_cast<Time*>(end) - *static_cast<Time*>(start);
    return std::chrono::duration<double, std::milli>(elapsed).count();
  }

 private:
  using Time = std::chrono::steady_clock::time_point;
};

class CachingAllocator final : public c10::DeviceAllocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    const c10::Device device(kRidge, CurrentIndex());
    if (bytes == 0) return {nullptr, device};
    std::unique_ptr<Block> block;
    try {
      block = std::make_unique<Block>(DeviceAt(device.index()).Memory().Allocate(bytes),
                                      static_cast<int64_t>(bytes), device);
    } catch (const InvalidError& error) {
      TORCH_CHECK_WITH(OutOfMemoryError, false, error.what());
    }
    block->Report(1);
    std::byte* data = block->memory.get();
    return {data, block.release(), Free, device};
  }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    const int64_t shape[] = {static_cast<int64_t>(bytes)};
    const int64_t strides[] = {1};
    DeviceAt(-1).Copy(
        {DataType::kU8, shape, strides, static_cast<std::byte*>(const_cast<void*>(from))},
        {DataType::kU8, shape, strides, static_cast<std::byte*>(to)}, nullptr);
  }

  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t /*pool*/) override {
    for (EagerDevice* device : Devices()) device->Memory().ReleaseCached();
  }
  void recordStream(const c10::DataPtr& /*data*/, c10::Stream /*stream*/) override {}
  void resetAccumulatedStats(c10::DeviceIndex /*index*/) override {}
  void resetPeakStats(c10::DeviceIndex index) override { DeviceAt(index).Memory().ResetPeak(); }

  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex index) override {
    const MemoryStatistics own = DeviceAt(index).Memory().Statistics();
    c10::CachingDeviceAllocator::DeviceStats stats;
    stats.allocated_bytes[0].current = own.used_bytes;
    stats.allocated_bytes[0].peak = own.peak_used_bytes;
    stats.reserved_bytes[0].current = own.used_bytes + own.cached_bytes;
    stats.allocation[0].allocated = own.allocations + own.reuses;
    stats.num_device_alloc = own.allocations;
    return stats;
  }

 private:
  struct Block {
    Block(std::shared_ptr<std::byte> memory, int64_t bytes, c10::Device device)
        : memory(std::move(memory)), bytes(bytes), device(device) {}

    void Report(int sign) const {
      if (!c10::memoryProfilingEnabled()) return;
      const MemoryStatistics now = DeviceAt(device.index()).Memory().Statistics();
      c10::reportMemoryUsageToProfiler(memory.get(), sign * bytes, now.used_bytes,
                                       now.used_bytes + now.cached_bytes, device);
    }

    std::shared_ptr<std::byte> memory;
    int64_t bytes;
    c10::Device device;
  };

  static void Free(void* block) { std::unique_ptr<Block>(static_cast<Block*>(block))->Report(-1); }
};

void AddDevices(c10::IntArrayRef addresses) {
  for (const int64_t address : addresses) {
    Devices().push_back(reinterpret_cast<EagerDevice*>(address));  // NOLINT: Python's pointer.
  }
  c10::SetAllocator(kRidge, new CachingAllocator);
}

C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard)

TORCH_LIBRARY_FRAGMENT(ridge, library) { library.def("add_devices", AddDevices); }

}  // namespace

c10::DeviceIndex Resolve(c10::DeviceIndex index) {
  TORCH_CHECK(index < std::ssize(Devices()), "there is no device ridge:", +index,
              "; the last is ridge:", Devices().size() - 1);
  return index < 0 ? CurrentIndex() : index;
}

EagerDevice& DeviceAt(c10::DeviceIndex index) { return *Devices()[Resolve(index)]; }

}  // namespace ridgeline::adapter
