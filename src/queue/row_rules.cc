#include "queue/row_rules.h"

#include <algorithm>

#include "base/check.h"
#include "ops/attention.h"
#include "ops/concat.h"
#include "ops/gather.h"
#include "ops/gather_at.h"
#include "ops/indexing.h"
#include "ops/integer_functions.h"
#include "ops/norm.h"
#include "ops/pad.h"
#include "ops/ranking.h"
#include "ops/recurrence.h"
#include "ops/rescale.h"
#include "ops/resize.h"
#include "ops/softmax.h"
#include "ops/views.h"

namespace ridgeline::queue {
namespace {

void Require(bool holds) { RIDGELINE_REQUIRE(holds, "{}", kMixesRows); }

class Step {
 public:
  Step(const Op& op, std::span<const Tracked* const> inputs, size_t index, const Tracked& output)
      : op_(op), inputs_(inputs), index_(index), output_(output), used_(inputs.size()) {}

  // Any input that no rule has claimed must be the same for every batch.
  Dim Follow() {
    Require(FollowViews() || FollowProducts() || FollowIndexing() || FollowAlongAxes() ||
            FollowBroadcasts());
    for (size_t i = 0; i < inputs_.size(); ++i)
      Require(used_[i] || inputs_[i]->kind == Tracked::kShared);
    Require(outer_.has_value());
    return *outer_;
  }

 private:
  const Tracked& Input(size_t i) const { return *inputs_[i]; }
  int64_t Rank(size_t input) const { return std::ssize(Input(input).fact.dims()); }
  int64_t FromEnd() const { return output_.axis - std::ssize(output_.fact.dims()); }
  bool Is(std::initializer_list<std::string_view> names) const {
    return std::ranges::count(names, op_.Name()) > 0;
  }

  // The input has the output's rows on `axis`.
  bool Carries(size_t input, int64_t axis) {
    const Tracked& x = Input(input);
    Require(x.kind == Tracked::kRows && x.axis == axis && (!outer_ || *outer_ == x.outer) &&
            x.fact.dims()[axis] == output_.fact.dims()[output_.axis]);
    outer_ = x.outer;
    used_[input] = true;
    return true;
  }

  // Or else it is stretched over them.
  bool Broadcasts(size_t input) {
    const int64_t axis = Rank(input) + FromEnd();
    if (Input(input).kind == Tracked::kRows) return Carries(input, axis);
    Require(axis < 0 || Input(input).fact.dims()[axis] == 1);
    return true;
  }

  bool BroadcastsAll(size_t count) {
    for (size_t i = 0; i < count; ++i) Broadcasts(i);
    return true;
  }

  // Input 0 has the output's rank, and the op works on these axes of it.
  bool Across(const std::optional<Axes>& axes) {
    Require(axes.has_value());
    for (const int64_t axis : *axes) Require(NormalizeAxis(axis, Rank(0)) != output_.axis);
    return Carries(0, output_.axis);
  }

  std::optional<Axes> Integers(size_t input) const { return Input(input).fact.KnownIntegers(); }

  // Sizes that only give the result's shape, which the caller checks.
  void AllowSizes(size_t input) { used_[input] = Input(input).kind == Tracked::kSizes; }

  // What comes before a row in row-major order stays the same.
  bool KeepsOrder() {
    const Tracked& x = Input(0);
    Require(x.kind == Tracked::kRows);
    const Dim before = Product(std::span(x.fact.dims()).first(x.axis)) * x.outer;
    const Dim leading = Product(std::span(output_.fact.dims()).first(output_.axis));
    outer_ = FloorDivide(before, leading);
    Require(*outer_ * leading == before);
    if (op_.As<Reshape>() != nullptr) AllowSizes(1);
    used_[0] = true;
    return true;
  }

  bool FollowViews() {
    if (op_.As<OrderKeepingView>() != nullptr) return KeepsOrder();
    if (const auto* op = op_.As<Transpose>()) return Carries(0, op->permutation[output_.axis]);
    if (const auto* op = op_.As<SplitPart>()) return Across(Axes{op->axis});
    if (const auto* op = op_.As<Pick>()) {
      return Carries(0, output_.axis + (NormalizeAxis(op->axis, Rank(0)) <= output_.axis ? 1 : 0));
    }
    if (op_.As<Slice>() != nullptr) {
      // With its whole size, the axis is either as it was or reversed.
      const std::optional<Axes> axes = Integers(3), steps = Integers(4);
      Require(axes && steps);
      for (size_t i = 0; i < axes->size(); ++i)
        Require((*steps)[i] > 0 || NormalizeAxis((*axes)[i], Rank(0)) != output_.axis);
      return Carries(0, output_.axis);
    }
    if (op_.As<Expand>() == nullptr) return false;
    AllowSizes(1);
    Broadcasts(0);
    if (!outer_) outer_ = 1;
    return true;
  }

