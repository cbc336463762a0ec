#include <algorithm>
#include <unordered_map>

#include "base/atomic_write.h"
#include "base/check.h"
#include "base/letter_case.h"
#include "base/name_list.h"
#include "formats/declared_shape.h"
#include "formats/model.h"
#include "hls/balance.h"
#include "hls/files.h"
#include "hls/lowering.h"
#include "ops/algebra.h"
#include "passes/optimize.h"
#include "passes/passes.h"
#include "queue/open_batch.h"
#include "ridgeline/hls.h"

namespace ridgeline {
namespace hls {
namespace {

namespace fs = std::filesystem;

// Lowering recurses from node to node. No part has room for a tenth of these.
constexpr size_t kMaxNodes = 2000;

const Part& FindPart(const std::string& name) {
  const Part* part = std::ranges::find(kParts, LowerCase(name), &Part::name);
  RIDGELINE_REQUIRE(part != std::end(kParts), "unknown part '{}'; the parts are {}", name,
                    NameList(std::span(kParts), &Part::name));
  return *part;
}

Shape SampleShape(const TensorInfo& input, const Fact& fact, const HlsOptions& options) {
  const auto given = options.shapes.find(input.name);
  const std::optional<Shape> shape =
      given != options.shapes.end() ? given->second : fact.KnownShape();
  RIDGELINE_REQUIRE(shape, "a design has fixed sizes, but input '{}' has none", input.name);
  RIDGELINE_REQUIRE(!fact.shape || std::ranges::equal(fact.dims(), *shape, std::not_fn(Conflict)),
                    "input '{}' must have shape {}, not {}", input.name,
                    DescribeShape(input.shape.value()), ToString(*shape));
  return *shape;
}

// With the passes of every device, so that it computes what they do; then without fused ops.
Graph GraphOfOneSample(const Model& model, const HlsOptions& options) {
  Graph graph;
  std::unordered_map<const Value*, Value*> copies;
  for (size_t i = 0; i < model.info.inputs.size(); ++i) {
    const Value* input = model.graph.inputs()[i];
    const Shape shape = SampleShape(model.info.inputs[i], input->fact, options);
    graph.AddInput(input->name, Fact::Of(Layout::RowMajor(input->fact.type, shape)));
  }
  const auto copy_of = [&](const Value* value) {
    Value*& copy = copies[value];
    return copy != nullptr ? copy : copy = Builder(graph, {}).Constant(value->fact.constant);
  };
  const Graph needed = model.graph.Extract(model.graph.outputs());
  for (size_t i = 0; i < needed.inputs().size(); ++i)
    copies[needed.inputs()[i]] = graph.inputs()[i];
  for (const Node& node : needed.nodes()) {
    std::vector<Value*> inputs(node.inputs.size());
    std::ranges::transform(node.inputs, inputs.begin(), copy_of);
    try {
      const std::vector<Value*> outputs = Builder(graph, node.origin).AddNode(node.op, inputs);
      for (size_t i = 0; i < outputs.size(); ++i) copies[node.outputs[i]] = outputs[i];
    } catch (const Error&) {
      RethrowWithContext(node.Describe());
    }
  }
  for (const Value* output : needed.outputs()) graph.AddOutput(copy_of(output));
  WidenHalves(graph);
  Optimize(graph);
  while (graph.Rewrite([](const Node& node, Builder& builder) -> std::vector<Value*> {
    const auto* fused = node.op->As<FusedOp>();
    const auto* algebra = node.op->As<Algebra>();
    const bool stays =
        fused == nullptr || (algebra != nullptr && algebra->kind == Algebra::Kind::kMultiply);
    return stays ? std::vector<Value*>() : fused->Decompose(builder, node.inputs);
  })) {
  }
  FoldConstants(graph);
  MergeElementwise(graph);
  if (graph.nodes().size() > kMaxNodes) {
    ThrowUnsupported("the model has {} steps; the limit is {}", graph.nodes().size(), kMaxNodes);
  }
  for (const Node& node : graph.nodes()) {
    if (node.outputs.size() != 1 || !node.outputs[0]->fact.KnownShape()) {
      ThrowUnsupported("{}: no kernel does {}", node.Describe(), node.op->Name());
    }
  }
  return graph;
}

void WriteFiles(const Files& files, const fs::path& folder) {
  std::error_code error;
  const fs::path draft = folder / ".ridgeline-draft";
  fs::remove_all(draft, error);  // Of an export that was killed.
  RIDGELINE_REQUIRE(!fs::exists(folder, error) || fs::exists(folder / kSettingsFile, error) ||
                        (fs::is_directory(folder, error) && fs::is_empty(folder, error)),
                    "{} is neither empty nor an earlier export", folder.string());
  // Nothing takes its place until all are written, so a full disk leaves the folder as it was.
  const bool is_new = !fs::exists(folder, error);
  const auto make_folder_for = [&](const fs::path& path) {
    fs::create_directories(path.parent_path(), error);
    RIDGELINE_REQUIRE(!error, "cannot make {}: {}", path.parent_path().string(), error.message());
  };
  try {
    for (const auto& [name, text] : files) {
      make_folder_for(draft / name);
      WriteAtomically(draft / name, {std::as_bytes(std::span(text))});
    }
  } catch (const Error&) {
    fs::remove_all(is_new ? folder : draft, error);
    throw;
  }
  for (const auto& [name, text] : files) {
    make_folder_for(folder / name);
    fs::rename(draft / name, folder / name, error);
    RIDGELINE_REQUIRE(!error, "cannot write {}: {}", (folder / name).string(), error.message());
  }
  fs::remove_all(draft, error);
}

}  // namespace
}  // namespace hls

HlsReport ExportHls(const ModelSource& source, const std::filesystem::path& folder,
                    const HlsOptions& options) {
  const hls::Part& part = hls::FindPart(options.part);
  const ModelFile file(source);
  Model model = LoadModel(file);
  const Graph graph = hls::GraphOfOneSample(model, options);
  hls::Design design = hls::Lowering::Run(graph, model.info);
  HlsReport report = hls::Balance(design, part);
  const bool takes_batches = queue::OpenBatch(model).obstacle.empty() &&
                             std::ranges::all_of(design.inputs, [](const hls::Edge& input) {
                               return input.shape[0] == 1;
                             });
  hls::WriteFiles(hls::ProjectFiles(design, part, report, {file, graph}, takes_batches), folder);
  return report;
}

}  // namespace ridgeline
