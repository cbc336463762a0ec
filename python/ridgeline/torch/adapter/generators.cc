#include "generators.h"

#include <ATen/CPUGeneratorImpl.h>
#include <torch/library.h>

#include <map>
#include <mutex>

#include "devices.h"

namespace ridgeline::adapter {
namespace {

// PyTorch's own engine, seeding and state, under our device's name.
class Generator final : public at::CPUGeneratorImpl {
 public:
  explicit Generator(c10::DeviceIndex index) {
    device_ = c10::Device(kRidge, index);
    key_set_ = c10::DispatchKeySet(c10::DispatchKey::PrivateUse1);
  }

  static c10::DeviceType device_type() { return kRidge; }

 private:
  Generator* clone_impl() const override {
    auto copy = std::make_unique<Generator>(device_.index());
    copy->set_state(*get_state());
    return copy.release();
  }
};

TORCH_LIBRARY_FRAGMENT(ridge, library) {
  library.def("default_generator",
              [](int64_t index) { return DefaultGenerator(static_cast<c10::DeviceIndex>(index)); });
}

}  // namespace

at::Generator NewGenerator(c10::DeviceIndex index) {
  return at::make_generator<Generator>(Resolve(index));
}

const at::Generator& DefaultGenerator(c10::DeviceIndex index) {
  static std::mutex mutex;
  static auto* const kGenerators = new std::map<c10::DeviceIndex, at::Generator>;
  const std::lock_guard lock(mutex);
  at::Generator& generator = (*kGenerators)[Resolve(index)];
  if (!generator.defined()) {
    generator = NewGenerator(index);
    generator.seed();
  }
  return generator;
}

uint64_t DrawWord(const c10::IValue& argument, c10::DeviceIndex index) {
  at::Generator generator =
      argument.isGenerator() ? argument.toGenerator() : DefaultGenerator(index);
  const std::lock_guard lock(generator.mutex());
  return at::check_generator<Generator>(generator)->random64();
}

}  // namespace ridgeline::adapter
