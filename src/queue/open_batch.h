// Proving that the requests for a model can be joined along their first axis.
#pragma once

#include <string>

#include "formats/model.h"

namespace ridgeline::queue {

struct Batching {
  // Why the rows of the inputs' first axis are not proven to give the rows of the outputs, each on
  // its own. Empty if they are.
  std::string obstacle;
  // Whether that axis was fixed at 1. It is now open, but must have one size in all inputs.
  bool is_opened = false;
};

Batching OpenBatch(Model& model);

}  // namespace ridgeline::queue
