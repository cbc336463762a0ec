#include "devices/gpu/kernels.h"

namespace ridgeline::gpu {
namespace {

class TailedKernel final : public Kernel {
 public:
  TailedKernel(const Target& target, const Node& node, std::unique_ptr<Head> head)
      : target_(target), op_(node.op), inputs_(node.inputs.size()), head_(std::move(head)) {}

  std::string Name() const override {
    return head_->Name() + (op_->As<WithTail>() != nullptr ? " with tail" : "");
  }

  bool Reads(size_t input) const override { return head_->Reads(input); }

  BoundKernel Bind(BindContext& context) const override {
    const auto* op = op_->As<WithTail>();
    const Shape shape = context.Output(0).shape;
    Layout own = op != nullptr ? HeadLayout(context, *op) : context.Output(0);
    const Axes order = head_->Order(context, own.rank());
    if (own.rank() == shape.size()) context.SetOutputOrder(0, order);
    Sink sink{Operand::Output(context), op != nullptr ? &op->tail : nullptr};
    for (size_t i = op != nullptr ? op->head_inputs : inputs_; i < inputs_; ++i) {
      sink.operands.push_back(Operand::Input(context, i));
    }
    if (op == nullptr || (head_->TakesTail() && own.shape == shape))
      return head_->Bind(context, sink);
    own.strides = DenseStrides(own.shape, order);
    const Operand result = Operand::Scratch(context, own);
    KernelSource code(target_);
    const Position position = ForEachResult(code, sink);
    sink.Emit(code, position, code.Load(result, position));
    return InSequence({head_->Bind(context, {result}), code.Finish()});
  }

 private:
  // A tail's operand may be larger than that.
  static Layout HeadLayout(const BindContext& context, const WithTail& op) {
    std::vector<Fact> facts;
    facts.reserve(op.head_inputs);
    std::vector<const Fact*> inputs;
    for (size_t i = 0; i < op.head_inputs; ++i) {
      inputs.push_back(&facts.emplace_back(Fact::Of(context.Input(i))));
    }
    const Fact result = op.head->Infer(inputs).front();
    return Layout::RowMajor(result.type, result.KnownShape().value());
  }

  Target target_;
  std::shared_ptr<const Op> op_;
  size_t inputs_;
  std::unique_ptr<Head> head_;
};

}  // namespace

std::unique_ptr<Kernel> AttachTail(const Target& target, const Node& node,
                                   std::unique_ptr<Head> head) {
  return std::make_unique<TailedKernel>(target, node, std::move(head));
}

}  // namespace ridgeline::gpu
