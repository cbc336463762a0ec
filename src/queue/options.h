// A queue device's options, and its log.
#pragma once

#include <fmt/core.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ridgeline::queue {

enum class Component : uint8_t { kDevice, kModel, kQueue, kMemory };
enum class Level : uint8_t { kOff, kError, kWarning, kInfo, kDebug };

class Log {
 public:
  // To stderr.
  template <class... Args>
  void operator()(Component component, Level level, fmt::format_string<Args...> format,
                  Args&&... args) const {
    if (level <= levels[static_cast<size_t>(component)])
      Write(component, level, fmt::format(format, std::forward<Args>(args)...));
  }

  std::array<Level, 4> levels{};

 private:
  static void Write(Component component, Level level, const std::string& message);
};

struct Options {
  // Throws an InvalidError that names an unknown or bad option.
  static Options Parse(std::string_view text);

  std::string chain;
  int max_queue_pairs = 1;
  bool lock_queues = false;
  bool warm_up = true;
  bool only_warn = true;
  bool largest_slot = false;
  size_t page_bytes = 16384;
  size_t tiles = 8;
  size_t tile_bytes = size_t{32} << 20;
  bool tiles_grow = true;  // Whether tile_bytes is only the least.
  int64_t poll_microseconds = 200;
  Log log;
};

}  // namespace ridgeline::queue
