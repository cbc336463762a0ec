// The Constant operator, whose value is in one of several attributes.
#include <optional>
#include <string>
#include <vector>

#include "base/check.h"
#include "formats/onnx/node_context.h"

namespace ridgeline::onnx {
namespace {

template <class T>
std::optional<Tensor> FindNumbers(const NodeContext& node, std::string_view scalar_name,
                                  std::string_view list_name) {
  if (const auto scalar = node.Find<T>(scalar_name)) return Tensor::From<T>({}, {*scalar});
  if (const auto list = node.Find<std::vector<T>>(list_name)) {
    return Tensor::From({std::ssize(*list)}, *list);
  }
  return std::nullopt;
}

Outputs ImportConstant(NodeContext& node) {
  if (node.Find<std::string>("value_string") ||
      node.Find<std::vector<std::string>>("value_strings")) {
    ThrowUnsupported("element type string is not supported");
  }
  for (const std::optional<Tensor>& value :
       {node.Find<Tensor>("value"), node.Find<Tensor>("sparse_value"),
        FindNumbers<float>(node, "value_float", "value_floats"),
        FindNumbers<int64_t>(node, "value_int", "value_ints")}) {
    if (value) return {node.Constant(*value)};
  }
  ThrowInvalid("it has no value");
}

constexpr Operator kOperators[] = {{"Constant", ImportConstant}};

}  // namespace

std::span<const Operator> ConstantOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
