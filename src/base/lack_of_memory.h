#pragma once

#include <new>
#include <stdexcept>

#include "base/check.h"

namespace ridgeline {

// Returns work(), with the standard library's failures to allocate turned into an Error.
template <class Work>
auto ReportingLackOfMemory(std::string_view activity, const Work& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    throw OutOfMemoryError(fmt::format("out of memory while {} the model", activity));
  } catch (const std::length_error&) {
    throw OutOfMemoryError(fmt::format("out of memory while {} the model", activity));
  }
}

}  // namespace ridgeline
