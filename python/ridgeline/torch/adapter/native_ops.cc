#include "native_ops.h"

#include <torch/library.h>

#include <mutex>
#include <unordered_map>

#include "call.h"
#include "devices.h"
#include "host_fallback.h"
#include "ridgeline/error.h"
#include "signature.h"

namespace ridgeline::adapter {
namespace {

// Of one operator. A program that sweeps a `fixed` argument starts afresh at this many.
constexpr size_t kMaxRecipes = 1024;

class NativeOp {
 public:
  NativeOp(c10::OperatorHandle op, c10::IntArrayRef details) : op_(std::move(op)) {
    for (const int64_t detail : details) details_.push_back(static_cast<Detail>(detail));
  }

  bool Run(torch::jit::Stack& stack) {
    const std::span arguments = std::span(stack).last(details_.size());
    const Signature signature(arguments, details_);
    if (!signature.device) return false;
    const std::shared_ptr<const Recipe> recipe = RecipeFor(signature, arguments);
    if (recipe == nullptr) return false;
    Call call(*recipe, arguments, *signature.device);
    if (!call.Run()) return false;
    torch::jit::drop(stack, arguments.size());
    for (at::Tensor& result : call.results()) stack.emplace_back(std::move(result));
    return true;
  }

 private:
  std::shared_ptr<const Recipe> RecipeFor(const Signature& signature,
                                          std::span<const c10::IValue> arguments) {
    std::unique_lock lock(mutex_);
    if (const auto found = recipes_.find(signature.words); found != recipes_.end()) {
      return found->second;
    }
    lock.unlock();  // Python's lock comes first.
    std::shared_ptr<const Recipe> recipe = Lower(arguments, DeviceAt(signature.device->index()));
    lock.lock();
    if (recipes_.size() == kMaxRecipes) recipes_.clear();
    return recipes_[signature.words] = recipe;
  }

  // Null if there is no lowering for such arguments.
  std::shared_ptr<const Recipe> Lower(std::span<const c10::IValue> arguments,
                                      EagerDevice& device) const {
    c10::impl::GenericList list(c10::AnyType::get());
    for (const c10::IValue& argument : arguments) list.push_back(argument);
    torch::jit::Stack stack = {c10::toString(op_.operator_name()), list};
    c10::Dispatcher::singleton().findSchemaOrThrow("ridge::lower", "").callBoxed(stack);
    const std::vector<int64_t> bytes = stack[0].toIntVector();
    if (bytes.empty()) return nullptr;
    const std::vector<uint8_t> model(bytes.begin(), bytes.end());
    auto recipe = std::make_shared<Recipe>();
    try {
      recipe->program = device.Compile(std::as_bytes(std::span(model)), stack[1].toBool());
    } catch (const Error&) {
      return nullptr;
    }
    const std::vector<int64_t> inputs = stack[2].toIntVector();
    for (size_t i = 0; i < inputs.size(); i += 3) {
      recipe->inputs.push_back(
          {inputs[i], inputs[i + 1], static_cast<at::ScalarType>(inputs[i + 2])});
    }
    const std::vector<int64_t> results = stack[3].toIntVector();
    for (size_t i = 0; i < results.size(); i += 4) {
      recipe->results.push_back({results[i], results[i + 1], results[i + 2] != 0,
                                 static_cast<at::ScalarType>(results[i + 3])});
    }
    recipe->result_count = op_.schema().returns().size();
    return recipe;
  }

  c10::OperatorHandle op_;
  std::vector<Detail> details_;  // For each argument.
  std::mutex mutex_;
  std::unordered_map<Signature::Words, std::shared_ptr<const Recipe>, Signature::Hash> recipes_;
};

// Filled before the first tensor exists, and never freed.
std::unordered_map<c10::OperatorHandle, NativeOp>& NativeOps() {
  static auto* const kOps = new std::unordered_map<c10::OperatorHandle, NativeOp>;
  return *kOps;
}

void RunAnywhere(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  if (!RunNatively(op, *stack)) RunOnHost(op, stack);
}

void AddNativeOp(const std::string& name, const std::string& overload, c10::IntArrayRef details) {
  static auto* const kLibrary = new torch::Library(
      torch::Library::IMPL, "aten", c10::DispatchKey::PrivateUse1, __FILE__, __LINE__);
  const c10::OperatorHandle op =
      c10::Dispatcher::singleton().findSchemaOrThrow(name.c_str(), overload.c_str());
  NativeOps().try_emplace(op, op, details);
  kLibrary->impl(c10::toString(op.operator_name()).c_str(),
                 torch::CppFunction::makeFromBoxedFunction<RunAnywhere>());
}

TORCH_LIBRARY_FRAGMENT(ridge, library) { library.def("add_native_op", AddNativeOp); }

}  // namespace

bool RunNatively(const c10::OperatorHandle& op, torch::jit::Stack& stack) {
  return NativeOps().at(op).Run(stack);
}

}  // namespace ridgeline::adapter
