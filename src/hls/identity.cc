#include "hls/identity.h"

#include <algorithm>

#include "base/strides.h"
#include "formats/model.h"
#include "formats/onnx/proto.h"
#include "hls/project/simulator/onnx_outline.h"
#include "ops/block_function.h"
#include "ops/integer_product.h"

namespace ridgeline::hls {
namespace {

// Takes every node, as the plug-in will.
class Listener final : public Delegate {
 public:
  explicit Listener(Identity& identity) : identity_(identity) {}

  std::optional<std::string> DeclineNode(std::string_view /*domain*/, bool /*is_foreign*/,
                                         FunctionRef<std::string()> /*model*/) const override {
    return std::nullopt;
  }

  Delegated CompileModel(const std::string& model, size_t /*outputs*/) const override {
    identity_.digest = simulator::OnnxOutline(model).digest;
    const onnx::GraphProto graph = onnx::ParseModel(model).graph.value();
    for (const auto& input : graph.inputs) identity_.inputs.emplace_back(input.name);
    for (const auto& output : graph.outputs) identity_.outputs.emplace_back(output.name);
    return {};
  }

  bool HasMemory() const override { return false; }

 private:
  Identity& identity_;
};

// Of each filter's two largest weights, which no scaling of filters or of channels changes.
host::Signs SignsOf(const Node& node, bool is_convolution) {
  constexpr size_t kMaxPairs = 64;
  const auto integers = [&](size_t input) {
    return Converted(node.inputs[input]->fact.constant, DataType::kI32).ToVector<int32_t>();
  };
  const std::vector<int32_t> weights = integers(IntegerProduct::kWeights);
  const std::vector<int32_t> zeros = integers(IntegerProduct::kWeightZero);
  const Shape& shape = node.inputs[IntegerProduct::kWeights]->fact.constant.shape();
  const size_t filters = is_convolution ? shape.front() : shape.back();
  host::Signs signs{filters, weights.size() / filters};
  for (size_t filter = 0; filter < std::min(filters, kMaxPairs) && signs.depth > 1; ++filter) {
    const auto at = [&](size_t place) {
      return weights[is_convolution ? filter * signs.depth + place : place * filters + filter] -
             zeros[filter % zeros.size()];
    };
    Axes places = RowMajorOrder(signs.depth);
    std::ranges::partial_sort(places, places.begin() + 2, {},
                              [&](size_t x) { return -std::abs(at(x)); });
    const size_t first = places[0];
    const size_t second = places[1];
    if (at(second) != 0)
      signs.pairs.push_back({filter, first, second, (at(first) < 0) != (at(second) < 0)});
  }
  return signs;
}

}  // namespace

Identity::Identity(const ModelFile& file, const Graph& graph) {
  const Listener listener(*this);
  LoadModel(file, {{{&listener, "hls", false}}});
  for (const Node& node : graph.nodes()) {
    if (const auto* product = node.op->As<IntegerProduct>()) {
      signs.push_back(SignsOf(node, product->conv.has_value()));
    }
  }
}

}  // namespace ridgeline::hls
