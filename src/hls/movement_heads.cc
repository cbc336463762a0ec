// The heads of project/library/movement.h.
#include <algorithm>

#include "hls/estimates.h"
#include "hls/head.h"

namespace ridgeline::hls {
namespace {

class Mover final : public Head {
 public:
  Mover(const Stream& stream, bool loads) : Head(stream), loads_(loads) {}

  std::string_view Kind() const override { return loads_ ? "load" : "store"; }
  size_t input_count() const override { return loads_ ? 0 : 1; }
  std::vector<Firing> Firings() const override {
    return {static_cast<size_t>(in_.pixels), {!loads_, loads_}};
  }

  void Write(Source& source, const Design& /*design*/, const Kernel& /*kernel*/) const override {
    source.Line("{}", loads_ ? "Load<Out0>(memory + int64_t{sample} * Out0::kWords, out0);"
                             : "Store<In0>(in0, memory + int64_t{sample} * In0::kWords);");
  }

 private:
  bool loads_;
};

class Fork final : public Head {
 public:
  using Head::Head;

  std::string_view Kind() const override { return "fork"; }

  void Write(Source& source, const Design& /*design*/, const Kernel& kernel) const override {
    std::string outs;
    for (size_t i = 0; i < kernel.outputs.size(); ++i) outs += fmt::format(", out{}", i);
    source.Line("Fork<In0>(in0{});", outs);
  }
};

class Map final : public Head {
 public:
  Map(const Stream& in, bool whole_pixels) : Head(in), whole_pixels_(whole_pixels) {}

  std::string_view Kind() const override { return "map"; }
  bool Allows(Lanes lanes) const override {
    return lanes.in == lanes.out && (!whole_pixels_ || lanes.in == in_.channels);
  }

  void Write(Source& source, const Design& design, const Kernel& kernel) const override {
    WriteEnds(source, design, kernel, in_.type);
    source.Line("Map(x, finish);");
  }

 private:
  bool whole_pixels_;
};

class Concat final : public Head {
 public:
  explicit Concat(const std::vector<Stream>& ins) : Head(ins.front()), ins_(ins) {}

  std::string_view Kind() const override { return "concat"; }
  size_t input_count() const override { return ins_.size(); }
  bool Allows(Lanes lanes) const override {
    const auto is_whole = [&](const Stream& in) { return in.channels % lanes.in == 0; };
    return lanes.in == lanes.out && std::all_of(ins_.begin(), ins_.end() - 1, is_whole);
  }
  Pace PaceAt(Lanes lanes) const override {
    int64_t cycles = 0;
    for (const Stream& in : ins_) cycles += CeilDivide(in.channels, lanes.in) + kLoopCycles;
    return {0, cycles};
  }

  void Write(Source& source, const Design& /*design*/, const Kernel& kernel) const override {
    const int64_t lanes = kernel.lanes.in;
    for (size_t i = 0; i < ins_.size(); ++i)
      source.Line("Reader<In{0}, {1}> x{0}(in{0});", i, lanes);
    source.Line("Writer<Out0, {}> y(out0);", lanes);
    source.Line("for (int pixel = 0; pixel < Out0::kPixels; ++pixel) {{");
    int64_t first = 0;
    for (size_t i = 0; i < ins_.size(); first += ins_[i++].channels / lanes) {
      source.Line("Forward(x{}, {}, y);", i, first);
    }
    source.Line("}}");
  }

 private:
  std::vector<Stream> ins_;
};

class Reorder final : public Head {
 public:
  Reorder(const Stream& in, const Stream& out, const std::vector<int32_t>& table, Tensor fill)
      : Head(in), out_(out), fill_(std::move(fill)), moves_pixels_(in.channels == out.channels) {
    const int64_t channels = out.channels;
    std::vector<int32_t> pixels;
    for (int64_t place = 0; place < std::ssize(table); ++place) {
      const int32_t first = table[place - place % channels];
      if (place % channels == 0) pixels.push_back(first < 0 ? -1 : first / channels);
      moves_pixels_ &=
          table[place] == (first < 0 ? -1 : pixels.back() * channels + place % channels);
    }
    const std::vector<int32_t>& runs = moves_pixels_ ? pixels : table;
    runs_ = Tensor::From({std::ssize(runs)}, runs);
    run_type_ = StoredType(runs_);
  }

  std::string_view Kind() const override { return "reorder"; }
  bool Allows(Lanes lanes) const override {
    return lanes.in == lanes.out && (moves_pixels_ || lanes.in == 1);
  }
  std::vector<Firing> Firings() const override {
    std::vector<Firing> firings(in_.pixels, {true, false});
    firings.resize(in_.pixels + out_.pixels, {false, true});
    return firings;
  }
  Pace PaceAt(Lanes lanes) const override {
    return {Groups(lanes), CeilDivide(out_.channels, lanes.out)};
  }
  HlsResources Resources(Lanes lanes) const override {
    return {0, BlockRams(in_.pixels * Groups(lanes), lanes.in, in_.type) +
                   BlockRams(runs_.size(), 1, run_type_)};
  }

  void Write(Source& source, const Design& design, const Kernel& kernel) const override {
    WriteEnds(source, design, kernel, in_.type);
    const int64_t groups = CeilDivide(out_.channels, kernel.lanes.out);
    source.Line("Reorder<Out0::kPixels, {}, {}>(x, {}, {}, finish);", groups,
                moves_pixels_ ? groups : 1, source.Table("Places", runs_), Literal(fill_));
  }

 private:
  Stream out_;
  Tensor fill_;
  bool moves_pixels_;
  Tensor runs_;
  DataType run_type_;
};

}  // namespace

HeadPointer LoadHead(const Stream& out) { return std::make_shared<Mover>(out, true); }
HeadPointer StoreHead(const Stream& in) { return std::make_shared<Mover>(in, false); }
HeadPointer ForkHead(const Stream& in) { return std::make_shared<Fork>(in); }

HeadPointer MapHead(const Stream& in, bool whole_pixels) {
  return std::make_shared<Map>(in, whole_pixels);
}

HeadPointer ConcatHead(const std::vector<Stream>& ins) { return std::make_shared<Concat>(ins); }

HeadPointer ReorderHead(const Stream& in, const Stream& out, const std::vector<int32_t>& table,
                        const Tensor& fill) {
  return std::make_shared<Reorder>(in, out, table, fill);
}

}  // namespace ridgeline::hls
