#include "base/shared_library.h"

#include <dlfcn.h>

#include <utility>

#include "base/check.h"

namespace ridgeline {

SharedLibrary::SharedLibrary(std::string name)
    : name_(std::move(name)), handle_(dlopen(name_.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) ThrowUnsupported("{}", dlerror());
}

void* SharedLibrary::Address(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) ThrowUnsupported("{} has no function {}", name_, symbol);
  return address;
}

}  // namespace ridgeline
