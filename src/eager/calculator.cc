// Each function is a model of one operator, compiled once for each type and rank.
#include "ridgeline/calculator.h"

#include "base/lack_of_memory.h"
#include "eager/compiled_model.h"
#include "eager/views.h"
#include "formats/onnx/new_model.h"
#include "ops/algebra.h"
#include "ridgeline/devices.h"
#include "runtime/recent_cache.h"

namespace ridgeline {

class Calculator::Impl {
 public:
  using Attributes = decltype(onnx::NewNode::attributes);

  Impl(Numbers numbers, const std::string& device, int threads)
      : numbers_(numbers), parts_(device, threads == 0 ? DefaultThreads() : threads) {}

  Tensor Apply(std::string_view function, const Tensor& a, const Tensor* b = nullptr,
               const Attributes& attributes = {}) {
    NamedTensors inputs;
    inputs.reserve(2);
    inputs.emplace_back(b != nullptr ? "a" : "x", a);
    if (b != nullptr) inputs.emplace_back("b", *b);
    eager::Key key;
    for (const char letter : function) key.push_back(letter);
    RunOptions options;
    const bool open_sizes = function != "MatMul" || !NeedsSizes(a, *b);
    for (const auto& [name, x] : inputs) {
      RIDGELINE_REQUIRE(numbers_ == Numbers::kComplex || (x.rank() > 0 && x.shape().back() == 4),
                        "quaternions need a last axis of 4, but '{}' has shape {}", name,
                        ToString(x.shape()));
      key.push_back(static_cast<int64_t>(x.type()));
      key.push_back(std::ssize(x.shape()));
      for (size_t axis = 0; !open_sizes && axis < x.rank(); ++axis) key.push_back(x.shape()[axis]);
      options.on_device |= x.memory() != nullptr;
    }
    for (const auto& [name, value] : attributes) {
      const auto* list = std::get_if<std::vector<int64_t>>(&value);
      key.push_back(list != nullptr ? std::ssize(*list) : std::get<int64_t>(value));
      for (size_t i = 0; list != nullptr && i < list->size(); ++i) key.push_back((*list)[i]);
      key.push_back(name[0]);
    }
    try {
      return ReportingLackOfMemory("running", [&] {
        std::shared_ptr<const eager::CompiledModel> compiled = models_.Find(key.span());
        if (compiled == nullptr) {
          compiled = Compile(function, inputs, attributes, open_sizes);
          models_.Insert(key.span(), compiled);
        }
        return std::move(compiled->plan.Run(inputs, options).front().second);
      });
    } catch (const InvalidError& error) {
      // What comes before the cause describes a model that the caller never saw.
      const std::string_view message = error.what();
      const auto describe = [](const Tensor& x) { return Fact::Of(x.layout()).ToString(); };
      ThrowInvalid(
          "{} of {}{}: {}", function, describe(a), b != nullptr ? " and " + describe(*b) : "",
          message.substr(message.rfind(": ") == message.npos ? 0 : message.rfind(": ") + 2));
    }
  }

 private:
  // Whether a product gains more from knowing its sizes than compiling for them costs.
  static bool NeedsSizes(const Tensor& a, const Tensor& b) {
    constexpr int64_t kLarge = 1 << 15;
    return a.rank() > 1 && b.size() >= std::max(kLarge, kFewRowsRatio * a.size());
  }

  std::shared_ptr<const eager::CompiledModel> Compile(std::string_view function,
                                                      const NamedTensors& inputs,
                                                      const Attributes& attributes,
                                                      bool open_sizes) {
    const std::string type =
        (numbers_ == Numbers::kComplex ? "Complex" : "Quaternion") + std::string(function);
    onnx::NewNode node{"ridgeline", type, {}, "result", attributes};
    std::vector<onnx::NewTensor> declared;
    for (const auto& [name, x] : inputs) {
      node.inputs.push_back(name);
      declared.push_back({name, x});
    }
    const std::string file = onnx::WriteNewModel(declared, {}, {node}, open_sizes);
    return std::make_shared<eager::CompiledModel>(parts_, std::as_bytes(std::span(file)));
  }

  Numbers numbers_;
  eager::SharedParts parts_;
  runtime::RecentCache<int64_t, eager::CompiledModel> models_{64};
};

Calculator::Calculator(Numbers numbers, const std::string& device, int threads)
    : impl_(std::make_shared<Impl>(numbers, device, threads)) {}

Tensor Calculator::Add(const Tensor& a, const Tensor& b) const {
  return impl_->Apply("Add", a, &b);
}

Tensor Calculator::Subtract(const Tensor& a, const Tensor& b) const {
  return impl_->Apply("Sub", a, &b);
}

Tensor Calculator::Multiply(const Tensor& a, const Tensor& b) const {
  return impl_->Apply("Mul", a, &b);
}

Tensor Calculator::Divide(const Tensor& a, const Tensor& b) const {
  return impl_->Apply("Div", a, &b);
}

Tensor Calculator::MatMul(const Tensor& a, const Tensor& b) const {
  return impl_->Apply("MatMul", a, &b);
}

Tensor Calculator::Conjugate(const Tensor& x) const { return impl_->Apply("Conj", x); }

Tensor Calculator::Magnitude(const Tensor& x) const { return impl_->Apply("Abs", x); }

Tensor Calculator::Exp(const Tensor& x) const { return impl_->Apply("Exp", x); }

Tensor Calculator::Sum(const Tensor& x, const std::optional<std::vector<int64_t>>& axes,
                       bool keep_axes) const {
  Impl::Attributes attributes = {{"keepdims", keep_axes ? 1 : 0}};
  if (axes) attributes.emplace_back("axes", *axes);
  return impl_->Apply("Sum", x, nullptr, attributes);
}

Tensor Calculator::Fft(const Tensor& x, int64_t axis, bool inverse,
                       std::optional<int64_t> length) const {
  Impl::Attributes attributes = {{"axis", axis}, {"inverse", inverse ? 1 : 0}};
  if (length) attributes.emplace_back("length", *length);
  return impl_->Apply("FFT", x, nullptr, attributes);
}

}  // namespace ridgeline