  bool FollowProducts() {
    const auto* integer = op_.As<IntegerProduct>();
    if (Is({"conv", "transposed_conv", "pool"}) || (integer != nullptr && integer->conv)) {
      return output_.axis == 0 && Carries(0, 0);
    }
    if (Is({"block_matmul"})) return FromEnd() < -1 && Carries(0, output_.axis);
    if (Is({"matmul"}) || integer != nullptr) {
      Require(Rank(0) >= 2 && Rank(1) >= 2);
      if (FromEnd() < -2) return BroadcastsAll(2);
      return FromEnd() == -2 ? Carries(0, Rank(0) - 2) : Carries(1, Rank(1) - 1);
    }
    if (const auto* op = op_.As<Attention>()) {
      return FromEnd() < (op->head_repeats > 1 ? -3 : -2) && BroadcastsAll(inputs_.size());
    }
    if (op_.As<Recurrence>() == nullptr) return false;
    return output_.axis == (index_ == 0 ? 2 : 1) && Carries(Recurrence::kProjected, 1) &&
           Carries(Recurrence::kLengths, 0) && Carries(Recurrence::kHidden, 1) &&
           Carries(Recurrence::kMemory, 1);
  }

  bool FollowIndexing() {
    if (const auto* op = op_.As<Gather>()) {
      const int64_t axis = NormalizeAxis(op->axis, Rank(0));
      if (output_.axis < axis) return Carries(0, output_.axis);
      if (output_.axis < axis + Rank(1)) return Carries(1, output_.axis - axis);
      return Carries(0, output_.axis + 1 - Rank(1));
    }
    if (const auto* op = op_.As<GatherAt>()) {
      const int64_t axis = NormalizeAxis(op->addressing.axis, Rank(0));
      const bool by_element = op->addressing.kind == Addressing::Kind::kElements;
      return (by_element ? output_.axis != axis : output_.axis < axis) &&
             Carries(0, output_.axis) && Carries(1, output_.axis);
    }
    if (Is({"sample"})) return output_.axis == 0 && Carries(0, 0) && Carries(1, 0);
    const auto* op = op_.As<Concat>();
    if (op == nullptr) return false;
    for (size_t i = 1; i < inputs_.size(); ++i) Carries(i, output_.axis);
    return Across(Axes{op->axis});
  }

  bool FollowAlongAxes() {
    if (const auto* op = op_.As<Softmax>()) return Across(Axes{op->axis});
    if (const auto* op = op_.As<LogSoftmax>()) return Across(Axes{op->axis});
    if (const auto* op = op_.As<ArgExtreme>()) return Across(Axes{op->axis});
    if (const auto* op = op_.As<TopK>()) return Across(Axes{op->axis});
    if (const auto* op = op_.As<Norm>()) return Across(op->axes());
    if (const auto* op = op_.As<IntegerNorm>())
      return FromEnd() < -op->axis_count && Across(Axes());
    if (Is({"reduce", "cumulative"})) return Across(Integers(1));
    if (Is({"fourier"})) return FromEnd() < -1 && Across(Integers(1));
    if (const auto* op = op_.As<Resize>()) {
      AllowSizes(Resize::kTarget);
      using enum Resize::Coordinates;
      return op->coordinates != kCrop && op->coordinates != kUnshiftedHalfPixel && Across(Axes());
    }
    if (op_.As<Pad>() == nullptr) return false;
    std::vector<const Fact*> facts;
    for (const Tracked* input : inputs_) facts.push_back(&input->fact);
    const std::optional<Pad::Amounts> amounts = Pad::Resolve(facts);
    return amounts && amounts->begin[output_.axis] == 0 && Across(Axes());
  }

  bool FollowBroadcasts() {
    if (Is({"elementwise", "quantize", "dequantize", "bit_cast"}))
      return BroadcastsAll(inputs_.size());
    if (op_.As<IntegerSoftmax>() != nullptr) return FromEnd() < -1 && BroadcastsAll(inputs_.size());
    if (op_.As<Lookup>() != nullptr) return Across(Axes());
    const auto* op = op_.As<Rescale>();
    if (op == nullptr) return false;
    if (inputs_.size() > Rescale::kOther) Carries(Rescale::kOther, output_.axis);
    return Across(Input(Rescale::kParameters).fact.dims()[0] == 1 ? Axes() : Axes{op->axis});
  }

  const Op& op_;
  std::span<const Tracked* const> inputs_;
  size_t index_;
  const Tracked& output_;
  std::vector<bool> used_;
  std::optional<Dim> outer_;
};

}  // namespace

Dim FollowRows(const Op& op, std::span<const Tracked* const> inputs, size_t index,
               const Tracked& output) {
  return Step(op, inputs, index, output).Follow();
}

}  // namespace ridgeline::queue
