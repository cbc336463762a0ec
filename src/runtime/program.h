// A placed graph, compiled into a form that owns all that it reads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/mapped_file.h"
#include "device/device.h"
#include "ridgeline/inferencer.h"
#include "runtime/placement.h"

namespace ridgeline::runtime {

// Values are numbered densely, so that binding needs no hash map.
using ValueId = uint32_t;

struct Constant {
  Layout layout;  // Row-major.
  Fact fact;      // Without the elements, if only kernels that packed them use it.
};

// Marks an instruction's output as a tensor of the model, with elements that a run computes.
struct Label {
  size_t output;
  std::string name;
  size_t maker;  // The id of the instruction that computes them.
  bool is_view;  // Whether it is a view of another labelled tensor.
};

// A compiled node.
struct Instruction {
  Role role;
  std::shared_ptr<const Op> op;
  std::shared_ptr<const Kernel> kernel;  // For Role::kKernel.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::string description;  // For messages.
  NodePlacement placement;
  const void* packed = nullptr;  // Kernel::Packed.
  size_t id = 0;                 // Unique in the process.
  std::vector<Label> labels;
  const Device* device = nullptr;  // Of the kernel.

  // Whether binding or running needs the input's elements.
  bool Reads(size_t input) const;
  // Whether binding does.
  bool BindingReads(size_t input) const;
  // Whether a run does.
  bool RunReads(size_t input) const { return Reads(input) && !BindingReads(input); }
};

struct Program {
  std::vector<Instruction> instructions;
  // One entry for each value, null unless it is a constant. The model's inputs come first.
  std::vector<std::shared_ptr<Constant>> constants;
  size_t input_count = 0;
  std::vector<ValueId> results;
};

// Where constants come from, and how they get to where they stay.
struct WeightTransfer {
  std::span<const std::shared_ptr<const MappedFile>> files;
  const Device& copier;
  Allocator& weights;
};

// `sites` are those of the graph's nodes. Constants and file pages are let go as soon as they are
// packed or copied, so that memory peaks near one copy of the weights.
Program Compile(Graph graph, std::span<const Site> sites, const WeightTransfer& transfer);

}  // namespace ridgeline::runtime
