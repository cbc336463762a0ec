// Runs the design on a card, or in Vitis's emulation of one, through XRT's native interface.
#include <xrt/xrt_bo.h>
#include <xrt/xrt_device.h>
#include <xrt/xrt_kernel.h>

#include <cstdio>

#include "design.h"

namespace host {
namespace {

// Every kernel's first argument is the count of samples, and its second is its memory, if it has
// one. Streams are connected when linking, so their arguments are left unset.
void RunOnCard(const std::string& binary, int count, Memories& memories) {
  xrt::device device(0);
  const xrt::uuid id = device.load_xclbin(binary);
  std::map<std::string, xrt::bo> buffers;
  std::vector<xrt::run> runs;
  for (const char* name : TheDesign().kernels) {
    const xrt::kernel kernel(device, id, name);
    runs.emplace_back(kernel);
    runs.back().set_arg(0, count);
    if (memories.count(name) == 0) continue;
    buffers[name] = xrt::bo(device, memories[name].size(), kernel.group_id(1));
    buffers[name].write(memories[name].data());
    buffers[name].sync(XCL_BO_SYNC_BO_TO_DEVICE);
    runs.back().set_arg(1, buffers[name]);
  }
  for (xrt::run& run : runs) run.start();
  for (xrt::run& run : runs) {
    if (run.wait() != ERT_CMD_STATE_COMPLETED) throw std::runtime_error("a kernel has failed");
  }
  for (const Port& port : TheDesign().outputs) {
    buffers[port.kernel].sync(XCL_BO_SYNC_BO_FROM_DEVICE);
    buffers[port.kernel].read(memories[port.kernel].data());
  }
}

}  // namespace
}  // namespace host

int main(int argc, char** argv) {
  if (argc != 4) {
    std::fputs("usage: run DESIGN.xclbin INPUT.txt OUTPUT.txt\n", stderr);
    return 2;
  }
  return host::RunFiles(argv[2], argv[3], [&](int count, host::Memories& memories) {
    host::RunOnCard(argv[1], count, memories);
  });
}
