#include "runtime/device_stage.h"

#include <map>
#include <utility>

#include "device/queue.h"

namespace ridgeline::runtime {

void UploadConstants(std::span<Stage> stages) {
  std::map<std::pair<const Constant*, DeviceQueue*>, Tensor> uploaded;
  for (Stage& stage : stages) {
    if (stage.queue == nullptr || stage.is_dynamic()) continue;
    std::vector<bool> is_read(stage.value_count);
    for (const Instruction& instruction : stage.instructions) {
      for (size_t i = 0; i < instruction.inputs.size(); ++i) {
        if (instruction.RunReads(i)) is_read[instruction.inputs[i]] = true;
      }
    }
    for (const Stage::Output& output : stage.outputs) is_read[output.value] = true;
    for (auto& [value, constant, resident] : stage.constants) {
      if (!is_read[value]) continue;
      Tensor& copy = uploaded[{constant.get(), stage.queue}];
      if (!copy.defined()) copy = constant->fact.constant.To(stage.queue);
      resident = copy;
    }
  }
}

void CheckingFaults(DeviceQueue& queue, const Binding& binding, std::byte* status,
                    FunctionRef<void()> run) {
  if (binding.faults.empty()) return run();
  uint32_t code = 0;
  queue.Upload(reinterpret_cast<const std::byte*>(&code), status, sizeof(code));
  run();
  queue.Download(status, reinterpret_cast<std::byte*>(&code), sizeof(code));
  RIDGELINE_REQUIRE(code == 0, "{}", binding.faults.at(code - 1));
}

}  // namespace ridgeline::runtime
