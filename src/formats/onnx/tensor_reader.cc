#include "formats/onnx/tensor_reader.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "base/check.h"
#include "base/type_dispatch.h"
#include "formats/onnx/element_types.h"
#include "formats/onnx/file_kind.h"
#include "formats/onnx/narrow_integers.h"
#include "ops/block_function.h"

namespace ridgeline::onnx {
namespace {

// A few bytes of a file can declare a sparse tensor of any size.
constexpr size_t kMaxSparseBytes = size_t{1} << 31;

std::string Describe(const Layout& layout) {
  return fmt::format("{}{}", NameOf(layout.type), ToString(layout.shape));
}

void RequireByteCount(const Layout& layout, uint64_t bytes) {
  RIDGELINE_REQUIRE(bytes == layout.bytes(), "{} needs {} bytes of data, but has {}",
                    Describe(layout), layout.bytes(), bytes);
}

// Constants are never written to.
Tensor ViewOf(const Layout& layout, const void* data, std::shared_ptr<const void> owner) {
  return {layout, const_cast<void*>(data), std::move(owner)};
}

// Each integer holds the bits of one element, 16-bit floats included.
Tensor FromIntegers(const Layout& layout, const std::vector<int64_t>& integers) {
  RIDGELINE_REQUIRE(
      layout.size() == std::ssize(integers) && !FloatTypes::Contains(PartTypeOf(layout.type)),
      "{} cannot be read from {} integers", Describe(layout), integers.size());
  Tensor tensor(layout.type, layout.shape);
  CastElements(integers.data(), DataType::kI64, tensor.raw_data(),
               IsFloat(layout.type) ? DataType::kU16 : layout.type, layout.size());
  return tensor;
}

// A file may hold any byte for true, but kernels rely on 1.
Tensor NormalizeBools(const Tensor& stored) {
  const std::span bytes(stored.raw_data(), stored.size());
  if (std::ranges::all_of(bytes, [](std::byte byte) { return byte <= std::byte{1}; }))
    return stored;
  Tensor tensor(DataType::kBool, stored.shape());
  CastElements(bytes.data(), DataType::kU8, tensor.raw_data(), DataType::kBool, stored.size());
  return tensor;
}

uint64_t NumberEntry(const StringMap& entries, std::string_view key, uint64_t fallback) {
  const auto entry = entries.find(key);
  if (entry == entries.end()) return fallback;
  const std::string_view text = entry->second;
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  RIDGELINE_REQUIRE(error == std::errc() && end == text.data() + text.size(),
                    "the external data's {} is '{}', which is not a count of bytes", key, text);
  return number;
}

// The row-major position of each value. A row of `indices` is a position or a set of coordinates.
std::vector<int64_t> SparsePositions(const Tensor& indices, int64_t count, const Shape& shape) {
  const Shape extents = indices.rank() == 1 ? Shape{ElementCount(shape)} : shape;
  const Shape expected = indices.rank() == 1 ? Shape{count} : Shape{count, std::ssize(shape)};
  RIDGELINE_REQUIRE(indices.type() == DataType::kI64 && indices.shape() == expected,
                    "the sparse indices must be int64{}, not {}", ToString(expected),
                    Describe(indices.layout()));
  const std::vector<int64_t> coordinates = indices.ToVector<int64_t>();
  auto next = coordinates.begin();
  std::vector<int64_t> positions(count);
  for (int64_t& position : positions) {
    for (const int64_t extent : extents) {
      RIDGELINE_REQUIRE(*next >= 0 && *next < extent, "sparse index {} is outside shape {}", *next,
                        ToString(shape));
      position = position * extent + *next++;
    }
  }
  return positions;
}

}  // namespace

Tensor TensorReader::Read(const TensorProto& proto) {
  const std::optional<NarrowInteger> narrow = NarrowInteger::Find(proto.type);
  return narrow ? narrow->Widen(ReadStored(proto), proto.dims) : ReadStored(proto);
}

Tensor TensorReader::ReadStored(const TensorProto& proto) {
  RIDGELINE_REQUIRE(proto.dims.size() <= kMaxRank, "it has {} axes; the limit is {}",
                    proto.dims.size(), kMaxRank);
  if (const std::optional<NarrowInteger> narrow = NarrowInteger::Find(proto.type)) {
    TensorProto packed = proto;
    packed.type = static_cast<int>(DataType::kU8);
    packed.dims = narrow->PackedShape(proto.dims);
    return ReadStored(packed);
  }
  const Layout layout = Layout::RowMajor(ToDataType(proto.type), proto.dims);
  if (layout.size() == 0) return {layout.type, layout.shape};
  const Tensor tensor =
      proto.is_external ? ReadExternal(proto.external_data, layout) : ReadInternal(proto, layout);
  return layout.type == DataType::kBool ? NormalizeBools(tensor) : tensor;
}

Tensor TensorReader::Read(const SparseTensorProto& proto) {
  const Tensor values = Read(proto.values);
  const Layout layout = Layout::RowMajor(values.type(), proto.dims);
  RIDGELINE_REQUIRE(layout.bytes() <= kMaxSparseBytes,
                    "sparse {} takes more than the limit of {} bytes when dense", Describe(layout),
                    kMaxSparseBytes);
  Tensor dense(layout.type, layout.shape);
  std::fill_n(dense.raw_data(), layout.bytes(), std::byte{0});
  if (values.size() == 0) return dense;
  const size_t element_size = SizeOf(layout.type);
  const std::byte* value = values.raw_data();
  for (const int64_t position : SparsePositions(Read(proto.indices), values.size(), layout.shape)) {
    std::memcpy(dense.raw_data() + position * element_size, value, element_size);
    value += element_size;
  }
  return dense;
}

Tensor TensorReader::ReadInternal(const TensorProto& proto, const Layout& layout) const {
  if (!proto.integers.empty()) return FromIntegers(layout, proto.integers);
  size_t bytes = 0;
  for (const std::string_view run : proto.bytes) bytes += run.size();
  RequireByteCount(layout, bytes);
  if (proto.bytes.size() == 1) return ViewOf(layout, proto.bytes[0].data(), owner_);
  Tensor tensor(layout.type, layout.shape);
  char* next = reinterpret_cast<char*>(tensor.raw_data());
  for (const std::string_view run : proto.bytes) next = std::ranges::copy(run, next).out;
  return tensor;
}

Tensor TensorReader::ReadExternal(const StringMap& entries, const Layout& layout) {
  const auto location = entries.find("location");
  RIDGELINE_REQUIRE(location != entries.end() && !location->second.empty(),
                    "its external data has no location");
  const std::shared_ptr<const MappedFile> file = weights_ ? nullptr : Map(location->second);
  const std::span<const std::byte> bytes = weights_ ? *weights_ : file->bytes();
  const uint64_t offset = NumberEntry(entries, "offset", 0);
  // Some writers store a length of zero to mean that they give none.
  const uint64_t length = NumberEntry(entries, "length", 0);
  if (length != 0) RequireByteCount(layout, length);
  const size_t size = bytes.size();
  RIDGELINE_REQUIRE(offset <= size && layout.bytes() <= size - offset,
                    "it needs {} bytes at offset {} of '{}', which has only {}", layout.bytes(),
                    offset, location->second, size);
  return ViewOf(layout, bytes.data() + offset, weights_ ? owner_ : file);
}

const std::shared_ptr<const MappedFile>& TensorReader::Map(std::string_view location) {
  if (const auto found = files_.find(location); found != files_.end()) return found->second;
  // Only the text is checked: in a hub cache, every file is a link that leaves the folder.
  const std::filesystem::path relative(location);
  RIDGELINE_REQUIRE(!relative.has_root_path() &&
                        std::find(relative.begin(), relative.end(), "..") == relative.end(),
                    "the external data location '{}' must be a relative path without '..'",
                    location);
  RIDGELINE_REQUIRE(directory_.has_value(),
                    "its data is in the external file '{}'; a model given as bytes needs "
                    "external_data_dir",
                    location);
  auto file = std::make_shared<const MappedFile>(*directory_ / relative);
  RIDGELINE_REQUIRE(!IsLfsPointer(file->bytes()),
                    "'{}' is a Git LFS pointer; fetch the real file with `git lfs pull`", location);
  return files_[std::string(location)] = std::move(file);
}

std::vector<std::shared_ptr<const MappedFile>> TensorReader::Files() const {
  std::vector<std::shared_ptr<const MappedFile>> files;
  files.reserve(files_.size());
  for (const auto& [location, file] : files_) files.push_back(file);
  return files;
}

}  // namespace ridgeline::onnx
