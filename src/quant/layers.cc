#include "quant/layers.h"

#include <algorithm>
#include <optional>
#include <set>

#include "base/type_dispatch.h"
#include "ops/algebra.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/gather.h"
#include "ops/matmul.h"
#include "ops/norm.h"
#include "ops/parameters.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/resize.h"
#include "ops/softmax.h"
#include "ops/views.h"
#include "passes/patterns.h"
#include "passes/rounding.h"
#include "quant/functions.h"

namespace ridgeline::quant {
namespace {

using enum Function;
using Kind = Layer::Kind;

constexpr int64_t kMaxPoolTaps = 255;  // More could overflow.

class Finder {
 public:
  explicit Finder(const Dataflow& flow)
      : flow_(flow), masks_(flow), sensitive_(RoundingSensitiveValues(flow.graph())) {
    for (const Value* input : flow.graph().inputs()) fixed_.emplace(input, 0);
  }

  Layers Run() {
    Layers found;
    for (const Node& node : flow_.graph().nodes()) {
      if (!IsFree(&node) || node.outputs[0]->fact.type != DataType::kF32) continue;
      if (!TryLayer(node, found) && OnlyMoves(node)) PassOn(node);
    }
    std::set<std::string> listed;
    for (const Node& node : flow_.graph().nodes()) {
      if (claimed_.contains(&node) || OnlyMoves(node) || node.origin.empty() ||
          std::ranges::none_of(node.outputs,
                               [](const Value* y) { return IsFloat(y->fact.type); })) {
        continue;
      }
      const SourceNode& source = *node.origin.front();
      if (!listed.insert(source.name).second) continue;
      found.floats.push_back({source.name, source.op_type, WhyFloat(node)});
    }
    return found;
  }

 private:
  bool IsFree(const Node* node) const {
    return !claimed_.contains(node) && !masks_.applying.contains(node) &&
           !masks_.values.contains(node->outputs[0]) && !IsCode(node->outputs[0]);
  }

  // Arithmetic on the model's inputs that ends as an index or a decision must stay exact.
  bool IsCode(const Value* value) const {
    return sensitive_.contains(value) && !masks_.activations.contains(value);
  }

  bool IsData(const Value* value) const {
    return flow_.IsOperand(value) && !masks_.values.contains(value);
  }

  bool ReadsFixed(const std::vector<const Value*>& operands) const {
    return std::ranges::any_of(operands, [&](const Value* x) { return fixed_.contains(x); });
  }

  std::string WhyFloat(const Node& node) const {
    if (masks_.values.contains(node.outputs[0])) return "it computes an attention mask";
    if (IsCode(node.outputs[0])) return "it decides an index or a comparison";
    if (node.outputs[0]->fact.type != DataType::kF32) return "it is not float32";
    const bool follows_float =
        node.op->As<Elementwise>() != nullptr && !ReadsFixed(FloatOperands(node));
    return follows_float ? "it reads no fixed-point tensor" : "fixed point lacks it in this form";
  }

  void PassOn(const Node& node) {
    if (!ReadsFixed(FloatOperands(node))) return;
    fixed_.emplace(node.outputs[0], node.op->As<Pool>() != nullptr ? fixed_[node.inputs[0]] : 0);
  }

  bool TryLayer(const Node& node, Layers& found) {
    std::optional<Layer> layer = Start(node);
    if (!layer || !std::ranges::all_of(layer->inputs, [&](const Value* x) { return IsData(x); })) {
      return false;
    }
    // Other arithmetic on floats, such as a decoder of boxes, is better left so.
    const bool is_source = layer->is_product() || layer->kind == Kind::kEmbedding;
    if (!is_source && !ReadsFixed(layer->Operands())) return false;
    layer = Extended(*std::move(layer));
    if (!layer) return false;
    claimed_.insert(layer->nodes.begin(), layer->nodes.end());
    fixed_.emplace(layer->output, layer->axis);
    FindNames(*layer);
    found.layers.push_back(*std::move(layer));
    return true;
  }

  void FindNames(Layer& layer) const {
    layer.synonyms = flow_.NamesOf(layer.output);
    std::erase(layer.synonyms, layer.output->name);
    for (const Node* node : layer.nodes) {
      const Value* inner = node->outputs[0];
      if (inner == layer.output || !HaveSameShape(inner, layer.output)) continue;
      std::ranges::move(flow_.NamesOf(inner), std::back_inserter(layer.inner_names));
    }
  }

