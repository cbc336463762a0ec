// An imported model, and the way to get one.
#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/mapped_file.h"
#include "formats/delegate.h"
#include "formats/model_file.h"
#include "graph/graph.h"
#include "ridgeline/model_info.h"

namespace ridgeline {

struct Model {
  ModelInfo info;
  // Unoptimised, with inputs and outputs in the order of `info`. Each dynamic axis of an input is
  // a symbol of its own. Constants view the model's bytes or `files`, and hold on to them.
  Graph graph;
  // Every tensor, by its name in the file.
  std::unordered_map<std::string, Value*> tensors;
  std::vector<std::shared_ptr<const MappedFile>> files;
  // Why a delegate did not get a node, by the node's name.
  std::unordered_map<std::string, std::string> declined;
};

// Throws one UnsupportedError that lists every operator that Ridgeline lacks, with its opset.
Model LoadModel(const ModelFile& file, const Delegates& delegates = {});

}  // namespace ridgeline
