#include "devices/cpu/block_program.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "ops/function_signatures.h"

namespace ridgeline::cpu {
namespace {

constexpr int64_t kStackBytes = 16 << 10;
constexpr int64_t kMaxTileSize = 1024;
// What kMaxInstructions temporaries of 8 bytes leave room for.
constexpr int64_t kTileMultiple = 8;

// The place of a function's second argument among those of Simd::ramp, or 0.
size_t RampStage(const Instruction& instruction) {
  constexpr Function kStages[] = {Function::kMultiply, Function::kAdd, Function::kMax,
                                  Function::kMin};
  const auto* stage = std::ranges::find(kStages, instruction.function);
  return instruction.type == DataType::kF32 && stage != std::end(kStages) ? stage - kStages + 1 : 0;
}

}  // namespace

// Turns instructions into steps, and gives their results temporaries.
class BlockProgram::Compiler {
 public:
  Compiler(const Expression& expression, const Simd& simd, BlockProgram& program)
      : instructions_(expression.instructions()),
        simd_(simd),
        program_(program),
        reads_(instructions_.size()),
        last_read_(instructions_.size()),
        absorbed_(instructions_.size()) {
    for (size_t index = 0; index < instructions_.size(); ++index) {
      for (size_t i = 0; i < ArityOf(instructions_[index].function); ++i) {
        ++reads_[instructions_[index].arguments[i]];
        last_read_[instructions_[index].arguments[i]] = index;
      }
    }
    if constexpr (HasFunction(Function::kSelect)) {
      for (size_t index = 0; index < instructions_.size(); ++index) FindLeak(index);
    }
  }

  void Run() {
    for (const Instruction& instruction : instructions_) {
      if (instruction.function == Function::kConstant) {
        places_.push_back(Constant(instruction.constant, instruction.type));
      } else if (instruction.function == Function::kInput) {
        places_.push_back({Place::Kind::kInput, instruction.arguments[0], Size(instruction.type)});
      } else if (absorbed_[places_.size()]) {
        places_.emplace_back();
      } else {
        if (instruction.function == Function::kSelect && absorbed_[instruction.arguments[0]]) {
          AddLeak(instruction);
        } else if (!ExtendRamp(instruction)) {
          AddStep(instruction);
        }
        last_result_ = static_cast<int>(places_.size());
        places_.push_back(program_.steps_.back().result);
        busy_until_[places_.back().index] = last_read_[last_result_];
      }
    }
    if (places_.back().kind != Place::Kind::kTemporary) {
      const DataType type = instructions_.back().type;
      program_.steps_.push_back(
          {PlainBlockFunction(Function::kCast, type, type), 1, {places_.back()}, places_.back()});
    }
    const int64_t fits = kStackBytes / std::max<int64_t>(std::ssize(busy_until_), 1) / widest_;
    program_.tile_size_ = std::min(kMaxTileSize, fits / kTileMultiple * kTileMultiple);
    program_.temporary_bytes_ = program_.tile_size_ * widest_;
  }

 private:
  static int64_t Size(DataType type) { return static_cast<int64_t>(SizeOf(type)); }

  Place Constant(double value, DataType type) {
    const BlockOperand operand{reinterpret_cast<const std::byte*>(&value), 0, 0};
    PlainBlockFunction(Function::kCast, DataType::kF64, type)(
        &operand, reinterpret_cast<std::byte*>(&program_.constants_.emplace_back()), 0, 1, 1);
    return {Place::Kind::kConstant, static_cast<int>(program_.constants_.size()) - 1, Size(type)};
  }

  // If this is select(x < 0, x * slope, x), one step does all three.
  void FindLeak(size_t index) {
    const Instruction& select = instructions_[index];
    if (select.function != Function::kSelect || select.type != DataType::kF32) return;
    const auto [condition, below, x] = select.arguments;
    const Instruction& less = instructions_[condition];
    const Instruction& product = instructions_[below];
    if (less.function != Function::kLess || product.function != Function::kMultiply ||
        less.arguments[0] != x || product.arguments[0] != x || reads_[condition] != 1 ||
        reads_[below] != 1) {
      return;
    }
    const Instruction& bound = instructions_[less.arguments[1]];
    if (bound.function != Function::kConstant || bound.constant != 0) return;
    absorbed_[condition] = absorbed_[below] = true;
    last_read_[product.arguments[1]] = std::max(last_read_[product.arguments[1]], index);
  }

  void AddLeak(const Instruction& select) {
    AddStep(instructions_[select.arguments[1]]);
    program_.steps_.back().function = simd_.leak;
    ramp_stage_ = 0;
  }

  void AddStep(const Instruction& instruction) {
    const auto is_free = [&](size_t end) { return end < places_.size(); };
    const auto slot = std::ranges::find_if(busy_until_, is_free) - busy_until_.begin();
    busy_until_.resize(std::max<size_t>(busy_until_.size(), slot + 1));
    widest_ = std::max(widest_, Size(instruction.type));

    Step step{.arity = ArityOf(instruction.function),
              .result = {Place::Kind::kTemporary, static_cast<int>(slot), Size(instruction.type)}};
    for (size_t i = 0; i < step.arity; ++i) step.arguments[i] = places_[instruction.arguments[i]];
    const DataType type = instructions_[instruction.arguments[step.arity - 1]].type;
    if (type == DataType::kF32) step.function = simd_.find_block_function(instruction.function);
    if (instruction.function == Function::kCast && simd_.find_cast != nullptr)
      step.function = simd_.find_cast(type, instruction.type);
    if (step.function == nullptr && simd_.find_integer_function != nullptr) {
      step.function = simd_.find_integer_function(instruction.function, type, instruction.type);
    }
    program_.cycles_per_element_ +=
        step.function != nullptr ? 4.0 / static_cast<double>(simd_.lanes) : 2;
    if (step.function == nullptr) {
      step.function = PlainBlockFunction(instruction.function, type, instruction.type);
    }
    program_.steps_.push_back(step);
    ramp_stage_ = step.arity == 2 ? StageWith(instruction, instruction.arguments[1]) : 0;
  }

