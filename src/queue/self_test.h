#pragma once

#include <string>

namespace ridgeline::queue {

// Runs a small product through a queue device of its own. Throws if the results are wrong.
void SelfTest(const std::string& chain);

}  // namespace ridgeline::queue
