#include "call.h"

#include <ATen/Dispatch_v2.h>
#include <ATen/MemoryOverlap.h>

#include <cstring>

#include "devices.h"
#include "generators.h"
#include "profiler.h"
#include "ridgeline/error.h"

namespace ridgeline::adapter {

bool Call::Run() {
  views_.reserve(recipe_.inputs.size() + recipe_.results.size());
  numbers_.reserve(recipe_.inputs.size());
  c10::SmallVector<EagerTensor, 8> inputs;
  Tracer tracer(device_.index());
  try {
    for (const Recipe::Input& input : recipe_.inputs) inputs.push_back(Read(input));
    recipe_.program->Run(inputs, *this, tracer.get());
  } catch (const InvalidError&) {
    return false;
  }
  return true;
}

EagerTensor Call::Read(const Recipe::Input& input) {
  if (input.item == Recipe::kRandom) {
    const c10::IValue generator =
        input.argument != Recipe::kNone ? arguments_[input.argument] : c10::IValue();
    return ReadNumber(static_cast<int64_t>(DrawWord(generator, device_.index()) >> 32), input.type);
  }
  const c10::IValue& whole = arguments_[input.argument];
  const c10::IValue& argument = input.item == Recipe::kNone ? whole : whole.toListRef()[input.item];
  if (!argument.isTensor()) return ReadNumber(argument.toScalar(), input.type);
  const at::Tensor* tensor = &argument.toTensor();
  if (tensor->is_cpu()) return ReadNumber(tensor->item(), input.type);
  // Products are handed these flags, for BLAS's sake.
  if (tensor->is_conj() || tensor->is_neg()) {
    tensor = &resolved_.emplace_back(tensor->resolve_conj().resolve_neg());
  }
  has_empty_input_ |= tensor->numel() == 0;
  return views_.emplace_back(*tensor).get();
}

EagerTensor Call::ReadNumber(const at::Scalar& value, at::ScalarType type) {
  static constexpr int64_t kParts[] = {2};
  static constexpr int64_t kStride[] = {1};
  std::byte* bytes = numbers_.emplace_back().bytes;
  try {
    AT_DISPATCH_V2(type, "ridge", AT_WRAP([&] {
                     const auto converted = value.to<scalar_t>();
                     std::memcpy(bytes, &converted, sizeof(converted));
                   }),
                   AT_EXPAND(AT_ALL_TYPES), at::kBool, at::kHalf, at::kBFloat16, at::kUInt32,
                   at::kComplexFloat);
  } catch (const std::runtime_error& error) {  // It does not fit the type.
    throw InvalidError(error.what());
  } catch (const c10::Error& error) {
    throw InvalidError(error.what());
  }
  const size_t rank = at::isComplexType(type) ? 1 : 0;
  return {ToDataType(type), {kParts, rank}, {kStride, rank}, bytes, /*on_host=*/true};
}

EagerTensor Call::Place(size_t index, const EagerTensor& wanted) {
  const Recipe::Result& result = recipe_.results[index];
  const size_t parts = at::isComplexType(result.type) ? 2 : 1;
  const c10::IntArrayRef sizes(wanted.shape.data(), wanted.shape.size() + 1 - parts);
  // ONNX lets a window that does not fit give nothing.
  if (!has_empty_input_ && !views_.empty() && c10::multiply_integers(sizes) == 0) {
    throw InvalidError("the result is empty");
  }
  at::Tensor& tensor = results_[result.position];
  if (result.argument == Recipe::kNone) {
    c10::DimVector strides(wanted.strides.begin(), wanted.strides.begin() + std::ssize(sizes));
    for (int64_t& stride : strides) stride /= static_cast<int64_t>(parts);
    tensor = NewTensor(sizes, strides, result.type, device_);
    return views_.emplace_back(tensor).get();
  }
  tensor = arguments_[result.argument].toTensor();
  TORCH_CHECK(tensor.device() == device_,
              "Expected all tensors to be on the same device, but found ", device_, " and ",
              tensor.device());
  // Resizing would free the memory of an input that shares it.
  const bool may_resize =
      result.resizes && tensor.numel() == 0 && tensor.storage().use_count() == 1;
  if (tensor.is_conj() || tensor.is_neg() || (tensor.sizes() != sizes && !may_resize)) {
    throw InvalidError("the result does not suit its destination");
  }
  if (may_resize) tensor.resize_(sizes);
  at::assert_no_internal_overlap(tensor);
  return views_.emplace_back(tensor).get();
}

}  // namespace ridgeline::adapter
