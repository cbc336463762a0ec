#include "hls/tail.h"

#include <algorithm>
#include <cstring>

#include "base/check.h"
#include "hls/estimates.h"
#include "hls/head.h"
#include "ops/algebra.h"
#include "ops/block_function.h"
#include "ops/elementwise.h"
#include "ops/integer_functions.h"
#include "ops/rescale.h"

namespace ridgeline::hls {
namespace {

using enum Function;

// {0} to {2} are the arguments, and {3} the result's type.
struct Formula {
  Function function;
  std::string_view pattern;
  int64_t float_dsps = 0;
};

const Formula& FormulaOf(const Instruction& instruction) {
  constexpr int64_t kLong = kFloatFunctionDsps;
  static constexpr Formula kFormulas[] = {
      {kInput, ""},
      {kConstant, ""},
      {kCast, "Cast<{3}>({0})"},
      {kNegate, "-{0}"},
      {kAbs, "{0} < 0 ? -{0} : {0}"},
      {kSign, "{0} < 0 ? -1 : {0} > 0 ? 1 : {0}"},
      {kFloor, "std::floor({0})"},
      {kCeil, "std::ceil({0})"},
      {kRound, "std::rint({0})"},
      {kSqrt, "std::sqrt({0})"},
      {kExp, "std::exp({0})", kLong},
      {kExpm1, "std::expm1({0})", kLong},
      {kLog, "std::log({0})", kLong},
      {kLog1p, "std::log1p({0})", kLong},
      {kErf, "std::erf({0})", kLong},
      {kSin, "std::sin({0})", kLong},
      {kCos, "std::cos({0})", kLong},
      {kTanh, "std::tanh({0})", kLong},
      {kSigmoid, "Sigmoid({0})", kLong},
      {kSilu, "{0} * Sigmoid({0})", kLong},
      {kGelu, "Gelu({0})", 2 * kLong},
      {kGeluTanh, "GeluTanh({0})", 2 * kLong},
      {kIsNan, "{0} != {0}"},
      {kNot, "{0} ^ Cast<{3}>(-1)"},
      {kAdd, "{0} + {1}", kFloatAddDsps},
      {kSubtract, "{0} - {1}", kFloatAddDsps},
      {kMultiply, "{0} * {1}", kFloatMultiplyDsps},
      {kDivide, "Divide({0}, {1})"},
      {kMin, "Min({0}, {1})"},
      {kMax, "Max({0}, {1})"},
      {kAnd, "{0} & {1}"},
      {kOr, "{0} | {1}"},
      {kXor, "{0} ^ {1}"},
      {kEqual, "{0} == {1}"},
      {kLess, "{0} < {1}"},
      {kLessEqual, "{0} <= {1}"},
      {kSelect, "{0} ? {1} : {2}"},
  };
  const Formula* found = std::ranges::find(kFormulas, instruction.function, &Formula::function);
  if (found == std::end(kFormulas)) {
    ThrowUnsupported("no kernel computes {}", NameOf(instruction.function));
  }
  return *found;
}

// With each pixel's channels padded to whole groups.
Tensor Padded(const Tensor& constant, int64_t lanes) {
  const int64_t channels = constant.shape()[1];
  Tensor padded(constant.type(), {constant.shape()[0], RoundUp(channels, lanes)});
  std::memset(padded.raw_data(), 0, padded.layout().bytes());
  const size_t size = SizeOf(constant.type());
  for (int64_t pixel = 0; pixel < constant.shape()[0]; ++pixel) {
    std::memcpy(padded.raw_data() + pixel * padded.shape()[1] * size,
                constant.raw_data() + pixel * channels * size, channels * size);
  }
  return padded;
}

class TailWriter {
 public:
  TailWriter(Source& source, const Design& design, const Kernel& kernel)
      : source_(source), design_(design), kernel_(kernel), lanes_(kernel.lanes.out) {}

  void Write(DataType head_type) {
    const size_t first_port = kernel_.head->input_count();
    for (size_t port = first_port; port < kernel_.inputs.size(); ++port) {
      const Spread spread = kernel_.inputs[port].spread;
      source_.Line("{0}Reader<In{1}, {2}> x{1}(in{1});",
                   spread == Spread::kBoth    ? ""
                   : spread == Spread::kPixel ? "Pixel"
                                              : "Channel",
                   port, lanes_);
    }
    source_.Line("const auto finish = [&](int pixel, int group, const {} (&head)[{}]) {{",
                 TypeName(head_type), lanes_);
    for (size_t port = first_port; port < kernel_.inputs.size(); ++port) {
      source_.Line("{} operand{}[{}];", TypeName(design_.streams[kernel_.inputs[port].stream].type),
                   port, lanes_);
      source_.Line("x{0}.Read(group, operand{0});", port);
    }
    for (const Step& step : kernel_.tail) WriteStep(step);
    source_.Line("y.Write(group, {});", previous_);
    source_.Line("}};");
  }

 private:
  // For lane `i`.
  std::string Read(const Operand& operand) {
    if (operand.kind == Operand::Kind::kPrevious) return previous_ + "[i]";
    if (operand.kind == Operand::Kind::kPort) return fmt::format("operand{}[i]", operand.port);
    const Tensor& values = operand.constant;
    if (values.size() == 1) return Literal(values);
    if (values.shape()[1] == 1) return source_.Table("ByPixel", values) + "[pixel]";
    const std::string table = source_.Table("ByChannel", Padded(values, lanes_), lanes_);
    if (values.shape()[0] == 1) return table + "[group][i]";
    return fmt::format("{}[pixel * {} + group][i]", table, CeilDivide(values.shape()[1], lanes_));
  }

