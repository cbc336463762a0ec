#include "hls/lowering.h"

#include <algorithm>
#include <map>

#include "base/check.h"
#include "hls/tail.h"
#include "ops/algebra.h"
#include "ops/concat.h"
#include "ops/elementwise.h"
#include "ops/evaluate.h"
#include "ops/gather.h"
#include "ops/pad.h"
#include "ops/rescale.h"
#include "ops/resize.h"
#include "ops/views.h"

namespace ridgeline::hls {
namespace {

bool IsStep(const Node& node) {
  const Op& op = *node.op;
  return op.As<Elementwise>() != nullptr || op.As<Rescale>() != nullptr ||
         op.As<Lookup>() != nullptr || op.As<Algebra>() != nullptr;
}

bool OnlyMoves(const Node& node) {
  const Op& op = *node.op;
  const auto* resize = op.As<Resize>();
  const bool moves = op.As<ViewOp>() != nullptr || op.As<Pad>() != nullptr ||
                     op.As<Gather>() != nullptr ||
                     (resize != nullptr && resize->mode == Resize::Mode::kNearest &&
                      resize->coordinates != Resize::Coordinates::kCrop);
  return moves && std::all_of(node.inputs.begin() + 1, node.inputs.end(),
                              [](const Value* input) { return input->fact.is_constant(); });
}

int64_t CountOf(const Value* value) { return ElementCount(ShapeOf(value)); }

// The input that the kernel's head is to give: the largest that nothing else reads.
size_t MainInput(const Node& node) {
  const auto worth = [](const Value* input) {
    return std::tuple(!input->fact.is_constant(), CountOf(input), input->uses == 1,
                      SizeOf(input->fact.type));
  };
  return std::ranges::max_element(node.inputs, {}, worth) - node.inputs.begin();
}

void RequireKernel(const Node& node) {
  const std::string_view op = node.op->Name();
  const bool is_product = op == "conv" || op == "matmul" || op == "transposed_conv";
  if (is_product && op != "transposed_conv") {
    ThrowUnsupported("it multiplies {}; quantise the model, and leave no product in float",
                     NameOf(node.inputs[0]->fact.type));
  }
  if (!IsStep(node) && !OnlyMoves(node) && !IsLayer(node))
    ThrowUnsupported("no kernel does {}", op);
  if (const auto* elementwise = node.op->As<Elementwise>()) RequireKnown(elementwise->expression);
  if (node.op->As<Lookup>() != nullptr && !node.inputs[1]->fact.is_constant()) {
    ThrowUnsupported("its table is not constant");
  }
  if (std::ranges::all_of(node.inputs, [](const Value* x) { return x->fact.is_constant(); })) {
    ThrowUnsupported("it does not depend on the inputs");
  }
  constexpr int64_t kMaxElements = int64_t{1} << 24;
  for (const Value* value : {node.inputs[MainInput(node)], node.outputs[0]}) {
    TypeName(value->fact.type);
    if (CountOf(value) == 0 || CountOf(value) > kMaxElements) {
      ThrowUnsupported("a stream has 1 to {} elements, not {}", kMaxElements, CountOf(value));
    }
  }
}

// Whether a host can write the tensor in this order, and if so whether its channels come first.
std::optional<bool> ChannelsComeFirst(const Arrangement& arrangement) {
  const int64_t pixels = arrangement.pixels();
  const int64_t channels = arrangement.channels;
  if (arrangement == Arrangement::RowMajor({pixels, channels}, 1)) return false;
  if (arrangement == Arrangement::WithChannels({channels, pixels}, {0})) return true;
  return std::nullopt;
}

}  // namespace

Design Lowering::Run(const Graph& graph, const ModelInfo& info) {
  for (const Node& node : graph.nodes()) {
    try {
      RequireKernel(node);
    } catch (const Error&) {
      RethrowWithContext(node.Describe());
    }
  }
  Lowering lowering;
  for (size_t i = 0; i < info.outputs.size(); ++i) {
    lowering.Store(graph.outputs()[i], info.outputs[i].name);
  }
  for (const Value* input : graph.inputs()) {
    if (!lowering.inputs_.contains(input))
      ThrowUnsupported("input '{}' is never read", input->name);
    lowering.design_.inputs.push_back(lowering.inputs_[input]);
  }
  lowering.AddForks();
  return std::move(lowering.design_);
}

size_t Lowering::Add(Kernel kernel, DataType type, const Arrangement& arrangement) {
  kernel.name = fmt::format("{}{}", kernel.head->Kind(), design_.kernels.size());
  kernel.outputs = {design_.streams.size()};
  design_.streams.push_back({type, arrangement.pixels(), arrangement.channels});
  design_.kernels.push_back(std::move(kernel));
  return design_.streams.size() - 1;
}

const Lowering::Placed& Lowering::Place(const Value* value, const Arrangement& preferred) {
  if (const auto found = placed_.find(value); found != placed_.end()) return found->second;
  if (value->fact.is_constant()) ThrowUnsupported("a constant cannot be joined or returned");
  return placed_[value] = value->producer == nullptr    ? Load(value, preferred)
                          : OnlyMoves(*value->producer) ? Move(*value->producer, preferred)
                                                        : Compute(value, preferred);
}

Arrangement Lowering::Current(const Value* value, const Arrangement& preferred) {
  const Placed& placed = Place(value, preferred);
  const Stream& source = stream(placed.stream);
  const std::optional<Indices> order = Inverse(placed.places, source.pixels * source.channels);
  return order ? Arrangement{*order, source.channels} : preferred;
}

size_t Lowering::Want(const Value* value, const Arrangement& arrangement) {
  const bool is_whole = Inverse(arrangement.order, CountOf(value)).has_value();
  const Placed& placed = Place(value, is_whole ? arrangement : Arrangement::Rows(ShapeOf(value)));
  const Stream in = stream(placed.stream);
  const Indices table = Pick(placed.places, arrangement.order);
  if (Arrangement{table, arrangement.channels} ==
      Arrangement::RowMajor({in.pixels, in.channels}, 1)) {
    return placed.stream;
  }
  const Stream out{in.type, arrangement.pixels(), arrangement.channels};
  const Tensor fill = placed.fill.defined() ? placed.fill : Tensor::From<int32_t>({}, {0});
  const std::string layer = value->producer != nullptr ? value->producer->Describe() : value->name;
  return Add({"", layer, ReorderHead(in, out, table, fill), {{placed.stream}}}, in.type,
             arrangement);
}

Lowering::Placed Lowering::Load(const Value* input, const Arrangement& preferred) {
  const Arrangement order =
      ChannelsComeFirst(preferred) ? preferred : Arrangement::Rows(ShapeOf(input));
  const DataType type = input->fact.type;
  const size_t out = Add({"", fmt::format("input '{}'", input->name),
                          LoadHead({type, order.pixels(), order.channels})},
                         type, order);
  inputs_[input] = {input->name, ShapeOf(input), design_.kernels.back().name, out,
                    ChannelsComeFirst(order).value()};
  return {out, Inverse(order.order, CountOf(input)).value()};
}

void Lowering::Store(const Value* output, const std::string& name) {
  const Shape shape = ShapeOf(output);
  Arrangement order = Current(
      output, shape.size() >= 4 ? Arrangement::ChannelsLast(shape) : Arrangement::Rows(shape));
  if (!ChannelsComeFirst(order)) order = Arrangement::Rows(shape);
  const size_t in = Want(output, order);
  const std::string kernel = fmt::format("store{}", design_.kernels.size());
  design_.kernels.push_back(
      {kernel, fmt::format("output '{}'", name), StoreHead(stream(in)), {{in}}});
  design_.outputs.push_back({name, shape, kernel, in, ChannelsComeFirst(order).value()});
}

// The op itself says where elements go, when it is given their numbers.
Lowering::Placed Lowering::Move(const Node& node, const Arrangement& preferred) {
  const Value* x = node.inputs[0];
  const Shape shape = ShapeOf(x);
  std::vector<Tensor> inputs = {Tensor::From(shape, Arrangement::RowMajor(shape, 0).order)};
  for (const Value* input : std::span(node.inputs).subspan(1))
    inputs.push_back(input->fact.constant);
  Tensor fill;
  if (node.op->As<Pad>() != nullptr) {
    fill = std::exchange(inputs[Pad::kFill], Tensor::From<int32_t>({}, {-1}));
  }
  const Indices moved = Evaluate(*node.op, inputs).front().ToVector<int32_t>();
  Arrangement order{Pick(moved, preferred.order), preferred.channels};
  if (!Inverse(order.order, CountOf(x))) {
    const bool is_image = shape.size() >= 3 && ShapeOf(node.outputs[0]).size() == shape.size() &&
                          preferred == Arrangement::ChannelsLast(ShapeOf(node.outputs[0]));
    order = is_image ? Arrangement::ChannelsLast(shape) : Arrangement::Rows(shape);
  }
  Placed placed = Place(x, order);
  if (fill.defined() && placed.fill.defined()) {
    placed = {Want(x, order), Inverse(order.order, CountOf(x)).value()};
  }
  return {placed.stream, Pick(placed.places, moved), fill.defined() ? fill : placed.fill};
}

// One kernel: the elementwise steps that end in `result`, and the layer before them if they are
// its only readers.
Lowering::Placed Lowering::Compute(const Value* result, const Arrangement& preferred) {
  std::vector<const Node*> steps;
  const Value* start = result;
  const Algebra* algebra = nullptr;
  const auto can_join = [&] {
    return start->producer != nullptr && (start == result || start->uses == 1) &&
           CountOf(start) == CountOf(result) && algebra == nullptr;
  };
  while (can_join()) {
    const Node& node = *start->producer;
    if (!IsStep(node) && node.op->As<OrderKeepingView>() == nullptr) break;
    if (IsStep(node)) steps.push_back(&node);
    algebra = node.op->As<Algebra>();
    start = node.inputs[IsStep(node) ? MainInput(node) : 0];
  }
  Started started;
  const bool is_concat = start->MadeBy<Concat>() != nullptr;  // It takes no tail.
  if (can_join() && IsLayer(*start->producer) && (!is_concat || start == result)) {
    started = StartLayer(*this, *start->producer);
    started.kernel.layer = start->producer->Describe();
  } else {
    const Shape shape = ShapeOf(steps.back()->outputs[0]);
    const bool is_whole = CountOf(start) == CountOf(result);
    started.arrangement = algebra != nullptr ? Arrangement::Rows(shape)
                          : is_whole         ? Current(start, preferred)
                                             : preferred;
    Arrangement read = started.arrangement;
    if (!is_whole) {
      const Strides strides =
          BroadcastStrides(Layout::RowMajor(DataType::kI32, ShapeOf(start)), shape);
      for (int32_t& index : read.order)
        index = static_cast<int32_t>(OffsetOf(index, shape, strides));
    }
    const size_t in = Want(start, read);
    started.kernel = {
        "", steps.back()->Describe(), MapHead(stream(in), algebra != nullptr), {{in}}};
  }
  std::for_each(steps.rbegin(), steps.rend(),
                [&](const Node* node) { AddStep(started, *node, MainInput(*node)); });
  return {Add(std::move(started.kernel), result->fact.type, started.arrangement),
          Inverse(started.arrangement.order, CountOf(result)).value()};
}

Operand Lowering::AddOperand(Started& started, const Value* value, const Shape& shape) {
  Spread spread = Spread::kBoth;
  Arrangement order = started.arrangement.OfOperand(shape, ShapeOf(value), spread);
  if (value->fact.is_constant()) {
    return {.kind = Operand::Kind::kConstant, .constant = Arranged(value->fact.constant, order)};
  }
  const bool has_one_pixel = started.arrangement.pixels() == 1;
  if (spread == Spread::kNothing && !has_one_pixel) {
    order = {Indices(started.arrangement.channels), started.arrangement.channels};
  }
  // With one pixel, nothing has to be kept for later ones.
  if (spread == Spread::kNothing) spread = has_one_pixel ? Spread::kPixel : Spread::kChannel;
  if (spread == Spread::kChannel && has_one_pixel) spread = Spread::kBoth;
  started.kernel.inputs.push_back({Want(value, order), spread});
  return {Operand::Kind::kPort, started.kernel.inputs.size() - 1};
}

void Lowering::AddStep(Started& started, const Node& node, size_t main) {
  Step step{node.op, {}, node.outputs[0]->fact.type};
  const Shape shape = ShapeOf(node.outputs[0]);
  const auto* rescale = node.op->As<Rescale>();
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Tensor& constant = node.inputs[i]->fact.constant;
    if (i == main) {
      step.operands.emplace_back();
    } else if (node.op->As<Lookup>() != nullptr) {
      step.operands.push_back({.kind = Operand::Kind::kConstant, .constant = constant});
    } else if (rescale != nullptr && i == Rescale::kParameters) {
      if (!constant.defined()) ThrowUnsupported("{}: its scales are not constant", node.Describe());
      const int64_t rows = constant.shape()[0];
      Shape column_shape(rows > 1 ? -rescale->axis : 1, 1);
      column_shape[0] = rows;
      for (int64_t column = 0; column < 4; ++column) {
        const Tensor values = constant.Contiguous().View({rows}, {4}, column).Copy();
        const Value each{
            Fact::Of(Tensor(Layout::RowMajor(values.type(), rows > 1 ? column_shape : Shape()),
                            values.raw_data(), values.owner()))};
        step.operands.push_back(AddOperand(started, &each, shape));
      }
    } else {
      step.operands.push_back(AddOperand(started, node.inputs[i], shape));
    }
  }
  started.kernel.tail.push_back(std::move(step));
}

