// From core ops to kernels. It works back from the outputs, so that each layer can ask for the
// order in which it reads. Ops that only move elements cost nothing until an order is wrong.
#pragma once

#include <unordered_map>

#include "graph/graph.h"
#include "hls/arrangement.h"
#include "hls/head.h"

namespace ridgeline::hls {

inline Shape ShapeOf(const Value* value) { return value->fact.KnownShape().value(); }

// A kernel before its tail, and the order of its results.
struct Started {
  Kernel kernel;
  Arrangement arrangement;
};

class Lowering {
 public:
  // All shapes are known. Throws an UnsupportedError that names the node.
  static Design Run(const Graph& graph, const ModelInfo& info);

  // A stream of the value, in just that order.
  size_t Want(const Value* value, const Arrangement& arrangement);
  // The order in which it comes by itself; or, if it has none, `preferred`.
  Arrangement Current(const Value* value, const Arrangement& preferred);

  const Stream& stream(size_t index) const { return design_.streams[index]; }
  Stream& stream(size_t index) { return design_.streams[index]; }

  // An operand of a step whose result has `shape`.
  Operand AddOperand(Started& started, const Value* value, const Shape& shape);

 private:
  // Where each element of a value is.
  struct Placed {
    size_t stream;
    Indices places;  // -1 for `fill`.
    Tensor fill;
  };

  // `preferred` has each element once.
  const Placed& Place(const Value* value, const Arrangement& preferred);
  Placed Load(const Value* input, const Arrangement& preferred);
  Placed Move(const Node& node, const Arrangement& preferred);
  Placed Compute(const Value* result, const Arrangement& preferred);
  void AddStep(Started& started, const Node& node, size_t main);
  size_t Add(Kernel kernel, DataType type, const Arrangement& arrangement);
  void Store(const Value* output, const std::string& name);
  void AddForks();

  Design design_;
  std::unordered_map<const Value*, Placed> placed_;
  std::unordered_map<const Value*, Edge> inputs_;
};

// layers.cc
// Whether StartLayer takes it. It may still refuse the node's details.
bool IsLayer(const Node& node);
Started StartLayer(Lowering& lowering, const Node& node);

}  // namespace ridgeline::hls
