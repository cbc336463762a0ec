// The heads of project/library/reductions.h.
#include "hls/estimates.h"
#include "hls/head.h"

namespace ridgeline::hls {
namespace {

class Reduction final : public Head {
 public:
  Reduction(const Stream& in, bool over_pixels, Combining combining)
      : Head(in), over_pixels_(over_pixels), combining_(std::move(combining)) {}

  std::string_view Kind() const override { return "reduce"; }
  bool Allows(Lanes lanes) const override { return !over_pixels_ || lanes.in == lanes.out; }
  std::vector<Firing> Firings() const override {
    std::vector<Firing> firings(in_.pixels, {true, !over_pixels_});
    if (over_pixels_) firings.push_back({false, true});
    return firings;
  }
  Pace PaceAt(Lanes lanes) const override {
    const int64_t cycles = Groups(lanes) * combining_.cycles();
    return {cycles, cycles};
  }
  HlsResources Resources(Lanes lanes) const override {
    return {combining_.total == DataType::kF32 ? lanes.in * kFloatAddDsps : 0,
            over_pixels_ ? BlockRams(Groups(lanes), lanes.in, combining_.total) : 0};
  }

  void Write(Source& source, const Design& design, const Kernel& kernel) const override {
    WriteEnds(source, design, kernel, combining_.total);
    combining_.WriteTerm(source, in_.type);
    source.Line("Reduce{}<{}<{}>>(x, term, finish);", over_pixels_ ? "Pixels" : "Channels",
                combining_.Name(), TypeName(combining_.total));
  }

 private:
  bool over_pixels_;
  Combining combining_;
};

class Softmax final : public Head {
 public:
  Softmax(const Stream& in, const IntegerSoftmax& op)
      : Head(in), multiplier_(op.multiplier), shift_(op.shift) {}

  std::string_view Kind() const override { return "softmax"; }
  bool Allows(Lanes lanes) const override { return lanes.in == 1 && lanes.out == 1; }
  Pace PaceAt(Lanes /*lanes*/) const override {
    constexpr int64_t kDivisionCycles = 64;
    return {0, 3 * (in_.channels + kLoopCycles) + kDivisionCycles};
  }
  HlsResources Resources(Lanes /*lanes*/) const override {
    return {6, BlockRams(in_.channels, 1, DataType::kI32)};
  }

  void Write(Source& source, const Design& design, const Kernel& kernel) const override {
    WriteEnds(source, design, kernel, DataType::kI16);
    source.Line("Softmax(x, {}, {}, finish);", multiplier_, shift_);
  }

 private:
  int64_t multiplier_;
  int64_t shift_;
};

}  // namespace

HeadPointer ReductionHead(const Stream& in, bool over_pixels, Combining combining) {
  return std::make_shared<Reduction>(in, over_pixels, std::move(combining));
}

HeadPointer SoftmaxHead(const Stream& in, const IntegerSoftmax& op) {
  return std::make_shared<Softmax>(in, op);
}

}  // namespace ridgeline::hls
