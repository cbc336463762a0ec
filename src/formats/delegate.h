// A device that takes parts of a model as ONNX, before they are imported.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/function_ref.h"
#include "ops/delegated.h"

namespace ridgeline {

class Delegate {
 public:
  virtual ~Delegate() = default;

  // Why it cannot run a node; nothing if it can. `model` writes a ModelProto of that node alone, or
  // throws an UnsupportedError, which is then the reason. A node `is_foreign` if Ridgeline cannot
  // import it.
  virtual std::optional<std::string> DeclineNode(std::string_view domain, bool is_foreign,
                                                 FunctionRef<std::string()> model) const = 0;

  // The result's `outputs` may be left empty, or have less than the importer knows.
  virtual Delegated CompileModel(const std::string& model, size_t outputs) const = 0;

  // Whether tensors have to be copied to and from it.
  virtual bool HasMemory() const = 0;
};

inline constexpr const char* kIslandReason = "its work there is worth less than the copies";

struct Delegates {
  struct Entry {
    const Delegate* delegate;
    std::string name;
    bool is_last_resort;  // Whether it gets only the nodes that cannot be imported.
  };

  std::vector<Entry> entries;  // By priority.
  bool strict = false;         // Whether the first must take every node.
};

}  // namespace ridgeline
