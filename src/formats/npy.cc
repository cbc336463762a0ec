// A .npy file is the magic string, two version bytes, the header's length, a header such as
//   {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
// and then the elements.
#include "ridgeline/npy.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/arithmetic.h"
#include "base/atomic_write.h"
#include "base/check.h"
#include "base/strides.h"
#include "formats/decode_file.h"
#include "formats/npz.h"

namespace ridgeline {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr int64_t kDataAlignment = 64;

constexpr std::pair<DataType, std::string_view> kTypeCodes[] = {
    {DataType::kF32, "f4"},  {DataType::kF64, "f8"},  {DataType::kF16, "f2"},
    {DataType::kBF16, "V2"}, {DataType::kBool, "b1"}, {DataType::kI8, "i1"},
    {DataType::kI16, "i2"},  {DataType::kI32, "i4"},  {DataType::kI64, "i8"},
    {DataType::kU8, "u1"},   {DataType::kU16, "u2"},  {DataType::kU32, "u4"},
    {DataType::kU64, "u8"},  {DataType::kC64, "c8"},  {DataType::kC128, "c16"},
};

struct Header {
  Layout layout;
  bool big_endian = false;
};

// Reads the few Python literals that a header holds.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header Parse() {
    std::optional<std::string_view> description;
    std::optional<bool> fortran_order;
    std::optional<Shape> shape;
    Require(Accept("{"));
    ReadItemsUntil("}", [&] {
      const std::string_view key = ReadString();
      Require(Accept(":"));
      if (key == "descr") {
        if (Accept("[")) ThrowUnsupported("structured arrays are not supported");
        description = ReadString();
      } else if (key == "fortran_order") {
        fortran_order = Accept("True");
        Require(*fortran_order || Accept("False"));
      } else {
        Require(key == "shape");
        shape = ReadShape();
      }
    });
    Require(description && !description->empty() && fortran_order.has_value() && shape);
    Header header = {Layout::RowMajor(TypeOf(*description), *shape), description->front() == '>'};
    if (*fortran_order) {
      Axes order = RowMajorOrder(shape->size());
      std::reverse(order.begin(), order.end());
      header.layout.strides = DenseStrides(*shape, order);
    }
    return header;
  }

 private:
  static void Require(bool condition) { RIDGELINE_REQUIRE(condition, "the header is malformed"); }

  static DataType TypeOf(std::string_view description) {
    for (const auto& [type, code] : kTypeCodes) {
      if (description.find_first_of("<>|=") == 0 && description.substr(1) == code) return type;
    }
    ThrowUnsupported("element type '{}' is not supported", description.substr(0, 32));
  }

  void SkipSpace() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
  }

  bool Accept(std::string_view token) {
    SkipSpace();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  template <class ReadItem>
  void ReadItemsUntil(std::string_view closer, const ReadItem& read_item) {
    while (!Accept(closer)) {
      read_item();
      Require(Accept(",") || rest_.starts_with(closer));
    }
  }

  std::string_view ReadString() {
    const bool single = Accept("'");
    Require(single || Accept("\""));
    const size_t end = rest_.find(single ? '\'' : '"');
    Require(end != std::string_view::npos);
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  Shape ReadShape() {
    Shape shape;
    Require(Accept("("));
    ReadItemsUntil(")", [&] {
      RIDGELINE_REQUIRE(shape.size() < kMaxRank, "the array has more than {} axes", kMaxRank);
      const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), shape.emplace_back());
      Require(error == std::errc());
      rest_.remove_prefix(end - rest_.begin());
      Accept("L");  // Python 2's long integers.
    });
    return shape;
  }

  std::string_view rest_;
};

std::string_view Consume(std::string_view& bytes, size_t count, std::string_view part) {
  RIDGELINE_REQUIRE(count <= bytes.size(), "the file is truncated: {} needs {} bytes, {} are left",
                    part, count, bytes.size());
  const std::string_view front = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return front;
}

// Version 1, whose 16-bit length is ample for kMaxRank axes.
std::string EncodeHeader(const Tensor& tensor) {
  const auto* code =
      std::ranges::find(kTypeCodes, tensor.type(), [](const auto& entry) { return entry.first; });
  std::string sizes;
  for (const int64_t size : tensor.shape()) sizes += fmt::format("{},", size);
  std::string text = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}), }}",
                                 code->second, sizes);
  constexpr int64_t kPrefix = kMagic.size() + 4;
  text.resize(RoundUp(kPrefix + std::ssize(text) + 1, kDataAlignment) - kPrefix, ' ');
  text.back() = '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(text.size()),
                                          static_cast<char>(text.size() >> 8)};
  return std::string(kMagic) + version_and_length + text;
}

}  // namespace

Tensor DecodeNpy(std::string_view bytes) {
  RIDGELINE_REQUIRE(!bytes.starts_with("PK"), "this is a zip or .npz archive, not a .npy file");
  RIDGELINE_REQUIRE(bytes.starts_with(kMagic), "this is not a .npy file");
  bytes.remove_prefix(kMagic.size());
  const auto version = static_cast<uint8_t>(Consume(bytes, 2, "the version")[0]);
  if (version < 1 || version > 3) ThrowUnsupported(".npy version {} is not supported", version);
  uint32_t header_length = 0;
  const std::string_view length = Consume(bytes, version == 1 ? 2 : 4, "the header's length");
  std::memcpy(&header_length, length.data(), length.size());
  const Header header = HeaderParser(Consume(bytes, header_length, "the header")).Parse();
  const std::string_view data = Consume(bytes, header.layout.bytes(), "the data");

  Tensor tensor = Tensor(header.layout, const_cast<char*>(data.data())).Copy();
  const std::span elements(tensor.raw_data(), data.size());
  const size_t size = SizeOf(PartTypeOf(tensor.type()));
  for (size_t start = 0; header.big_endian && start < elements.size(); start += size) {
    std::ranges::reverse(elements.subspan(start, size));
  }
  if (tensor.type() == DataType::kBool) {
    for (std::byte& element : elements) element = std::min(element, std::byte{1});
  }
  return tensor;
}

Tensor ReadNpy(const std::filesystem::path& path) { return DecodeFile(path, DecodeNpy); }

void WriteNpy(const std::filesystem::path& path, const Tensor& tensor) {
  RIDGELINE_REQUIRE(SizeOf(tensor.type()) > 0,
                    "cannot write {}: the tensor is undefined or a sequence", path.string());
  const std::string header = EncodeHeader(tensor);
  const Tensor dense = tensor.Contiguous();
  WriteAtomically(path,
                  {std::as_bytes(std::span(header)), {dense.raw_data(), dense.layout().bytes()}});
}

}  // namespace ridgeline
