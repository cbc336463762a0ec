// The protobuf wire format. Everything read is a view of the message's bytes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"

namespace ridgeline::onnx {

// One field of a message. Its accessors throw an InvalidError if it has another wire type.
class Field {
 public:
  enum class Kind : uint8_t { kVarint, kFixed, kDelimited };

  Field(uint32_t number, Kind kind, int64_t integer, std::string_view bytes)
      : number_(number), kind_(kind), integer_(integer), bytes_(bytes) {}

  uint32_t number() const { return number_; }

  int64_t Integer() const;
  // A string or a message.
  std::string_view Bytes() const;
  // The little-endian bytes of one float or double of `size` bytes, or of a packed run of them.
  std::string_view FixedBytes(size_t size) const;
  // Appends one integer, or a packed run of them.
  void AppendIntegers(std::vector<int64_t>& values) const;

  // Writes the field again.
  void AppendTo(std::string& message) const;

 private:
  void Require(bool well_formed) const;

  uint32_t number_;
  Kind kind_;
  int64_t integer_;
  std::string_view bytes_;
};

// Throws an InvalidError if `message` is not protobuf.
void ForEachField(std::string_view message, FunctionRef<void(const Field&)> visit);

}  // namespace ridgeline::onnx
