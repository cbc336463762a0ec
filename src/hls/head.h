// What a kernel does before its elementwise tail. Each kind is a template of project/library.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "hls/design.h"
#include "hls/source.h"
#include "ops/expression.h"
#include "ops/integer_functions.h"
#include "ops/reduce.h"
#include "ops/window.h"

namespace ridgeline::hls {

// One step in a kernel's handling of a sample.
struct Firing {
  bool reads;  // A pixel from each of the head's inputs.
  bool emits;  // A pixel, for which the tail reads its operands.
};

// The cycles of a firing that only reads, and of one that emits.
struct Pace {
  int64_t reading;
  int64_t emitting;
};

class Head {
 public:
  // `in` is the first input, or for a head without any, the output.
  explicit Head(const Stream& in) : in_(in) {}
  virtual ~Head() = default;

  // Kernels are named after it.
  virtual std::string_view Kind() const = 0;
  virtual size_t input_count() const { return 1; }
  virtual bool Allows(Lanes lanes) const { return lanes.in == lanes.out; }

  // In the order of the template's loops. By default it emits each pixel as it reads it.
  virtual std::vector<Firing> Firings() const {
    return {static_cast<size_t>(in_.pixels), {true, true}};
  }
  virtual Pace PaceAt(Lanes lanes) const { return {Groups(lanes), Groups(lanes)}; }
  virtual HlsResources Resources(Lanes /*lanes*/) const { return {}; }
  // What changes if it loads its weights.
  virtual HlsResources LoadingChange(Lanes /*lanes*/) const { return {}; }

  // The handling of one sample.
  virtual void Write(Source& source, const Design& design, const Kernel& kernel) const = 0;

 protected:
  int64_t Groups(Lanes lanes) const { return CeilDivide(in_.channels, lanes.in); }
  // Declares the reader `x`, the writer `y` and `finish`, for results of this type.
  static void WriteEnds(Source& source, const Design& design, const Kernel& kernel, DataType type);

  Stream in_;
};

using HeadPointer = std::shared_ptr<const Head>;

// movement_heads.cc
HeadPointer LoadHead(const Stream& out);
HeadPointer StoreHead(const Stream& in);
HeadPointer ForkHead(const Stream& in);
// With `whole_pixels`, a group is a pixel.
HeadPointer MapHead(const Stream& in, bool whole_pixels);
HeadPointer ConcatHead(const std::vector<Stream>& ins);
// `table` has the place in `in` of each element of `out`, or -1 for `fill`.
HeadPointer ReorderHead(const Stream& in, const Stream& out, const std::vector<int32_t>& table,
                        const Tensor& fill);

// window_heads.cc
struct Product {
  int64_t filters;
  int64_t parts;                 // ONNX's groups.
  std::vector<int32_t> weights;  // [filters, taps, channels / parts], less their zero points.
  int64_t zero;                  // Of the input.
  DataType sum;
};
struct Sliding {
  WindowAxis rows;
  WindowAxis columns;
};
HeadPointer ProductHead(const Stream& in, const Sliding& window, Product product, bool is_dense);

// How many elements become one. `term` is applied to each first.
struct Combining {
  std::string_view Name() const;
  // Declares `term`.
  void WriteTerm(Source& source, DataType element) const;
  int64_t cycles() const;

  Reduce::Kind kind;
  DataType total;
  std::optional<Expression> term;
};
HeadPointer PoolHead(const Stream& in, const Sliding& window, Combining combining);

// reduction_heads.cc
HeadPointer ReductionHead(const Stream& in, bool over_pixels, Combining combining);
HeadPointer SoftmaxHead(const Stream& in, const IntegerSoftmax& op);

}  // namespace ridgeline::hls
