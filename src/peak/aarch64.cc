#if defined(__aarch64__)

#include <asm/hwcap.h>

#include <array>

#include "base/processor.h"
#include "peak/assembler.h"

namespace ridgeline::peak {
namespace {

struct Feature {
  std::string_view name;
  uint64_t vector_entry;  // For HasCapability.
  uint64_t flag;
};

constexpr Feature kNeon = {"NEON", AT_HWCAP, HWCAP_ASIMD};
constexpr Feature kDotProduct = {"DotProd", AT_HWCAP, HWCAP_ASIMDDP};
constexpr Feature kInt8Matrices = {"I8MM", AT_HWCAP2, HWCAP2_I8MM};

struct Row {
  std::string_view family;
  const Feature* feature;
  int ops;
  std::string_view mnemonic;
  Form form;
  uint32_t word;  // With every register and offset 0.
  bool has_second = true;
};

constexpr std::array kTable = std::to_array<Row>({
    {"fma", &kNeon, 8, "fmla.4s", Form::kAccumulates, 0x4e20cc00},
    {"mul", &kNeon, 4, "fmul.4s", Form::kOverwrites, 0x6e20dc00},
    {"add", &kNeon, 4, "fadd.4s", Form::kOverwrites, 0x4e20d400},
    {"max", &kNeon, 4, "fmax.4s", Form::kOverwrites, 0x4e20f400},
    {"div", &kNeon, 4, "fdiv.4s", Form::kOverwrites, 0x6e20fc00},
    {"fma64", &kNeon, 4, "fmla.2d", Form::kAccumulates, 0x4e60cc00},
    {"mla16", &kNeon, 8, "smlal.4s", Form::kAccumulates, 0x0e608000},
    {"mla8", &kNeon, 16, "smlal.8h", Form::kAccumulates, 0x0e208000},
    {"dot8", &kDotProduct, 32, "sdot.4s", Form::kAccumulates, 0x4e809400},
    {"matrix8", &kInt8Matrices, 64, "smmla.4s", Form::kAccumulates, 0x4e80a400},
    {"imul", &kNeon, 4, "mul.4s", Form::kOverwrites, 0x4ea09c00},
    {"iadd", &kNeon, 4, "add.4s", Form::kOverwrites, 0x4ea08400},
    {"logic", &kNeon, 0, "and.16b", Form::kOverwrites, 0x4e201c00},
    {"shuffle", &kNeon, 0, "zip1.4s", Form::kOverwrites, 0x4e803800},
    {"permute", &kNeon, 0, "tbl.16b", Form::kOverwrites, 0x4e000000},
    {"toint", &kNeon, 0, "fcvtns.4s", Form::kOverwrites, 0x4e21a800, false},
    {"tofloat", &kNeon, 0, "scvtf.4s", Form::kOverwrites, 0x4e21d800, false},
    {"fromhalf", &kNeon, 0, "fcvtl.4s", Form::kOverwrites, 0x0e217800, false},
    {"load", &kNeon, 0, "ldr", Form::kLoads, 0x3dc00000},
    {"store", &kNeon, 0, "str", Form::kStores, 0x3d800000},
});

// The integer registers. The first five are the arguments.
enum Register : uint32_t {
  kPasses,
  kIterations,
  kFromStart,
  kToStart,
  kInitial,
  kRemaining,
  kFrom,
  kTo,
  kChain = 9,
  kStack = 31
};

// The operand fields of nearly every instruction.
constexpr uint32_t Fields(uint32_t target, uint32_t first, uint32_t second = 0) {
  return target | first << 5 | second << 16;
}

constexpr uint32_t Immediate(uint32_t value) { return value << 10; }

uint32_t Encode(const Step& step) {
  const Row& row = kTable[step.instruction->row];
  const uint32_t offset = Immediate(step.offset / 16);
  if (row.form == Form::kLoads) return row.word | Fields(step.target, kFrom) | offset;
  if (row.form == Form::kStores) return row.word | Fields(step.first, kTo) | offset;
  return row.word | Fields(step.target, step.first, row.has_second ? step.second : 0);
}

std::vector<Instruction> ListSupported() {
  std::vector<Instruction> instructions;
  for (size_t index = 0; index < kTable.size(); ++index) {
    const Row& row = kTable[index];
    if (!HasCapability(row.feature->vector_entry, row.feature->flag)) continue;
    instructions.push_back({.family = row.family,
                            .bits = 128,
                            .mnemonic = std::string(row.mnemonic),
                            .feature = row.feature->name,
                            .baseline = row.feature == &kNeon,
                            .form = row.form,
                            .ops = row.ops,
                            .bytes = row.form == Form::kLoads || row.form == Form::kStores ? 16 : 0,
                            .registers = 32,
                            .row = index});
  }
  return instructions;
}

// subs counter, counter, 1; b.ne start
void CloseLoop(std::vector<uint32_t>& words, Register counter, size_t start) {
  words.push_back(0xf1000000 | Fields(counter, counter) | Immediate(1));
  words.push_back(0x54000001 | ((start - words.size()) & 0x7ffff) << 5);
}

// Applies stp or ldp to d8 to d15, which belong to the caller, and the top of the stack.
void TransferSavedRegisters(std::vector<uint32_t>& words, uint32_t word) {
  for (uint32_t slot = 0; slot < 8; slot += 2) {
    words.push_back(word | Fields(8 + slot, kStack) | (9 + slot) << 10 | slot << 15);
  }
}

}  // namespace

const std::vector<Instruction>& Instructions() {
  static const std::vector<Instruction> kInstructions = ListSupported();
  return kInstructions;
}

std::vector<uint8_t> Assemble(const LoopBody& body) {
  constexpr uint32_t kAddImmediate = 0x91000000;
  constexpr uint32_t kSubtractImmediate = 0xd1000000;
  constexpr uint32_t kAddRegister = 0x8b000000;
  constexpr uint32_t kStorePair = 0x6d000000;
  constexpr uint32_t kLoadPair = 0x6d400000;
  constexpr uint32_t kLoadVector = 0x3dc00000;
  constexpr uint32_t kReturn = 0xd65f03c0;
  std::vector<uint32_t> words = {kSubtractImmediate | Fields(kStack, kStack) | Immediate(64)};
  TransferSavedRegisters(words, kStorePair);
  for (int index = 0; index < 32; ++index) words.push_back(kLoadVector | Fields(index, kInitial));
  const size_t pass = words.size();
  words.push_back(kAddImmediate | Fields(kRemaining, kIterations));
  words.push_back(kAddImmediate | Fields(kFrom, kFromStart));
  words.push_back(kAddImmediate | Fields(kTo, kToStart));
  const size_t iteration = words.size();
  for (const Step& step : body.steps) words.push_back(Encode(step));
  words.insert(words.end(), body.dependent_adds,
               kAddRegister | Fields(kChain, kChain, kIterations));
  if (body.stride != 0) {
    words.push_back(kAddImmediate | Fields(kFrom, kFrom) | Immediate(body.stride));
    words.push_back(kAddImmediate | Fields(kTo, kTo) | Immediate(body.stride));
  }
  CloseLoop(words, kRemaining, iteration);
  CloseLoop(words, kPasses, pass);
  TransferSavedRegisters(words, kLoadPair);
  words.push_back(kAddImmediate | Fields(kStack, kStack) | Immediate(64));
  words.push_back(kReturn);
  const auto* bytes = reinterpret_cast<const uint8_t*>(words.data());
  return {bytes, bytes + words.size() * sizeof(uint32_t)};
}

}  // namespace ridgeline::peak

#endif
