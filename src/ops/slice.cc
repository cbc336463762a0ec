// The views that take a part of the elements.
#include <algorithm>

#include "base/check.h"
#include "ops/indexing.h"
#include "ops/parameters.h"
#include "ops/views.h"

namespace ridgeline {
namespace {

// No axis is this long (see ElementCount), so a bound beyond it lies outside every axis.
constexpr int64_t kBeyondAnySize = int64_t{1} << 49;

enum SliceInput : uint8_t { kX, kStarts, kEnds, kAxes, kSteps };

// The indices start, start + step, ... of one axis.
struct Run {
  Dim start;
  Dim length;
  int64_t step = 1;
};

// `bound` counted from the start and clamped to [low, size + slack], if its sign is known. `low`
// and `slack` are each 0 or -1.
std::optional<Dim> ClampBound(const Dim& bound, const Dim& size, int64_t low, int64_t slack) {
  const Dim high = size + slack;
  if (bound.known() && bound.value() >= kBeyondAnySize) return high;
  if (bound.IsNonNegative()) return Min(bound, high);
  // Only where low is 0 and high is -1, on an empty axis, can the two limits cross.
  const auto capped = [&](const Dim& index) { return low > slack ? Min(index, high) : index; };
  if (bound.known() && bound.value() <= -kBeyondAnySize) return capped(low);
  if (bound == -1 && slack == -1) return high;
  if ((-1 - bound).IsNonNegative()) return capped(Max(bound + size, low));
  return std::nullopt;
}

Run ResolveRun(const Dim& start, const Dim& end, const Dim& given_step, const Dim& size) {
  if (!given_step.known()) return {Dim::Unknown(), Dim::Unknown()};
  RIDGELINE_REQUIRE(given_step.value() != 0, "a slice's step is 0");
  const int64_t step = std::clamp(given_step.value(), -kBeyondAnySize, kBeyondAnySize);
  const int64_t slack = step > 0 ? 0 : -1;
  const std::optional<Dim> first = ClampBound(start, size, 0, slack);
  const std::optional<Dim> limit = ClampBound(end, size, slack, slack);
  if (!first || !limit) return {Dim::Unknown(), Dim::Unknown()};
  Dim distance = step > 0 ? *limit - *first : *first - *limit;
  if (step < 0 || *first != 0) distance = Max(distance, 0);
  const int64_t pace = std::abs(step);
  return {*first, pace == 1 ? distance : DivideUp(distance, pace), step};
}

// The run of the `entry`-th sliced axis.
Run SliceRun(Facts inputs, size_t entry, const Dim& size) {
  const auto& starts = inputs[kStarts]->contents;
  const auto& ends = inputs[kEnds]->contents;
  const auto& steps = inputs[kSteps]->contents;
  if (!starts || !ends || !steps) return {Dim::Unknown(), Dim::Unknown()};
  return ResolveRun((*starts)[entry], (*ends)[entry], (*steps)[entry], size);
}

void RequireEqualLengths(Facts inputs) {
  std::optional<size_t> common;
  for (const Fact* list : inputs.subspan(kStarts)) {
    const std::optional<size_t> length = ListLength(*list, "a slice's parameter");
    if (!common) common = length;
    RIDGELINE_REQUIRE(!length || length == common,
                      "the starts, ends, axes and steps differ in length: {} and {}", *common,
                      *length);
  }
}

// Narrows `fact` to a run of one axis.
void Narrow(Fact& fact, int64_t axis, const Run& run) {
  (*fact.shape)[axis] = run.length;
  if (!fact.contents) return;
  if (!run.start.known() || !run.length.known()) {
    fact.contents.reset();
    return;
  }
  Dims kept;
  for (int64_t i = 0; i < run.length.value(); ++i) {
    kept.push_back((*fact.contents)[run.start.value() + i * run.step]);
  }
  fact.contents = std::move(kept);
}

// Narrows `view` to a run of integers.
void Narrow(View& view, int64_t axis, const Run& run) {
  // An empty run may start outside the memory, and a lone element's step may overflow.
  if (run.length.value() > 0) view.offset += run.start.value() * view.strides[axis];
  if (run.length.value() > 1) view.strides[axis] *= run.step;
}

Run EqualPart(const SplitPart& split, const Dim& size) {
  const Dim usual = split.uneven ? DivideUp(size, split.count) : FloorDivide(size, split.count);
  const Dim last = split.uneven ? size - usual * (split.count - 1) : usual;
  RIDGELINE_REQUIRE(
      !size.known() || (last.value() >= 0 && usual * (split.count - 1) + last == size),
      "cannot split an axis of size {} into {} equal parts", size.value(), split.count);
  return {usual * split.part, split.part + 1 == split.count ? last : usual};
}

Run ListedPart(const SplitPart& split, const Fact& list, const Dim& size) {
  RequireType(list, DataType::kI64, "the sizes of the parts");
  RIDGELINE_REQUIRE(!list.shape || (list.rank() == 1 && !Conflict(list.dims()[0], split.count)),
                    "{} parts need as many sizes, not {}", split.count, list.ToString());
  if (!list.contents && !list.is_constant()) return {Dim::Unknown(), Dim::Unknown()};
  const Shape constant = list.contents ? Shape() : list.constant.ToVector<int64_t>();
  Run run;
  Dim total = 0;
  for (int64_t part = 0; part < split.count; ++part) {
    const Dim length = list.contents ? (*list.contents)[part] : constant[part];
    RIDGELINE_REQUIRE(!length.known() || length.value() >= 0, "part {} has size {}", part,
                      length.value());
    if (part == split.part) run = {total, length};
    total = total + length;
  }
  RIDGELINE_REQUIRE(!Conflict(total, size), "the parts add up to {}, but the axis has size {}",
                    total.value(), size.value());
  // A symbolic total is not checked yet, so the part may still lie outside the axis.
  if (!total.known()) run.start = Dim::Unknown();
  return run;
}

Run PartRun(const SplitPart& split, Facts inputs, const Dim& size) {
  return inputs.size() == 1 ? EqualPart(split, size) : ListedPart(split, *inputs[1], size);
}

}  // namespace

std::vector<Fact> Slice::Infer(Facts inputs) const {
  RequireInputCount(inputs, 5, 5);
  RequireEqualLengths(inputs);
  const Fact& x = *inputs[kX];
  if (!x.shape) return {{x.type}};
  std::optional<Axes> given = inputs[kAxes]->KnownIntegers();
  if (!given) return {{x.type, UnknownDims(x.rank())}};
  const Axes axes = NormalizeAxes(std::move(*given), x.rank());
  std::vector<Fact> result = {{x.type, x.shape, x.contents}};
  for (size_t entry = 0; entry < axes.size(); ++entry) {
    Narrow(result[0], axes[entry], SliceRun(inputs, entry, x.dims()[axes[entry]]));
  }
  return result;
}

std::optional<View> Slice::MakeView(const Layout& source, Facts inputs,
                                    const Shape& /*shape*/) const {
  View view{source.strides};
  const Dims& axes = *inputs[kAxes]->contents;
  for (size_t entry = 0; entry < axes.size(); ++entry) {
    const int64_t axis = NormalizeAxis(axes[entry].value(), source.rank());
    Narrow(view, axis, SliceRun(inputs, entry, source.shape[axis]));
  }
  if (source.size() == 0) view.offset = 0;
  return view;
}

std::string Pick::Attributes() const { return fmt::format("axis={} index={}", axis, index); }

std::vector<Fact> Pick::Infer(Facts inputs) const {
  RequireInputCount(inputs, 1, 1);
  const Fact& x = *inputs[0];
  std::vector<Fact> result = {{x.type, x.shape}};
  if (!x.shape) return result;
  const auto size = result[0].shape->begin() + NormalizeAxis(axis, x.rank());
  if (size->known()) {
    const int64_t place = NormalizeIndex(index, size->value());
    if (x.contents) result[0].contents = Dims{(*x.contents)[place]};
  }
  result[0].shape->erase(size);
  return result;
}

std::optional<View> Pick::MakeView(const Layout& source, Facts /*inputs*/,
                                   const Shape& /*shape*/) const {
  const int64_t place = NormalizeAxis(axis, source.rank());
  View view{source.strides};
  if (source.size() > 0) {
    view.offset = NormalizeIndex(index, source.shape[place]) * source.strides[place];
  }
  view.strides.erase(view.strides.begin() + place);
  return view;
}

std::string SplitPart::Attributes() const {
  return fmt::format("axis={} part={}/{}{}", axis, part, count, uneven ? " uneven" : "");
}

std::vector<Fact> SplitPart::Infer(Facts inputs) const {
  RequireInputCount(inputs, 1, 2);
  if (count > kMaxCount)
    ThrowUnsupported("a split has {} parts; the limit is {}", count, kMaxCount);
  const Fact& x = *inputs[0];
  std::vector<Fact> result = {{x.type, x.shape, x.contents}};
  if (!x.shape) return result;
  const int64_t place = NormalizeAxis(axis, x.rank());
  Narrow(result[0], place, PartRun(*this, inputs, x.dims()[place]));
  return result;
}

std::optional<View> SplitPart::MakeView(const Layout& source, Facts inputs,
                                        const Shape& /*shape*/) const {
  const int64_t place = NormalizeAxis(axis, source.rank());
  View view{source.strides};
  if (source.size() > 0) Narrow(view, place, PartRun(*this, inputs, source.shape[place]));
  return view;
}

}  // namespace ridgeline