  // The layer as far as its head.
  std::optional<Layer> Start(const Node& node) const {
    Layer layer{.head = &node, .output = node.outputs[0], .nodes = {&node}};
    if (!layer.output->fact.shape) return std::nullopt;
    const Op& op = *node.op;
    if (op.As<Elementwise>() != nullptr) return StartElementwise(layer);
    if (op.As<Conv>() != nullptr || op.As<MatMul>() != nullptr) return StartProduct(layer);
    if (op.As<Gather>() != nullptr) return StartEmbedding(layer);
    if (const auto* algebra = op.As<Algebra>();
        algebra != nullptr && algebra->kind == Algebra::Kind::kMultiply) {
      layer.kind = Kind::kMultiply;
      layer.inputs = FloatOperands(node);
      return layer;
    }
    if (masks_.by_softmax.contains(&node)) return StartSoftmax(layer);
    if (node.inputs.empty()) return std::nullopt;
    layer.inputs = {node.inputs[0]};
    if (op.As<Reduce>() != nullptr) return StartMean(layer);
    if (op.As<Norm>() != nullptr) {
      layer.kind = Kind::kNorm;
      return layer;
    }
    InheritAxis(layer);
    if (const auto* pool = op.As<Pool>()) {
      layer.kind = Kind::kPool;
      const bool averages = pool->kind != Pool::Kind::kMax && pool->kind != Pool::Kind::kSum;
      if (averages && ElementCount(pool->window.kernel) <= kMaxPoolTaps) return layer;
    } else if (const auto* resize = op.As<Resize>()) {
      layer.kind = Kind::kResize;
      if (IsBilinear(*resize, node)) return layer;
    }
    return std::nullopt;
  }

  bool IsBilinear(const Resize& op, const Node& node) const {
    const Dims& from = node.inputs[0]->fact.dims();
    const Dims& to = node.outputs[0]->fact.dims();
    const Value* target = node.inputs[Resize::kTarget];
    return op.mode == Resize::Mode::kLinear && op.coordinates != Resize::Coordinates::kCrop &&
           op.aspect == Resize::Aspect::kStretch && !op.antialias && !op.exclude_outside &&
           from.size() >= 2 && from.size() <= 4 &&
           std::equal(from.begin(), from.end() - 2, to.begin()) &&
           (target->fact.is_constant() || flow_.IsNamed(target));
  }

  void InheritAxis(Layer& layer) const {
    const Dims& dims = layer.output->fact.dims();
    for (const Value* x : layer.Operands()) {
      const auto found = fixed_.find(x);
      if (layer.axis != 0 || found == fixed_.end() || found->second == 0) continue;
      const int64_t axis = found->second;
      if (x->fact.rank() == dims.size() && x->fact.dims().end()[axis] == dims.end()[axis]) {
        layer.axis = axis;
      }
    }
  }

  // The factor, if `value` only scales a matmul's operand.
  std::optional<Application> ScaledOperand(const Value* value) const {
    const std::optional<Application> product = WithConstant(value, kMultiply);
    const Node* reader = flow_.SoleReader(value);
    const bool scales = product && ScalarFor(product->operand, product->x) && reader != nullptr &&
                        reader->op->As<MatMul>() != nullptr && IsFree(value->producer);
    return scales && IsData(product->x) ? product : std::nullopt;
  }

  std::optional<Layer> StartProduct(Layer& layer) const {
    const auto* conv = layer.head->op->As<Conv>();
    const Fact& weights = layer.head->inputs[1]->fact;
    layer.kind = conv != nullptr ? Kind::kConv : Kind::kMatMul;
    layer.inputs.assign(layer.head->inputs.begin(), layer.head->inputs.end());
    if (weights.is_constant() && (conv != nullptr || weights.rank() == 2)) {
      if (weights.constant.size() == 0) return std::nullopt;
      layer.weights = weights.constant;
      layer.inputs.pop_back();
    } else if (conv != nullptr) {
      return std::nullopt;
    }
    layer.axis = layer.DepthAxis(0);
    for (const Value*& input : layer.inputs) {
      const std::optional<Application> scaled = ScaledOperand(input);
      if (!scaled) continue;
      layer.gain.values[0] *= *scaled->operand->fact.KnownScalar();
      layer.nodes.push_back(input->producer);
      input = scaled->x;
    }
    return layer;
  }

