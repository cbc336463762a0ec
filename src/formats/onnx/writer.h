// Writing a model again, with changes. What is not changed is copied field by field.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "formats/model_file.h"
#include "formats/onnx/new_model.h"
#include "graph/fact.h"

namespace ridgeline::onnx {

// If there are new nodes, then whatever no result needs any more is left out.
struct Changes {
  // One that has the output of an old node takes its place for that tensor.
  std::vector<NewNode> nodes;
  std::vector<NewTensor> tensors;
  std::vector<std::string> results;  // Besides the model's outputs.
  // For tensors that may go: another of the same shape, which Shape nodes then read instead.
  std::map<std::string, std::string, std::less<>> stand_ins;
};

// Some nodes of the model's graph.
struct Subgraph {
  struct Entry {
    std::string_view name;
    Fact fact;
  };

  std::vector<size_t> nodes;  // By their places in the file.
  std::vector<Entry> inputs;
  std::vector<Entry> constants;
  std::vector<Entry> outputs;
};

// Writes them as models of their own, with the weights inside.
class SubgraphWriter {
 public:
  explicit SubgraphWriter(const ModelFile& model);
  ~SubgraphWriter();

  std::string Write(const Subgraph& subgraph);
  // Undefined unless the file declares the tensor.
  DataType DeclaredType(std::string_view name) const;

 private:
  struct Parts;

  std::unique_ptr<Parts> parts_;
};

// The tensors that Shape nodes read. A stand-in for one must not depend on those nodes.
std::set<std::string> MeasuredTensors(const ModelFile& model);

// With all the weights inside it. Throws an UnsupportedError if that would take over 2 GB.
std::string WriteOnnx(const ModelFile& model, const Changes& changes);

std::vector<std::byte> WriteBundle(const ModelFile& model, const Changes& changes,
                                   std::string_view table, const std::optional<Key>& key);

}  // namespace ridgeline::onnx
