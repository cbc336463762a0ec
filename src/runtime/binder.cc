#include "runtime/binder.h"

#include <algorithm>
#include <deque>
#include <memory_resource>
#include <optional>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "base/check.h"
#include "device/queue.h"
#include "ops/cost.h"
#include "ops/elementwise.h"
#include "ops/evaluate.h"
#include "runtime/stack_arena.h"
#include "runtime/step_list.h"

namespace ridgeline::runtime {
namespace {

// What a tensor is like, wherever it lies. Repeated layers share theirs.
struct Form {
  Layout layout;
  Fact fact;
};

// A tensor in memory.
struct Located {
  const Layout* layout = nullptr;
  Operand operand;
};

// What binding has found out about one of the stage's values.
struct BoundValue : Located {
  const Fact* fact = nullptr;
  bool is_constant = false;
  bool needs_upload = false;    // Whether binding made it on the host, in a stage that is not.
  std::vector<Located> copies;  // In other orders.
};

// How an instruction was bound, apart from where its tensors lie. Another of its family, whose
// inputs are alike, follows it and so skips the shape rule and the kernel's own binding.
struct Precedent {
  struct Input {
    const Layout* layout;
    const Fact* fact;
    bool read;
    bool read_by_binding;
    const Layout* dense = nullptr;  // As RequireOrder gave it.
    bool copied = false;            // Whether that takes a copy.
  };

  std::span<Input> inputs;
  std::span<const Form*> outputs;
  int64_t view_offset = 0;         // In bytes.
  bool views_part = false;         // Whether a view has other than as many bytes as its source.
  std::optional<uint32_t> kernel;  // Absent if every output is empty.
  size_t scratch_bytes = 0;
  const Precedent* earlier = nullptr;  // In the same family.
};

bool IsAlike(const Precedent::Input& input, const BoundValue& value) {
  if (value.is_constant || input.fact == value.fact) return true;
  return *input.layout == *value.layout && input.fact->contents == value.fact->contents &&
         (!input.read_by_binding || input.fact->contents);
}

Shape ShapeOfFact(const Fact& fact) {
  std::optional<Shape> shape = fact.KnownShape();
  if (!shape) ThrowUnsupported("cannot work out the shape {} before running", fact.ToString());
  RIDGELINE_REQUIRE(shape->size() <= kMaxRank, "a result has {} axes; the limit is {}",
                    shape->size(), kMaxRank);
  ElementCount(*shape);
  return *std::move(shape);
}

// Walks the instructions once. To a kernel, it is the context of the current one.
class Binder final : public BindContext {
 public:
  Binder(const Stage& stage, std::vector<KernelNote>* notes, bool taps)
      : stage_(stage),
        notes_(notes),
        taps_(taps),
        values_(stage.value_count, arena_.get()),
        steps_(stage, arena_.get()) {}

  Binding Run(std::span<const Tensor* const> inputs) {
    // The last run pushed the stage out of the caches. These misses overlap; later ones would not.
    for (const Instruction& instruction : stage_.instructions) {
      __builtin_prefetch(instruction.inputs.data());
      __builtin_prefetch(instruction.outputs.data());
      __builtin_prefetch(instruction.op.get());
      __builtin_prefetch(&instruction.packed);
    }
    for (const auto& [value, constant, resident] : stage_.constants) {
      const Tensor& elements = resident.defined() ? resident : constant->fact.constant;
      values_[value] = {{&constant->layout, {.fixed = elements.raw_data()}},
                        &constant->fact,
                        /*is_constant=*/true};
    }
    for (uint32_t i = 0; i < inputs.size(); ++i) BindInput(stage_.inputs[i], i, *inputs[i]);
    // By family.
    std::pmr::vector<const Precedent*> latest(stage_.instructions.size(), arena_.get());
    for (size_t i = 0; i < stage_.instructions.size(); ++i) {
      BindInstruction(stage_.instructions[i], latest[stage_.families[i]]);
      if (taps_) AddTaps();
    }
    instruction_ = nullptr;
    for (const Stage::Output& output : stage_.outputs) BindOutput(Resident(values_[output.value]));
    Binding binding = std::move(steps_).Finish();
    binding.evaluated = std::move(evaluated_);
    binding.faults = std::move(faults_);
    return binding;
  }

