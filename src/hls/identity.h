// What lets the plug-in of a design recognise its model. See project/simulator/plugin.cpp.
#pragma once

#include <string>
#include <vector>

#include "formats/model_file.h"
#include "graph/graph.h"
#include "hls/project/host/design.h"

namespace ridgeline::hls {

struct Identity {
  // `graph` is the model's, with its products on integers.
  Identity(const ModelFile& file, const Graph& graph);

  uint64_t digest = 0;
  std::vector<std::string> inputs;  // In the order in which a plug-in gets them.
  std::vector<std::string> outputs;
  std::vector<host::Signs> signs;
};

}  // namespace ridgeline::hls
