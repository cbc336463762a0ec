#include "ridgeline/model_info.h"

#include <algorithm>

#include "base/check.h"
#include "base/name_list.h"

namespace ridgeline {

size_t IndexOf(const std::vector<TensorInfo>& tensors, std::string_view name,
               std::string_view side) {
  const auto found = std::ranges::find(tensors, name, &TensorInfo::name);
  RIDGELINE_REQUIRE(found != tensors.end(), "the model has no {0} '{1}'; its {0}s are {2}", side,
                    name.substr(0, 200), NameList(tensors, &TensorInfo::name));
  return found - tensors.begin();
}

}  // namespace ridgeline
