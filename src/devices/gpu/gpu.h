// What OpenCL and CUDA have in common: programs from source, a queue, events and staged copies.
#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>

#include "device/queue.h"

namespace ridgeline::gpu {

struct GpuTraits {
  std::string description;
  std::string compiler;  // With the source, it decides a program's binary.
  int64_t memory_bytes = 0;
  int64_t largest_block = 0;
  int64_t local_bytes = 0;
  int64_t most_threads = 0;  // In a group.
  int64_t compute_units = 0;
  int64_t vector_lanes = 0;  // Of float32, for a CPU; 0 for a GPU.
  bool has_doubles = false;
};

struct Grid {
  int64_t groups = 1;
  int64_t threads = 1;  // In a group.
};

inline constexpr size_t kMaxBuffers = 96;  // Of one kernel.

// Opaque to all but the driver's class.
using Program = void*;
using Event = void*;

class Gpu : public DeviceQueue {
 public:
  using DeviceQueue::DeviceQueue;

  const GpuTraits& traits() const { return traits_; }

  // The kernel `run` of `source`. It is compiled once, and kept in memory and on disk.
  Program ProgramFor(const std::string& source);

  // The kernel takes each buffer, and then `numbers` as one struct.
  virtual void Launch(Program program, const Grid& grid, std::span<const std::byte* const> buffers,
                      std::span<const std::byte> numbers) = 0;
  // The threads that run in step.
  virtual int64_t WavefrontOf(Program program) = 0;

  void Upload(const std::byte* host, std::byte* device, size_t bytes) final;
  void Download(const std::byte* device, std::byte* host, size_t bytes) final;
  std::vector<double> Time(Steps steps) final;

 protected:
  // Throws with the compiler's log.
  virtual std::string Build(const std::string& source) = 0;
  virtual Program Load(const std::string& binary) = 0;

  virtual std::byte* AllocatePinned(size_t bytes) = 0;
  virtual void QueueUpload(const std::byte* pinned, std::byte* device, size_t bytes) = 0;
  virtual void QueueDownload(const std::byte* device, std::byte* pinned, size_t bytes) = 0;

  // Marks the end of what has been queued.
  virtual Event Record() = 0;
  virtual void Wait(Event event) = 0;
  virtual double SecondsBetween(Event first, Event second) = 0;
  virtual void Destroy(Event event) noexcept = 0;

  GpuTraits traits_;

 private:
  using Mark = std::shared_ptr<void>;

  // One is filled while the others are in the queue.
  struct Staging {
    std::byte* memory = nullptr;
    Mark done;
  };

  Mark NewMark();
  Staging& NextStaging();

  std::mutex programs_mutex_;
  std::unordered_map<std::string, Program> programs_;
  std::mutex staging_mutex_;
  std::array<Staging, 4> staging_;
  size_t next_staging_ = 0;
};

}  // namespace ridgeline::gpu
