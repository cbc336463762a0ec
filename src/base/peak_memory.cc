#include "ridgeline/peak_memory.h"

#include <string>

#include "base/system_file.h"
#include "ridgeline/error.h"

namespace ridgeline {

// Not getrusage, whose peak also counts the program that started this one.
int64_t PeakMemoryBytes() {
  const std::string status = ReadSystemFile("/proc/self/status");
  const size_t digits = status.find_first_of("0123456789", status.find("VmHWM:"));
  if (digits != std::string::npos) return LeadingNumber(status.substr(digits)).value() * 1024;
  throw UnsupportedError("cannot read the peak memory from /proc/self/status");
}

}  // namespace ridgeline
