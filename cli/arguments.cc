#include "arguments.h"

#include <algorithm>
#include <charconv>

namespace ridgeline::cli {

ModelSource ModelArguments::Source() const {
  return {path, nullptr, external_data_dir,
          key_file ? std::optional(ReadKeyFile(*key_file)) : std::nullopt, encrypted};
}

std::string ModelArguments::Chain() const {
  if (!device_index) return device;
  return std::string(device).insert(std::min(device.find_first_of(",("), device.size()),
                                    ":" + std::to_string(*device_index));
}

Inferencer::Builder ModelArguments::Builder() const {
  Inferencer::Builder builder;
  builder.WithSource(Source()).WithDevice(Chain()).WithPrecision(precision);
  builder.WithOptimize(!no_optimize).WithStrict(strict);
  if (threads) builder.WithThreads(*threads);
  return builder;
}

std::optional<Shape> ParseShape(std::string_view text) {
  Shape shape;
  for (const char* next = text.begin(); next != text.end();) {
    if (!shape.empty() && *next++ != 'x') return std::nullopt;
    const auto [end, error] = std::from_chars(next, text.end(), shape.emplace_back());
    if (error != std::errc() || shape.back() < 0) return std::nullopt;
    next = end;
  }
  return shape;
}

}  // namespace ridgeline::cli
