#include "ops/delegated.h"

#include <algorithm>

#include "base/check.h"

namespace ridgeline {

std::vector<Tensor> Delegated::Run(std::span<const Tensor> inputs) const {
  std::vector<Tensor> results = run(inputs);
  for (size_t i = 0; i < results.size(); ++i) {
    const Fact given = Fact::Of(results[i].layout());
    const Fact& wanted = outputs[i];
    // Runtimes differ on the other sizes of an empty tensor.
    const auto agree = [&](const Dim& a, const Dim& b) {
      return results[i].size() == 0 || !Conflict(a, b);
    };
    RIDGELINE_REQUIRE(given.type == wanted.type &&
                          (!wanted.shape || std::ranges::equal(given.dims(), wanted.dims(), agree)),
                      "device '{}' gave {} where the model has {}", device, given.ToString(),
                      wanted.ToString());
  }
  return results;
}

}  // namespace ridgeline
