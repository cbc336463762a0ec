/// @file
/// Tensors: typed, strided views of shared memory.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ridgeline/allocator.h"
#include "ridgeline/data_type.h"

namespace ridgeline {

/// The size of each axis, outermost first.
using Shape = std::vector<int64_t>;

/// The distance between neighbours on each axis, in elements. May be zero or negative.
using Strides = std::vector<int64_t>;

/// The most axes that a tensor may have.
inline constexpr size_t kMaxRank = 32;

/// The number of elements in `shape`.
/// @throws InvalidError if a size is negative or the sizes multiply to more than 2^48.
int64_t ElementCount(std::span<const int64_t> shape);

/// The strides of a dense row-major array.
Strides RowMajorStrides(std::span<const int64_t> shape);

/// Formats a shape as "[1, 3, 224, 224]".
std::string ToString(std::span<const int64_t> shape);

/// How elements lie in memory, relative to the one whose indices are all zero.
struct Layout {
  DataType type = DataType::kUndefined;
  Shape shape;
  Strides strides;

  /// A dense row-major layout.
  static Layout RowMajor(DataType type, Shape shape);

  size_t rank() const { return shape.size(); }
  /// The number of elements.
  int64_t size() const { return ElementCount(shape); }
  /// The bytes that a dense copy takes.
  size_t bytes() const { return static_cast<size_t>(size()) * SizeOf(type); }
  /// Whether the elements are dense and row-major. The stride of an axis of size 1 is ignored.
  bool IsRowMajor() const;

  /// The same memory as real numbers: a complex type gets a last axis of 2. Others stay as they
  /// are.
  Layout Parts() const;

  bool operator==(const Layout&) const = default;
};

/// A view of memory, on the host or on a device. Copies of a Tensor share their elements.
class Tensor {
 public:
  /// A tensor that is not `defined()`.
  Tensor() = default;

  /// Allocates an uninitialised row-major tensor.
  Tensor(DataType type, Shape shape, Allocator& allocator = *SystemAllocator());

  /// Views the memory at `data`, which need not be aligned. The tensor holds on to `owner`;
  /// without one, the caller keeps the memory alive.
  Tensor(Layout layout, void* data, std::shared_ptr<const void> owner = nullptr,
         DeviceMemory* memory = nullptr);

  /// Copies `values`, in row-major order, into a new tensor.
  template <class T>
  static Tensor From(Shape shape, const std::vector<T>& values) {
    Tensor tensor(kDataTypeOf<T>, std::move(shape));
    tensor.RequireSize(values.size());
    std::copy(values.begin(), values.end(), tensor.data<T>());
    return tensor;
  }

  bool defined() const { return layout_.type != DataType::kUndefined; }
  const Layout& layout() const { return layout_; }
  DataType type() const { return layout_.type; }
  const Shape& shape() const { return layout_.shape; }
  const Strides& strides() const { return layout_.strides; }
  size_t rank() const { return layout_.rank(); }
  int64_t size() const { return layout_.size(); }
  const std::shared_ptr<const void>& owner() const { return owner_; }

  /// Null on the host.
  DeviceMemory* memory() const { return memory_; }

  /// This tensor if it is there already, else a copy. Null is the host, whose memory `host` gives.
  Tensor To(DeviceMemory* memory, Allocator& host = *SystemAllocator()) const;

  /// The address of the element whose indices are all zero.
  std::byte* raw_data() const { return data_; }

  /// The same address, typed. @throws InvalidError if `T` is not its type, or it is on a device.
  template <class T>
  T* data() const {
    RequireType(kDataTypeOf<T>);
    return reinterpret_cast<T*>(data_);
  }

  /// The elements in row-major order. @throws InvalidError if `T` is not the tensor's type.
  template <class T>
  std::vector<T> ToVector() const {
    const Tensor dense = To(nullptr).Contiguous();
    return std::vector<T>(dense.data<T>(), dense.data<T>() + size());
  }

  /// Whether the elements start on multiples of their size.
  bool IsAligned() const;

  /// This tensor if it is row-major and aligned, else `Copy()`.
  Tensor Contiguous() const;

  /// A row-major copy in new memory.
  Tensor Copy(Allocator& allocator = *SystemAllocator()) const;

  /// Another view of the same memory, starting `offset` elements further on.
  Tensor View(Shape shape, Strides strides, int64_t offset = 0) const;

  /// A view with the layout `layout().Parts()`.
  Tensor Parts() const { return {layout_.Parts(), data_, owner_, memory_}; }

 private:
  void RequireType(DataType type) const;
  void RequireSize(size_t size) const;

  Layout layout_;
  std::byte* data_ = nullptr;
  std::shared_ptr<const void> owner_;
  DeviceMemory* memory_ = nullptr;
};

}  // namespace ridgeline
