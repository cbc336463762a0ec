// Runs a model on .npy files, and needs nothing else of Ridgeline. A small build links it
// statically.
//
//   runner MODEL INPUT.npy... OUTPUT.npy...
#include <cstdio>
#include <cstdlib>
#include <exception>

#include "ridgeline/inferencer.h"
#include "ridgeline/npy.h"

// libstdc++'s own would add a demangler of 47 KB.
namespace __gnu_cxx {
void __verbose_terminate_handler() { std::abort(); }  // NOLINT
}  // namespace __gnu_cxx

int main(int argc, char** argv) try {
  const char* usage = "usage: runner MODEL INPUT.npy... OUTPUT.npy..., in the model's order";
  if (argc < 2) {
    std::fprintf(stderr, "%s\n", usage);
    return 2;
  }
  const auto net = ridgeline::Inferencer::Builder().WithModel(argv[1]).Build();
  const ridgeline::ModelInfo& info = net.Info();
  if (2 + info.inputs.size() + info.outputs.size() != static_cast<size_t>(argc)) {
    std::fprintf(stderr, "%s; inputs: %zu, outputs: %zu\n", usage, info.inputs.size(),
                 info.outputs.size());
    return 2;
  }
  char** file = argv + 2;
  ridgeline::NamedTensors inputs;
  for (const auto& input : info.inputs)
    inputs.emplace_back(input.name, ridgeline::ReadNpy(*file++));
  for (const auto& [name, result] : net.Run(inputs)) ridgeline::WriteNpy(*file++, result);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "runner: %s\n", error.what());
  return 1;
}
