// The protocol's routes, on a queue device. It knows nothing of sockets.
#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <functional>

#include "ridgeline/server.h"
#include "serve/inference.h"
#include "serve/metrics.h"

namespace ridgeline::serve {

struct Question {
  std::string_view method;
  std::string_view target;
  std::string_view host;
  std::string_view authorization;
  std::string_view encoding;
  std::string_view json_length;
  std::string_view body;
};

struct Answer {
  int status = 200;
  std::string body;
  const char* type = "application/json";
  std::optional<size_t> json_length;  // If binary tensors follow.
};

Answer Failure(int status, std::string_view message);

// An inference in progress.
struct Call {
  std::function<void()> on_finish;  // A worker takes it, and calls it.
  size_t model = 0;
  Inference inference;
  Request* request = nullptr;
  std::vector<int64_t> output_shapes;
  std::chrono::steady_clock::time_point start;
};

// Many threads may use it.
class Service {
 public:
  explicit Service(const ServerOptions& options);

  // The refusal, if the question's headers alone earn one.
  std::optional<Answer> Screen(const Question& question) const;
  // Returns nothing if it has queued `call`, for which the body must stay as it is.
  std::optional<Answer> Begin(const Question& question, Call& call);
  Answer Finish(Call& call);

  Metrics& metrics() { return metrics_; }

  std::atomic<int> connections = 0;
  std::atomic<bool> is_draining = false;

 private:
  struct Model {
    Model(ModelInfo info, size_t depth)
        : info(std::move(info)), pool(depth, this->info.inputs.size(), this->info.outputs.size()) {}

    ModelInfo info;
    RequestPool pool;
  };

  std::optional<Answer> Route(const Question& question, std::span<const std::string> path,
                              Call& call);
  std::optional<Answer> Infer(const Question& question, Call& call);
  Answer Counted(const Call& call, Answer answer);
  void Collect(int queue_pair);

  const ServerOptions& options_;
  std::vector<std::string> names_;
  Metrics metrics_;
  std::deque<Model> models_;
  QueueDevice device_;  // Last, so that its workers stop first.
};

}  // namespace ridgeline::serve
