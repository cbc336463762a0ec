#include "tensors.h"

#include <ATen/EmptyTensor.h>
#include <ATen/native/Resize.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/is_set_to_native.h>
#include <ATen/ops/set_native.h>
#include <ATen/ops/unfold_native.h>
#include <ATen/ops/view_as_complex_native.h>
#include <ATen/ops/view_as_real_native.h>
#include <ATen/ops/view_native.h>
#include <c10/core/AutogradState.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include "devices.h"

namespace ridgeline::adapter {
namespace {

constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);

at::Tensor EmptyStrided(c10::IntArrayRef sizes, c10::IntArrayRef strides,
                        std::optional<at::ScalarType> type, std::optional<at::Layout> /*layout*/,
                        std::optional<at::Device> device, std::optional<bool> /*pinned*/) {
  return NewTensor(sizes, strides, c10::dtype_or_default(type), device.value_or(kRidge));
}

// PyTorch starts its threads for backward passes only once, which may have been before this device
// existed. A pass on the caller's thread also spares two hand-overs.
c10::Allocator* AllocatorForThisThread() {
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  return c10::GetAllocator(kRidge);
}

at::Tensor Empty(c10::IntArrayRef sizes, std::optional<at::ScalarType> type,
                 std::optional<at::Layout> /*layout*/, std::optional<at::Device> device,
                 std::optional<bool> /*pinned*/, std::optional<c10::MemoryFormat> format) {
  const c10::DeviceGuard guard(device.value_or(kRidge));
  return at::detail::empty_generic(sizes, AllocatorForThisThread(), kKeys,
                                   c10::dtype_or_default(type), format);
}

// Grows the storage, if it has to, to hold all the elements.
void SetLayout(const at::Tensor& tensor, int64_t offset, c10::IntArrayRef sizes,
               c10::IntArrayRef strides) {
  const size_t bytes = at::detail::computeStorageNbytes(sizes, strides, tensor.itemsize(), offset);
  if (bytes > tensor.storage().nbytes()) ResizeStorage(tensor.storage(), bytes);
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(sizes, strides, offset);
}

const at::Tensor& Resize(const at::Tensor& self, c10::IntArrayRef sizes,
                         std::optional<c10::MemoryFormat> format) {
  at::detail::check_size_nonnegative(sizes);
  if (self.sizes() != sizes) {
    SetLayout(self, self.storage_offset(), sizes, c10::contiguous_strides(sizes));
  }
  if (format) self.unsafeGetTensorImpl()->empty_tensor_restride(*format);
  return self;
}

at::Tensor& SetStorage(at::Tensor& self, c10::Storage storage, int64_t offset,
                       c10::IntArrayRef sizes, c10::IntArrayRef strides) {
  at::native::checkSetStorage(self, std::move(storage), offset, sizes, strides);
  const c10::DimVector dense = c10::contiguous_strides(sizes);
  SetLayout(self, offset, sizes, strides.data() != nullptr ? strides : c10::IntArrayRef(dense));
  return self;
}

at::Tensor& SetEmpty(at::Tensor& self) {
  return self.set_(NewTensor({0}, {1}, self.scalar_type(), self.device()));
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("empty.memory_format", Empty);
  library.impl("empty_strided", EmptyStrided);
  library.impl("resize_", Resize);
  library.impl("set_", SetEmpty);
  library.impl("set_.source_Storage_storage_offset", SetStorage);
  library.impl("record_stream", [](at::Tensor& /*self*/, c10::Stream /*stream*/) {});
  // These touch no elements, so PyTorch's own serve any device.
  library.impl("set_.source_Storage", at::native::set_);
  library.impl("set_.source_Tensor", at::native::set_tensor_);
  library.impl("is_set_to", at::native::is_set_to);
  library.impl("as_strided", at::native::as_strided_tensorimpl);
  library.impl("view", at::native::view);
  library.impl("_reshape_alias", at::native::_reshape_alias);
  library.impl("unfold", at::native::unfold);
  library.impl("view_as_real", at::native::view_as_real);
  library.impl("view_as_complex", at::native::view_as_complex);
}

}  // namespace

at::Tensor NewTensor(c10::IntArrayRef sizes, c10::IntArrayRef strides, at::ScalarType type,
                     c10::Device device) {
  const c10::DeviceGuard guard(device);
  return at::detail::empty_strided_generic(sizes, strides, AllocatorForThisThread(), kKeys, type);
}

void ResizeStorage(const c10::Storage& storage, size_t bytes) {
  TORCH_CHECK(storage.resizable(), "this storage cannot be resized");
  const c10::DeviceGuard guard(storage.device());
  c10::DataPtr data = storage.allocator()->allocate(bytes);
  storage.allocator()->copy_data(data.get(), storage.data(), std::min(bytes, storage.nbytes()));
  storage.set_data_ptr_noswap(std::move(data));
  storage.set_nbytes(bytes);
}

DataType ToDataType(at::ScalarType type) {
  static constexpr std::pair<at::ScalarType, DataType> kTypes[] = {
      {at::kFloat, DataType::kF32},  {at::kLong, DataType::kI64},
      {at::kBool, DataType::kBool},  {at::kDouble, DataType::kF64},
      {at::kInt, DataType::kI32},    {at::kHalf, DataType::kF16},
      {at::kByte, DataType::kU8},    {at::kBFloat16, DataType::kBF16},
      {at::kChar, DataType::kI8},    {at::kShort, DataType::kI16},
      {at::kUInt32, DataType::kU32}, {at::kComplexFloat, DataType::kF32}};
  for (const auto& [theirs, ours] : kTypes) {
    if (theirs == type) return ours;
  }
  return DataType::kUndefined;
}

TensorView::TensorView(const at::TensorBase& tensor, bool as_bits)
    : type_(ToDataType(tensor.scalar_type())),
      shape_(tensor.sizes()),
      strides_(tensor.strides()),
      data_(static_cast<std::byte*>(const_cast<void*>(tensor.const_data_ptr()))),
      on_host_(tensor.is_cpu()) {
  const size_t size = tensor.itemsize();
  if (as_bits) {
    type_ = size == 1   ? DataType::kU8
            : size == 2 ? DataType::kU16
            : size == 4 ? DataType::kU32
                        : DataType::kU64;
  }
  if (as_bits ? size < 16 : !tensor.is_complex()) return;
  for (int64_t& stride : strides_) stride *= 2;
  shape_.push_back(2);
  strides_.push_back(1);
}

}  // namespace ridgeline::adapter
