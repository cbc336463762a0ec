#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "ridgeline/bundle.h"

namespace ridgeline {

// A bundle's secret key, which is wiped when it goes.
class Key {
 public:
  // From the contents of a key file. No error repeats them.
  explicit Key(std::string_view text);
  Key(const Key&) = default;
  Key& operator=(const Key&) = default;
  ~Key();

  // The source's own, or else the one that the environment names, if any.
  static std::optional<Key> For(const ModelSource& source);

  const unsigned char* data() const { return bytes_.data(); }

 private:
  std::array<unsigned char, 32> bytes_ = {};
};

bool IsKeyFile(std::span<const std::byte> contents);

}  // namespace ridgeline