  std::optional<Layer> StartEmbedding(Layer& layer) const {
    const Fact& table = layer.head->inputs[0]->fact;
    const Value* indices = layer.head->inputs[1];
    if (!flow_.IsNamed(indices) && IsApplication(indices, kCast)) indices = InputOf(indices);
    if (!table.is_constant() || table.rank() != 2 || table.constant.size() == 0 ||
        layer.head->op->As<Gather>()->axis != 0 || !flow_.IsNamed(indices)) {
      return std::nullopt;
    }
    layer.kind = Kind::kEmbedding;
    layer.weights = table.constant;
    layer.indices = indices;
    layer.axis = -1;
    return layer;
  }

  std::optional<Layer> StartSoftmax(Layer& layer) const {
    const MaskedScores& masked = masks_.by_softmax.at(layer.head);
    layer.kind = Kind::kSoftmax;
    layer.inputs = {masked.scores};
    layer.masks = masked.steps;
    layer.nodes.insert(layer.nodes.end(), masked.nodes.begin(), masked.nodes.end());
    // Where(IsNaN(p), 0, p).
    const std::vector<const Node*>& readers = flow_.Readers(layer.output);
    if (readers.size() != 2 || flow_.IsOutput(layer.output)) return layer;
    const Value* guarded = readers[1]->outputs[0];
    if (IsApplication(readers[0]->outputs[0], kIsNan) && IsApplication(guarded, kSelect) &&
        flow_.SoleReader(readers[0]->outputs[0]) == readers[1] &&
        InputOf(guarded, 1)->fact.KnownScalar() == 0.0) {
      layer.zeroes_masked = true;
      layer.output = guarded;
      layer.nodes.insert(layer.nodes.end(), readers.begin(), readers.end());
    }
    return layer;
  }

  std::optional<Layer> StartMean(Layer& layer) const {
    const std::optional<Axes> axes = layer.head->inputs[1]->fact.KnownIntegers();
    if (layer.head->op->As<Reduce>()->kind != Reduce::Kind::kMean || !axes) return std::nullopt;
    layer.kind = Kind::kMean;
    InheritAxis(layer);
    const Node* next = flow_.SoleReader(layer.output);
    if (flow_.IsNamed(layer.output) || next == nullptr) return layer;
    const size_t rank = layer.output->fact.rank();
    const auto dropped = next->op->As<Squeeze>() != nullptr && next->inputs.size() > 1
                             ? next->inputs[1]->fact.KnownIntegers()
                             : std::nullopt;
    if (!dropped || NormalizeAxes(*dropped, rank) != NormalizeAxes(*axes, rank)) return layer;
    layer.drops_axes = true;
    layer.axis = 0;
    layer.output = next->outputs[0];
    layer.nodes.push_back(next);
    return layer;
  }

  std::optional<Layer> StartElementwise(Layer& layer) const {
    const Node& node = *layer.head;
    const std::vector<const Value*> operands = FloatOperands(node);
    const auto x =
        std::ranges::find_if(operands, [&](const Value* at) { return fixed_.contains(at); });
    if (x == operands.end() || !(*x)->fact.shape || ScaledOperand(layer.output))
      return std::nullopt;
    layer.inputs = {*x};
    layer.function = FindFunction(flow_, node, *x, [&](const Node* at) { return IsFree(at); });
    if (!layer.function.empty()) {
      layer.kind = Kind::kTable;
      layer.nodes = layer.function;
      layer.output = layer.nodes.back()->outputs[0];
    } else if (Absorb(node, *x, layer)) {
      layer.kind = Kind::kAdd;
    } else if (IsApplication(layer.output, kMultiply)) {
      layer.kind = Kind::kMultiply;
      layer.inputs = operands;
    } else {
      return std::nullopt;
    }
    InheritAxis(layer);
    return layer;
  }

  // The constant operand of function(x, operand), if it varies only along the layer's axis.
  static std::optional<Channelwise> Factor(const Value* operand, const Value* x, Layer& layer) {
    std::optional<Channelwise> factor = Channelwise::Of(operand, x);
    if (!factor || factor->uniform()) return factor;
    if (layer.axis == 0) layer.axis = factor->axis;
    return factor->axis == layer.axis ? factor : std::nullopt;
  }

