#pragma once

#include <random>
#include <string>
#include <string_view>

namespace ridgeline::fuzz {

// Changes one field, at any depth, of a protobuf message and mends the lengths around it. Changing
// bytes alone seldom gets past the parser.
std::string MutateMessage(std::string_view message, std::minstd_rand& random);

}  // namespace ridgeline::fuzz
