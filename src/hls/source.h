// The text of one kernel, and of its tables of constants.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "ridgeline/tensor.h"

namespace ridgeline::hls {

std::string_view TypeName(DataType type);

// Of the first element.
std::string Literal(const Tensor& number);

// The narrowest type that holds these integers; or float32.
DataType StoredType(const Tensor& values);

// Users' text, safe inside a comment or a string.
std::string Escaped(std::string_view text);

class Source {
 public:
  template <class... Args>
  void Line(fmt::format_string<Args...> format, Args&&... args) {
    Append(fmt::format(format, std::forward<Args>(args)...));
  }

  // Declares a ROM, and returns its name. With a `width`, it has rows that are read whole.
  std::string Table(std::string_view name, const Tensor& values, int64_t width = 0);
  // The same in UltraRAM, filled from the kernel's `memory`. There can be one.
  std::string LoadedTable(const Tensor& values, int64_t width);
  // For a table that many lanes read at different places.
  void AllowManyReads(const std::string& table);

  const std::string& body() const { return body_; }
  const std::string& tables() const { return tables_; }
  // What comes before the first sample.
  const std::string& preamble() const { return preamble_; }
  const Tensor& loaded() const { return loaded_; }

 private:
  void Append(std::string_view line);

  std::string body_;
  std::string tables_;
  std::string preamble_;
  Tensor loaded_;
  int depth_ = 2;
  int table_count_ = 0;
};

}  // namespace ridgeline::hls
