// The models of a queue device: their states, their memory and their statistics.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "queue/queue_model.h"

namespace ridgeline::queue {

// Workers may call Serve at any time. The caller makes the other calls one at a time.
class ModelTable {
 public:
  explicit ModelTable(const Options& options);

  // Not while a worker runs.
  void Resize(size_t count);

  int Load(const ModelSource& source, const QueueModelOptions& options);
  void Start(int id);
  // These call `drain` once they know that they will go ahead.
  void Stop(int id, FunctionRef<void()> drain);
  void Unload(int id, FunctionRef<void()> drain);
  void Update(int id, const ModelSource& source);
  // Stops and unloads all, and frees the memory.
  void Clear();

  const QueueModelInfo& Info(int id) const { return Loaded(id).model->info(); }
  bool IsStarted(int id) const { return Loaded(id).runner != nullptr; }
  // Null until it is made.
  const ResidentMemory* memory() const { return memory_.get(); }
  std::string Dump() const;

  std::vector<ExtendedStatistic> Statistics() const;
  // The id is one of theirs.
  void ResetStatistic(int id);

  // As Runner::Serve, for whichever model the first request names.
  size_t Serve(std::span<Request*> window);

 private:
  enum Event : uint8_t { kLoaded, kUnloaded, kStarted, kStopped, kEventCount };

  struct Slot {
    std::unique_ptr<QueueModel> model;
    std::unique_ptr<ModelStatistics> statistics;
    std::atomic<bool> is_loaded = false;  // For the workers.
    std::mutex running;                   // Held to use `runner`, or to change it.
    std::unique_ptr<Runner> runner;
  };

  Slot& Loaded(int id) const;
  Slot& Stopped(int id) const;
  void Count(Event event, int id);

  const Options& options_;
  std::unique_ptr<ResidentMemory> memory_;
  mutable std::deque<Slot> slots_;
  std::array<uint64_t, kEventCount> events_{};
};

}  // namespace ridgeline::queue
