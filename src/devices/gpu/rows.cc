#include "devices/gpu/rows.h"

#include <algorithm>
#include <cmath>

#include "base/type_dispatch.h"
#include "ops/cumulative.h"
#include "ops/indexing.h"
#include "ops/norm.h"
#include "ops/parameters.h"
#include "ops/reduce.h"
#include "ops/softmax.h"

namespace ridgeline::gpu {
namespace {

using enum Function;

// The least or the greatest value of a type.
std::string Extreme(DataType type, bool greatest) {
  if (IsFloat(type)) return Literal(greatest ? HUGE_VAL : -HUGE_VAL, type);
  const bool is_signed = StoredType(type).starts_with('i');
  const uint64_t top =
      type == DataType::kBool ? 1 : UINT64_MAX >> (64 - 8 * SizeOf(type) + (is_signed ? 1 : 0));
  return fmt::format("({}){:#x}ul", StoredType(type), greatest ? top : is_signed ? ~top : 0);
}

}  // namespace

Rows::Rows(KernelSource& code, const Layout& layout, const Axes& axes)
    : code_(code), position_{layout.shape, {{"i"}, {"k"}}} {
  for (const int64_t axis : MemoryOrder(layout)) {
    position_.parts[std::ranges::count(axes, axis) > 0 ? 1 : 0].axes.push_back(axis);
  }
  const int64_t rows = ElementCount(Permute(layout.shape, position_.parts[0].axes));
  length_ = ElementCount(Permute(layout.shape, axes));
  const bool is_innermost = !axes.empty() && layout.strides[position_.parts[1].axes.back()] == 1;
  // Neighbouring threads should read neighbouring elements, if there are enough to fill the device.
  if (code.target().is_cpu() || length_ < 32 || (!is_innermost && rows >= 8192)) {
    if (code.target().is_cpu() && is_innermost && length_ >= 64) lanes_ = 16;
    code.ForEachElement(rows, length_);
    return;
  }
  threads_ = length_ < 1024 ? 32 : 256;
  code.SetGrid({rows, threads_});
  code.Number(rows);
  code.Line("const Index i = GROUP;");
}

std::string Rows::Fold(Function function, DataType type, const std::string& identity,
                       const Element& element) {
  std::string total = fmt::format("total{}", folds_++);
  const auto add_to = [&](const std::string& target, const std::string& value) {
    code_.Line("{} = {};", target,
               Application(function, type, target, code_.Let(ValueType(type), value)));
  };
  const auto combine = [&](const std::string& value) { add_to(total, value); };
  code_.Line("{} {} = {};", ValueType(type), total, identity);
  if (lanes_ > 1) {
    code_.Line("{0} {1}s[{2}];\nfor (int j = 0; j < {2}; ++j) {1}s[j] = {1};", ValueType(type),
               total, lanes_);
    const std::string run = code_.Loop(length_ / lanes_);
    code_.Line("#pragma nounroll\nfor (int j = 0; j < {0}; ++j) {{\nconst Index k = {1} * {0} + j;",
               lanes_, run);
    add_to(total + "s[j]", element());
    code_.Close(2);
    code_.Line("for (int j = 0; j < {}; ++j) {{", lanes_);
    combine(total + "s[j]");
    code_.Close();
  }
  ForEach([&] { combine(element()); }, lanes_ > 1 ? length_ / lanes_ * lanes_ : 0);
  if (threads_ == 1) return total;
  code_.Line("LOCAL {} {}s[{}];", ValueType(type), total, threads_);
  code_.Line("for (int gap = {}; gap > 0; gap /= 2) {{", threads_ / 2);
  code_.Line("{0}s[THREAD] = {0};\nBARRIER;", total);
  combine(total + "s[THREAD ^ gap]");
  code_.Line("BARRIER;");
  code_.Close();
  return total;
}

// One thread's long sum of float32 would lose too many bits.
std::string Rows::Sum(DataType type, const Element& element) {
  const bool widens = type == DataType::kF32 && threads_ == 1 && length_ > 1024 * lanes_ &&
                      code_.target().gpu.traits().has_doubles;
  return code_.Let(ValueType(type), Fold(kAdd, widens ? DataType::kF64 : type, "0", element));
}

void Rows::ForEach(const std::function<void()>& body, int64_t first) {
  code_.Line("for (Index k = {}; k < {}; k += {}) {{",
             threads_ > 1 ? "THREAD" : code_.Number(first), code_.Number(length_), threads_);
  body();
  code_.Close();
}

void Rows::Once(const std::function<void()>& body) {
  code_.Line("if ({}) {{", threads_ > 1 ? "THREAD == 0" : "true");
  body();
  code_.Close();
}

RIDGELINE_EMITTER(EmitReduce) {
  using Kind = Reduce::Kind;
  const Operand x = Operand::Input(context, 0);
  const DataType type = x.layout.type;
  const Kind kind = op.As<Reduce>()->kind;
  Rows rows(code, x.layout,
            NormalizeAxes(context.Parameters(1).ToVector<int64_t>(), x.layout.rank()));
  const auto element = [&] { return code.Load(x, rows.position()); };
  std::string result = kind == Kind::kProduct ? rows.Fold(kMultiply, type, "1", element)
                       : kind == Kind::kMax   ? rows.Fold(kMax, type, Extreme(type, false), element)
                       : kind == Kind::kMin   ? rows.Fold(kMin, type, Extreme(type, true), element)
                                              : rows.Sum(type, element);
  if (kind == Kind::kMean) result += " / " + code.Number(rows.length());
  rows.Once([&] { sink.Emit(code, rows.RowPosition(), result); });
}

// The axis is data, so there is a thread for each element, and those that start a row run it.
RIDGELINE_EMITTER(EmitCumulative) {
  const Cumulative& cumulative = *op.As<Cumulative>();
  const Operand x = Operand::Input(context, 0);
  const std::string_view type = ValueType(x.layout.type);
  const Position position = ForEachResult(code, sink);
  const std::vector<std::string> at = code.Coordinates(position);
  const std::string axis =
      CheckedIndex(code, context, code.Load(Operand::Input(context, 1), "0"), std::ssize(at));
  const auto along = [&](const auto& entry) {
    std::string choice;
    for (size_t i = 0; i < at.size(); ++i)
      choice += fmt::format("{} == {} ? {} : ", axis, i, entry(i));
    return code.Let("Index", choice + "0");
  };
  code.Line("if ({} != 0) return;", along([&](size_t i) { return at[i]; }));
  const std::string length = along([&](size_t i) { return code.Number(x.layout.shape[i]); });
  const auto offset = [&](const Layout& layout) {
    return fmt::format("{} + k * {}", code.Let("Index", code.Offset(position, layout)),
                       along([&](size_t i) { return code.Number(layout.strides[i]); }));
  };
  const std::string from = offset(x.layout);
  const std::string to = offset(sink.output.layout);
  code.Line("{} total = {};", type, cumulative.function == kMultiply ? 1 : 0);
  code.Line("for (Index step = 0; step < {}; ++step) {{", length);
  code.Line("const Index k = {};", cumulative.reverse ? length + " - 1 - step" : "step");
  const std::string next = code.Let(type, Application(cumulative.function, x.layout.type, "total",
                                                      code.Let(type, code.Load(x, from))));
  code.Store(sink.output, to, cumulative.exclusive ? "total" : next);
  code.Line("total = {};", next);
  code.Close();
}

RIDGELINE_EMITTER(EmitSoftmax) {
  const Operand x = Operand::Input(context, 0);
  const auto* logarithm = op.As<LogSoftmax>();
  const int64_t axis = logarithm != nullptr ? logarithm->axis : op.As<Softmax>()->axis;
  Rows rows(code, x.layout, {NormalizeAxis(axis, x.layout.rank())});
  const auto element = [&] { return code.Load(x, rows.position()); };
  const std::string peak = rows.Fold(kMax, DataType::kF32, Extreme(DataType::kF32, false), element);
  const auto distance = [&] { return fmt::format("({} - {})", element(), peak); };
  const auto sum_of = [&](const char* term) {
    return rows.Sum(DataType::kF32, [&] { return fmt::format(fmt::runtime(term), distance()); });
  };
  if (logarithm == nullptr) {
    const std::string sum = sum_of("exp_f32{}");
    return rows.ForEach(
        [&] { sink.Emit(code, rows.position(), fmt::format("exp_f32{} / {}", distance(), sum)); });
  }
  // The peak's own 1 would round the small terms away.
  const std::string peaks = sum_of("{} == 0");
  const std::string rest = sum_of("{0} == 0 ? 0 : exp_f32{0}");
  const std::string offset = code.Let("f32", fmt::format("log1p({} - 1 + {})", peaks, rest));
  rows.ForEach([&] { sink.Emit(code, rows.position(), distance() + " - " + offset); });
}

RIDGELINE_EMITTER(EmitNorm) {
  const Norm& norm = *op.As<Norm>();
  const Operand x = Operand::Input(context, 0);
  Rows rows(code, x.layout, NormalizeAxes(norm.axes(), x.layout.rank()));
  const auto mean_of = [&](const Rows::Element& element) {
    return code.Let("f32", rows.Sum(DataType::kF32, element) + " / " + code.Number(rows.length()));
  };
  const auto element = [&] { return code.Load(x, rows.position()); };
  const std::string mean = norm.centered ? mean_of(element) : "0";
  const auto deviation = [&] { return code.Let("f32", element() + " - " + mean); };
  const std::string variance = mean_of([&] { return fmt::format("{0} * {0}", deviation()); });
  const std::string scale = code.Let(
      "f32", fmt::format("1 / sqrt({} + {})", variance, Literal(norm.epsilon, DataType::kF32)));
  rows.ForEach([&] { sink.Emit(code, rows.position(), deviation() + " * " + scale); });
}

}  // namespace ridgeline::gpu
