// Rescale, Lookup, Softmax and Norm of docs/fixed-point.md, bit for bit.
#include "devices/gpu/rows.h"
#include "ops/integer_functions.h"
#include "ops/rescale.h"

namespace ridgeline::gpu {

RIDGELINE_EMITTER(EmitRescale) {
  const Rescale& rescale = *op.As<Rescale>();
  context.RequireOrder(Rescale::kParameters, RowMajorOrder(2));
  const Operand parameters = Operand::Input(context, Rescale::kParameters);
  const Position position = ForEachResult(code, sink);
  Shape channels(parameters.layout.shape[0] > 1 ? -rescale.axis : 0, 1);
  if (!channels.empty()) channels[0] = parameters.layout.shape[0];
  const std::string row =
      code.Let("Index", code.Offset(position, Layout::RowMajor(DataType::kU8, channels)));
  const auto term = [&](int column) {
    return code.Load(parameters, fmt::format("4 * {} + {}", row, column));
  };
  const std::string x = code.Load(Operand::Input(context, Rescale::kX), position);
  const std::string other = inputs > Rescale::kOther
                                ? code.Load(Operand::Input(context, Rescale::kOther), position)
                                : "0";
  const bool is_exact = parameters.layout.type == DataType::kI64;
  const std::string scaled =
      code.Let(is_exact ? "i64" : "f32",
               fmt::format(fmt::runtime(is_exact ? "(i64)((u64){} * {} + (u64){} * {} + {}) >> {}"
                                                 : "rint((f32){} * {} + ((f32){} * {} + {}))"),
                           x, term(0), other, term(1), term(2), term(3)));
  sink.Emit(
      code, position,
      fmt::format("(i32)MIN(MAX({}, {}), {}) + {}", scaled,
                  code.Number(rescale.low - rescale.zero_point),
                  code.Number(rescale.high - rescale.zero_point), code.Number(rescale.zero_point)));
}

RIDGELINE_EMITTER(EmitLookup) {
  const Lookup& lookup = *op.As<Lookup>();
  const int64_t entries = context.RequireOrder(1, {0}).size();
  const std::string table = code.Buffer(Operand::Input(context, 1));
  const Position position = ForEachResult(code, sink);
  code.Line("const i32 x = {};", code.Load(Operand::Input(context, 0), position));
  code.Line("const i32 bits = {}, reach = {};", code.Number(lookup.fraction_bits),
            code.Number(entries / 2 << lookup.fraction_bits));
  code.Line("const i32 place = MIN(MAX(x + reach, 0), 2 * reach - 1);");
  code.Line("const i32 entry = {}[place >> bits];", table);
  code.Line("const i32 rise = ({}[(place >> bits) + 1] - entry) * (place & ((1 << bits) - 1));",
            table);
  code.Line("const i32 y = entry + ((rise + (1 << (bits - 1))) >> bits) + {};",
            lookup.adds_relu ? "MAX(x, 0)" : "0");
  sink.Emit(code, position, "MIN(y, 32767)");
}

RIDGELINE_EMITTER(EmitIntegerSoftmax) {
  using Softmax = IntegerSoftmax;
  const Softmax& softmax = *op.As<Softmax>();
  const Layout& shape = sink.output.layout;
  Rows rows(code, shape, {std::ssize(shape.shape) - 1});
  const auto score = [&] {
    std::string x = code.Load(Operand::Input(context, 0), rows.position());
    if (inputs == 1) return x;
    const std::string mask =
        code.Let("i32", code.Load(Operand::Input(context, 1), rows.position()));
    return fmt::format("({0} == {1} ? {2} : {3} + {0})", mask, Softmax::kMask, Softmax::kMasked, x);
  };
  const std::string peak =
      rows.Fold(Function::kMax, DataType::kI32, std::to_string(Softmax::kMasked), score);
  const auto weight = [&] {
    const std::string distance = code.Let("i32", peak + " - " + score());
    const std::string exponent =
        code.Let("i32", fmt::format("MIN({}, {}) * {} >> {}", distance, Softmax::kMaxDistance,
                                    code.Number(softmax.multiplier), code.Number(softmax.shift)));
    std::string power = "0";
    for (int degree = 3; degree >= 0; --degree) {
      power =
          code.Let("i32", fmt::format("{} - (({} & {}) * {} >> {})", Softmax::kCoefficients[degree],
                                      exponent, (1 << Softmax::kFractionBits) - 1, power,
                                      Softmax::kFractionBits));
    }
    return code.Let(
        "i64", fmt::format("{} >> MIN({} >> {}, 31)", power, exponent, Softmax::kFractionBits));
  };
  const std::string sum = rows.Sum(DataType::kI64, weight);
  code.Line("const i64 reciprocal = {} && {} == {} ? 0 : ((i64)1 << 48) / {};",
            softmax.zeroes_masked, peak, Softmax::kMasked, sum);
  rows.ForEach([&] {
    const std::string share =
        code.Let("i64", fmt::format("({} * reciprocal + ((i64)1 << 32)) >> 33", weight()));
    sink.Emit(code, rows.position(), fmt::format("MIN({}, 32767)", share));
  });
}

RIDGELINE_EMITTER(EmitIntegerNorm) {
  const IntegerNorm& norm = *op.As<IntegerNorm>();
  const Operand x = Operand::Input(context, 0);
  const Axes all = RowMajorOrder(x.layout.rank());
  Rows rows(code, x.layout, {all.end() - norm.axis_count, all.end()});
  const auto element = [&] {
    return fmt::format("(i64){} * {}", code.Load(x, rows.position()), IntegerNorm::kMeanUnit);
  };
  code.Line("const i64 count = {};", code.Number(rows.length()));
  code.Line("const i64 sum = {} + count / 2;",
            norm.centered ? rows.Sum(DataType::kI64, element) : "0");
  code.Line("const i64 mean = sum / count - (sum % count < 0);");
  const auto deviation = [&] { return code.Let("i64", element() + " - mean"); };
  const std::string squares =
      rows.Sum(DataType::kI64, [&] { return fmt::format("{0} * {0}", deviation()); });
  code.Line("const i64 variance = {} / count + ((i64){} << 25) + {};", squares,
            code.Number(norm.epsilon >> 25), code.Number(norm.epsilon % (1 << 25)));
  code.Line("const i64 square = MAX(variance, 4096);");
  code.Line("i64 root = sqrt((f32)square);");
  code.Line("while (root * root > square) --root;");
  code.Line("while ((root + 1) * (root + 1) <= square) ++root;");
  code.Line("const i64 reciprocal = ((i64)1 << 36) / root;");
  rows.ForEach([&] { sink.Emit(code, rows.position(), deviation() + " * reciprocal >> 22"); });
}

}  // namespace ridgeline::gpu