  Layout Input(size_t index) const override {
    const Precedent::Input& input = current_->inputs[index];
    return input.dense != nullptr ? *input.dense : *input.layout;
  }

  Layout RequireOrder(size_t index, const Axes& order) override {
    Precedent::Input& input = current_->inputs[index];
    const Layout& given = *input.layout;
    Strides strides = DenseStrides(given.shape, order);
    input.copied = !IsDenseIn(given, order);
    input.dense =
        strides == given.strides
            ? &given
            : &forms_.emplace_back(Form{{given.type, given.shape, std::move(strides)}}).layout;
    return *input.dense;
  }

  const Tensor& Parameters(size_t index) const override { return InputValue(index).fact->constant; }

  Layout Output(size_t index) const override { return outputs_[index]->layout; }

  void SetOutputOrder(size_t index, const Axes& order) override {
    Layout& layout = outputs_[index]->layout;
    layout.strides = DenseStrides(layout.shape, order);
  }

  bool FeedsResult() const override {
    constexpr size_t kLookAhead = 8;  // Keeps binding linear.
    ValueId value = instruction_->outputs.front();
    const std::span rest(instruction_, std::to_address(stage_.instructions.end()));
    for (const Instruction& later : rest.first(std::min(kLookAhead, rest.size()))) {
      if (std::ranges::count(later.inputs, value) == 0) continue;
      if (later.op->As<Elementwise>() == nullptr) return false;
      value = later.outputs.front();
    }
    return std::ranges::count(stage_.outputs, value, &Stage::Output::value) > 0;
  }

  size_t ReserveThreadScratch(size_t bytes, int threads) override {
    return steps_.ReserveThreadScratch(bytes, threads);
  }

  size_t ReserveScratch(size_t bytes) override {
    const size_t padded = RoundUp(static_cast<int64_t>(bytes), Allocator::kAlignment);
    return std::exchange(current_->scratch_bytes, current_->scratch_bytes + padded);
  }

  uint32_t AddFault(std::string_view message) override {
    faults_.push_back(fmt::format("{}: {}", instruction_->description, message));
    return static_cast<uint32_t>(faults_.size());
  }

  BandOffer& Bands() override { return offer_; }

  KernelWork* ProfiledWork() override {
    return notes_ != nullptr ? &notes_->back().kernel : nullptr;
  }

 private:
  const BoundValue& InputValue(size_t index) const { return values_[instruction_->inputs[index]]; }

  void BindInput(const Stage::Input& input, uint32_t base, const Tensor& tensor) {
    if (input.keyed) {
      const Form& form = Evaluated(tensor.Copy());
      Set(input.value, form, {.fixed = form.fact.constant.raw_data()});
      values_[input.value].needs_upload = stage_.queue != nullptr;
    } else {
      Set(input.value, forms_.emplace_back(Form{tensor.layout(), Fact::Of(tensor.layout())}),
          {.base = base});
    }
  }

  void Set(ValueId value, const Form& form, const Operand& operand) {
    values_[value] = {{&form.layout, operand}, &form.fact};
  }

  BoundValue& Resident(BoundValue& value) {
    if (!std::exchange(value.needs_upload, false)) return value;
    const Tensor copy = value.fact->constant.To(stage_.queue);
    evaluated_.push_back(copy.owner());
    value.operand.fixed = copy.raw_data();
    return value;
  }

  Form& Evaluated(Tensor tensor) {
    evaluated_.push_back(tensor.owner());
    return forms_.emplace_back(Form{tensor.layout(), Fact::Of(std::move(tensor))});
  }

  void BindInstruction(const Instruction& instruction, const Precedent*& latest) {
    instruction_ = &instruction;
    try {
      const Precedent* precedent = FindPrecedent(latest);
      if (precedent == nullptr) precedent = latest = &SetPrecedent(latest);
      Follow(*precedent);
    } catch (const Error&) {
      RethrowWithContext(instruction.description);
    }
  }

  const Precedent* FindPrecedent(const Precedent* candidate) const {
    constexpr int kMaxTries = 8;  // Keeps binding linear.
    for (int tries = 0; candidate != nullptr && tries < kMaxTries; ++tries) {
      const auto value_of = [&](ValueId id) -> const BoundValue& { return values_[id]; };
      if (std::ranges::equal(candidate->inputs, instruction_->inputs, IsAlike, {}, value_of)) {
        return candidate;
      }
      candidate = candidate->earlier;
    }
    return nullptr;
  }

