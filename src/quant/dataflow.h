#pragma once

#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/model.h"

namespace ridgeline::quant {

// Whether the node only moves or picks elements, so that its result can keep their format.
bool OnlyMoves(const Node& node);

// The inputs whose elements it moves or computes with, if they are float32.
std::vector<const Value*> FloatOperands(const Node& node);

// A float model's graph in the form in which its layers are found, and who reads each value.
class Dataflow {
 public:
  // Throws if the model is quantised already. It must outlive this. `measured` are the
  // tensors whose shapes its file reads.
  Dataflow(const Model& model, std::set<std::string> measured);

  const Graph& graph() const { return graph_; }

  // Those that need its elements, once for each use.
  const std::vector<const Node*>& Readers(const Value* value) const;
  // Null if there are several, or the value is an output.
  const Node* SoleReader(const Value* value) const;
  bool IsOutput(const Value* value) const;
  bool IsMeasured(const Value* value) const;
  size_t PositionOf(const Node* node) const { return positions_.at(node); }

  // Whether the model's file has a name for it, so that a new node can read or replace it.
  bool IsNamed(const Value* value) const;
  // All the file's names for it, which differ where the file repeats a node or has an identity.
  std::vector<std::string> NamesOf(const Value* value) const;
  // Whether a layer can read it: float32 of a known rank, and named or constant.
  bool IsOperand(const Value* value) const;

 private:
  void FindSynonyms();

  const Model& model_;
  std::set<std::string> measured_;
  Graph graph_;
  std::unordered_map<std::string, std::shared_ptr<std::vector<std::string>>> synonyms_;
  std::unordered_map<const Value*, std::vector<const Node*>> readers_;
  std::unordered_map<const Node*, size_t> positions_;
};

}  // namespace ridgeline::quant