  std::string Rescaled(const Rescale& op, const Step& step) {
    const std::vector<Operand>& operands = step.operands;
    const bool is_float = operands[1].constant.type() == DataType::kF32;
    const bool adds = operands.size() > 5;
    std::vector<std::string> arguments = {Read(operands[0]), Read(operands[1]),
                                          adds ? Read(operands[5]) : "0",
                                          adds ? Read(operands[2]) : "0", Read(operands[3])};
    if (!is_float) arguments.push_back(Read(operands[4]));
    return fmt::format("Rescale{}({}, {}, {}){}", is_float ? "InFloat" : "",
                       fmt::join(arguments, ", "), op.low - op.zero_point, op.high - op.zero_point,
                       op.zero_point != 0 ? fmt::format(" + {}", op.zero_point) : "");
  }

  void WriteStep(const Step& step) {
    const std::string result = fmt::format("step{}", &step - kernel_.tail.data());
    const bool multiplies = step.op->As<Algebra>() != nullptr;
    source_.Line("{0} {1}[{2}]{3};", TypeName(step.type), result, lanes_,
                 multiplies ? fmt::format(", a[{0}], b[{0}]", lanes_) : "");
    source_.Line("for (int i = 0; i < {}; ++i) {{", lanes_);
    source_.Line("#pragma HLS UNROLL");
    if (multiplies) {
      source_.Line("a[i] = {};", Read(step.operands[0]));
      source_.Line("b[i] = {};", Read(step.operands[1]));
    } else if (const auto* rescale = step.op->As<Rescale>()) {
      source_.Line("{}[i] = {};", result, Rescaled(*rescale, step));
    } else if (const auto* lookup = step.op->As<Lookup>()) {
      const std::string table = source_.Table("Activation", step.operands[1].constant);
      source_.AllowManyReads(table);
      source_.Line("{}[i] = Lookup<{}, {}>({}, {});", result, lookup->fraction_bits,
                   lookup->adds_relu, table, Read(step.operands[0]));
    } else {
      const auto input = [&](size_t i) { return Read(step.operands[i]); };
      source_.Line("{}[i] = {};", result,
                   WriteExpression(source_, step.op->As<Elementwise>()->expression, input));
    }
    source_.Line("}}");
    if (multiplies) source_.Line("ridgeline::HypercomplexProduct<{}>(a, b, {});", lanes_, result);
    previous_ = result;
  }

  Source& source_;
  const Design& design_;
  const Kernel& kernel_;
  int64_t lanes_;
  std::string previous_ = "head";
};

// Of one lane.
int64_t DspsOf(const Step& step) {
  if (const auto* algebra = step.op->As<Algebra>()) {
    return algebra->dimension *
           (step.type == DataType::kF32 ? kFloatMultiplyDsps + kFloatAddDsps : 1);
  }
  if (step.op->As<Lookup>() != nullptr) return 1;
  if (step.op->As<Rescale>() != nullptr) {
    const int64_t products = step.operands.size() > 5 ? 2 : 1;
    const bool is_float = step.operands[1].constant.type() == DataType::kF32;
    return is_float ? products * (kFloatMultiplyDsps + kFloatAddDsps) : products + 1;
  }
  int64_t dsps = 0;
  for (const Instruction& each : step.op->As<Elementwise>()->expression.instructions()) {
    dsps += each.type == DataType::kF32 ? FormulaOf(each).float_dsps : each.function == kMultiply;
  }
  return dsps;
}

}  // namespace

void RequireKnown(const Expression& expression) {
  for (const Instruction& instruction : expression.instructions()) {
    FormulaOf(instruction);
    TypeName(instruction.type);
  }
}

std::string WriteExpression(Source& source, const Expression& expression,
                            FunctionRef<std::string(size_t)> input) {
  std::vector<std::string> names;
  for (const Instruction& instruction : expression.instructions()) {
    const auto argument = [&](size_t i) {
      return i < ArityOf(instruction.function) ? names[instruction.arguments[i]] : "";
    };
    const std::string_view type = TypeName(instruction.type);
    const std::string value =
        instruction.function == kInput ? input(instruction.arguments[0])
        : instruction.function == kConstant
            ? Literal(Converted(Tensor::From<double>({}, {instruction.constant}), instruction.type))
            : fmt::format(fmt::runtime(FormulaOf(instruction).pattern), argument(0), argument(1),
                          argument(2), type);
    names.push_back(fmt::format("v{}", names.size()));
    source.Line("const {} {} = {};", type, names.back(), value);
  }
  return names.back();
}

void WriteTail(Source& source, const Design& design, const Kernel& kernel, DataType head_type) {
  TailWriter(source, design, kernel).Write(head_type);
}

HlsResources TailResources(const Design& design, const Kernel& kernel, int64_t lanes) {
  HlsResources resources;
  for (const Step& step : kernel.tail) {
    resources.dsps += lanes * DspsOf(step);
    for (const auto& [kind, port, values] : step.operands) {
      if (kind != Operand::Kind::kConstant) continue;
      const int64_t width = values.rank() == 2 && values.shape()[1] > 1 ? lanes : 1;
      const int64_t copies = step.op->As<Lookup>() != nullptr ? lanes : 1;
      resources.block_rams +=
          copies * BlockRams(CeilDivide(values.size(), width), width, StoredType(values));
    }
  }
  for (const Port& port : kernel.inputs) {
    const Stream& stream = design.streams[port.stream];
    if (port.spread != Spread::kChannel) continue;
    resources.block_rams += BlockRams(CeilDivide(stream.channels, lanes), lanes, stream.type);
  }
  return resources;
}

}  // namespace ridgeline::hls