  const Precedent& SetPrecedent(const Precedent* earlier) {
    std::pmr::polymorphic_allocator<> arena(arena_.get());
    const size_t input_count = instruction_->inputs.size();
    const size_t output_count = instruction_->outputs.size();
    current_ = arena.new_object<Precedent>(
        Precedent{.inputs = {arena.allocate_object<Precedent::Input>(input_count), input_count},
                  .outputs = {arena.allocate_object<const Form*>(output_count), output_count},
                  .earlier = earlier});
    for (size_t i = 0; i < input_count; ++i) {
      current_->inputs[i] = {InputValue(i).layout, InputValue(i).fact, instruction_->Reads(i),
                             instruction_->BindingReads(i)};
    }
    outputs_.clear();
    if (instruction_->role == Role::kShape) {
      EvaluateShapeArithmetic();
    } else if (instruction_->role == Role::kView) {
      BindView();
    } else {
      BindKernel();
    }
    std::ranges::copy(outputs_, current_->outputs.begin());
    return *current_;
  }

  void EvaluateShapeArithmetic() {
    std::vector<Tensor> inputs;
    inputs.reserve(current_->inputs.size());
    for (const Precedent::Input& input : current_->inputs) {
      inputs.push_back(input.read ? input.fact->constant : Tensor(*input.layout, nullptr));
    }
    for (const Tensor& output : Evaluate(*instruction_->op, inputs)) {
      outputs_.push_back(&Evaluated(output.Contiguous()));
    }
  }

  // The outputs have no strides yet.
  void InferOutputs() {
    input_facts_.clear();
    for (const Precedent::Input& input : current_->inputs) input_facts_.push_back(input.fact);
    for (Fact& fact : instruction_->op->Infer(input_facts_)) {
      outputs_.push_back(
          &forms_.emplace_back(Form{{fact.type, ShapeOfFact(fact)}, std::move(fact)}));
    }
  }

  void BindView() {
    InferOutputs();
    const auto& op = static_cast<const ViewOp&>(*instruction_->op);
    const Layout& source = *InputValue(0).layout;
    Layout& layout = outputs_.front()->layout;
    std::optional<View> view = op.MakeView(source, input_facts_, layout.shape);
    if (!view) {
      const Layout copy = RequireOrder(0, op.CopyOrder(source, layout.shape));
      view = op.MakeView(copy, input_facts_, layout.shape).value();
    }
    current_->view_offset = view->offset * static_cast<int64_t>(SizeOf(layout.type));
    current_->views_part = layout.bytes() != source.bytes();
    layout.strides = std::move(view->strides);
  }

  void BindKernel() {
    InferOutputs();
    bool has_elements = false;
    for (Form* output : outputs_) {
      output->layout.strides = RowMajorStrides(output->layout.shape);
      has_elements |= output->layout.size() > 0;
    }
    if (!has_elements) return;
    if (notes_ != nullptr) notes_->push_back(NoteKernel());
    offer_ = {};
    BoundKernel kernel = instruction_->kernel->Bind(*this);
    if (taps_) offer_ = {};  // They need whole tensors.
    current_->kernel = steps_.AddKernel(std::move(kernel), offer_);
  }

  KernelNote NoteKernel() const {
    std::vector<Layout> inputs;
    std::vector<Layout> outputs;
    for (const Precedent::Input& input : current_->inputs) inputs.push_back(*input.layout);
    for (const Form* output : outputs_) outputs.push_back(output->layout);
    const OpCost cost = CostOf(*instruction_->op, inputs, outputs);
    const double flops = cost.product_flops + cost.other_flops;
    Work work{.flops = flops, .executed_flops = flops, .activation_bytes = cost.output_bytes};
    for (size_t i = 0; i < inputs.size(); ++i) {
      (InputValue(i).is_constant ? work.weight_bytes : work.activation_bytes) +=
          cost.input_bytes[i];
    }
    return {{work, cost.product_flops}, outputs.front()};
  }

