#pragma once

#include <string>

namespace ridgeline {

// A library that stays loaded for good, since drivers leave threads and handlers behind.
class SharedLibrary {
 public:
  // A path, or a name for the system to search for. Throws an UnsupportedError with its reason.
  explicit SharedLibrary(std::string name);

  // Throws an UnsupportedError if it lacks the symbol.
  template <class Function>
  Function* Find(const char* symbol) const {
    return reinterpret_cast<Function*>(Address(symbol));
  }

 private:
  void* Address(const char* symbol) const;

  std::string name_;
  void* handle_;
};

}  // namespace ridgeline

#define RIDGELINE_QUOTE(name) #name
// Declares a member of a struct that has a SharedLibrary called `library`. The name may be a macro
// for a versioned symbol, as CUDA's are.
#define RIDGELINE_IMPORT(name) \
  decltype(::name)* const name = library.Find<decltype(::name)>(RIDGELINE_QUOTE(name))  // NOLINT
