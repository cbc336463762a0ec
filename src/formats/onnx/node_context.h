// What the importer of one ONNX operator works with. Opsets end here: an importer reads whichever
// version of the operator the model has, and adds core ops.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/build_parts.h"
#include "formats/onnx/element_types.h"
#include "graph/graph.h"

namespace ridgeline::onnx {

struct NodeProto;
class TensorReader;

// A Builder that also knows the ONNX node. Errors thrown from an importer get the node's name.
class NodeContext : public Builder {
 public:
  // `inputs` has a null for each one that the node omits.
  NodeContext(Graph& graph, Origin origin, const NodeProto& node, int64_t opset,
              std::vector<Value*> inputs, TensorReader& tensors);

  // The same node and attributes, as if it had these inputs and this opset.
  NodeContext With(std::vector<Value*> inputs, int64_t opset) const {
    NodeContext other = *this;
    other.inputs_ = std::move(inputs);
    other.opset_ = opset;
    return other;
  }

  // The version that the model imports of this node's domain.
  int64_t opset() const { return opset_; }

  size_t input_count() const { return inputs_.size(); }
  // Throws if the node omits it.
  Value* Input(size_t index) const;
  // Null if the node omits it.
  Value* OptionalInput(size_t index) const;
  // All of them. Throws if there are none, or one is omitted.
  std::vector<Value*> Inputs() const;
  bool HasComplexInput() const;
  // Throws if the node has an input after the last one that its importer asked for.
  void RequireNoExtraInputs() const;

  size_t output_count() const;
  // Whether the node names this output.
  bool WantsOutput(size_t index) const;

  // T is int64_t, float, std::string, Tensor, or a std::vector of one of the first three. These
  // throw if the attribute has another type.
  template <class T>
  std::optional<T> Find(std::string_view name) const;
  template <class T>
  T Get(std::string_view name) const;  // Throws if it is missing.
  template <class T>
  T Get(std::string_view name, T fallback) const {
    return Find<T>(name).value_or(std::move(fallback));
  }
  bool Flag(std::string_view name, bool fallback = false) const {
    return Get<int64_t>(name, fallback ? 1 : 0) != 0;
  }

  // A list of integers that is the attribute `name` before opset `input_since` and input `index`
  // from then on, as an int64 value. Null if the node has neither.
  Value* IntegerList(std::string_view name, int64_t input_since, size_t index);

 private:
  const NodeProto& node_;
  int64_t opset_;
  std::vector<Value*> inputs_;
  TensorReader& tensors_;
  mutable size_t inputs_asked_for_ = 0;
};

// The node's outputs in order. Those that the node does not name may be null or left off.
using Outputs = std::vector<Value*>;

// One row of a family's table: each file in operators/ has one, and registry.cc lists them.
struct Operator {
  std::string_view type;
  Outputs (*import)(NodeContext& node);
  std::string_view domain = {};
};

constexpr bool IsBuiltOperator(const Operator& entry) {
  return IsBuilt(BuildPart::kOperator, entry.type, entry.domain);
}

template <const auto& kTable>
inline constexpr std::span<const Operator> kBuiltOperators = kKeptRows<kTable, IsBuiltOperator>;

}  // namespace ridgeline::onnx
