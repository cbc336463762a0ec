#include "ridgeline/tensor_file.h"

#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "base/atomic_write.h"
#include "base/letter_case.h"
#include "base/strides.h"
#include "formats/declared_shape.h"
#include "formats/decode_file.h"
#include "formats/npz.h"
#include "formats/number_text.h"
#include "formats/onnx/tensor_reader.h"
#include "ridgeline/npy.h"

namespace ridgeline {
namespace {

enum class Format : uint8_t { kNpy, kNpz, kProto, kRaw, kText };

Format FormatOf(const std::filesystem::path& path) {
  const std::string extension = LowerCase(path.extension().string());
  if (extension == ".npy") return Format::kNpy;
  if (extension == ".npz") return Format::kNpz;
  if (extension == ".pb") return Format::kProto;
  return extension == ".bin" || extension == ".raw" ? Format::kRaw : Format::kText;
}

Tensor ReadProto(const std::filesystem::path& path) {
  return DecodeFile(path, [&](std::string_view bytes) {
    try {
      return onnx::TensorReader(nullptr, path.parent_path()).Read(onnx::ParseTensor(bytes)).Copy();
    } catch (const Error&) {
      RethrowWithContext("cannot read it as an ONNX tensor");
    }
  });
}

// All of a TensorProto but the bytes of its last field, raw_data.
std::string ProtoHeader(const Tensor& tensor) {
  std::string header;
  protozero::pbf_writer writer(header);
  for (const int64_t size : tensor.shape()) writer.add_int64(1, size);
  writer.add_int32(2, static_cast<int32_t>(tensor.type()));
  header +=
      static_cast<char>(protozero::tag_and_type(9, protozero::pbf_wire_type::length_delimited));
  protozero::add_varint_to_buffer(&header, tensor.layout().bytes());
  return header;
}

Tensor DecodeRaw(std::string_view bytes, DataType type) {
  const auto count = static_cast<int64_t>(bytes.size() / SizeOf(type));
  RIDGELINE_REQUIRE(bytes.size() % SizeOf(type) == 0,
                    "it has {} bytes, which is not a whole number of {} values of {} bytes",
                    bytes.size(), NameOf(type), SizeOf(type));
  const onnx::TensorProto proto{
      .type = static_cast<int64_t>(type), .dims = {count}, .bytes = {bytes}};
  return onnx::TensorReader(nullptr, std::nullopt).Read(proto).Copy();
}

// `dims`, with the size of its open axis, if it has one, worked out from the count.
Shape FitShape(const TensorInfo& declared, const std::vector<DeclaredDim>& dims,
               const NumberList& numbers) {
  Shape shape;
  std::vector<size_t> open;
  for (const DeclaredDim& dim : dims) {
    const auto* size = std::get_if<int64_t>(&dim);
    if (size == nullptr) open.push_back(shape.size());
    shape.push_back(size != nullptr ? *size : 1);
  }
  const int64_t count = numbers.values.size();
  const int64_t unit = ElementCount(shape);
  if (open.empty() && count == unit) return shape;
  RIDGELINE_REQUIRE(numbers.doubt.empty(), "{}", numbers.doubt);
  const std::string tensor =
      fmt::format("'{}', {}{},", declared.name, NameOf(declared.type), DescribeShape(dims));
  RIDGELINE_REQUIRE(!open.empty(), "it has {} values, but {} needs {}", count, tensor, unit);
  RIDGELINE_REQUIRE(open.size() == 1,
                    "{} has {} dynamic axes, and a count settles only one; give --dim, --shape "
                    "or \"shape\"",
                    tensor, open.size());
  RIDGELINE_REQUIRE(count > 0, "it has no values; if {} is to be empty, give its shape", tensor);
  RIDGELINE_REQUIRE(unit > 0 && count % unit == 0,
                    "it has {} values, but {} needs a multiple of {}", count, tensor, unit);
  shape[open.front()] = count / unit;
  return shape;
}

// ONNX does not mark the channel axis. An image such as [1, 224, 224, 3] can only have it last.
bool IsChannelsLastImage(const Shape& shape) {
  constexpr int64_t kMaxColours = 4;
  constexpr int64_t kMinSide = 16;
  return shape.back() <= kMaxColours && shape.end()[-2] >= kMinSide && shape.end()[-3] >= kMinSide;
}

Tensor Arrange(const Tensor& values, const Shape& shape, const TensorFile& file, Notes& notes) {
  const bool by_name = !file.layout && LowerCase(file.path.string()).ends_with("_h_w_c.txt");
  const bool channels_last = by_name || file.layout == FileLayout::kChannelsLast;
  if (!channels_last || shape.size() < 3) return values.View(shape, RowMajorStrides(shape));
  const std::string path = Printable(file.path.string());
  if (IsChannelsLastImage(shape)) {
    notes.push_back(fmt::format("{} is channels-last, as {} already is; reading it in order", path,
                                ToString(shape)));
    return values.View(shape, RowMajorStrides(shape));
  }
  if (by_name) notes.push_back(fmt::format("reading {} as channels-last, by its name", path));
  const Axes order = OrderWithInnermost(shape.size(), shape.size() == 3 ? 0 : 1);
  return values.View(shape, DenseStrides(shape, order)).Contiguous();
}

Tensor DecodeElements(std::string_view bytes, const TensorFile& file, const TensorInfo& declared,
                      Notes& notes) {
  RIDGELINE_REQUIRE(declared.type != DataType::kUndefined, "its element type is not known");
  const std::optional<std::vector<DeclaredDim>> dims =
      file.shape ? std::vector<DeclaredDim>(file.shape->begin(), file.shape->end())
                 : declared.shape;
  RIDGELINE_REQUIRE(dims.has_value(), "'{}' declares no shape; give --shape or \"shape\"",
                    declared.name);
  const NumberList numbers = FormatOf(file.path) == Format::kRaw
                                 ? NumberList{DecodeRaw(bytes, declared.type)}
                                 : ParseNumbers(bytes, declared.type);
  return Arrange(numbers.values, FitShape(declared, *dims, numbers), file, notes);
}

}  // namespace

FileLayout ParseFileLayout(std::string_view name) {
  const std::string lower = LowerCase(name);
  if (lower == "hwc" || lower == "nhwc") return FileLayout::kChannelsLast;
  RIDGELINE_REQUIRE(lower == "model" || lower == "chw" || lower == "nchw",
                    "unknown layout '{}'; the layouts are 'hwc' and 'model'", name);
  return FileLayout::kModel;
}

bool StoresShape(const std::filesystem::path& path) {
  return FormatOf(path) != Format::kRaw && FormatOf(path) != Format::kText;
}

Tensor ReadTensorFile(const TensorFile& file, const TensorInfo& declared, Notes* notes) {
  if (!StoresShape(file.path)) {
    Notes unread;
    return DecodeFile(file.path, [&](std::string_view bytes) {
      return DecodeElements(bytes, file, declared, notes != nullptr ? *notes : unread);
    });
  }
  Tensor tensor = FormatOf(file.path) == Format::kNpy   ? ReadNpy(file.path)
                  : FormatOf(file.path) == Format::kNpz ? ReadNpz(file.path, declared.name)
                                                        : ReadProto(file.path);
  const Shape& wanted = file.shape ? *file.shape : tensor.shape();
  RIDGELINE_REQUIRE(wanted == tensor.shape(), "{} has shape {}, but {} was given for it",
                    file.path.string(), ToString(tensor.shape()), ToString(wanted));
  return tensor;
}

void WriteTensorFile(const std::filesystem::path& path, const Tensor& tensor) {
  RIDGELINE_REQUIRE(SizeOf(tensor.type()) > 0,
                    "cannot write {}: the tensor is undefined or a sequence", path.string());
  const Format format = FormatOf(path);
  if (format == Format::kNpz) ThrowUnsupported("cannot write {}: use .npy", path.string());
  if (format == Format::kNpy) {
    WriteNpy(path, tensor);
  } else if (format == Format::kText) {
    const std::string text = FormatNumbers(tensor, tensor.size(), 1);
    WriteAtomically(path, {std::as_bytes(std::span(text))});
  } else {
    const std::string header = format == Format::kProto ? ProtoHeader(tensor) : "";
    const Tensor dense = tensor.Contiguous();
    WriteAtomically(path,
                    {std::as_bytes(std::span(header)), {dense.raw_data(), dense.layout().bytes()}});
  }
}

std::string PreviewElements(const Tensor& tensor, int64_t count) {
  std::string text = FormatNumbers(tensor, std::min(count, tensor.size()), INT64_MAX);
  if (count < tensor.size()) return text + "...";
  if (!text.empty()) text.pop_back();
  return text;
}

}  // namespace ridgeline
