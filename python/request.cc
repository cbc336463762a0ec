#include "request.h"

#include <algorithm>
#include <chrono>

#include "arguments.h"

namespace ridgeline::python {
namespace {

using nb::literals::operator""_a;
using Clock = std::chrono::steady_clock;

constexpr uint16_t kNoModel = UINT16_MAX;
constexpr double kMostSeconds = 1e9;
constexpr size_t kMostPooled = 4096;

Clock::time_point After(double seconds) {
  return Clock::now() + std::chrono::round<Clock::duration>(
                            std::chrono::duration<double>(std::min(seconds, kMostSeconds)));
}

std::vector<Tensor> InModelOrder(const ModelInfo& model, NamedTensors&& given) {
  std::vector<Tensor> inputs;
  inputs.reserve(model.inputs.size());
  for (const TensorInfo& input : model.inputs) {
    auto& tensor = const_cast<Tensor&>(given.Get(input.name));
    if (tensor.type() != input.type) {
      throw InvalidError(Printable("input '" + input.name + "' must have type " +
                                   std::string(NameOf(input.type)) + ", not " +
                                   std::string(NameOf(tensor.type()))));
    }
    const bool is_ready = tensor.memory() == nullptr && tensor.layout().IsRowMajor();
    inputs.push_back(is_ready ? std::move(tensor) : tensor.To(nullptr).Contiguous());
  }
  if (given.size() > inputs.size()) throw InvalidError("the feeds have a name that is no input");
  return inputs;
}

// A program's job may hold its request, and be its `user`.
int Traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  if (!nb::inst_ready(self)) return 0;
  const PythonRequest& request = *nb::inst_ptr<PythonRequest>(self);
  for (const nb::object* held : {&request.feeds, &request.user, &request.outputs})
    Py_VISIT(held->ptr());
  return 0;
}

int Clear(PyObject* self) {
  if (nb::inst_ready(self)) nb::inst_ptr<PythonRequest>(self)->user = nb::none();
  return 0;
}

}  // namespace

void DefineRequest(nb::module_& module) {
  static const PyType_Slot kSlots[] = {{Py_tp_traverse, reinterpret_cast<void*>(Traverse)},
                                       {Py_tp_clear, reinterpret_cast<void*>(Clear)},
                                       {}};
  nb::class_<PythonRequest>(module, "Request", "One run of a model on a QueueDevice.",
                            nb::type_slots(kSlots))
      .def(
          "__init__",
          [](PythonRequest* self, nb::handle model, nb::handle feeds, nb::handle user,
             nb::handle timeout) {
            double seconds = 0;
            if (!timeout.is_none() && !(nb::try_cast(timeout, seconds) && seconds >= 0))
              ThrowWrongType("timeout", "seconds or None", timeout);
            new (self)
                PythonRequest{ToInt(model, "model"), ToDict(feeds, "feeds"), nb::borrow(user),
                              timeout.is_none() ? std::nullopt : std::optional(seconds)};
          },
          "model"_a.none(), "feeds"_a.none(), "user"_a = nb::none(), "timeout"_a = nb::none())
      .def_ro("model", &PythonRequest::model)
      .def_ro("feeds", &PythonRequest::feeds)
      .def_ro("user", &PythonRequest::user)
      .def_ro("status", &PythonRequest::status)
      .def_ro("outputs", &PythonRequest::outputs)
      .def_prop_ro("error", [](const PythonRequest& self) { return FromText(self.error); })
      .attr("__module__") = "ridgeline";
}

PythonQueuePair::Ticket::~Ticket() {
  if (native != nullptr) pool->Give(native);
  if (request.is_valid()) nb::inst_ptr<PythonRequest>(request)->is_queued = false;
}

// A fork may have caught a worker in the middle of a request, which must then be left as it is.
PythonQueuePair::~PythonQueuePair() {
  if (process_ == getpid()) return;
  for (auto& ticket : tickets_) [[maybe_unused]] const Ticket* leaked = ticket.release();
}

void PythonQueuePair::TakeFromPool(Ticket& ticket) {
  const ModelInfo* model = ticket.model.get();
  const size_t buffers =
      model != nullptr ? std::max(model->inputs.size(), model->outputs.size()) : 0;
  if (pool_ != nullptr && buffers <= pool_buffers_ && (ticket.native = pool_->Take()) == nullptr)
    pool_size_ = std::min(2 * pool_size_, kMostPooled);
  if (ticket.native == nullptr) {
    pool_buffers_ = std::max(pool_buffers_, buffers);
    pool_ = std::make_shared<RequestPool>(pool_size_, pool_buffers_, pool_buffers_);
    ticket.native = pool_->Take();
  }
  ticket.pool = pool_;
}

