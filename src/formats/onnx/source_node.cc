#include "formats/onnx/source_node.h"

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/split.h"

namespace ridgeline::onnx {
namespace {

// The pieces of `text` that end in `separator`; what follows the last one is dropped.
std::vector<std::string_view> LeadingPieces(std::string_view text, char separator) {
  std::vector<std::string_view> pieces = Split(text, separator);
  pieces.pop_back();
  return pieces;
}

// "['', 'layer1', 'layer1.0.conv1', 'conv2d_1']": whole paths, and last the operation.
std::string FromNameScopes(std::string_view scopes) {
  const std::vector<std::string_view> pieces = LeadingPieces(scopes, '\'');
  return pieces.size() >= 4 ? std::string(pieces[pieces.size() - 3]) : "";
}

// ": ResNet/layer1: Sequential/layer1.0.conv1: Conv2d/conv2d_1: aten.conv2d.default".
std::string FromNamespace(std::string_view scopes) {
  const std::vector<std::string_view> pieces = LeadingPieces(scopes, '/');
  return pieces.empty() ? "" : std::string(pieces.back().substr(0, pieces.back().find(':')));
}

// "/layer1/layer1.0/conv1/Conv", where an item of a container repeats the container's name.
std::string FromTorchScriptName(std::string_view name) {
  if (!name.starts_with('/')) return "";
  std::string path;
  std::string_view parent;
  for (const std::string_view piece : LeadingPieces(name.substr(1), '/')) {
    const bool is_item = piece.starts_with(parent) && piece.substr(parent.size()).starts_with('.');
    if (!is_item && !path.empty()) path += '.';
    path += piece.substr(is_item ? parent.size() : 0);
    parent = piece;
  }
  return path;
}

std::string ModulePath(const NodeProto& node) {
  if (const auto entry = node.metadata.find("pkg.torch.onnx.name_scopes");
      entry != node.metadata.end()) {
    return FromNameScopes(entry->second);
  }
  if (const auto entry = node.metadata.find("namespace"); entry != node.metadata.end()) {
    return FromNamespace(entry->second);
  }
  return FromTorchScriptName(node.name);
}

}  // namespace

Origin OriginOf(const NodeProto& node) {
  const std::string_view name =
      node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
  return {std::make_shared<const SourceNode>(
      SourceNode{std::string(name), std::string(node.op_type), ModulePath(node)})};
}

std::string Describe(const NodeProto& node) { return Node{.origin = OriginOf(node)}.Describe(); }

}  // namespace ridgeline::onnx
