#include "eager/program.h"

#include <algorithm>

#include "eager/compiled_model.h"
#include "eager/views.h"
#include "ops/elementwise.h"
#include "runtime/recorder.h"

namespace ridgeline::eager {
namespace {

using Inputs = std::span<const EagerTensor>;

// What follows from the layouts of a run's inputs.
struct Call {
  NamedTensors inputs;  // As the model sees them, without their memory.
  Axes order;           // Of the caller's axes, as the model sees them. Empty for the same.
  // The rest only if the whole run is one binding in the device's memory.
  runtime::Plan::Direct direct;
  std::vector<const Tensor*> bound_inputs;
  std::vector<Layout> outputs;  // As the caller sees them.
  bool works_in_place = false;  // Whether an output may be an input that lies like it.
};

// Gives the layout `order.size()` axes, as broadcasting would, and puts them in that order.
Layout Reordered(Layout layout, const Axes& order) {
  if (order.empty() || layout.rank() == 0) return layout;
  layout.shape.insert(layout.shape.begin(), order.size() - layout.rank(), 1);
  layout.strides.insert(layout.strides.begin(), order.size() - layout.strides.size(), 0);
  return {layout.type, Permute(layout.shape, order), Permute(layout.strides, order)};
}

Layout Restored(const Layout& layout, const Axes& order) {
  Layout restored = layout;
  for (size_t axis = 0; axis < order.size(); ++axis) {
    restored.shape[order[axis]] = layout.shape[axis];
    restored.strides[order[axis]] = layout.strides[axis];
  }
  return restored;
}

Axes OrderOfLargest(Inputs inputs) {
  const auto measure = [](const EagerTensor& input) {
    return std::pair(input.shape.size(), ElementCount(input.shape));
  };
  return inputs.empty() ? Axes() : MemoryOrder(LayoutOf(std::ranges::max(inputs, {}, measure)));
}

void Trace(EagerTracer& tracer, FunctionRef<void(runtime::Observer*)> run) {
  StepTimes times;
  runtime::Recorder recorder(times);
  const std::vector<double> seconds =
      recorder.Record(runtime::Recorder::Mode::kTime, [&] { run(&recorder); });
  for (size_t step = 1; step < seconds.size(); ++step) {  // Step 0 is the runtime.
    const NodePlacement& node = times.steps[step].node;
    tracer.Add(fmt::format("{} ({})", node.kernel.empty() ? node.op : node.kernel, node.device),
               node.op == "copy", std::max(seconds[step], 0.0));
  }
}

class Program final : public EagerProgram {
 public:
  Program(SharedParts& parts, std::span<const std::byte> model, bool pointwise)
      : parts_(parts), pointwise_(pointwise), compiled_(parts, model) {}

  void Run(Inputs inputs, EagerResults& results, EagerTracer* tracer) const override {
    Key key;
    for (const EagerTensor& input : inputs) AppendLayout(input, key);
    std::shared_ptr<const Call> call = calls_.Find(key.span());
    if (call == nullptr) {
      call = Prepare(inputs);
      calls_.Insert(key.span(), call);
    }
    call->direct.binding != nullptr ? RunDirectly(*call, inputs, results, tracer)
                                    : RunInStages(*call, inputs, results, tracer);
  }

 private:
  std::shared_ptr<const Call> Prepare(Inputs inputs) const {
    RIDGELINE_REQUIRE(inputs.size() == compiled_.model.info.inputs.size(),
                      "it takes {} inputs, not {}", compiled_.model.info.inputs.size(),
                      inputs.size());
    auto call = std::make_shared<Call>();
    if (pointwise_) call->order = OrderOfLargest(inputs);
    for (size_t i = 0; i < inputs.size(); ++i) {
      call->inputs.emplace_back(compiled_.model.info.inputs[i].name,
                                Tensor(Reordered(LayoutOf(inputs[i]), call->order), nullptr));
    }
    call->direct = compiled_.plan.BindDirect(call->inputs, parts_.queue);
    if (call->direct.binding == nullptr) return call;
    for (const runtime::Stage::Input& input : call->direct.inputs) {
      call->bound_inputs.push_back(&call->inputs[input.source].second);
    }
    const runtime::Binding& binding = *call->direct.binding;
    for (const Layout& output : binding.outputs) {
      call->outputs.push_back(Restored(output, call->order));
    }
    // That kernel reads each element just before it writes the same one.
    const runtime::Instruction* only =
        binding.steps.size() == 1 ? binding.steps.front().instruction : nullptr;
    call->works_in_place = pointwise_ && only != nullptr && only->op->As<Elementwise>() != nullptr;
    return call;
  }