std::unique_ptr<PythonQueuePair::Ticket> PythonQueuePair::Prepare(nb::handle object,
                                                                  const Describe& describe) {
  if (!nb::isinstance<PythonRequest>(object)) ThrowWrongType("each request", "a Request", object);
  auto& request = nb::cast<PythonRequest&>(object);
  if (std::exchange(request.is_queued, true)) throw BusyError("a request is in a queue already");
  auto ticket = std::make_unique<Ticket>();
  ticket->request = nb::borrow(object);
  try {
    ticket->model = describe(request.model);
    ticket->inputs =
        InModelOrder(*ticket->model, ticket->arrays.Borrow(nb::borrow<nb::dict>(request.feeds)));
  } catch (const Error& error) {
    ticket->problem = error.what();
  }
  TakeFromPool(*ticket);
  Request& native = *ticket->native;
  native.model = ticket->problem.empty() ? request.model : kNoModel;
  if (!ticket->problem.empty()) return ticket;
  native.flags = RIDGELINE_ALLOCATE_OUTPUTS;
  if (request.timeout) native.deadline_ns = ToNanoseconds(After(*request.timeout));
  ticket->output_shapes.resize(ticket->model->outputs.size() * kMaxRank);
  for (size_t i = 0; i < ticket->inputs.size(); ++i) {
    const Tensor& input = ticket->inputs[i];
    native.inputs[i] = InputBuffer(input.raw_data(), input.layout().bytes(), input.shape());
  }
  for (size_t i = 0; i < ticket->model->outputs.size(); ++i)
    native.outputs[i].shape = &ticket->output_shapes[i * kMaxRank];
  return ticket;
}

size_t PythonQueuePair::Enqueue(QueueDevice& device, int id, nb::handle requests,
                                const Describe& describe) {
  if (!nb::isinstance<nb::iterable>(requests))
    ThrowWrongType("requests", "a list of Requests", requests);
  std::vector<std::unique_ptr<Ticket>> prepared;
  std::vector<Request*> burst;
  for (const nb::handle request : requests)
    burst.push_back(prepared.emplace_back(Prepare(request, describe))->native);
  const size_t count = device.Enqueue(id, burst);
  std::move(prepared.begin(), prepared.begin() + static_cast<ptrdiff_t>(count),
            std::back_inserter(tickets_));
  return count;
}

void PythonQueuePair::Finish(Ticket& ticket) {
  auto& request = nb::cast<PythonRequest&>(ticket.request);
  const Request& native = *ticket.native;
  request.status = native.status;
  request.error = ticket.problem.empty() ? native.error : ticket.problem;
  request.outputs = nb::none();
  if (native.status < 0) return;
  // The arrays keep the request out of its pool, and with it their memory.
  const std::shared_ptr<Request> owner(std::exchange(ticket.native, nullptr),
                                       [pool = ticket.pool](Request* done) { pool->Give(done); });
  nb::dict outputs;
  for (size_t i = 0; i < ticket.model->outputs.size(); ++i) {
    const RidgelineBuffer& buffer = native.outputs[i];
    const TensorInfo& declared = ticket.model->outputs[i];
    Layout layout =
        Layout::RowMajor(declared.type, Shape(buffer.shape, buffer.shape + buffer.rank));
    outputs[FromText(declared.name)] = ToArray(Tensor(std::move(layout), buffer.data, owner));
  }
  request.outputs = outputs;
}

void PythonQueuePair::Notify() {
  {
    const std::lock_guard lock(mutex_);
    ++notices_;
  }
  finished_.notify_all();
}

nb::list PythonQueuePair::Dequeue(QueueDevice& device, int id, size_t most, double timeout) {
  const Clock::time_point deadline = After(timeout);
  for (;;) {
    std::unique_lock lock(mutex_);
    const uint64_t seen = notices_;
    lock.unlock();
    std::vector<Request*> burst(std::min(most, tickets_.size()));
    std::vector<std::unique_ptr<Ticket>> done(device.Dequeue(id, burst));
    for (auto& ticket : done) {
      ticket = std::move(tickets_.front());
      tickets_.pop_front();
    }
    nb::list requests;
    for (const auto& ticket : done) {
      Finish(*ticket);
      requests.append(ticket->request);
    }
    if (!done.empty() || Clock::now() >= deadline) return requests;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    const nb::gil_scoped_release release;
    lock.lock();
    finished_.wait_until(lock, std::min(deadline, After(0.1)), [&] { return notices_ != seen; });
    lock.unlock();
  }
}

}  // namespace ridgeline::python
