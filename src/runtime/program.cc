#include "runtime/program.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <optional>
#include <unordered_map>
#include <utility>

#include "base/check.h"
#include "ops/delegated.h"

namespace ridgeline::runtime {
namespace {

constexpr size_t kBytesBetweenReleases = size_t{16} << 20;

NodePlacement DescribePlacement(const Node& node, const Site& site) {
  NodePlacement placement{.op = std::string(node.op->Name()),
                          .device = site.device != nullptr ? site.device->Describe().name : "host",
                          .reason = site.reason};
  if (const auto* delegated = node.op->As<Delegated>()) placement.device = delegated->device;
  for (const auto& source : node.origin) {
    placement.nodes.push_back(source->name);
    if (placement.module.empty()) placement.module = source->module;
  }
  return placement;
}

size_t ConstantBytes(const Node& node) {
  size_t bytes = 0;
  for (const Value* input : node.inputs) {
    if (input->fact.is_constant()) bytes += input->fact.constant.layout().bytes();
  }
  return bytes;
}

// Nodes with the same key can share a kernel, and so its packed weights, as the layers of ALBERT or
// of an unrolled loop do. It is empty where there is little to gain.
std::string KernelKey(const Node& node, const Site& site) {
  constexpr size_t kLeastBytes = 4096;
  if (site.device == nullptr || ConstantBytes(node) < kLeastBytes) return {};
  const std::string attributes = node.op->Attributes();
  std::string key =
      fmt::format("{} {} {} {} {}", static_cast<const void*>(site.device),
                  static_cast<int>(site.precision), node.op->Name(), attributes.size(), attributes);
  for (const Value* input : node.inputs) {
    key += input->fact.is_constant() ? "=" + KeyOfConstant(input->fact.constant)
                                     : input->fact.ToString();
  }
  return key;
}

class Compiler {
 public:
  explicit Compiler(const WeightTransfer& transfer) : transfer_(transfer) {}

  Program Run(const Graph& graph, std::span<const Site> sites) {
    program_.input_count = Number(graph.inputs()).size();
    std::vector<Job> jobs;
    for (const Node& node : graph.nodes()) {
      const Site& site = sites[jobs.size()];
      jobs.push_back({&node, &site, jobs.size(), ConstantBytes(node), KernelKey(node, site)});
      program_.instructions.push_back({site.role, node.op, nullptr, Number(node.inputs),
                                       Number(node.outputs), node.Describe(),
                                       DescribePlacement(node, site)});
      program_.instructions.back().device = site.device;
      AddLabels(node, program_.instructions.back());
    }
    program_.results = Number(graph.outputs());

    // A weight is resident twice while it is packed. With the largest first, that happens while
    // little else is.
    std::ranges::stable_sort(jobs, std::greater(), &Job::constant_bytes);
    ReleasePages();
    for (const Job& job : jobs) CompileNode(job);
    for (Value* output : graph.outputs()) UseConstant(*output, /*read=*/true);
    ReleasePages();
    return std::move(program_);
  }

 private:
  struct Job {
    const Node* node;
    const Site* site;
    size_t instruction;
    size_t constant_bytes;
    std::string key;
  };

  // Where a value's elements come from.
  struct Source {
    size_t maker;
    bool labelled;  // Whether the value, or one that it is a view of, has a label.
  };

  void AddLabels(const Node& node, Instruction& instruction) {
    static std::atomic<size_t> next_id = 0;
    instruction.id = next_id++;
    sources_.resize(ids_.size());
    const std::optional<Source> source = instruction.role == Role::kView
                                             ? sources_[instruction.inputs.front()]
                                             : Source{instruction.id, false};
    if (!source || instruction.role == Role::kShape) return;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      std::string& name = node.outputs[i]->name;
      sources_[instruction.outputs[i]] = Source{source->maker, source->labelled || !name.empty()};
      if (name.empty()) continue;
      instruction.labels.push_back({i, std::move(name), source->maker, source->labelled});
    }
  }

  std::vector<ValueId> Number(const std::vector<Value*>& values) {
    std::vector<ValueId> ids;
    for (const Value* value : values) {
      const auto [entry, added] = ids_.try_emplace(value, static_cast<ValueId>(ids_.size()));
      ids.push_back(entry->second);
      if (!added) continue;
      std::shared_ptr<Constant>& constant = program_.constants.emplace_back();
      if (value->fact.is_constant()) {
        const Layout layout = Layout::RowMajor(value->fact.type, value->fact.constant.shape());
        constant = std::make_shared<Constant>(Constant{layout, Fact::Of(layout)});
      }
    }
    return ids;
  }

  void CompileNode(const Job& job) {
    Instruction& instruction = program_.instructions[job.instruction];
    try {
      if (job.site->device != nullptr) {
        std::shared_ptr<const Kernel>& kernel =
            job.key.empty() ? instruction.kernel : kernels_[job.key];
        if (kernel == nullptr) kernel = job.site->device->Compile(*job.node, job.site->precision);
        instruction.kernel = kernel;
        instruction.packed = instruction.kernel->Packed();
        instruction.placement.kernel = instruction.kernel->Name();
      }
      for (size_t i = 0; i < job.node->inputs.size(); ++i) {
        UseConstant(*job.node->inputs[i], instruction.Reads(i));
      }
    } catch (const Error&) {
      RethrowWithContext(instruction.description);
    }
    unreleased_bytes_ += job.constant_bytes;
    if (unreleased_bytes_ >= kBytesBetweenReleases) ReleasePages();
  }

  // If `value` is a constant, counts off one use, and keeps a copy if that use reads it.
  void UseConstant(Value& value, bool read) {
    Constant* constant = program_.constants[ids_.at(&value)].get();
    if (constant == nullptr) return;
    if (read && !constant->fact.is_constant()) {
      constant->fact = Fact::Of(CopyToWeights(value.fact.constant));
    }
    if (--value.uses == 0) value.fact.constant = Tensor();
  }

  Tensor CopyToWeights(const Tensor& source) const {
    Tensor copy(source.type(), source.shape(), transfer_.weights);
    if (copy.size() == 0) return copy;
    const std::byte* from = source.raw_data();
    std::byte* to = copy.raw_data();
    transfer_.copier.BindCopy(source.layout(), copy.layout())({&from, &to, nullptr});
    return copy;
  }

  void ReleasePages() {
    for (const auto& file : transfer_.files) file->ReleasePages();
    unreleased_bytes_ = 0;
  }

  const WeightTransfer& transfer_;
  Program program_;
  std::unordered_map<const Value*, ValueId> ids_;
  std::vector<std::optional<Source>> sources_;  // By ValueId.
  std::unordered_map<std::string, std::shared_ptr<const Kernel>> kernels_;
  size_t unreleased_bytes_ = 0;
};

}  // namespace

bool Instruction::Reads(size_t input) const {
  const InputUse use = op->Use(input);
  if (use != InputUse::kData) return use == InputUse::kParameters;
  return kernel == nullptr || kernel->Reads(input);
}

bool Instruction::BindingReads(size_t input) const {
  return role == Role::kShape ? Reads(input) : op->Use(input) == InputUse::kParameters;
}

Program Compile(Graph graph, std::span<const Site> sites, const WeightTransfer& transfer) {
  return Compiler(transfer).Run(graph, sites);
}

}  // namespace ridgeline::runtime
