// A plug-in with 1 MiB of memory. Built with COMPUTES, it takes every node and then fails. The
// option `fail` names a call that is to fail sooner.
#include <ridgeline/plugin.h>

#include <cstring>
#include <string>
#include <vector>

namespace {

constexpr size_t kMemory = size_t{1} << 20;

using Block = std::vector<char>;

struct Device {
  std::string failing;
  size_t used = 0;
};

Device& Of(void* device) { return *static_cast<Device*>(device); }
char* At(void* block, size_t offset) { return static_cast<Block*>(block)->data() + offset; }

const char* Outcome(void* device, const char* call) {
  return Of(device).failing == call ? "the fuse has blown" : nullptr;
}

const char* Open(int32_t /*index*/, const char* const* options, void** device,
                 RidgelineDeviceInfo* info) {
  *device = new Device{options[0] != nullptr ? options[1] : ""};
  *info = {"fails on request", kMemory};
  return Outcome(*device, "open");
}

void* Allocate(void* device, size_t bytes) {
  if (Of(device).used + bytes > kMemory) return nullptr;
  Of(device).used += bytes;
  return new Block(bytes);
}

void Release(void* device, void* block) {
  Of(device).used -= static_cast<Block*>(block)->size();
  delete static_cast<Block*>(block);
}

const char* Upload(void* device, const void* host, void* block, size_t offset, size_t bytes) {
  std::memcpy(At(block, offset), host, bytes);
  return Outcome(device, "upload");
}

const char* Download(void* device, void* block, size_t offset, void* host, size_t bytes) {
  std::memcpy(host, At(block, offset), bytes);
  return Outcome(device, "download");
}

const char* Synchronize(void* device) { return Outcome(device, "synchronize"); }

const char* Supports(void* /*device*/, const void* /*model*/, size_t /*bytes*/) { return nullptr; }

const char* Compile(void* device, const void* /*model*/, size_t /*bytes*/, void** /*program*/) {
  return Outcome(device, "compile");
}

const char* Run(void* device, void* /*program*/, const RidgelineTensor* inputs,
                RidgelineOutputs* outputs) {
  const std::string& failing = Of(device).failing;
  const int64_t huge[] = {int64_t{1} << 30, 4};
  const int64_t negative[] = {-3, 4};
  RidgelineTensor result = inputs[0];
  if (failing == "type") result.type = 7;
  if (failing == "rank") result.rank = 1;
  if (failing == "size") result.shape = huge;
  if (failing == "sign") result.shape = negative;
  if (failing.empty() || failing == "run") return Outcome(device, "run");
  return outputs->make(outputs, failing == "index" ? 5 : 0, &result);
}

void Destroy(void* /*device*/, void* /*program*/) {}

}  // namespace

const RidgelinePlugin* RidgelineGetPlugin() {
  static const RidgelinePlugin kPlugin = {ABI,
                                          "faulty",
                                          Open,
                                          Allocate,
                                          Release,
                                          Upload,
                                          Download,
                                          Synchronize,
                                          COMPUTES ? Supports : nullptr,
                                          COMPUTES ? Compile : nullptr,
                                          COMPUTES ? Run : nullptr,
                                          COMPUTES ? Destroy : nullptr};
  return &kPlugin;
}
