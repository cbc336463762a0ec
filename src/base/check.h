// Throwing errors with formatted messages.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

#include "ridgeline/error.h"

namespace ridgeline {

// The C interface and the server tell it from a mistake.
class OutOfMemoryError : public InvalidError {
 public:
  using InvalidError::InvalidError;
};

template <class... Args>
[[noreturn]] void ThrowInvalid(fmt::format_string<Args...> format, Args&&... args) {
  throw InvalidError(Printable(fmt::format(format, std::forward<Args>(args)...)));
}

template <class... Args>
[[noreturn]] void ThrowUnsupported(fmt::format_string<Args...> format, Args&&... args) {
  throw UnsupportedError(Printable(fmt::format(format, std::forward<Args>(args)...)));
}

// Throws the Error being handled again, as the same kind, with "`context`: " before its message.
[[noreturn]] void RethrowWithContext(std::string_view context);

}  // namespace ridgeline

// Throws an InvalidError unless `condition` holds. The message is only evaluated on failure.
#define RIDGELINE_REQUIRE(condition, ...) \
  ((condition) ? void() : ::ridgeline::ThrowInvalid(__VA_ARGS__))
