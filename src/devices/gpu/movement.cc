// Elementwise work, and the ops that only move or mix elements.
#include "devices/gpu/kernels.h"
#include "ops/concat.h"
#include "ops/elementwise.h"
#include "ops/gather.h"
#include "ops/gather_at.h"
#include "ops/indexing.h"
#include "ops/pad.h"
#include "ops/parameters.h"
#include "ops/resize.h"

namespace ridgeline::gpu {
namespace {

// The same bits as unsigned integers, so that all types of one size share a program.
Operand AsBits(Operand operand) {
  const size_t size = SizeOf(operand.layout.type);
  operand.layout.type = size == 1   ? DataType::kU8
                        : size == 2 ? DataType::kU16
                        : size == 4 ? DataType::kU32
                                    : DataType::kU64;
  return operand;
}

Operand AsParts(Operand complex) {
  complex.layout = complex.layout.Parts();
  complex.offset *= 2;
  return complex;
}

void CopyElement(KernelSource& code, const Operand& x, const std::vector<std::string>& source,
                 const Sink& sink, const Position& position) {
  Sink{AsBits(sink.output)}.Emit(code, position,
                                 code.Load(AsBits(x), OffsetAt(code, source, x.layout.strides)));
}

template <class T>
Operand Uploaded(const KernelSource& code, const std::vector<T>& values) {
  return Operand::Owned(Tensor::From({std::ssize(values)}, values).To(&code.target().gpu));
}

}  // namespace

std::string CheckedIndex(KernelSource& code, BindContext& context, const std::string& index,
                         int64_t size) {
  const std::string given = code.Let("i64", index);
  const std::string limit = code.Number(size);
  const uint32_t fault =
      context.AddFault(fmt::format("an index is out of range for an axis of size {}", size));
  code.Line("if ({0} < -{1} || {0} >= {1}) {{ {2}[0] = {3}; return; }}", given, limit,
            code.Buffer({{DataType::kU32}, Operand::Kind::kStatus}), code.Number(fault));
  return code.Let("Index", fmt::format("{0} < 0 ? {0} + {1} : {0}", given, limit));
}

std::string OffsetAt(KernelSource& code, const std::vector<std::string>& coordinates,
                     const Strides& strides) {
  std::string sum = "0";
  for (size_t axis = 0; axis < coordinates.size(); ++axis) {
    sum += fmt::format(" + ({})", coordinates[axis]);
    if (axis != 1 || strides[axis] != 1) sum += " * " + code.Number(strides[axis]);
  }
  return sum;
}

BoundKernel BindCopy(const Target& target, const Operand& from, const Operand& to) {
  if (IsComplex(to.layout.type)) return BindCopy(target, AsParts(from), AsParts(to));
  KernelSource code(target);
  const Sink sink{AsBits(to)};
  const Position position = ForEachResult(code, sink);
  sink.Emit(code, position, code.Load(AsBits(from), position));
  return code.Finish();
}

BoundKernel BindZeros(const Target& target, const Sink& sink) {
  KernelSource code(target);
  sink.Emit(code, ForEachResult(code, sink), "0");
  return code.Finish();
}

// A thread takes one element of every slice in turn, so the order of the sums is the reference's.
BoundKernel BindScatterAdd(const Target& target, BindContext& context, const Operand& output) {
  BoundKernel copy = BindCopy(target, Operand::Input(context, 0), output);
  for (const size_t input : {1, 2}) {
    context.RequireOrder(input, RowMajorOrder(context.Input(input).rank()));
  }
  const Operand indices = Operand::Input(context, 1);
  const Operand updates = Operand::Input(context, 2);
  if (updates.layout.size() == 0) return copy;
  const int64_t tuple = indices.layout.shape.back();
  const int64_t length = ElementCount(std::span(output.layout.shape).subspan(tuple));
  const int64_t slices = updates.layout.size() / length;
  KernelSource code(target);
  code.ForEachElement(length, slices);
  const std::string slice = code.Loop(slices);
  std::string place = "i";
  for (int64_t axis = 0; axis < tuple; ++axis) {
    const std::string index = code.Load(indices, fmt::format("{} * {} + {}", slice, tuple, axis));
    place +=
        fmt::format(" + {} * {}", CheckedIndex(code, context, index, output.layout.shape[axis]),
                    code.Number(output.layout.strides[axis]));
  }
  const std::string update =
      code.Load(updates, fmt::format("{} * {} + i", slice, code.Number(length)));
  code.Store(output, place, fmt::format("{} + {}", code.Load(output, place), update));
  code.Close();
  return InSequence({std::move(copy), code.Finish()});
}

BoundKernel BindConcat(const Target& target, BindContext& context, const Op& op, size_t inputs,
                       const Operand& output) {
  const int64_t axis = NormalizeAxis(op.As<Concat>()->axis, output.layout.rank());
  std::vector<BoundKernel> copies;
  Operand part = output;
  for (size_t i = 0; i < inputs; ++i) {
    part.layout.shape = context.Input(i).shape;
    copies.push_back(BindCopy(target, Operand::Input(context, i), part));
    part.offset += part.layout.shape[axis] * part.layout.strides[axis];
  }
  return InSequence(std::move(copies));
}

RIDGELINE_EMITTER(EmitElementwise) {
  const Position position = ForEachResult(code, sink);
  const auto input = [&](size_t i) { return code.Load(Operand::Input(context, i), position); };
  sink.Emit(code, position, EmitExpression(code, op.As<Elementwise>()->expression, input));
}

RIDGELINE_EMITTER(EmitGather) {
  const Operand x = Operand::Input(context, 0);
  const Operand indices = Operand::Input(context, 1);
  const int64_t axis = NormalizeAxis(op.As<Gather>()->axis, x.layout.rank());
  const Position position = ForEachResult(code, sink);
  std::vector<std::string> source = code.Coordinates(position);
  const auto first = source.begin() + axis;
  const auto end = first + std::ssize(indices.layout.shape);
  const std::string index =
      code.Load(indices, OffsetAt(code, {first, end}, indices.layout.strides));
  source.insert(source.erase(first, end), CheckedIndex(code, context, index, x.layout.shape[axis]));
  CopyElement(code, x, source, sink, position);
}

RIDGELINE_EMITTER(EmitGatherAt) {
  const Operand x = Operand::Input(context, 0);
  const Operand indices = Operand::Input(context, 1);
  const Addressing& addressing = op.As<GatherAt>()->addressing;
  const int64_t axis = NormalizeAxis(addressing.axis, x.layout.rank());
  const Position position = ForEachResult(code, sink);
  const std::vector<std::string> at = code.Coordinates(position);
  const auto index = [&](const std::vector<std::string>& where, int64_t of_axis) {
    return CheckedIndex(code, context,
                        code.Load(indices, OffsetAt(code, where, indices.layout.strides)),
                        x.layout.shape[of_axis]);
  };
  std::vector<std::string> source = at;
  if (addressing.kind == Addressing::Kind::kElements) {
    source[axis] = index(at, axis);
  } else {
    const auto slice = at.begin() + std::ssize(indices.layout.shape) - 1;
    source.resize(axis);
    for (int64_t k = 0; k < indices.layout.shape.back(); ++k) {
      std::vector<std::string> where(at.begin(), slice);
      where.push_back(std::to_string(k));
      source.push_back(index(where, axis + k));
    }
    source.insert(source.end(), slice, at.end());
  }
  CopyElement(code, x, source, sink, position);
}

RIDGELINE_EMITTER(EmitPad) {
  const Operand x = Operand::Input(context, Pad::kX);
  const Pad::Mode mode = op.As<Pad>()->mode;
  const Fact facts[] = {Fact::Of(x.layout),
                        Fact::Of(context.Parameters(Pad::kPads)),
                        {},
                        inputs > Pad::kAxes ? Fact::Of(context.Parameters(Pad::kAxes)) : Fact()};
  const Fact* pointers[] = {&facts[0], &facts[1], &facts[2], &facts[3]};
  const Pad::Amounts amounts = Pad::Resolve(std::span(pointers).first(inputs)).value();
  const Position position = ForEachResult(code, sink);
  std::vector<std::string> source = code.Coordinates(position);
  std::string outside = "false";
  for (size_t axis = 0; axis < source.size(); ++axis) {
    const int64_t begin = amounts.begin[axis].value();
    const int64_t end = amounts.end[axis].value();
    if (begin == 0 && end == 0) continue;
    const int64_t cropped = std::max<int64_t>(-begin, 0);
    const std::string size =
        code.Number(x.layout.shape[axis] - cropped + std::min<int64_t>(end, 0));
    std::string at =
        code.Let("Index", fmt::format("{} - {}", source[axis], code.Number(begin + cropped)));
    if (mode == Pad::Mode::kConstant) outside += fmt::format(" || {0} < 0 || {0} >= {1}", at, size);
    if (mode == Pad::Mode::kEdge) at = fmt::format("MIN(MAX({}, 0), {} - 1)", at, size);
    if (mode == Pad::Mode::kWrap) at = fmt::format("({0} % {1} + {1}) % {1}", at, size);
    if (mode == Pad::Mode::kReflect) {
      const std::string period = code.Let("Index", fmt::format("MAX(2 * {} - 2, 1)", size));
      at = code.Let("Index", fmt::format("({0} % {1} + {1}) % {1}", at, period));
      at = fmt::format("MIN({0}, {1} - {0})", at, period);
    }
    source[axis] = fmt::format("{} + {}", at, code.Number(cropped));
  }
  code.Line("if ({}) {{", outside);
  CopyElement(code, Operand::Input(context, Pad::kFill), {}, sink, position);
  code.Line("}} else {{");
  CopyElement(code, x, source, sink, position);
  code.Close();
}

RIDGELINE_EMITTER(EmitResize) {
  const Operand x = Operand::Input(context, Resize::kX);
  const Resize& resize = *op.As<Resize>();
  const bool mixes = resize.mode != Resize::Mode::kNearest;
  const std::vector<ResizeTable> tables = resize.Tables(
      x.layout.shape, context.Parameters(Resize::kTarget), context.Parameters(Resize::kRegion));
  const Position position = ForEachResult(code, sink);
  std::vector<std::string> source = code.Coordinates(position);
  std::string weight = "1.0f";
  size_t loops = 0;
  if (mixes) code.Line("f32 sum = 0;");
  for (size_t axis = 0; axis < tables.size(); ++axis) {
    const ResizeTable& table = tables[axis];
    if (table.identity) continue;
    std::string entry = source[axis];
    if (mixes) {
      entry = code.Let("Index", fmt::format("{} * {} + {}", entry, code.Number(table.taps),
                                            code.Loop(table.taps)));
      const std::vector<float> weights(table.weights.begin(), table.weights.end());
      weight = code.Let("f32",
                        fmt::format("{} * {}", weight, code.Load(Uploaded(code, weights), entry)));
      ++loops;
    }
    source[axis] = code.Let("Index", code.Load(Uploaded(code, table.indices), entry));
  }
  if (!mixes) return CopyElement(code, x, source, sink, position);
  code.Line("if ({0} != 0) sum += {0} * {1};", weight,
            code.Load(x, OffsetAt(code, source, x.layout.strides)));
  code.Close(loops);
  sink.Emit(code, position, "sum");
}

}  // namespace ridgeline::gpu
