#include "devices/gpu/windows.h"

#include <limits>

#include "base/type_dispatch.h"
#include "ops/pool.h"

namespace ridgeline::gpu {

TapLoops::TapLoops(KernelSource& code, const Window& window, const Shape& input,
                   const std::vector<std::string>& at) {
  for (size_t axis = 0; axis < window.rank(); ++axis) {
    const WindowAxis along = window.Resolve(axis, input[axis + 2]);
    taps.push_back(code.Loop(along.kernel));
    pixel.push_back(code.Let(
        "Index",
        fmt::format("{} * {} + {} * {} - {}", at[axis + 2], code.Number(along.stride), taps.back(),
                    code.Number(along.dilation), code.Number(along.pad_begin))));
    code.Line("if ({0} < 0 || {0} >= {1}) continue;", pixel.back(), code.Number(along.input));
  }
}

RIDGELINE_EMITTER(EmitPool) {
  const Pool& pool = *op.As<Pool>();
  const Operand x = Operand::Input(context, 0);
  const DataType type = x.layout.type;
  const bool takes_maxima = pool.kind == Pool::Kind::kMax;
  const Position position = ForEachResult(code, sink);
  const std::vector<std::string> at = code.Coordinates(position);
  const double lowest = Dispatch(NumberTypes(), type, []<class T>() {
    return static_cast<double>(std::numeric_limits<T>::lowest());
  });
  code.Line("{} total = {};", ValueType(type), Literal(takes_maxima ? lowest : 0, type));
  code.Line("bool is_first = true;");
  std::vector<std::string> source = TapLoops(code, pool.window, x.layout.shape, at).pixel;
  source.insert(source.begin(), {at[0], at[1]});
  const std::string value =
      code.Let(ValueType(type), code.Load(x, OffsetAt(code, source, x.layout.strides)));
  code.Line("total = is_first ? {} : ({});\nis_first = false;", value,
            Application(takes_maxima ? Function::kMax : Function::kAdd, type, "total", value));
  code.Close(pool.window.rank());
  if (takes_maxima || pool.kind == Pool::Kind::kSum) return sink.Emit(code, position, "total");
  std::string divisor = "1";
  for (size_t axis = 0; axis < pool.window.rank(); ++axis) {
    const WindowAxis along = pool.window.Resolve(axis, x.layout.shape[axis + 2]);
    std::vector<int32_t> counts;
    for (int64_t i = 0; i < along.output; ++i)
      counts.push_back(static_cast<int32_t>(pool.Divisor(along, i)));
    const Tensor table = Tensor::From({along.output}, counts).To(&code.target().gpu);
    divisor += " * " + code.Load(Operand::Owned(table), at[axis + 2]);
  }
  sink.Emit(code, position,
            Application(Function::kDivide, type, "total", code.Let(ValueType(type), divisor)));
}

BoundKernel BindPatchSums(const Target& target, const TransposedConv& op, const Operand& patches,
                          const Sink& sink) {
  KernelSource code(target);
  const Position position = ForEachResult(code, sink);
  const std::vector<std::string> at = code.Coordinates(position);
  std::vector<std::string> source = {at[0]};
  std::string tap = "0";
  code.Line("f32 sum = 0;");
  for (size_t axis = 0; axis < op.axes.size(); ++axis) {
    const std::string stride = code.Number(op.axes[axis].stride);
    const std::string kernel = code.Number(op.axes[axis].kernel);
    const std::string place =
        code.Let("Index", at[axis + 2] + " + " + code.Number(op.axes[axis].begin));
    code.Line("for (Index t{0} = {1} % {2}; t{0} < {3} && t{0} <= {1}; t{0} += {2}) {{", axis,
              place, stride, kernel);
    source.push_back(code.Let("Index", fmt::format("({} - t{}) / {}", place, axis, stride)));
    code.Line("if ({} >= {}) continue;", source.back(),
              code.Number(patches.layout.shape[axis + 1]));
    tap = fmt::format("({}) * {} + t{}", tap, kernel, axis);
  }
  source.push_back(fmt::format("({}) * {} + {}", tap, code.Number(position.shape[1]), at[1]));
  code.Line("sum += {};", code.Load(patches, OffsetAt(code, source, patches.layout.strides)));
  code.Close(op.axes.size());
  sink.Emit(code, position, "sum");
  return code.Finish();
}

}  // namespace ridgeline::gpu
