#include "ridgeline/tensor.h"

#include <fmt/format.h>

#include "base/check.h"
#include "base/strided_copy.h"
#include "ridgeline/sequence.h"

namespace ridgeline {

int64_t ElementCount(std::span<const int64_t> shape) {
  constexpr int64_t kMaxElements = int64_t{1} << 48;
  int64_t product = 1;  // Of the nonzero sizes, which bound the strides of an empty tensor too.
  bool empty = false;
  for (const int64_t size : shape) {
    RIDGELINE_REQUIRE(size >= 0, "shape {} has a negative size", ToString(shape));
    empty |= size == 0;
    const bool overflow = __builtin_mul_overflow(product, std::max<int64_t>(size, 1), &product);
    RIDGELINE_REQUIRE(!overflow && product <= kMaxElements, "shape {} has more than 2^48 elements",
                      ToString(shape));
  }
  return empty ? 0 : product;
}

Strides RowMajorStrides(std::span<const int64_t> shape) {
  ElementCount(shape);  // Rules out overflow below.
  Strides strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) {
    strides[axis - 1] = strides[axis] * std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

std::string ToString(std::span<const int64_t> shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

Layout Layout::RowMajor(DataType type, Shape shape) {
  Strides strides = RowMajorStrides(shape);
  return {type, std::move(shape), std::move(strides)};
}

Layout Layout::Parts() const {
  if (!IsComplex(type)) return *this;
  Layout parts{PartTypeOf(type), shape, strides};
  for (int64_t& stride : parts.strides) stride *= 2;
  parts.shape.push_back(2);
  parts.strides.push_back(1);
  return parts;
}

bool Layout::IsRowMajor() const {
  int64_t expected = 1;
  for (size_t axis = rank(); axis-- > 0;) {
    if (shape[axis] != 1 && strides[axis] != expected) return size() == 0;
    expected *= shape[axis];
  }
  return true;
}

Tensor::Tensor(DataType type, Shape shape, Allocator& allocator)
    : Tensor(Layout::RowMajor(type, std::move(shape)), nullptr) {
  std::shared_ptr<std::byte> block = allocator.Allocate(layout_.bytes());
  data_ = block.get();
  owner_ = std::move(block);
  memory_ = allocator.AsDeviceMemory();
}

Tensor::Tensor(Layout layout, void* data, std::shared_ptr<const void> owner, DeviceMemory* memory)
    : layout_(std::move(layout)),
      data_(static_cast<std::byte*>(data)),
      owner_(std::move(owner)),
      memory_(memory) {
  RIDGELINE_REQUIRE(SizeOf(type()) > 0 || (IsSequence(type()) && owner_ != nullptr),
                    "a tensor needs an element type, not '{}'", NameOf(type()));
  RIDGELINE_REQUIRE(rank() <= kMaxRank, "a tensor has {} axes; the limit is {}", rank(), kMaxRank);
  RIDGELINE_REQUIRE(strides().size() == rank(), "shape {} and strides {} differ in length",
                    ToString(shape()), ToString(strides()));
  ElementCount(shape());
}

bool Tensor::IsAligned() const {
  const size_t size = SizeOf(type());
  return size == 0 || (reinterpret_cast<uintptr_t>(data_) & (size - 1)) == 0;
}

Tensor Tensor::Contiguous() const { return layout_.IsRowMajor() && IsAligned() ? *this : Copy(); }

Tensor Tensor::Copy(Allocator& allocator) const {
  if (!defined()) return {};
  if (IsSequence(type())) {
    std::vector<Tensor> items;
    for (const Tensor& item : ItemsOf(*this)) items.push_back(item.Copy(allocator));
    return MakeSequence(std::move(items));
  }
  if (memory_ != nullptr) return To(nullptr).Copy(allocator);
  if (DeviceMemory* memory = allocator.AsDeviceMemory()) return To(memory);
  Tensor copy(type(), shape(), allocator);
  CopyElements(*this, copy);
  return copy;
}

Tensor Tensor::View(Shape shape, Strides strides, int64_t offset) const {
  return {Layout{type(), std::move(shape), std::move(strides)},
          data_ + offset * static_cast<int64_t>(SizeOf(type())), owner_, memory_};
}

void Tensor::RequireType(DataType type) const {
  RIDGELINE_REQUIRE(memory_ == nullptr, "the tensor is on a device; To(nullptr) copies it here");
  RIDGELINE_REQUIRE(type == layout_.type, "a {} tensor was read as {}", NameOf(layout_.type),
                    NameOf(type));
}

void Tensor::RequireSize(size_t size) const {
  RIDGELINE_REQUIRE(static_cast<int64_t>(size) == layout_.size(), "{} values do not fill shape {}",
                    size, ToString(shape()));
}

}  // namespace ridgeline
