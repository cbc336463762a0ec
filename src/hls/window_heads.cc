// The heads of project/library/windows.h.
#include <algorithm>

#include "hls/estimates.h"
#include "hls/head.h"

namespace ridgeline::hls {
namespace {

// Larger arrays of multipliers route badly.
constexpr int64_t kMaxMultipliers = 512;

class WindowHead : public Head {
 public:
  WindowHead(const Stream& in, const Sliding& window) : Head(in), window_(window) {}

  std::vector<Firing> Firings() const final {
    const auto last = [](const WindowAxis& axis, int64_t output) {
      return std::min(output * axis.stride + axis.extent() - axis.pad_begin, axis.input) - 1;
    };
    std::vector<Firing> firings;
    int64_t arrived = 0;
    const auto receive = [&](int64_t pixels) {
      for (; arrived < pixels; ++arrived) firings.push_back({true, false});
    };
    for (int64_t y = 0; y < window_.rows.output; ++y) {
      for (int64_t x = 0; x < window_.columns.output; ++x) {
        receive(last(window_.rows, y) * window_.columns.input + last(window_.columns, x) + 1);
        firings.push_back({false, true});
      }
    }
    receive(in_.pixels);
    return firings;
  }

 protected:
  int64_t taps() const { return window_.rows.kernel * window_.columns.kernel; }

  int64_t LineBufferRams(Lanes lanes) const {
    const int64_t rows = std::min(window_.rows.extent(), window_.rows.input);
    return BlockRams(rows * window_.columns.input * Groups(lanes), lanes.in, in_.type);
  }

  void WriteAxes(Source& source) const {
    for (const WindowAxis* axis : {&window_.rows, &window_.columns}) {
      source.Line("using {} = Axis<{}, {}, {}, {}, {}, {}>;",
                  axis == &window_.rows ? "Rows" : "Columns", axis->input, axis->output,
                  axis->kernel, axis->stride, axis->dilation, axis->pad_begin);
    }
  }

 private:
  Sliding window_;
};

class Convolution final : public WindowHead {
 public:
  Convolution(const Stream& in, const Sliding& window, Product product, bool is_dense)
      : WindowHead(in, window),
        product_(std::move(product)),
        weight_type_(StoredType(Tensor::From({std::ssize(product_.weights)}, product_.weights))),
        is_dense_(is_dense) {}

  std::string_view Kind() const override {
    return is_dense_ ? "dense" : IsDepthwise() ? "depthwise" : "conv";
  }
  bool Allows(Lanes lanes) const override {
    if (IsDepthwise()) return lanes.in == lanes.out;
    const bool keeps_parts_apart =
        depth() % lanes.in == 0 && product_.filters / product_.parts % lanes.out == 0;
    return lanes.in * lanes.out <= kMaxMultipliers && (product_.parts == 1 || keeps_parts_apart);
  }
  Pace PaceAt(Lanes lanes) const override { return {Groups(lanes), Rows(lanes) + 2 * kLoopCycles}; }
  HlsResources Resources(Lanes lanes) const override {
    return {Width(lanes),
            LineBufferRams(lanes) + BlockRams(Rows(lanes), Width(lanes), weight_type_)};
  }
  HlsResources LoadingChange(Lanes lanes) const override {
    return {0, -BlockRams(Rows(lanes), Width(lanes), weight_type_),
            UltraRams(Rows(lanes), Width(lanes), weight_type_)};
  }

  void Write(Source& source, const Design& design, const Kernel& kernel) const override {
    const Lanes lanes = kernel.lanes;
    const std::string_view sum = TypeName(product_.sum);
    const std::string weights = kernel.loads_weights
                                    ? source.LoadedTable(Packed(lanes), Width(lanes))
                                    : source.Table("Weights", Packed(lanes), Width(lanes));
    WriteAxes(source);
    WriteEnds(source, design, kernel, product_.sum);
    if (!IsDepthwise()) {
      return source.Line("Convolve<{}, Rows, Columns, {}, {}, {}>(x, {}, {}, finish);", sum,
                         CeilDivide(product_.filters, lanes.out), lanes.out, product_.parts,
                         product_.zero, weights);
    }
    source.Line("const auto term = []({} element, int step, int lane) {{", sum);
    source.Line("return (element - {}) * {}[step][lane];", product_.zero, weights);
    source.Line("}};");
    source.Line("Pool<Summing<{}>, Rows, Columns>(x, term, finish);", sum);
  }

 private:
  int64_t depth() const { return in_.channels / product_.parts; }
  bool IsDepthwise() const {
    return product_.parts > 1 && depth() == 1 && product_.filters == product_.parts;
  }

  // Of the table of weights. A row is read in each cycle.
  int64_t Rows(Lanes lanes) const {
    return CeilDivide(product_.filters, lanes.out) * taps() * CeilDivide(depth(), lanes.in);
  }
  int64_t Width(Lanes lanes) const { return lanes.out * (IsDepthwise() ? 1 : lanes.in); }

  Tensor Packed(Lanes lanes) const {
    const int64_t channels = Width(lanes) / lanes.out;
    std::vector<int32_t> packed(Rows(lanes) * Width(lanes));
    for (int64_t i = 0; i < std::ssize(product_.weights); ++i) {
      const int64_t filter = i / depth() / taps();
      const int64_t channel = i % depth();
      const int64_t row =
          (filter / lanes.out * taps() + i / depth() % taps()) * CeilDivide(depth(), channels) +
          channel / channels;
      packed[(row * lanes.out + filter % lanes.out) * channels + channel % channels] =
          product_.weights[i];
    }
    return Tensor::From({std::ssize(packed)}, packed);
  }

  Product product_;
  DataType weight_type_;
  bool is_dense_;
};

class Pooling final : public WindowHead {
 public:
  Pooling(const Stream& in, const Sliding& window, Combining combining)
      : WindowHead(in, window), combining_(std::move(combining)) {}

  std::string_view Kind() const override { return "pool"; }
  Pace PaceAt(Lanes lanes) const override {
    return {Groups(lanes), Groups(lanes) * taps() * combining_.cycles() + 2 * kLoopCycles};
  }
  HlsResources Resources(Lanes lanes) const override {
    return {combining_.total == DataType::kF32 ? lanes.in * kFloatAddDsps : 0,
            LineBufferRams(lanes)};
  }

  void Write(Source& source, const Design& design, const Kernel& kernel) const override {
    WriteAxes(source);
    WriteEnds(source, design, kernel, combining_.total);
    combining_.WriteTerm(source, in_.type);
    source.Line("Pool<{}<{}>, Rows, Columns>(x, term, finish);", combining_.Name(),
                TypeName(combining_.total));
  }

 private:
  Combining combining_;
};

}  // namespace

HeadPointer ProductHead(const Stream& in, const Sliding& window, Product product, bool is_dense) {
  return std::make_shared<Convolution>(in, window, std::move(product), is_dense);
}

HeadPointer PoolHead(const Stream& in, const Sliding& window, Combining combining) {
  return std::make_shared<Pooling>(in, window, std::move(combining));
}

}  // namespace ridgeline::hls