  // The stage of a ramp that does this with `operand`, or 0.
  size_t StageWith(const Instruction& instruction, int operand) const {
    const size_t stage = RampStage(instruction);
    const Instruction& bound = instructions_[operand];
    return stage <= 2 || (bound.function == Function::kConstant && !std::isnan(bound.constant))
               ? stage
               : 0;
  }

  // Whether the step is a ramp of `x` and constants.
  bool CanGate(const Step& step, const Place& x) const {
    const auto is_constant = [](const Place& place) {
      return place.kind == Place::Kind::kConstant;
    };
    return step.function == simd_.ramp && step.arguments[0].kind == x.kind &&
           step.arguments[0].index == x.index &&
           std::ranges::all_of(std::span(step.arguments).subspan(1), is_constant);
  }

  // Makes the instruction part of the last step, if that is or can become an earlier part of a
  // ramp.
  bool ExtendRamp(const Instruction& instruction) {
    if (ramp_stage_ == 0 || reads_[last_result_] != 1 || last_read_[last_result_] != places_.size())
      return false;
    const int operand = instruction.arguments[instruction.arguments[0] == last_result_ ? 1 : 0];
    Step& step = program_.steps_.back();
    if (instruction.function == Function::kMultiply && CanGate(step, places_[operand])) {
      step.function = simd_.gated_ramp;
      ramp_stage_ = 0;
      return true;
    }
    const size_t stage = StageWith(instruction, operand);
    if (stage <= ramp_stage_) return false;
    if (step.function != simd_.ramp) {
      constexpr double kInfinity = std::numeric_limits<double>::infinity();
      constexpr double kNeutral[] = {1, -0.0, -kInfinity, kInfinity};
      const Place earlier = step.arguments[1];
      for (size_t i = 1; i < kMaxArity; ++i) {
        step.arguments[i] = i == ramp_stage_ ? earlier : Constant(kNeutral[i - 1], DataType::kF32);
      }
      step.function = simd_.ramp;
      step.arity = kMaxArity;
    }
    step.arguments[stage] = places_[operand];
    ramp_stage_ = stage;
    return true;
  }

  const std::vector<Instruction>& instructions_;
  const Simd& simd_;
  BlockProgram& program_;
  std::vector<size_t> reads_;  // For each instruction, as are the next three.
  std::vector<size_t> last_read_;
  std::vector<bool> absorbed_;  // Whether a leak does its work.
  std::vector<Place> places_;
  std::vector<size_t> busy_until_;  // For each temporary.
  int64_t widest_ = 1;
  int last_result_ = 0;    // The instruction that the last step computes.
  size_t ramp_stage_ = 0;  // How far along a ramp that step has got, or 0.
};

BlockProgram::BlockProgram(const Expression& expression, const Simd& simd) {
  Compiler(expression, simd, *this).Run();
}

void BlockProgram::Run(const BlockOperand* inputs, void* out, int64_t out_row_stride, int64_t rows,
                       int64_t columns) const {
  auto* bytes = static_cast<std::byte*>(out);
  if (steps_.size() == 1 || rows * columns <= tile_size_) {
    return RunTile(inputs, bytes, out_row_stride, 0, 0, rows, columns);
  }
  const int64_t tile_columns = std::min(columns, tile_size_);
  const int64_t tile_rows = tile_size_ / tile_columns;
  for (int64_t row = 0; row < rows; row += tile_rows) {
    for (int64_t column = 0; column < columns; column += tile_columns) {
      RunTile(inputs, bytes, out_row_stride, row, column, std::min(tile_rows, rows - row),
              std::min(tile_columns, columns - column));
    }
  }
}

void BlockProgram::RunTile(const BlockOperand* inputs, std::byte* out, int64_t out_row_stride,
                           int64_t row, int64_t column, int64_t rows, int64_t columns) const {
  alignas(64) std::byte temporaries[kStackBytes];
  for (const Step& step : steps_) {
    const bool last = &step == &steps_.back();
    const int64_t stride = last ? out_row_stride : columns;
    bool dense = stride == columns;  // Whether the rows can be taken as one.
    BlockOperand arguments[kMaxArity];
    for (size_t i = 0; i < step.arity; ++i) {
      const Place& place = step.arguments[i];
      if (place.kind == Place::Kind::kInput) {
        arguments[i] = inputs[place.index];
        arguments[i].data += place.element_size *
                             (row * arguments[i].row_stride + column * arguments[i].column_stride);
      } else if (place.kind == Place::Kind::kConstant) {
        arguments[i] = {reinterpret_cast<const std::byte*>(&constants_[place.index]), 0, 0};
      } else {
        arguments[i] = {temporaries + place.index * temporary_bytes_, columns, 1};
      }
      dense &= arguments[i].row_stride == arguments[i].column_stride * columns;
    }
    std::byte* result = last ? out + (row * stride + column) * step.result.element_size
                             : temporaries + step.result.index * temporary_bytes_;
    step.function(arguments, result, stride, dense ? 1 : rows, dense ? rows * columns : columns);
  }
}

}  // namespace ridgeline::cpu