  static void Scale(const Channelwise& factor, Layer& layer) {
    layer.gain = layer.gain * factor;
    layer.offset = layer.offset * factor;
    if (layer.addend != nullptr) layer.addend_gain = layer.addend_gain * factor;
  }

  // Makes `node`, which reads the layer's result `x`, part of its gains, offset or clamp.
  bool Absorb(const Node& node, const Value* x, Layer& layer) const {
    const Value* y = node.outputs[0];
    const auto is = [&](Function function) { return IsApplication(y, function); };
    if (!y->fact.shape || node.inputs.size() > 2) return false;
    const Value* other = node.inputs[node.inputs.front() == x ? node.inputs.size() - 1 : 0];
    if (is(kMax) || is(kMin)) {
      const std::optional<double> bound = ScalarFor(other, x);
      if (!bound || std::isnan(*bound)) return false;
      for (double* limit : {&layer.low, &layer.high}) {
        *limit = is(kMax) ? std::max(*limit, *bound) : std::min(*limit, *bound);
      }
      return true;
    }
    if (layer.low > -HUGE_VAL || layer.high < HUGE_VAL) return false;
    if (is(kNegate)) Scale({{-1}}, layer);
    if (is(kMultiply)) {
      const std::optional<Channelwise> factor = Factor(other, x, layer);
      if (factor) Scale(*factor, layer);
      return factor.has_value();
    }
    if (!is(kAdd) && !is(kSubtract)) return is(kNegate);
    const std::optional<Channelwise> constant = Factor(other, x, layer);
    const bool widens_channels = layer.axis != 0 && x->fact.dims().end()[layer.axis] == 1;
    // The addend could depend on such a shape, which is then read from the layer's result.
    const bool measured = std::ranges::any_of(layer.nodes, [&](const Node* inner) {
      return inner != &node && flow_.IsMeasured(inner->outputs[0]);
    });
    if (!constant && (layer.addend != nullptr || !IsData(other) || widens_channels || measured))
      return false;
    const bool x_first = node.inputs.front() == x;
    if (is(kSubtract) && !x_first) Scale({{-1}}, layer);
    const Channelwise sign = {{is(kSubtract) && x_first ? -1.0 : 1.0}};
    if (constant) {
      layer.offset = layer.offset + *constant * sign;
    } else {
      layer.addend = other;
      layer.addend_gain = sign;
    }
    return true;
  }

  // With as much after it as it can absorb, up to a named tensor.
  std::optional<Layer> Extended(Layer layer) const {
    std::optional<Layer> longest;
    while (true) {
      if (flow_.IsOperand(layer.output)) longest = layer;
      const Node* next = flow_.SoleReader(layer.output);
      if (next == nullptr || !IsFree(next) || layer.kind == Kind::kSoftmax ||
          !Absorb(*next, layer.output, layer)) {
        return longest;
      }
      layer.nodes.push_back(next);
      layer.output = next->outputs[0];
    }
  }

  const Dataflow& flow_;
  Masks masks_;
  std::unordered_set<const Value*> sensitive_;
  std::unordered_set<const Node*> claimed_;
  // The model's inputs, the layers' results, and what is moved from those; each with its
  // Layer::axis.
  std::unordered_map<const Value*, int64_t> fixed_;
};

}  // namespace

std::string_view Layer::KindName() const {
  constexpr std::string_view kNames[] = {"conv",     "matmul", "embedding", "add",
                                         "multiply", "table",  "softmax",   "norm",
                                         "mean",     "pool",   "resize"};
  return kNames[static_cast<int>(kind)];
}

int64_t Layer::DepthAxis(size_t input) const {
  if (kind == Kind::kConv) return -1 - std::ssize(head->op->As<Conv>()->window.kernel);
  return input == 0 ? -1 : -2;
}

std::vector<const Value*> Layer::Operands() const {
  std::vector<const Value*> operands = inputs;
  if (addend != nullptr) operands.push_back(addend);
  return operands;
}

std::vector<std::string> Layer::NodeNames() const {
  std::vector<std::string> names;
  for (const Node* node : nodes) {
    for (const auto& source : node->origin) {
      if (std::ranges::count(names, source->name) == 0) names.push_back(source->name);
    }
  }
  return names;
}

Layers FindLayers(const Dataflow& flow) { return Finder(flow).Run(); }

}  // namespace ridgeline::quant
