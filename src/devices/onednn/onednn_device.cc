#include "devices/onednn/onednn_device.h"

#include "base/check.h"
#include "devices/onednn/kernels.h"
#include "devices/onednn/primitive.h"
#include "ops/conv.h"
#include "ops/matmul.h"
#include "ops/norm.h"
#include "ops/pool.h"
#include "ops/with_tail.h"

namespace ridgeline {
namespace onednn {
namespace {

constexpr size_t kMostSpatialAxes = 3;

const char* PoolLimit(const Pool& pool) {
  const Window& window = pool.window;
  if (pool.kind == Pool::Kind::kSum) return "it does not sum windows";
  if (window.rank() > kMostSpatialAxes) return "it has at most three spatial axes";
  if (pool.kind == Pool::Kind::kPaddedAverage && window.ceil_mode)
    return "it would count taps beyond the padding";
  for (size_t axis = 0; axis < window.rank(); ++axis) {
    if (window.dilations[axis] > 1) return "it does not dilate a pool";
    if (std::max(window.pads_begin[axis], window.pads_end[axis]) >= window.kernel[axis])
      return "a window may lie wholly in the padding";
  }
  return nullptr;
}

// Of the op alone, without any tail.
std::optional<std::string> LimitOf(const Node& node) {
  const Op& op = HeadOf(node);
  const char* limit = nullptr;
  if (const auto* conv = op.As<Conv>()) {
    if (conv->window.rank() > kMostSpatialAxes) limit = "it has at most three spatial axes";
  } else if (const auto* pool = op.As<Pool>()) {
    limit = PoolLimit(*pool);
  } else if (const auto* norm = op.As<Norm>()) {
    if (!norm->centered) limit = "it has no RMS norm";
  } else if (op.As<MatMul>() == nullptr) {
    return fmt::format("it has no kernel for {}", op.Name());
  }
  if (node.inputs[0]->fact.type != DataType::kF32) limit = "it takes only float32";
  return limit != nullptr ? std::optional<std::string>(limit) : std::nullopt;
}

void RunOnOpenMp(int threads, FunctionRef<void(int)> work) {
  if (ThreadsAreLost()) return work(0);
  Dnnl().parallel(
      [](void* task) { (*static_cast<FunctionRef<void(int)>*>(task))(Dnnl().thread_number()); },
      &work, threads, 0);
}

class OneDnnDevice final : public Device {
 public:
  explicit OneDnnDevice(ThreadPool& threads) : threads_(threads) {
    const dnnl_version_t& version = *Dnnl().dnnl_version();
    description_ = fmt::format("oneDNN {}.{}.{}, for convolution, matmul, pooling and norms",
                               version.major, version.minor, version.patch);
    threads.UseTeam(RunOnOpenMp);
  }

  DeviceInfo Describe() const override { return {"onednn", description_}; }

  // Its own ReLU and clip would turn NaN into a number.
  std::optional<std::string> Decline(const Node& node) const override {
    return WantsParts(node) ? "it takes no tail" : LimitOf(node);
  }

  bool WantsParts(const Node& node) const override {
    return node.op->As<WithTail>() != nullptr && !LimitOf(node);
  }

  std::unique_ptr<Kernel> Compile(const Node& node, Precision /*precision*/) const override {
    if (node.op->As<Pool>() != nullptr) return CompilePool(node, threads_);
    return node.op->As<Norm>() != nullptr ? CompileNorm(node, threads_)
                                          : CompileProduct(node, threads_);
  }

 private:
  ThreadPool& threads_;
  std::string description_;
};

}  // namespace
}  // namespace onednn

std::unique_ptr<Device> MakeOneDnnDevice(const DeviceResources& resources,
                                         DeviceRequest& /*request*/) {
  return std::make_unique<onednn::OneDnnDevice>(resources.threads);
}

}  // namespace ridgeline