void Lowering::AddForks() {
  std::map<size_t, std::vector<Port*>> readers;
  for (Kernel& kernel : design_.kernels) {
    for (Port& port : kernel.inputs) readers[port.stream].push_back(&port);
  }
  std::map<size_t, Kernel> forks;
  for (const auto& [source, ports] : readers) {
    if (ports.size() == 1) continue;
    const Stream copy = stream(source);
    Kernel& fork =
        forks[source] = {fmt::format("fork{}", forks.size()), "", ForkHead(copy), {{source}}};
    for (Port* port : ports) {
      fork.outputs.push_back(port->stream = design_.streams.size());
      design_.streams.push_back(copy);
    }
  }
  for (Edge& output : design_.outputs) {
    output.stream =
        std::ranges::find(design_.kernels, output.kernel, &Kernel::name)->inputs[0].stream;
  }
  for (Kernel& kernel : std::exchange(design_.kernels, {})) {
    const auto fork = kernel.outputs.empty() ? forks.end() : forks.find(kernel.outputs[0]);
    if (fork != forks.end()) fork->second.layer = kernel.layer;
    design_.kernels.push_back(std::move(kernel));
    if (fork != forks.end()) design_.kernels.push_back(std::move(fork->second));
  }
}

}  // namespace ridgeline::hls
