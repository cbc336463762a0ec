#include "runtime/families.h"

#include <fmt/core.h>

#include <string>
#include <unordered_map>

namespace ridgeline::runtime {
namespace {

// All that binding can learn from a constant. Large ones whose elements it reads go by identity.
std::string Describe(const Constant& constant, bool elements_matter) {
  constexpr size_t kMaxCompared = Fact::kMaxContents * sizeof(int64_t);
  const Fact& fact = constant.fact;
  std::string text = fact.ToString();
  if (!elements_matter && !fact.contents) return text;
  const size_t bytes = constant.layout.bytes();
  if (bytes > kMaxCompared) return fmt::format("{}", static_cast<const void*>(&constant));
  return text.append(reinterpret_cast<const char*>(fact.constant.raw_data()), bytes);
}

std::string Describe(const Instruction& instruction,
                     const std::vector<const Constant*>& constants) {
  std::string key;
  const auto add = [&](std::string_view part) { key += fmt::format("{}:{}", part.size(), part); };
  add(instruction.op->Name());
  add(instruction.op->Attributes());
  add(instruction.role == Role::kShape ? "shape" : instruction.placement.device);
  add(instruction.placement.kernel);
  for (size_t i = 0; i < instruction.inputs.size(); ++i) {
    const Constant* constant = constants[instruction.inputs[i]];
    add(constant != nullptr ? Describe(*constant, instruction.BindingReads(i)) : "");
  }
  return key;
}

}  // namespace

std::vector<uint32_t> FindFamilies(const Stage& stage) {
  std::vector<const Constant*> constants(stage.value_count);
  for (const auto& [value, constant, resident] : stage.constants) constants[value] = constant.get();
  std::unordered_map<std::string, uint32_t> firsts;
  std::vector<uint32_t> families;
  for (const Instruction& instruction : stage.instructions) {
    const auto index = static_cast<uint32_t>(families.size());
    const bool shares = instruction.role == Role::kKernel ? instruction.kernel->SharesBindings()
                                                          : !stage.is_dynamic();
    families.push_back(
        shares ? firsts.try_emplace(Describe(instruction, constants), index).first->second : index);
  }
  return families;
}

}  // namespace ridgeline::runtime
