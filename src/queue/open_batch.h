// Proving that the requests for a model can be joined along their first axis.
#pragma once

#include <string>

#include "formats/model.h"

namespace ridgeline::queue {

// Returns why the rows of the inputs' first axis are not proven to give the rows of the outputs,
// each on its own. If they are, returns nothing, and a first axis that was fixed at 1 is now open.
std::string OpenBatch(Model& model);

}  // namespace ridgeline::queue
