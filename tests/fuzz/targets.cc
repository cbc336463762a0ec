#include "targets.h"

#include <unistd.h>

#include <cstring>
#include <fstream>
#include <map>
#include <random>

#include "base/arithmetic.h"
#include "base/check.h"
#include "formats/bundle.h"
#include "ops/block_function.h"
#include "peak/mix.h"
#include "queue/options.h"
#include "ridgeline/inferencer.h"
#include "ridgeline/quantize.h"
#include "ridgeline/run_files.h"
#include "ridgeline/sequence.h"
#include "runtime/device_chain.h"
#include "serve/inference.h"
#include "verify/cases.h"

namespace ridgeline::fuzz {
namespace {

namespace fs = std::filesystem;

// A file that holds `data` while this lives.
struct Scratch {
  Scratch(std::string_view data, std::string_view extension)
      : path(fs::temp_directory_path() / fmt::format("ridgeline-fuzz-{}{}", getpid(), extension)) {
    std::ofstream(path, std::ios::binary) << data;
  }
  ~Scratch() { unlink(path.c_str()); }

  fs::path path;
};

uint8_t TakeByte(std::string_view& data) {
  if (data.empty()) return 0;
  const auto byte = static_cast<uint8_t>(data.front());
  data.remove_prefix(1);
  return byte;
}

// Small numbers, which are plausible as sizes, axes and indices too.
Tensor MakeUp(const TensorInfo& input, std::minstd_rand& random) {
  Shape shape;
  for (const DeclaredDim& dim : input.shape.value_or(std::vector<DeclaredDim>(2, "open"))) {
    const auto* size = std::get_if<int64_t>(&dim);
    shape.push_back(size != nullptr ? *size : static_cast<int64_t>(random() % 4));
  }
  RIDGELINE_REQUIRE(ElementCount(shape) <= 1 << 14, "the input is too large to be quick");
  Tensor tensor(ElementTypeOf(input.type), shape);
  const Tensor parts = tensor.Parts();
  std::vector<double> values(parts.size());
  for (double& value : values) value = static_cast<double>(random() % 12) / 2 - 2;
  CastElements(values.data(), DataType::kF64, parts.raw_data(), parts.type(), parts.size());
  return IsSequence(input.type) ? MakeSequence({tensor, tensor}) : tensor;
}

void RunModel(Bytes file) {
  std::minstd_rand random(file.size());
  const uint64_t way = random() % 8;
  const Inferencer net = Inferencer::Builder()
                             .WithModelBytes(file)
                             .WithThreads(1)
                             .WithDevice(way == 0 ? "reference" : "cpu")
                             .WithPrecision(way == 1 ? "i16" : "f32")
                             .WithOptimize(way != 2)
                             .Build();
  NamedTensors inputs;
  for (const TensorInfo& input : net.Info().inputs)
    inputs.emplace_back(input.name, MakeUp(input, random));
  net.Run(inputs, {.deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(50)});
}

void Onnx(std::string_view data) { RunModel(std::as_bytes(std::span(data))); }

// No mutation would get past the checksum, so most files are sealed afresh.
void Bundle(std::string_view data) {
  constexpr size_t kHeader = 128;
  if (data.size() < kHeader || data[kHeader - 1] % 8 == 0) return Onnx(data);
  uint64_t sizes[2];
  std::memcpy(sizes, data.data() + 16, sizeof(sizes));
  data.remove_prefix(kHeader);
  const std::string_view graph = data.substr(0, sizes[0]);
  const std::string_view table = data.substr(graph.size(), sizes[1]);
  data.remove_prefix(std::min<size_t>(
      RoundUp(std::ssize(graph) + std::ssize(table), kBundleAlignment), data.size()));
  const Bytes weights[] = {std::as_bytes(std::span(data))};
  RunModel(MakeBundle(graph, table, weights, std::nullopt));
}

// The first two bytes choose the format and the declared type.
void TensorFiles(std::string_view data) {
  constexpr const char* kExtensions[] = {".npy", ".npz", ".pb", ".bin", ".txt", "_h_w_c.txt"};
  const char* extension = kExtensions[TakeByte(data) % std::size(kExtensions)];
  const auto type = static_cast<DataType>(TakeByte(data) % 17);
  if (SizeOf(type) == 0) return;
  const Scratch file(data, extension);
  ReadTensorFile({file.path}, {"x", type, {{"batch", 2, 1, 3}}}).Copy();
}

void RunConfigs(std::string_view data) {
  const Scratch file(data, ".json");
  Notes notes;
  data.starts_with('[') || data.find("cases") != data.npos ? void(ReadCases(file.path))
                                                           : void(ReadRunConfig(file.path, &notes));
}

// These only parse: no library is loaded.
void Options(std::string_view data) {
  const int parser = TakeByte(data) % 4;
  if (parser == 0) queue::Options::Parse(data);
  if (parser == 1) peak::ParseMix(data, 256);
  if (parser == 2) LayerOverride::Parse("*", data);
  if (parser != 3) return;
  for (const std::string_view entry : runtime::SplitChain(data)) runtime::ParseRequest(entry);
}

// A zero byte ends the JSON.
void Http(std::string_view data) {
  ModelInfo model;
  const auto type = static_cast<DataType>(TakeByte(data) % 17);
  if (SizeOf(type) == 0 || IsComplex(type)) return;
  model.inputs = {{"x", type}, {"mask", DataType::kBool}};
  model.outputs = {{"y", DataType::kF32}, {"z", DataType::kI64}};
  std::string body(data);
  const size_t json_bytes = std::min(body.find('\0'), body.size());
  body.erase(json_bytes, 1);
  serve::ParseInference(model, body, json_bytes);
}

}  // namespace

void Feed(std::string_view target, std::string_view data) {
  static const std::map<std::string_view, void (*)(std::string_view)> kTargets = {
      {"onnx", Onnx},
      {"bundle", Bundle},
      {"tensor_file", TensorFiles},
      {"run_config", RunConfigs},
      {"options", Options},
      {"http", Http}};
  try {
    kTargets.at(target)(data);
  } catch (const Error&) {
    return;
  } catch (const std::bad_alloc&) {
    return;
  }
}

}  // namespace ridgeline::fuzz
