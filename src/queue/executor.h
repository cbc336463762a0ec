// Running one plan inside a fixed block of scratch.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/loaded_model.h"

namespace ridgeline::queue {

// A run is Bind, any number of Claims, and Run. With the shapes of the one before it allocates
// nothing, if the plan is one stage on the host. One thread at a time may use it.
class Executor {
 public:
  struct Result {
    const Shape* shape = nullptr;
    std::span<std::byte> bytes;
    std::shared_ptr<const void> owner;  // If it lies in memory of its own.
  };
  // May give a result whose `bytes` have a size, and no address yet, a place of its own.
  using Placer = FunctionRef<void(size_t output, Result& result)>;

  // Compiles the model.
  Executor(runtime::LoadedModel& loaded, std::span<std::byte> scratch);

  // Returns the scratch that the run takes with all its inputs and outputs there, as far as that
  // is known beforehand. Throws if the shapes do not suit the model.
  size_t Bind(const std::vector<Shape>& shapes);
  // From the scratch, or else from the heap.
  std::byte* Claim(size_t bytes);
  // The inputs are aligned. The results last until the next Bind or Clear.
  std::span<const Result> Run(std::span<const std::span<std::byte>> inputs, Placer place);
  void Clear();

  // Whether that run took memory from the heap.
  bool spilled() const { return spilled_; }

  // The scratch that a run of these shapes takes besides its inputs and outputs. It runs the model
  // on zeros if `runs`, or if only that can tell.
  size_t Rehearse(const std::vector<Shape>& shapes, bool runs);

 private:
  void RunDirectly(std::span<const std::span<std::byte>> inputs, Placer place);
  void RunInStages(std::span<const std::span<std::byte>> inputs);

  runtime::LoadedModel& loaded_;
  std::span<std::byte> scratch_;
  runtime::Plan plan_;
  NamedTensors bound_;  // Without elements.
  runtime::Plan::Direct direct_;
  size_t bound_bytes_ = 0;
  std::vector<std::byte*> bases_;
  std::vector<Result> results_;
  NamedTensors made_;
  std::span<std::byte> unclaimed_;
  std::vector<std::shared_ptr<std::byte>> spills_;
  bool spilled_ = false;
};

}  // namespace ridgeline::queue
