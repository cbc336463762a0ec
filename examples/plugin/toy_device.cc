// A device plug-in with memory of its own, which runs MatMul and Relu on float32 matrices. The
// "chip" is the host. docs/adding-a-device.md walks through it.
#include <ridgeline/plugin.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <stdexcept>

#include "onnx_graph.h"

namespace toy {
namespace {

// An exception must not leave the plug-in.
template <class Work>
const char* Guarded(Work work) {
  thread_local std::string message;
  try {
    work();
    return nullptr;
  } catch (const std::exception& error) {
    return (message = error.what()).c_str();
  }
}

const char* Open(int32_t index, const char* const* options, void** /*device*/,
                 RidgelineDeviceInfo* info) {
  if (index != 0) return "there is only one toy";
  if (options[0] != nullptr) return "the toy has no options";
  *info = {"MatMul and Relu, as an example", int64_t{1} << 30};
  return nullptr;
}

void* Allocate(void* /*device*/, size_t bytes) { return std::malloc(bytes); }
void Release(void* /*device*/, void* block) { std::free(block); }
char* At(void* block, size_t offset) { return static_cast<char*>(block) + offset; }

const char* Upload(void* /*device*/, const void* host, void* block, size_t offset, size_t bytes) {
  std::memcpy(At(block, offset), host, bytes);
  return nullptr;
}

const char* Download(void* /*device*/, void* block, size_t offset, void* host, size_t bytes) {
  std::memcpy(host, At(block, offset), bytes);
  return nullptr;
}

const char* Synchronize(void* /*device*/) { return nullptr; }

struct Matrix {
  Matrix() = default;
  Matrix(const int64_t* shape, const char* bytes)
      : rows(shape[0]), columns(shape[1]), values(rows * columns) {
    std::copy_n(bytes, values.size() * sizeof(float), reinterpret_cast<char*>(values.data()));
  }

  int64_t rows = 0;
  int64_t columns = 0;
  std::vector<float> values;
};

Matrix MatMul(const Matrix& a, const Matrix& b) {
  if (a.columns != b.rows) throw std::invalid_argument("the matrices do not fit each other");
  Matrix c;
  c.values.resize((c.rows = a.rows) * (c.columns = b.columns));
  for (int64_t m = 0; m < c.rows; ++m) {
    for (int64_t k = 0; k < a.columns; ++k) {
      for (int64_t n = 0; n < c.columns; ++n)
        c.values[m * c.columns + n] += a.values[m * a.columns + k] * b.values[k * b.columns + n];
    }
  }
  return c;
}

Matrix Relu(Matrix x) {
  for (float& value : x.values) value = std::max(value, 0.0F);
  return x;
}

const char* Supports(void* /*device*/, const void* model, size_t bytes) {
  return Guarded([&] {
    const Graph graph({static_cast<const char*>(model), bytes});
    const Graph::Node& node = graph.nodes.front();
    if (!node.domain.empty() || (node.op != "MatMul" && node.op != "Relu"))
      throw std::invalid_argument("it has only MatMul and Relu");
    for (const Graph::Input& input : graph.inputs) {
      if (!input.is_float || input.rank != 2)
        throw std::invalid_argument("it takes only float32 matrices");
    }
  });
}

const char* Compile(void* /*device*/, const void* model, size_t bytes, void** program) {
  return Guarded([&] { *program = new Graph({static_cast<const char*>(model), bytes}); });
}

void Destroy(void* /*device*/, void* program) { delete static_cast<Graph*>(program); }

void Evaluate(const Graph& graph, const RidgelineTensor* inputs, RidgelineOutputs* outputs) {
  std::map<std::string, Matrix> known;
  for (const Graph::Weight& weight : graph.weights)
    known[weight.name] = {weight.shape.data(), weight.bytes.data()};
  for (size_t i = 0; i < graph.inputs.size(); ++i)
    known[graph.inputs[i].name] = {inputs[i].shape, At(inputs[i].block, inputs[i].offset)};
  for (const Graph::Node& node : graph.nodes) {
    const Matrix& x = known[node.inputs[0]];
    known[node.outputs[0]] = node.op == "Relu" ? Relu(x) : MatMul(x, known[node.inputs[1]]);
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const Matrix& y = known[graph.outputs[i]];
    const int64_t shape[] = {y.rows, y.columns};
    RidgelineTensor result = {.type = 1, .rank = 2, .shape = shape};
    if (const char* problem = outputs->make(outputs, i, &result)) throw std::runtime_error(problem);
    std::ranges::copy(y.values, reinterpret_cast<float*>(At(result.block, result.offset)));
  }
}

const char* Run(void* /*device*/, void* program, const RidgelineTensor* inputs,
                RidgelineOutputs* outputs) {
  return Guarded([&] { Evaluate(*static_cast<Graph*>(program), inputs, outputs); });
}

constexpr RidgelinePlugin kPlugin = {
    .abi = RIDGELINE_PLUGIN_ABI,
    .name = "toy",
    .open = Open,
    .allocate = Allocate,
    .release = Release,
    .upload = Upload,
    .download = Download,
    .synchronize = Synchronize,
    .supports = Supports,
    .compile = Compile,
    .run = Run,
    .destroy = Destroy,
};

}  // namespace
}  // namespace toy

const RidgelinePlugin* RidgelineGetPlugin() { return &toy::kPlugin; }
