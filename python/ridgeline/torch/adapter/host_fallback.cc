#include "host_fallback.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/native/CPUFallback.h>
#include <ATen/ops/_copy_from.h>
#include <ATen/ops/convolution.h>
#include <torch/library.h>

#include <map>
#include <mutex>

#include "generators.h"

namespace ridgeline::adapter {
namespace {

struct Fallbacks {
  std::mutex mutex;
  std::map<std::string, int64_t> counts;
};

Fallbacks& TheFallbacks() {
  static auto* const kFallbacks = new Fallbacks;
  return *kFallbacks;
}

c10::Dict<std::string, int64_t> ReadCounts(bool reset) {
  const std::lock_guard lock(TheFallbacks().mutex);
  c10::Dict<std::string, int64_t> counts;
  for (const auto& [name, count] : TheFallbacks().counts) counts.insert(name, count);
  if (reset) TheFallbacks().counts.clear();
  return counts;
}

// The host's kernel gets a generator of its own kind, seeded by the device's.
void ReplaceGenerator(const c10::FunctionSchema& schema, torch::jit::Stack& stack) {
  const std::optional<int> place = schema.argumentIndexWithName("generator");
  if (!place) return;
  const std::span arguments = std::span(stack).last(schema.arguments().size());
  c10::DeviceIndex index = -1;
  for (const c10::IValue& argument : arguments) {
    if (argument.isTensor() && argument.toTensor().is_privateuseone()) {
      index = argument.toTensor().get_device();
    }
  }
  arguments[*place] = at::detail::createCPUGenerator(DrawWord(arguments[*place], index));
}

TORCH_LIBRARY_FRAGMENT(ridge, library) { library.def("host_fallbacks", ReadCounts); }

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<RunOnHost>());
}

// Autocast leaves every type as it is.
TORCH_LIBRARY_IMPL(_, AutocastPrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFallthrough());
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  // PyTorch leads a device to `convolution_overrideable` and its backward, which the CPU lacks.
  library.impl("convolution_overrideable", at::convolution);
  library.impl("convolution_backward", torch::CppFunction::makeFromBoxedFunction<RunOnHost>());
  // With a yes, nn.TransformerEncoder would make a nested tensor.
  library.impl("_nested_tensor_from_mask_left_aligned",
               [](const at::Tensor& /*x*/, const at::Tensor& /*mask*/) { return false; });
}

}  // namespace

void CountFallback(const std::string& name) {
  const std::lock_guard lock(TheFallbacks().mutex);
  ++TheFallbacks().counts[name];
}

void RunOnHost(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  CountFallback(c10::toString(op.operator_name()));
  ReplaceGenerator(op.schema(), *stack);
  // Batch norm writes to these, though its schema does not say so.
  std::vector<std::pair<at::Tensor, at::Tensor>> statistics;
  for (const char* name : {"running_mean", "running_var"}) {
    const std::optional<int> place = op.schema().argumentIndexWithName(name);
    if (!place || op.schema().is_mutable()) continue;
    c10::IValue& argument = std::span(*stack).last(op.schema().arguments().size())[*place];
    if (!argument.isTensor() || !argument.toTensor().defined()) continue;
    argument = statistics.emplace_back(argument.toTensor(), argument.toTensor().cpu()).second;
  }
  at::native::cpu_fallback(op, stack, /*error_on_views=*/true);
  for (const auto& [own, copy] : statistics) at::_copy_from(copy, own);
}

}  // namespace ridgeline::adapter
