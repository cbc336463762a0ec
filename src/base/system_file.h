// The small files of /proc and /sys. Streams would bring their locales into every static program.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ridgeline {

// Empty if it cannot be read.
std::string ReadSystemFile(const std::string& path);

std::optional<int64_t> LeadingNumber(std::string_view text);

}  // namespace ridgeline
