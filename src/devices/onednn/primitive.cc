#include "devices/onednn/primitive.h"

#include <array>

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
}

const dnnl_memory_desc_t& Primitive::Format(int role) const {
  return *Dnnl().dnnl_primitive_desc_query_md(description_.get(), dnnl_query_exec_arg_md, role);
}

void Primitive::Run(std::initializer_list<Argument> arguments) const {
  constexpr size_t kMostArguments = 4;
  const ThreadLimit limit(threads_);
  std::array<std::shared_ptr<dnnl_memory>, kMostArguments> owners;
  std::array<dnnl_exec_arg_t, kMostArguments> passed{};
  int count = 0;
  for (const auto [role, data] : arguments) {
    if (Format(role).ndims == 0) continue;
    Check(Dnnl().dnnl_memory_create(&passed[count].memory, &Format(role), TheShared().engine,
                                    const_cast<std::byte*>(data)));
    owners[count] = {passed[count].memory, Dnnl().dnnl_memory_destroy};
    passed[count++].arg = role;
  }
  dnnl_stream_t stream = nullptr;
  Check(Dnnl().dnnl_stream_create(&stream, TheShared().engine, dnnl_stream_default_flags));
  const std::unique_ptr<dnnl_stream, decltype(&dnnl_stream_destroy)> owned(
      stream, Dnnl().dnnl_stream_destroy);
  Check(Dnnl().dnnl_primitive_execute(primitive_.get(), stream, count, passed.data()));
  Check(Dnnl().dnnl_stream_wait(stream));
}

}  // namespace ridgeline::onednn
