#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace ridgeline {

// The one T of this key, which open() makes if there is none yet. It is never destroyed: tensors
// may outlive every model, and a driver may be gone by the time that static objects are.
template <class T, class Open>
T& OpenOnce(const std::string& key, const Open& open) {
  static std::mutex mutex;
  static auto& opened = *new std::map<std::string, std::unique_ptr<T>>;
  const std::lock_guard lock(mutex);
  std::unique_ptr<T>& entry = opened[key];
  if (entry == nullptr) entry = open();
  return *entry;
}

}  // namespace ridgeline
