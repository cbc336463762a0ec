#include "base/check.h"

#include <algorithm>
#include <bit>
#include <cstdint>

namespace ridgeline {
namespace {

// The bytes in the printable UTF-8 character that starts `text`, or 0 if there is none.
size_t CharacterLength(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length == 0) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7fU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3f);
  }
  constexpr uint32_t kSmallest[] = {0, 0, 0xa0, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  return code >= kSmallest[length] && code < 0x110000 && !surrogate ? length : 0;
}

}  // namespace

std::string Printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = CharacterLength(text);
    result += length > 0 ? std::string(text.substr(0, length))
                         : fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0]));
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

void RethrowWithContext(std::string_view context) {
  try {
    throw;
  } catch (const UnsupportedError& error) {
    ThrowUnsupported("{}: {}", context, error.what());
  } catch (const CancelledError&) {
    throw;
  } catch (const OutOfMemoryError& error) {
    throw OutOfMemoryError(Printable(fmt::format("{}: {}", context, error.what())));
  } catch (const Error& error) {
    ThrowInvalid("{}: {}", context, error.what());
  }
}

}  // namespace ridgeline
