#include "devices/onednn/primitive.h"

#include <mutex>
#include <vector>

#include "base/check.h"
#include "base/fork_depth.h"

namespace ridgeline::onednn {
namespace {

struct Shared {
  Shared() {
    Check(Dnnl().dnnl_engine_create(&engine, dnnl_cpu, 0));
    Check(Dnnl().dnnl_primitive_attr_create(&attributes));
    Check(Dnnl().dnnl_primitive_attr_set_scratchpad_mode(attributes, dnnl_scratchpad_mode_user));
    Check(Dnnl().dnnl_primitive_attr_set_fpmath_mode(attributes, dnnl_fpmath_mode_strict));
  }

  dnnl_engine_t engine = nullptr;
  dnnl_primitive_attr_t attributes = nullptr;
  int fork_depth = ForkDepth();
};

const Shared& TheShared() {
  static const Shared kShared;
  return kShared;
}

// The count belongs to the calling thread, whose program may use OpenMP too.
class ThreadLimit {
 public:
  explicit ThreadLimit(int threads) : before_(Dnnl().max_threads()) {
    if (threads > 1 && ThreadsAreLost()) {
      ThrowUnsupported("after a fork, device 'onednn' works only with one thread");
    }
    Dnnl().set_threads(threads);
  }
  ~ThreadLimit() { Dnnl().set_threads(before_); }

 private:
  int before_;
};

}  // namespace

const Api& Dnnl() {
  static const Api* const kApi = new Api;
  return *kApi;
}

void Check(dnnl_status_t status) {
  if (status != dnnl_success) ThrowUnsupported("oneDNN: {}", Dnnl().dnnl_status2str(status));
}

bool ThreadsAreLost() { return TheShared().fork_depth != ForkDepth(); }

dnnl_memory_desc_t Describe(const Shape& shape, const Strides& strides) {
  dnnl_memory_desc_t format;
  const auto rank = static_cast<int>(shape.size());
  Check(strides.empty() ? Dnnl().dnnl_memory_desc_init_by_tag(&format, rank, shape.data(), dnnl_f32,
                                                              dnnl_format_tag_any)
                        : Dnnl().dnnl_memory_desc_init_by_strides(&format, rank, shape.data(),
                                                                  dnnl_f32, strides.data()));
  return format;
}

// The objects that one call needs. Making them takes as long as a small primitive does.
struct Primitive::Call {
  Call() {
    Check(Dnnl().dnnl_stream_create(&stream, TheShared().engine, dnnl_stream_default_flags));
  }
  Call(const Call&) = delete;
  ~Call() {
    for (const dnnl_exec_arg_t& argument : passed) Dnnl().dnnl_memory_destroy(argument.memory);
    Dnnl().dnnl_stream_destroy(stream);
  }

  void Run(const Primitive& primitive, std::initializer_list<Argument> arguments) {
    size_t count = 0;
    for (const auto [role, data] : arguments) {
      auto* address = const_cast<std::byte*>(data);
      if (count < passed.size() && passed[count].arg == role) {
        Check(Dnnl().dnnl_memory_set_data_handle(passed[count++].memory, address));
      } else if (const dnnl_memory_desc_t& format = primitive.Format(role); format.ndims > 0) {
        dnnl_memory_t memory = nullptr;
        Check(Dnnl().dnnl_memory_create(&memory, &format, TheShared().engine, address));
        passed.push_back({role, memory});
        ++count;
      }
    }
    Check(Dnnl().dnnl_primitive_execute(primitive.primitive_.get(), stream, static_cast<int>(count),
                                        passed.data()));
    Check(Dnnl().dnnl_stream_wait(stream));
  }

  std::mutex mutex;
  dnnl_stream_t stream = nullptr;
  std::vector<dnnl_exec_arg_t> passed;
};

Primitive::Primitive(const_dnnl_op_desc_t operation, int threads) : threads_(threads) {
  const ThreadLimit limit(threads);
  dnnl_primitive_desc_t description = nullptr;
  Check(Dnnl().dnnl_primitive_desc_create(&description, operation, TheShared().attributes,
                                          TheShared().engine, nullptr));
  Create(description);
}

Primitive::Primitive(const dnnl_memory_desc_t& from, const dnnl_memory_desc_t& to, int threads)
    : threads_(threads) {
  const ThreadLimit limit(threads);
  dnnl_engine_t engine = TheShared().engine;
  dnnl_primitive_desc_t description = nullptr;
  Check(
      Dnnl().dnnl_reorder_primitive_desc_create(&description, &from, engine, &to, engine, nullptr));
  Create(description);
}

void Primitive::Create(dnnl_primitive_desc_t description) {
  description_ = {description, Dnnl().dnnl_primitive_desc_destroy};
  dnnl_primitive_t primitive = nullptr;
  Check(Dnnl().dnnl_primitive_create(&primitive, description));
  primitive_ = {primitive, Dnnl().dnnl_primitive_destroy};
  kept_ = std::make_shared<Call>();
}

const dnnl_memory_desc_t& Primitive::Format(int role) const {
  return *Dnnl().dnnl_primitive_desc_query_md(description_.get(), dnnl_query_exec_arg_md, role);
}

void Primitive::Run(std::initializer_list<Argument> arguments) const {
  const ThreadLimit limit(threads_);
  const std::unique_lock lock(kept_->mutex, std::try_to_lock);
  lock ? kept_->Run(*this, arguments) : Call().Run(*this, arguments);
}

}  // namespace ridgeline::onednn
