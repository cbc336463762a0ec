#include "eager/program.h"
#include "ridgeline/eager.h"

namespace ridgeline {
namespace {

class SharingDevice final : public EagerDevice {
 public:
  SharingDevice(const std::string& chain, int threads) : parts_(chain, threads) {}

  DeviceMemory& Memory() override { return parts_.memory; }

  std::unique_ptr<EagerProgram> Compile(std::span<const std::byte> model, bool pointwise) override {
    return eager::CompileProgram(parts_, model, pointwise);
  }

  void Copy(const EagerTensor& from, const EagerTensor& to, EagerTracer* tracer) override {
    parts_.copier.Copy(from, to, tracer);
  }

 private:
  eager::SharedParts parts_;
};

}  // namespace

std::unique_ptr<EagerDevice> OpenEagerDevice(const std::string& chain, int threads) {
  return std::make_unique<SharingDevice>(chain, threads);
}

}  // namespace ridgeline
