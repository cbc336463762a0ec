// Writing a kernel's source and collecting its arguments, in one go.
//
// Sizes and strides are arguments, so that one program serves every shape of the same structure.
//
//   KernelSource code(target);
//   const std::string x = code.Buffer(input);
//   code.ForEachElement(size);  // Declares i.
//   code.Line("{}[i] = -{}[{}];", code.Buffer(output), x, code.Offset("i", shape, strides));
//   return code.Finish();
#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "device/device.h"
#include "devices/gpu/gpu.h"

namespace ridgeline::gpu {

// A GPU, and the style of kernel that suits it.
struct Target {
  // A CPU runs a group's threads in turn, so it gets none that work together.
  bool is_cpu() const { return vector_lanes > 0; }

  Gpu& gpu;
  int64_t vector_lanes;
};

// A tensor that a kernel reads or writes, and how to find it in a run.
struct Operand {
  enum class Kind : uint8_t { kInput, kOutput, kScratch, kStatus, kOwned };

  static Operand Input(const BindContext& context, size_t index) {
    return {context.Input(index), Kind::kInput, index};
  }
  static Operand Output(const BindContext& context) { return {context.Output(0), Kind::kOutput}; }
  static Operand Scratch(BindContext& context, const Layout& dense) {
    return {dense, Kind::kScratch, context.ReserveScratch(dense.bytes())};
  }
  // Of a tensor on the device, which it keeps alive.
  static Operand Owned(const Tensor& tensor) { return {tensor.layout(), Kind::kOwned, 0, tensor}; }

  std::byte* In(const Invocation& invocation) const;

  Layout layout;
  Kind kind;
  size_t index = 0;  // Or an offset in the scratch.
  Tensor tensor;
  int64_t offset = 0;  // In elements.
};

// An element of a shape, as some variables that each count through some of its axes.
struct Position {
  struct Part {
    std::string variable;
    Axes axes;  // Outermost first.
  };

  Shape shape;
  std::vector<Part> parts;
};

// The type that holds an element in memory, and the one that holds it in a register.
std::string_view StoredType(DataType type);
std::string_view ValueType(DataType type);

class KernelSource {
 public:
  explicit KernelSource(const Target& target) : target_(target) {}

  const Target& target() const { return target_; }

  // These return source text.
  std::string Buffer(const Operand& operand);
  std::string Number(int64_t value);
  std::string Offset(const std::string& index, const Shape& shape, const Strides& strides);
  // The layout is broadcast to the position's shape.
  std::string Offset(const Position& position, const Layout& layout);
  // As a value, which is a float32 for the 16-bit floats.
  std::string Load(const Operand& operand, const std::string& offset);
  std::string Load(const Operand& operand, const Position& position) {
    return Load(operand, Offset(position, operand.layout));
  }
  void Store(const Operand& operand, const std::string& offset, const std::string& value);
  // Declares a constant, and returns its name.
  std::string Let(std::string_view type, const std::string& value);

  template <class... Args>
  void Line(fmt::format_string<Args...> format, Args&&... args) {
    body_ += fmt::format(format, std::forward<Args>(args)...) + '\n';
  }

  // Makes the rest run once for each `i` below `count`, each of which handles about `work`
  // elements.
  void ForEachElement(int64_t count, int64_t work = 1);
  // The same for the elements of a shape, in this order.
  Position ForEachElement(const Shape& shape, const Axes& order);
  // Declares each axis's index.
  std::vector<std::string> Coordinates(const Position& position);
  // Opens a loop, and returns its variable. Close ends the innermost block.
  std::string Loop(int64_t count);
  void Close(size_t blocks = 1) { body_ += std::string(blocks, '}') + '\n'; }

  // For a kernel that lays out its own threads.
  void SetGrid(const Grid& grid) { grid_ = grid; }

  std::string Source() const;
  BoundKernel Finish();

 private:
  // With room for sums of two, and for the threads past the end.
  bool HasWideIndices() const { return largest_index_ >= int64_t{1} << 30; }
  std::string NewName() { return fmt::format("v{}", names_++); }

  Target target_;
  Grid grid_;
  std::string body_;
  std::vector<Operand> buffers_;
  std::vector<int64_t> numbers_ = {0};  // C has no empty struct.
  int64_t largest_index_ = 0;
  int names_ = 0;
};

// Runs them in order.
BoundKernel InSequence(std::vector<BoundKernel> kernels);

}  // namespace ridgeline::gpu
