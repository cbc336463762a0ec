#include "signature.h"

#include <ATen/core/Tensor.h>
#include <c10/core/DefaultDtype.h>

#include <bit>

namespace ridgeline::adapter {
namespace {

enum Tag : int8_t { kAbsent = -10, kNumber, kList, kText, kHostTensor, kDeviceTensor };

}  // namespace

Signature::Signature(std::span<const c10::IValue> arguments, std::span<const Detail> details) {
  words.push_back(static_cast<int64_t>(c10::get_default_dtype_as_scalartype()));
  for (size_t i = 0; i < arguments.size(); ++i) Add(arguments[i], details[i]);
  if (device) words.push_back(device->index());
}

void Signature::Add(const c10::IValue& argument, Detail detail) {
  if (argument.isTensor()) return AddTensor(argument.toTensor(), detail);
  if (argument.isScalar()) return AddNumber(argument.toScalar(), detail);
  if (argument.isList()) {
    words.append({kList, std::ssize(argument.toListRef())});
    for (const c10::IValue& item : argument.toListRef()) Add(item, detail);
  } else if (argument.isString()) {
    words.append({kText, std::ssize(argument.toStringRef())});
    words.append(argument.toStringRef().begin(), argument.toStringRef().end());
  } else {
    words.push_back(kAbsent);  // Or a generator, which only a run looks at.
  }
}

void Signature::AddTensor(const at::Tensor& tensor, Detail detail) {
  if (!tensor.defined()) return words.push_back(kAbsent);
  if (tensor.unsafeGetTensorImpl()->is_wrapped_number()) {
    return AddNumber(tensor.item(), Detail::kKind);
  }
  const bool is_host_scalar = tensor.is_cpu() && tensor.dim() == 0;
  if (!is_host_scalar) {
    TORCH_CHECK(tensor.device() == device.value_or(tensor.device()),
                "Expected all tensors to be on the same device, but found ", *device, " and ",
                tensor.device());
    device = tensor.device();
  }
  words.append({is_host_scalar ? kHostTensor : kDeviceTensor,
                static_cast<int64_t>(tensor.scalar_type()), tensor.dim()});
  if (detail == Detail::kKind) return;
  for (const int64_t size : tensor.sizes()) {
    words.push_back(detail == Detail::kWhole ? size : std::min<int64_t>(size, 2));
  }
}

void Signature::AddNumber(const at::Scalar& number, Detail detail) {
  words.append({kNumber, static_cast<int64_t>(number.type())});
  const c10::complex<double> value = number.toComplexDouble();
  const auto real = std::bit_cast<int64_t>(value.real());
  if (detail != Detail::kWhole) {  // -0.0 is not 0.
    words.push_back(value.imag() == 0 && (real == 0 || value.real() == 1) ? real : -1);
  } else if (number.isIntegral(/*includeBool=*/true)) {
    words.push_back(number.toLong());
  } else {
    words.append({real, std::bit_cast<int64_t>(value.imag())});
  }
}

}  // namespace ridgeline::adapter
