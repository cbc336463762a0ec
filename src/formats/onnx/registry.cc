#include "formats/onnx/registry.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "base/check.h"
#include "ridgeline/operators.h"

namespace ridgeline::onnx {

// Each is defined by one file in operators/.
std::span<const Operator> ActivationOperators();
std::span<const Operator> AlgebraOperators();
std::span<const Operator> ArithmeticOperators();
std::span<const Operator> AttentionOperators();
std::span<const Operator> BlockWeightOperators();
std::span<const Operator> CastOperators();
std::span<const Operator> CodePackingOperators();
std::span<const Operator> ConstantOperators();
std::span<const Operator> ContainerOperators();
std::span<const Operator> ControlFlowOperators();
std::span<const Operator> ConvolutionOperators();
std::span<const Operator> DetectionOperators();
std::span<const Operator> FixedPointOperators();
std::span<const Operator> FusedOperators();
std::span<const Operator> IndexingOperators();
std::span<const Operator> LayoutOperators();
std::span<const Operator> LogicOperators();
std::span<const Operator> LossOperators();
std::span<const Operator> MatrixOperators();
std::span<const Operator> NormalizationOperators();
std::span<const Operator> PackedBlockOperators();
std::span<const Operator> PoolingOperators();
std::span<const Operator> QuantizationOperators();
std::span<const Operator> QuantizedLayerOperators();
std::span<const Operator> RandomOperators();
std::span<const Operator> RecurrentOperators();
std::span<const Operator> ReductionOperators();
std::span<const Operator> ResizeOperators();
std::span<const Operator> RotaryOperators();
std::span<const Operator> SamplingOperators();
std::span<const Operator> ShapeOperators();
std::span<const Operator> SpectralOperators();
std::span<const Operator> SpreadingOperators();
std::span<const Operator> StatefulOperators();
std::span<const Operator> TfIdfOperators();
std::span<const Operator> TransposedConvolutionOperators();
std::span<const Operator> UniqueOperators();

namespace {

constexpr int64_t kOldestOpset = 7;
constexpr int64_t kNewestOpset = 29;

// The operators that meant something else in an older opset than they do in the oldest supported
// one, each with the opset that changed it. The rest import from any older opset.
constexpr std::pair<std::string_view, int64_t> kOldChanges[] = {
    {"Add", 7},     {"And", 7},          {"BatchNormalization", 7},
    {"Cast", 6},    {"Concat", 4},       {"Div", 7},
    {"Dropout", 7}, {"Equal", 7},        {"GRU", 7},
    {"Gemm", 7},    {"GlobalLpPool", 2}, {"Greater", 7},
    {"LSTM", 7},    {"Less", 7},         {"LpPool", 2},
    {"Mul", 7},     {"Or", 7},           {"PRelu", 7},
    {"Pad", 2},     {"Pow", 7},          {"RNN", 7},
    {"Reshape", 5}, {"Selu", 6},         {"Split", 2},
    {"Sub", 7},     {"Tile", 6},         {"Upsample", 7},
    {"Xor", 7},
};

using Registry = std::map<std::pair<std::string_view, std::string_view>, const Operator*>;

Registry JoinFamilies() {
  Registry registry;
  for (const std::span<const Operator> family :
       {ActivationOperators(),    ArithmeticOperators(),
        AttentionOperators(),     CastOperators(),
        CodePackingOperators(),   ConstantOperators(),
        ContainerOperators(),     ControlFlowOperators(),
        ConvolutionOperators(),   DetectionOperators(),
        FusedOperators(),         IndexingOperators(),
        LayoutOperators(),        LogicOperators(),
        LossOperators(),          MatrixOperators(),
        NormalizationOperators(), PoolingOperators(),
        RandomOperators(),        RecurrentOperators(),
        ReductionOperators(),     ResizeOperators(),
        RotaryOperators(),        SamplingOperators(),
        ShapeOperators(),         PackedBlockOperators(),
        QuantizationOperators(),  SpectralOperators(),
        SpreadingOperators(),     StatefulOperators(),
        TfIdfOperators(),         TransposedConvolutionOperators(),
        UniqueOperators(),        BlockWeightOperators(),
        FixedPointOperators(),    QuantizedLayerOperators(),
        AlgebraOperators()}) {
    for (const Operator& entry : family) registry[{entry.domain, entry.type}] = &entry;
  }
  return registry;
}

const Registry& TheRegistry() {
  static const Registry kRegistry = JoinFamilies();
  return kRegistry;
}

bool KnowsVersion(std::string_view type, int64_t opset) {
  return opset <= kNewestOpset && std::ranges::none_of(kOldChanges, [&](const auto& change) {
           return opset < change.second && type == change.first;
         });
}

std::string Remedy(const OperatorInfo& info) {
  if (info.domain.ends_with(".nchwc")) {
    return "; ONNX Runtime saved this file for one processor, so use the original .onnx file";
  }
  if (info.domain.empty() && (info.opset < kOldestOpset || info.opset > kNewestOpset)) {
    return fmt::format(
        "; Ridgeline reads opsets {} to {}, so export the model again or convert it with "
        "onnx.version_converter",
        kOldestOpset, kNewestOpset);
  }
  return "";
}

}  // namespace

const Operator* FindOperator(std::string_view domain, std::string_view type, int64_t opset) {
  if (opset < 1 || (domain.empty() && !KnowsVersion(type, opset))) return nullptr;
  const auto found = TheRegistry().find({domain, type});
  if (found == TheRegistry().end()) return nullptr;
  RequireBuilt(BuildPart::kOperator, type, domain);
  return found->second;
}

Outputs ImportAs(NodeContext& node, std::string_view type, std::string_view domain) {
  RequireBuilt(BuildPart::kOperator, type, domain);
  return TheRegistry().at({domain, type})->import(node);
}

void RequireSupported(std::span<const OperatorInfo> operators) {
  std::string list;
  std::string remedy;
  for (const OperatorInfo& info : operators) {
    if (info.supported) continue;
    const std::string name = info.domain.empty() ? info.type : info.domain + "." + info.type;
    RIDGELINE_REQUIRE(info.opset >= 1, "it uses {} but imports no opset of its domain", name);
    list += fmt::format("{}{} (opset {})", list.empty() ? "" : ", ", name, info.opset);
    if (remedy.empty()) remedy = Remedy(info);
  }
  if (!list.empty() && kIsSmallBuild) ThrowNotBuilt(BuildPart::kOperator, list);
  if (!list.empty()) ThrowUnsupported("unsupported operators: {}{}", list, remedy);
}

}  // namespace ridgeline::onnx

namespace ridgeline {

std::vector<SupportedOperator> ListOperators() {
  std::vector<SupportedOperator> operators;
  for (const auto& [name, entry] : onnx::TheRegistry()) {
    int64_t oldest = 1;
    while (onnx::FindOperator(entry->domain, entry->type, oldest) == nullptr) ++oldest;
    operators.push_back({std::string(entry->domain), std::string(entry->type), oldest});
  }
  return operators;
}

}  // namespace ridgeline
