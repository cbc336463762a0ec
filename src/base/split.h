#pragma once

#include <string_view>
#include <vector>

namespace ridgeline {

// Empty pieces are kept.
inline std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (size_t start = 0; start <= text.size(); start += pieces.back().size() + 1) {
    pieces.push_back(text.substr(start, text.find(separator, start) - start));
  }
  return pieces;
}

}  // namespace ridgeline
