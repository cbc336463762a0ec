#include "device/device.h"

#include "base/strided_copy.h"

namespace ridgeline {

BoundKernel Device::BindCopy(const Layout& from, const Layout& to) const {
  return [copy = StridedCopy(from, to)](const Invocation& call) {
    copy.Run(call.inputs[0], call.outputs[0]);
  };
}

}  // namespace ridgeline
