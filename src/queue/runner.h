// Serving the requests of one started model, joined where they can be.
#pragma once

#include <unordered_map>

#include "queue/executor.h"
#include "queue/model_statistics.h"
#include "queue/options.h"
#include "queue/resident_memory.h"
#include "queue/value_checks.h"
#include "ridgeline/queue_device.h"

namespace ridgeline::queue {

// One thread at a time may use it.
class Runner {
 public:
  struct Context {
    runtime::LoadedModel& loaded;
    const Options& options;
    ModelStatistics& statistics;
    int64_t max_rows;  // 1 if requests are never joined.
    bool is_opened;    // As in Batching.
  };

  // Compiles the model.
  Runner(const Context& context, const Residence& residence);

  void WarmUp(const std::vector<Shape>& shapes, bool runs);

  // Finishes the first of `window`, and the others that can run with it. Puts null in their places,
  // and returns how many of them failed.
  size_t Serve(std::span<Request*> window) noexcept;

 private:
  using Results = std::span<const Executor::Result>;

  struct Member {
    Request** place;
    int64_t rows;
  };

  void Admit(const Request& request);
  int64_t RowsIfAlike(const Request& request) const;
  bool Join(std::span<Request*> window, uint64_t now);
  void RunAlone(Request& request, uint64_t start);
  void RunTogether(uint64_t start);
  Results Execute(Executor::Placer place);
  const std::string* ProblemIn(Results results, int64_t first, int64_t rows, int64_t total) const;
  // Of `total` rows, or with a total of 0 the whole.
  void Deliver(Request& request, Results results, int64_t first, int64_t rows, int64_t total,
               bool checks);
  void Record(size_t requests, uint64_t start);
  // With the exception being handled.
  void Fail(Request& request);
  void Fail(Request& request, int status, std::string_view message);

  const ModelInfo& info_;
  Context context_;
  Residence residence_;
  Executor executor_;
  std::vector<ValueCheck> input_checks_;
  std::vector<ValueCheck> output_checks_;
  // The most rows that fit the scratch, by the bytes of one.
  std::unordered_map<size_t, int64_t> row_limits_;

  // Of the latest run. They are kept so that the next one allocates nothing.
  std::vector<Shape> shapes_;
  std::vector<size_t> row_bytes_;
  std::vector<Member> members_;
  std::vector<std::span<std::byte>> inputs_;
  ModelStatistics::Sample sample_;
  size_t failures_ = 0;
};

}  // namespace ridgeline::queue
