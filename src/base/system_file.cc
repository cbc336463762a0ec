#include "base/system_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <charconv>

namespace ridgeline {

std::string ReadSystemFile(const std::string& path) {
  std::string text;
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return text;
  char piece[4096];
  for (ssize_t count = 0; (count = read(file, piece, sizeof(piece))) > 0;)
    text.append(piece, count);
  close(file);
  return text;
}

std::optional<int64_t> LeadingNumber(std::string_view text) {
  int64_t number = 0;
  if (std::from_chars(text.begin(), text.end(), number).ec != std::errc()) return std::nullopt;
  return number;
}

}  // namespace ridgeline
