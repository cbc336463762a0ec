// The part of a request that only the device sees.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "ridgeline/queue_device.h"

namespace ridgeline::queue {

struct RequestStore {
  char message[320] = {};
  std::vector<std::shared_ptr<const void>> outputs;  // For RIDGELINE_ALLOCATE_OUTPUTS.
};

inline RequestStore& StoreOf(const Request& request) {
  return *static_cast<RequestStore*>(request.internal);
}

// A long message is cut short.
void SetStatus(Request& request, int status, std::string_view message);

}  // namespace ridgeline::queue