  // Finds places for the current instruction's tensors, and adds its steps.
  void Follow(const Precedent& precedent) {
    input_operands_.clear();
    for (size_t i = 0; i < precedent.inputs.size(); ++i) {
      const Precedent::Input& input = precedent.inputs[i];
      BoundValue& value = values_[instruction_->inputs[i]];
      if (input.read && !input.read_by_binding) Resident(value);
      input_operands_.push_back(input.copied ? CopyAs(value, *input.dense)
                                : input.read ? value.operand
                                             : Operand());
    }
    // Only now, after any copies of the inputs, do the outputs start to live.
    output_operands_.clear();
    for (size_t i = 0; i < precedent.outputs.size(); ++i) {
      const Form& form = *precedent.outputs[i];
      Operand& operand = output_operands_.emplace_back();
      if (instruction_->role == Role::kShape) {
        operand.fixed = form.fact.constant.raw_data();
      } else if (instruction_->role == Role::kView) {
        operand = input_operands_.front();
        operand.offset += precedent.view_offset;
        operand.is_part |= precedent.views_part;
      } else {
        operand = steps_.NewBuffer(form.layout.bytes());
      }
      Set(instruction_->outputs[i], form, operand);
      values_[instruction_->outputs[i]].needs_upload =
          instruction_->role == Role::kShape && stage_.queue != nullptr;
    }
    if (!precedent.kernel) return;
    steps_.Add(*precedent.kernel, instruction_, input_operands_, output_operands_,
               precedent.scratch_bytes);
  }

  void AddTaps() {
    for (const Label& label : instruction_->labels) {
      const BoundValue& value = values_[instruction_->outputs[label.output]];
      notes_->push_back({.output = *value.layout, .tapped = &label});
      steps_.Add(steps_.AddKernel([](const Invocation&) {}), nullptr, {&value.operand, 1}, {}, 0);
    }
  }

  void BindOutput(const BoundValue& value) {
    const Layout& layout = *value.layout;
    Operand operand = value.operand;
    if (!steps_.CanBecomeOutput(operand, layout)) {
      operand = Copy(value, Layout::RowMajor(layout.type, layout.shape));
    }
    steps_.MakeOutput(operand, layout);
  }

  // An earlier copy of the value whose elements lie as in `dense`, or a new one.
  Operand CopyAs(BoundValue& value, const Layout& dense) {
    const auto earlier = std::ranges::find_if(value.copies, [&](const Located& copy) {
      return IsDenseIn(*copy.layout, MemoryOrder(dense));
    });
    if (earlier != value.copies.end()) return earlier->operand;
    return value.copies.emplace_back(Located{&dense, Copy(value, dense)}).operand;
  }

  Operand Copy(const BoundValue& value, const Layout& layout) {
    const Operand copy = steps_.NewBuffer(layout.bytes());
    if (layout.size() > 0) {
      if (notes_ != nullptr) {
        const double bytes = DistinctBytes(*value.layout) + DistinctBytes(layout);
        notes_->push_back({{{.activation_bytes = bytes}}, layout, instruction_});
      }
      steps_.Add(steps_.AddKernel(stage_.copier->BindCopy(*value.layout, layout)), nullptr,
                 {&value.operand, 1}, {&copy, 1}, 0);
    }
    return copy;
  }

  const Stage& stage_;
  std::vector<KernelNote>* notes_;
  bool taps_;
  StackArena<48 << 10> arena_;
  std::pmr::vector<BoundValue> values_;
  std::pmr::deque<Form> forms_{arena_.get()};
  StepList steps_;
  std::vector<std::shared_ptr<const void>> evaluated_;
  std::vector<std::string> faults_;

  // The current instruction.
  const Instruction* instruction_ = nullptr;
  Precedent* current_ = nullptr;  // While it sets one.
  BandOffer offer_;
  std::pmr::vector<Form*> outputs_{arena_.get()};
  std::pmr::vector<const Fact*> input_facts_{arena_.get()};
  std::pmr::vector<Operand> input_operands_{arena_.get()};
  std::pmr::vector<Operand> output_operands_{arena_.get()};
};

}  // namespace

Work KernelNote::WorkOf(const Invocation& invocation) const {
  Work work = kernel.work;
  if (kernel.amend) kernel.amend(invocation, work);
  return work;
}

void PrepareToCount(std::span<const KernelNote> notes) {
  for (const KernelNote& note : notes) {
    if (note.kernel.prepare) note.kernel.prepare();
  }
}

Binding Bind(const Stage& stage, std::span<const Tensor* const> inputs,
             std::vector<KernelNote>* notes, bool taps) {
  return Binder(stage, notes, taps).Run(inputs);
}

}  // namespace ridgeline::runtime
