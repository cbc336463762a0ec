#include "devices/reference/reference_device.h"

#include <utility>
#include <vector>

#include "ops/evaluate.h"

namespace ridgeline {
namespace {

std::vector<Tensor> Wrap(const std::vector<Layout>& layouts, const std::byte* const* addresses) {
  std::vector<Tensor> tensors;
  tensors.reserve(layouts.size());
  for (size_t i = 0; i < layouts.size(); ++i) {
    tensors.emplace_back(layouts[i], const_cast<std::byte*>(addresses[i]));
  }
  return tensors;
}

class PlainKernel final : public Kernel {
 public:
  explicit PlainKernel(const Node& node)
      : op_(std::static_pointer_cast<const PlainOp>(node.op)),
        input_count_(node.inputs.size()),
        output_count_(node.outputs.size()) {}

  std::string Name() const override { return "plain"; }

  BoundKernel Bind(BindContext& context) const override {
    std::vector<Layout> inputs;
    for (size_t i = 0; i < input_count_; ++i) {
      Layout input = context.Input(i);
      if (op_->Use(i) != InputUse::kShapeOnly) context.RequireOrder(i, RowMajorOrder(input.rank()));
      inputs.push_back(Layout::RowMajor(input.type, std::move(input.shape)));
    }
    std::vector<Layout> outputs;
    for (size_t i = 0; i < output_count_; ++i) outputs.push_back(context.Output(i));
    return [op = op_.get(), inputs = std::move(inputs),
            outputs = std::move(outputs)](const Invocation& call) {
      Evaluate(*op, Wrap(inputs, call.inputs), Wrap(outputs, call.outputs));
    };
  }

 private:
  std::shared_ptr<const PlainOp> op_;
  size_t input_count_;
  size_t output_count_;
};

class ReferenceDevice final : public Device {
 public:
  DeviceInfo Describe() const override {
    return {"reference", "plain loops on one thread; runs whatever other devices decline"};
  }

  std::optional<std::string> Decline(const Node& node) const override {
    if (node.op->As<PlainOp>() != nullptr) return std::nullopt;
    return "it has no fused kernels";
  }

  bool WantsParts(const Node& /*node*/) const override { return true; }

  std::unique_ptr<Kernel> Compile(const Node& node, Precision /*precision*/) const override {
    return std::make_unique<PlainKernel>(node);
  }
};

}  // namespace

std::unique_ptr<Device> MakeReferenceDevice(const DeviceResources& /*resources*/) {
  return std::make_unique<ReferenceDevice>();
}

}  // namespace ridgeline
