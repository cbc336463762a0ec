// The simulated design as a Ridgeline device. It takes only the model that it was made from.
#include <algorithm>
#include <cstring>
#include <utility>

#include "onnx_outline.h"
#include "ridgeline/plugin.h"
#include "simulator.h"

namespace simulator {
namespace {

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

bool HasSigns(const OnnxOutline::Weight& weight, const host::Signs& signs) {
  if (weight.type != host::kFloat ||
      weight.bytes.size() != sizeof(float) * signs.filters * signs.depth) {
    return false;
  }
  const auto agrees = [&](bool is_transposed) {
    const auto is_negative = [&](size_t filter, size_t place) {
      float value = 0;
      const size_t index =
          is_transposed ? place * signs.filters + filter : filter * signs.depth + place;
      std::memcpy(&value, &weight.bytes[index * sizeof(float)], sizeof(float));
      return value < 0;
    };
    return std::all_of(signs.pairs.begin(), signs.pairs.end(), [&](const host::Signs::Pair& pair) {
      return (is_negative(pair.filter, pair.first) != is_negative(pair.filter, pair.second)) ==
             pair.differ;
    });
  };
  return agrees(false) || agrees(true);
}

// The float graph of torch.compile has no integers to compare, but quantising keeps the signs of
// its weights. Only the first such weights are taken, so that a change to them is never ignored.
bool IsOwnFloatGraph(const OnnxOutline& model) {
  static uint64_t first_digest = 0;
  const host::Design& design = host::TheDesign();
  const auto is_present = [&](const host::Signs& signs) {
    return std::any_of(model.weights.begin(), model.weights.end(),
                       [&](const OnnxOutline::Weight& weight) { return HasSigns(weight, signs); });
  };
  if (model.producer != "ridgeline.compile" || design.signs.empty() ||
      model.input_count != design.inputs.size() || model.output_count != design.outputs.size() ||
      !std::all_of(design.signs.begin(), design.signs.end(), is_present)) {
    return false;
  }
  uint64_t digest = 0;
  for (const auto& [type, bytes] : model.weights)
    digest += type == host::kFloat ? OnnxOutline::Digest(bytes) : 0;
  if (first_digest == 0) first_digest = digest;
  return digest == first_digest;
}

void RequireOwnModel(const OnnxOutline& model) {
  if (model.digest == host::TheDesign().digest || IsOwnFloatGraph(model)) return;
  throw std::runtime_error(
      "the design was made from another model, or from other weights; a process keeps the first "
      "plug-in that it loads from a path");
}

int CountSamples(const RidgelineTensor& given, const host::Port& port) {
  std::vector<int64_t> shape(given.shape, given.shape + given.rank);
  const bool is_batch = host::TheDesign().takes_batches && !shape.empty() && shape[0] <= INT32_MAX;
  const int64_t count = is_batch ? std::exchange(shape[0], 1) : 1;
  if (given.type != port.type || shape != port.shape) {
    throw std::runtime_error("an input lacks the type or the shape that the design was made for");
  }
  return static_cast<int>(count);
}

char* AddressOf(const RidgelineTensor& tensor) {
  return static_cast<char*>(tensor.block) + tensor.offset;
}

// Ridgeline orders a model's inputs as its nodes read them, and its outputs as they make them.
void RunModel(const RidgelineTensor* inputs, RidgelineOutputs* outputs) {
  const host::Design& design = host::TheDesign();
  std::vector<const void*> sources;
  std::vector<void*> targets;
  const int count = CountSamples(inputs[design.inputs[0].position], design.inputs[0]);
  for (const host::Port& port : design.inputs) {
    if (CountSamples(inputs[port.position], port) != count) {
      throw std::runtime_error("the inputs differ in their batch");
    }
    sources.push_back(AddressOf(inputs[port.position]));
  }
  for (const host::Port& port : design.outputs) {
    std::vector<int64_t> shape = port.shape;
    if (design.takes_batches) shape[0] = count;
    RidgelineTensor tensor = {port.type, static_cast<int32_t>(shape.size()), shape.data(), nullptr,
                              0};
    if (const char* problem = outputs->make(outputs, port.position, &tensor)) {
      throw std::runtime_error(problem);
    }
    targets.push_back(AddressOf(tensor));
  }
  host::RunTensors(count, sources, targets, Run);
}

RidgelinePlugin MakeTable() {
  RidgelinePlugin table = {};
  table.abi = RIDGELINE_PLUGIN_ABI;
  table.name = "hls";
  table.open = [](int32_t index, const char* const* options, void** /*device*/,
                  RidgelineDeviceInfo* info) {
    info->description = "an FPGA design, simulated";
    return index != 0 || options[0] != nullptr ? "it has no other index, and no options" : nullptr;
  };
  table.supports = [](void* /*device*/, const void* /*model*/, size_t /*bytes*/) -> const char* {
    return nullptr;
  };
  table.compile = [](void* /*device*/, const void* model, size_t bytes, void** /*program*/) {
    return Guarded([&] { RequireOwnModel(OnnxOutline({static_cast<const char*>(model), bytes})); });
  };
  table.run = [](void* /*device*/, void* /*program*/, const RidgelineTensor* inputs,
                 RidgelineOutputs* outputs) { return Guarded([&] { RunModel(inputs, outputs); }); };
  table.destroy = [](void* /*device*/, void* /*program*/) {};
  return table;
}

}  // namespace
}  // namespace simulator

const RidgelinePlugin* RidgelineGetPlugin() {
  static const RidgelinePlugin kTable = simulator::MakeTable();
  return &kTable;
}
