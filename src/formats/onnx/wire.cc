#include "formats/onnx/wire.h"

#include <bit>
#include <protozero/buffer_string.hpp>
#include <protozero/pbf_reader.hpp>

#include "base/check.h"

namespace ridgeline::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors are viewed in place");

Field ReadField(protozero::pbf_reader& reader) {
  const uint32_t number = reader.tag();
  if (reader.wire_type() == protozero::pbf_wire_type::varint) {
    return {number, Field::Kind::kVarint, reader.get_int64(), {}};
  }
  if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
    const protozero::data_view view = reader.get_view();
    return {number, Field::Kind::kDelimited, 0, {view.data(), view.size()}};
  }
  const char* start = reader.data().data();
  reader.skip();
  return {number, Field::Kind::kFixed, 0, {start, reader.data().data()}};
}

void TranslateErrors(FunctionRef<void()> read) {
  try {
    read();
  } catch (const protozero::end_of_buffer_exception&) {
    ThrowInvalid("it is truncated (a field runs past the end of the data)");
  } catch (const protozero::exception& error) {
    ThrowInvalid("it is damaged or not an ONNX model ({})", error.what());
  }
}

}  // namespace

void Field::Require(bool well_formed) const {
  RIDGELINE_REQUIRE(
      well_formed, "it is damaged or not an ONNX model (field {} has the wrong encoding)", number_);
}

int64_t Field::Integer() const {
  Require(kind_ == Kind::kVarint);
  return integer_;
}

std::string_view Field::Bytes() const {
  Require(kind_ == Kind::kDelimited);
  return bytes_;
}

std::string_view Field::FixedBytes(size_t size) const {
  Require(kind_ == Kind::kDelimited ? bytes_.size() % size == 0 : bytes_.size() == size);
  return bytes_;
}

void Field::AppendIntegers(std::vector<int64_t>& values) const {
  if (kind_ == Kind::kVarint) {
    values.push_back(integer_);
    return;
  }
  const std::string_view packed = Bytes();
  TranslateErrors([&] {
    const char* end = packed.data() + packed.size();
    for (const char* next = packed.data(); next != end;) {
      values.push_back(static_cast<int64_t>(protozero::decode_varint(&next, end)));
    }
  });
}

void Field::AppendTo(std::string& message) const {
  using enum protozero::pbf_wire_type;
  const auto type = kind_ == Kind::kVarint      ? varint
                    : kind_ == Kind::kDelimited ? length_delimited
                    : bytes_.size() == 4        ? fixed32
                                                : fixed64;
  protozero::add_varint_to_buffer(&message, protozero::tag_and_type(number_, type));
  if (kind_ != Kind::kFixed) {
    protozero::add_varint_to_buffer(&message, kind_ == Kind::kVarint ? integer_ : bytes_.size());
  }
  if (kind_ != Kind::kVarint) message += bytes_;
}

void ForEachField(std::string_view message, FunctionRef<void(const Field&)> visit) {
  TranslateErrors([&] {
    protozero::pbf_reader reader(message.data(), message.size());
    while (reader.next()) visit(ReadField(reader));
  });
}

}  // namespace ridgeline::onnx
