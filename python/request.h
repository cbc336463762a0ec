// A Python program's request, and the queue pairs that hold such requests.
#pragma once

#include <unistd.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>

#include "arrays.h"
#include "ridgeline/queue_device.h"

namespace ridgeline::python {

struct PythonRequest {
  int model = 0;
  nb::object feeds;
  nb::object user;
  std::optional<double> timeout;
  int status = 0;
  std::string error;
  nb::object outputs = nb::none();
  bool is_queued = false;
};

void DefineRequest(nb::module_& module);

// All of it is used with the GIL, but for Notify.
class PythonQueuePair {
 public:
  // Throws if there is no such model.
  using Describe = std::function<std::shared_ptr<const ModelInfo>(int model)>;

  ~PythonQueuePair();

  size_t Enqueue(QueueDevice& device, int id, nb::handle requests, const Describe& describe);
  nb::list Dequeue(QueueDevice& device, int id, size_t most, double timeout);
  void Notify();

  bool is_set_up = false;

 private:
  // What must outlive a request's stay in the queue.
  struct Ticket {
    nb::object request;
    std::shared_ptr<const ModelInfo> model;
    BorrowedArrays arrays{BorrowedArrays::Access::kRead};
    std::vector<Tensor> inputs;
    std::vector<int64_t> output_shapes;
    std::shared_ptr<RequestPool> pool;
    Request* native = nullptr;
    std::string problem;  // With its feeds. It then goes through the queue only to keep its place.

    ~Ticket();
  };

  std::unique_ptr<Ticket> Prepare(nb::handle request, const Describe& describe);
  void TakeFromPool(Ticket& ticket);
  static void Finish(Ticket& ticket);

  std::deque<std::unique_ptr<Ticket>> tickets_;
  std::shared_ptr<RequestPool>
      pool_;  // Replaced when it is used up, or its requests are too small.
  size_t pool_buffers_ = 0;
  size_t pool_size_ = 32;
  std::mutex mutex_;
  std::condition_variable finished_;
  uint64_t notices_ = 0;
  pid_t process_ = getpid();
};

}  // namespace ridgeline::python
