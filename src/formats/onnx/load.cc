// The ways into the importer: LoadModel and InspectModel.
#include <span>
#include <utility>

#include "base/check.h"
#include "formats/fixed_point_table.h"
#include "formats/model.h"
#include "formats/onnx/delegation.h"
#include "formats/onnx/element_types.h"
#include "formats/onnx/file_kind.h"
#include "formats/onnx/operator_census.h"
#include "formats/onnx/operators/containers.h"
#include "formats/onnx/registry.h"
#include "formats/onnx/scope.h"

namespace ridgeline {
namespace onnx {
namespace {

std::vector<TensorInfo> DescribeValues(const std::vector<ValueInfoProto>& values) {
  std::vector<TensorInfo> infos;
  infos.reserve(values.size());
  for (const ValueInfoProto& value : values) {
    infos.push_back({std::string(value.name), value.InContainers(FindDataType(value.element_type)),
                     value.shape});
  }
  return infos;
}

ModelInfo DescribeModel(const ModelFile& file, const ModelProto& model) {
  const GraphProto& graph = model.graph.value();
  ModelInfo info;
  info.inputs = DescribeValues(graph.inputs);
  info.outputs = DescribeValues(graph.outputs);
  for (const auto& [key, value] : model.metadata) info.metadata.emplace(key, value);
  info.header = {std::string(model.producer_name), std::string(graph.name),
                 std::string(graph.doc_string),    std::string(model.domain),
                 std::string(model.doc_string),    model.model_version};
  info.producer = model.producer_name;
  if (!model.producer_version.empty()) info.producer += fmt::format(" {}", model.producer_version);
  for (const auto& [domain, version] : model.opsets) info.opsets.emplace(domain, version);
  info.operators = CountOperators(model);
  constexpr bool kHasBundles = HasFeature("bundles");
  if (kHasBundles && file.bundle()) {
    info.bundle = file.bundle()->info;
    info.fixed_point = ReadTable(file.bundle()->table);
  }
  for (const NodeProto& node : graph.nodes) {
    for (const std::string_view name : node.outputs) {
      if (!name.empty()) info.tensor_names.emplace_back(name);
    }
  }
  return info;
}

Fact InputFact(const ValueInfoProto& input) {
  Fact fact{DeclaredType(input)};
  if (!input.shape) return fact;
  RIDGELINE_REQUIRE(input.shape->size() <= kMaxRank, "it has {} axes; the limit is {}",
                    input.shape->size(), kMaxRank);
  Dims& dims = fact.shape.emplace();
  Shape fixed_sizes;
  for (const DeclaredDim& declared : *input.shape) {
    const int64_t* size = std::get_if<int64_t>(&declared);
    if (size != nullptr) fixed_sizes.push_back(*size);
    dims.push_back(size != nullptr ? *size
                                   : Dim::Symbol(fmt::format("{}.{}", input.name, dims.size())));
  }
  ElementCount(fixed_sizes);  // Throws if no tensor could be that large.
  return fact;
}

constexpr bool kCanDelegate =
    IsBuilt(BuildPart::kDevice, "plugin") || IsBuilt(BuildPart::kDevice, "ort");

Model ImportModel(const ModelFile& file, const Delegates& delegates) {
  const ModelProto proto = ParseModelFile(file.graph());
  TensorReader tensors = file.Tensors();
  const GraphProto& body = proto.graph.value();
  Model model{DescribeModel(file, proto)};
  if (delegates.entries.empty()) RequireSupported(model.info.operators);
  RIDGELINE_REQUIRE(!body.outputs.empty(), "its graph has no outputs");

  ModelImport import{proto, tensors};
  Scope scope(model.graph, import);
  for (const ValueInfoProto& input : body.inputs) {
    try {
      scope.Define(input.name, model.graph.AddInput(std::string(input.name), InputFact(input)));
    } catch (const Error&) {
      RethrowWithContext(fmt::format("input '{}'", input.name));
    }
  }
  const std::vector<Value*> outputs = !kCanDelegate || delegates.entries.empty()
                                          ? scope.ImportGraph(body)
                                          : ImportDelegating(file, proto, delegates, scope, model);
  import.RequireWithinLimits();
  for (size_t i = 0; i < outputs.size(); ++i) {
    model.graph.AddOutput(outputs[i]);
    model.info.outputs[i].type = outputs[i]->fact.type;
  }
  // The scope's own take the place of those that delegating left.
  auto inner = std::exchange(model.tensors, std::move(scope).TakeValues());
  model.tensors.merge(inner);
  model.files = tensors.Files();
  if (file.mapping() != nullptr) model.files.push_back(file.mapping());
  return model;
}

}  // namespace
}  // namespace onnx

Model LoadModel(const ModelFile& file, const Delegates& delegates) {
  try {
    return onnx::ImportModel(file, delegates);
  } catch (const Error&) {
    file.Rethrow();
  }
}

ModelInfo InspectModel(const ModelSource& source) {
  const ModelFile file(source);
  try {
    return onnx::DescribeModel(file, onnx::ParseModelFile(file.graph()));
  } catch (const Error&) {
    file.Rethrow();
  }
}

}  // namespace ridgeline
