// The one intermediate representation: core ops in topological order.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "graph/fact.h"
#include "graph/op.h"

namespace ridgeline {

struct Node;

// A node of the model file.
struct SourceNode {
  std::string name;
  std::string op_type;
  std::string module;  // The module path, if the exporter recorded one.
};

// The nodes of the model file that a core node stands for. The first names it in messages.
using Origin = std::vector<std::shared_ptr<const SourceNode>>;

// Rewriting keeps no more than this many, so that collapsing a long chain takes linear time.
inline constexpr size_t kMaxOriginSize = 64;

// A tensor: a graph input, a constant or a node's output. Values know their producer and how
// often they are used, but not by whom, so patterns are matched backwards from their last node.
struct Value {
  Fact fact;
  std::string name;          // For graph inputs, and for results that the model file names.
  Node* producer = nullptr;  // Null for graph inputs and constants.
  int64_t uses = 0;          // As a node's input or a graph output.

  // The producer's op, if it is a `Derived`.
  template <class Derived>
  const Derived* MadeBy() const;
};

struct Node {
  std::shared_ptr<const Op> op;
  std::vector<Value*> inputs;
  std::vector<Value*> outputs;
  Origin origin;
  std::list<Node>::iterator position;  // In its graph.

  std::vector<const Fact*> InputFacts() const;
  // For messages, such as "Conv node '/layer1/conv' in encoder.layer.0".
  std::string Describe() const;
};

template <class Derived>
const Derived* Value::MadeBy() const {
  return producer != nullptr ? producer->op->As<Derived>() : nullptr;
}

class Graph {
 public:
  // Returns the values that replace the node's outputs, or nothing to leave the node as it is.
  using Rule = std::function<std::vector<Value*>(const Node& node, Builder& builder)>;

  Graph() = default;
  Graph(Graph&&) = default;
  Graph& operator=(Graph&&) = default;

  const std::vector<Value*>& inputs() const { return inputs_; }
  const std::vector<Value*>& outputs() const { return outputs_; }
  const std::list<Node>& nodes() const { return nodes_; }

  Value* AddInput(std::string name, Fact fact);
  void AddOutput(Value* value);

  // A copy that has all the inputs, these outputs, and only the nodes that they need.
  Graph Extract(std::span<Value* const> outputs) const;

  // Offers each node to `rule` in order, in linear time. A node's inputs are already rewritten,
  // and its facts inferred afresh if theirs changed, so chains collapse in one sweep. Nodes that
  // the rule adds are not offered. Nodes that lose their last use go at once, keeping `uses`
  // exact; unused constants free their memory. The origin of a node that goes passes to the front
  // of an added node with the same op name, or else to the back of the replacement.
  // Returns whether anything changed.
  bool Rewrite(const Rule& rule);

  // One line a node.
  std::string ToString() const;

 private:
  friend class Builder;
  class Rewriter;

  Node& Insert(std::list<Node>::iterator position, Node node, std::vector<Fact> output_facts);

  std::deque<Value> values_;
  std::list<Node> nodes_;
  std::vector<Value*> inputs_;
  std::vector<Value*> outputs_;
};

// Adds nodes to a graph: at its end, or in a Rule before the node on offer.
class Builder {
 public:
  Builder(Graph& graph, Origin origin);

  // Runs the op's shape rule, which throws if the inputs do not suit it.
  std::vector<Value*> AddNode(std::shared_ptr<const Op> op, std::vector<Value*> inputs);

  // For an op with one output: builder.Add(Transpose({1, 0}), {x}).
  template <class Derived>
  Value* Add(Derived op, std::vector<Value*> inputs) {
    std::shared_ptr<const Op> shared = std::make_shared<const Derived>(std::move(op));
    return AddNode(std::move(shared), std::move(inputs)).front();
  }

  Value* Constant(Tensor tensor);
  // A constant of rank 0.
  Value* Scalar(DataType type, double value);
  // An int64 constant of rank 1.
  Value* Integers(const std::vector<int64_t>& values);

 private:
  friend class Graph;

  Graph& graph_;
  Origin origin_;
  std::list<Node>::iterator position_;
};

}  // namespace ridgeline
