// A FourierPlan as a series of kernels, in the signal's own precision. Each has a thread for every
// number that it writes.
#include "devices/gpu/kernels.h"
#include "ops/block_function.h"
#include "ops/fourier_plan.h"

namespace ridgeline::gpu {
namespace {

class FourierSteps {
 public:
  FourierSteps(const Target& target, BindContext& context, const FourierPlan& plan)
      : target_(target),
        plan_(plan),
        size_(plan.fft.size()),
        real_(ValueType(plan.type)),
        work_(Operand::Scratch(context, Layout::RowMajor(plan.type, {plan.count, size_, 2}))),
        spare_(Operand::Scratch(context, work_.layout)),
        roots_(Uploaded(plan.fft.roots)) {}

  BoundKernel Bind(const Operand& x, const Operand& out) {
    if (!plan_.fft.chirp.empty()) chirp_ = Uploaded(plan_.fft.chirp);
    AddLoad(x);
    AddPasses();
    if (chirp_) {
      AddFilter();
      AddPasses();
    }
    AddStore(out);
    return InSequence(std::move(kernels_));
  }

 private:
  Operand Uploaded(const std::vector<Fft::Complex>& table) const {
    const Tensor parts(Layout::RowMajor(DataType::kF64, {std::ssize(table), 2}),
                       const_cast<Fft::Complex*>(table.data()));
    return Operand::Owned(Converted(parts, plan_.type).To(&target_.gpu));
  }

  // Declares `signal`, `k` within it, and the number (re, im).
  KernelSource Start(int64_t length) const {
    KernelSource code(target_);
    code.ForEachElement(plan_.count * length);
    code.Line("const Index signal = i / {0}, k = i % {0};", code.Number(length));
    code.Line("{} re = 0, im = 0;", real_);
    return code;
  }

  static void Read(KernelSource& code, const Operand& numbers, const std::string& index) {
    code.Line("re = {0}[2 * ({1})]; im = {0}[2 * ({1}) + 1];", code.Buffer(numbers), index);
  }

  void Multiply(KernelSource& code, const Operand& table, const std::string& index) const {
    code.Line("{{ const {0} c = {1}[2 * ({2})], s = {1}[2 * ({2}) + 1], turned = re * c - im * s;",
              real_, code.Buffer(table), index);
    code.Line("im = re * s + im * c; re = turned; }}");
  }

  void Finish(KernelSource& code) {
    code.Line("{0}[2 * i] = re; {0}[2 * i + 1] = im;", code.Buffer(spare_));
    kernels_.push_back(code.Finish());
    std::swap(work_, spare_);
  }

  static std::string Place(KernelSource& code, const FourierPlan::Signals& signals, const char* k) {
    return code.Let(
        "Index",
        fmt::format("signal * {0} / {1} * {2} * {1} + signal * {0} % {1} + {3} * {1}",
                    signals.parts, code.Number(signals.step), code.Number(signals.length), k));
  }

  void AddLoad(const Operand& x) {
    KernelSource code = Start(size_);
    const std::string length = code.Number(plan_.length);
    code.Line("const Index j = {0} && 2 * k > {1} ? {1} - k : k;", plan_.mirrors ? 1 : 0, length);
    code.Line("if (k < {} && j < {}) {{", length, code.Number(plan_.given));
    const std::string place = Place(code, plan_.from, "j");
    code.Line("re = {};", code.Load(x, place));
    if (plan_.from.parts == 2)
      code.Line("im = (j == k ? {0} : -({0})) * {1};", plan_.sign, code.Load(x, place + " + 1"));
    if (chirp_) Multiply(code, *chirp_, "k");
    code.Close();
    Finish(code);
  }

  // As Pass in ops/fft.cc: `count` interleaved transforms become `radix` times as many.
  void AddPasses() {
    for (int64_t count = 1; const int64_t radix : plan_.fft.radices) {
      KernelSource code = Start(size_);
      const std::string part = code.Number(size_ / radix);
      code.Line("const Index start = k / {0} / {1} * {0}, turn = k / {0} % {1};",
                code.Number(count), radix);
      code.Line("const Index first = i - k + start + k % {};", code.Number(count));
      code.Line("{} sum_re = 0, sum_im = 0;", real_);
      code.Line("for (Index j = 0; j < {}; ++j) {{", radix);
      Read(code, work_, "first + j * " + part);
      Multiply(code, roots_, fmt::format("j * turn % {} * {}", radix, part));
      code.Line("sum_re += re; sum_im += im; }} re = sum_re; im = sum_im;");
      Multiply(code, roots_, "turn * start");
      Finish(code);
      count *= radix;
    }
  }

  void AddFilter() {
    KernelSource code = Start(size_);
    Read(code, work_, "i");
    Multiply(code, Uploaded(plan_.fft.filter), "k");
    code.Line("im = -im;");
    Finish(code);
  }

  void AddStore(const Operand& out) {
    KernelSource code = Start(plan_.to.length);
    Read(code, work_, fmt::format("signal * {} + k", code.Number(size_)));
    if (chirp_) {
      code.Line("im = -im;");
      Multiply(code, *chirp_, "k");
    }
    const std::string place = Place(code, plan_.to, "k");
    const std::string divisor = code.Number(plan_.sign < 0 ? plan_.length : 1);
    code.Store(out, place, "re / " + divisor);
    if (plan_.to.parts == 2)
      code.Store(out, place + " + 1", fmt::format("{} * im / {}", plan_.sign, divisor));
    kernels_.push_back(code.Finish());
  }

  const Target& target_;
  const FourierPlan& plan_;
  int64_t size_;
  std::string_view real_;
  Operand work_;  // What the last kernel wrote.
  Operand spare_;
  Operand roots_;
  std::optional<Operand> chirp_;
  std::vector<BoundKernel> kernels_;
};

}  // namespace

BoundKernel BindFourier(const Target& target, BindContext& context, const Op& op, size_t inputs,
                        const Operand& output) {
  const Layout x = context.RequireOrder(Fourier::kX, RowMajorOrder(output.layout.rank()));
  const FourierPlan plan(
      *op.As<Fourier>(), x, output.layout, context.Parameters(Fourier::kAxis),
      inputs > Fourier::kLength ? &context.Parameters(Fourier::kLength) : nullptr);
  return FourierSteps(target, context, plan).Bind(Operand::Input(context, Fourier::kX), output);
}

}  // namespace ridgeline::gpu
