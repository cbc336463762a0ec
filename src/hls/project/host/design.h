// The design as a host sees it, on a card or in the simulator.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace host {

// As ONNX numbers them.
enum Type { kFloat = 1, kUint8, kInt8, kUint16, kInt16, kInt32, kInt64, kBool = 9 };

// An input or an output of the model. In memory, a sample lies as it is streamed.
struct Port {
  const char* kernel;  // That moves it.
  Type type;
  std::vector<int64_t> shape;  // Of one sample.
  size_t element_bytes;
  size_t pixels;
  size_t channels;
  size_t padded_channels;  // To whole words.
  bool channels_first;     // In the model's own order.
  size_t position;         // Among a plug-in's inputs or outputs.
};

// Whether some pairs of one layer's weights differ in sign.
struct Signs {
  struct Pair {
    size_t filter;
    size_t first;
    size_t second;
    bool differ;
  };

  size_t filters;
  size_t depth;
  std::vector<Pair> pairs;
};

// What a kernel loads when it starts.
struct Weights {
  const char* kernel;
  const char* begin;
  const char* end;
};

struct Design {
  std::vector<const char*> kernels;
  std::vector<Weights> weights;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  bool takes_batches;  // Whether the model's first axes are a batch of separate samples.
  uint64_t digest;     // Of the model.
  std::vector<Signs> signs;
};

// In the generated design.cpp.
const Design& TheDesign();

using Memories = std::map<std::string, std::vector<char>>;  // By kernel.
// Takes `count` samples from the inputs' memories to the outputs'.
using Runner = std::function<void(int count, Memories& memories)>;

// On row-major tensors of `count` samples, in the design's order.
void RunTensors(int count, const std::vector<const void*>& inputs,
                const std::vector<void*>& outputs, const Runner& runner);

// On files of numbers, which hold those tensors one after another. Returns the exit status.
int RunFiles(const std::string& input, const std::string& output, const Runner& runner);

}  // namespace host