  static bool CanWrite(const Call& call, const EagerTensor& wanted, const EagerTensor& place,
                       Inputs inputs) {
    const auto is_safe = [&](const runtime::Stage::Input& bound) {
      const EagerTensor& input = inputs[bound.source];
      return !bound.read || !MayOverlap(input, place) ||
             (call.works_in_place && input.data == place.data && LieAlike(input, place));
    };
    return LieAlike(wanted, place) && std::ranges::all_of(call.direct.inputs, is_safe);
  }

  void RunDirectly(const Call& call, Inputs inputs, EagerResults& results,
                   EagerTracer* tracer) const {
    std::vector<std::shared_ptr<std::byte>> blocks;
    const auto allocate = [&](size_t bytes) {
      return blocks.emplace_back(parts_.memory.Allocate(bytes)).get();
    };
    runtime::InlineVector<std::byte*> bases;
    for (const runtime::Stage::Input& bound : call.direct.inputs) {
      const EagerTensor& input = inputs[bound.source];
      const size_t uploaded = input.on_host && parts_.queue != nullptr ? SpanBytes(input) : 0;
      bases.push_back(uploaded > 0 ? allocate(uploaded) : input.data);
      if (uploaded > 0) parts_.memory.Upload(input.data, bases.span().back(), uploaded);
    }
    std::vector<std::pair<EagerTensor, EagerTensor>> deliveries;
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      EagerTensor made = ViewOf(call.outputs[i], nullptr);
      const EagerTensor place = results.Place(i, made);
      const bool direct = CanWrite(call, made, place, inputs);
      made.data = direct ? place.data : allocate(call.outputs[i].bytes());
      if (!direct) deliveries.emplace_back(made, place);
      bases.push_back(made.data);
    }
    const auto run = [&](runtime::Observer* observer) {
      compiled_.plan.RunDirect(call.direct, call.bound_inputs, bases, observer);
    };
    tracer == nullptr ? run(nullptr) : Trace(*tracer, run);
    for (const auto& [made, place] : deliveries) parts_.copier.Copy(made, place, tracer);
  }

  void RunInStages(const Call& call, Inputs inputs, EagerResults& results,
                   EagerTracer* tracer) const {
    NamedTensors feeds;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const auto& [name, bound] = call.inputs[i];
      DeviceMemory* memory = inputs[i].on_host ? nullptr : parts_.queue;
      feeds.emplace_back(name, Tensor(bound.layout(), inputs[i].data, nullptr, memory));
    }
    NamedTensors made;
    const auto run = [&](runtime::Observer* observer) {
      made = compiled_.plan.Run(feeds, {.on_device = true}, observer);
    };
    tracer == nullptr ? run(nullptr) : Trace(*tracer, run);
    for (size_t i = 0; i < made.size(); ++i) {
      const Layout layout = Restored(made[i].second.layout(), call.order);
      const EagerTensor result = ViewOf(layout, made[i].second.raw_data());
      parts_.copier.Copy(result, results.Place(i, result), tracer);
    }
  }

  SharedParts& parts_;
  bool pointwise_;
  CompiledModel compiled_;
  mutable runtime::RecentCache<int64_t, Call> calls_{256};
};

}  // namespace

std::unique_ptr<EagerProgram> CompileProgram(SharedParts& parts, std::span<const std::byte> model,
                                             bool pointwise) {
  return std::make_unique<Program>(parts, model, pointwise);
}

}  // namespace ridgeline::eager
