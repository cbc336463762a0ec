#include "formats/onnx/operators/einsum.h"

#include <algorithm>

#include "base/check.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/rearrange.h"
#include "ops/reduce.h"
#include "ops/views.h"

namespace ridgeline::onnx {
namespace {

constexpr std::string_view kEllipsis = "...";
constexpr size_t kMaxOperands = 256;

// One character for each axis: a letter, or for the axes under an ellipsis a code that counts down
// to 1, so that they line up from the right and sort before the letters.
using Labels = std::string;

struct Term {
  Value* value;
  Labels labels;
};

bool IsLetter(char label) {
  return (label >= 'a' && label <= 'z') || (label >= 'A' && label <= 'Z');
}

int64_t Length(const Labels& labels) { return static_cast<int64_t>(labels.size()); }

// The labels that `others` has, or lacks.
Labels Select(Labels labels, const Labels& others, bool present) {
  std::erase_if(labels,
                [&](char label) { return (others.find(label) != Labels::npos) != present; });
  return labels;
}

Labels ParseTerm(std::string_view text, int64_t ellipsis_rank) {
  Labels labels(text);
  const size_t place = labels.find(kEllipsis);
  if (place != Labels::npos) labels.erase(place, kEllipsis.size());
  RIDGELINE_REQUIRE(labels.size() <= kMaxRank && std::ranges::all_of(labels, IsLetter),
                    "term '{}' must be up to {} letters and at most one ellipsis", text, kMaxRank);
  for (char code = 1; place != Labels::npos && code <= ellipsis_rank; ++code) {
    labels.insert(place, 1, code);
  }
  return labels;
}

std::vector<Term> ParseInputs(std::string_view text, const std::vector<Value*>& values) {
  const size_t count = std::ranges::count(text, ',') + 1;
  RIDGELINE_REQUIRE(count == values.size(), "the equation has {} terms for {} inputs", count,
                    values.size());
  if (count > kMaxOperands) ThrowUnsupported("more than {} inputs are not supported", kMaxOperands);
  std::vector<Term> terms;
  for (Value* value : values) {
    const std::string_view term = text.substr(0, text.find(','));
    text.remove_prefix(std::min(term.size() + 1, text.size()));
    const auto rank = static_cast<int64_t>(value->fact.rank());
    terms.push_back({value, ParseTerm(term, rank - Length(ParseTerm(term, 0)))});
    RIDGELINE_REQUIRE(Length(terms.back().labels) == rank, "term '{}' does not fit input {}", term,
                      value->fact.ToString());
  }
  return terms;
}

Labels AllLabels(std::span<const Term> terms) {
  Labels all;
  for (const Term& term : terms) all += term.labels;
  return all;
}

// Without `text`: the ellipsis, and then the letters that occur once, in order.
Labels ParseOutput(std::optional<std::string> text, Labels all) {
  std::ranges::sort(all);
  if (!text) {
    text = kEllipsis;
    for (const char label : all) {
      if (IsLetter(label) && all.find(label) == all.rfind(label)) *text += label;
    }
  }
  const auto letters = std::ranges::find_if(all, IsLetter);
  Labels labels = ParseTerm(*text, letters == all.begin() ? 0 : letters[-1]);
  for (const char label : labels) {
    RIDGELINE_REQUIRE(all.find(label) != Labels::npos && std::ranges::count(labels, label) == 1,
                      "output label '{}' is repeated or is in no input", label);
  }
  return labels;
}

Value* Arrange(Builder& builder, const Term& term, const Labels& order) {
  if (order == term.labels) return term.value;
  Axes permutation;
  for (const char label : order) permutation.push_back(term.labels.find(label));
  return PermuteAxes(builder, term.value, permutation);
}

// The diagonal of two axes of size n is every (n + 1)-th element of the two flattened.
Term TakeDiagonal(Builder& builder, const Term& term, size_t first, size_t second) {
  const Dims& dims = term.value->fact.dims();
  RIDGELINE_REQUIRE(!Conflict(dims[first], dims[second]), "label '{}' has two sizes in {}",
                    term.labels[first], term.value->fact.ToString());
  Axes order = RowMajorOrder(dims.size());
  Labels labels = term.labels;
  // They keep their order, so that flattening neighbours is a view.
  for (const size_t axis : {first, second - 1}) {
    std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
    labels.erase(axis, 1);
  }
  Value* x = PermuteAxes(builder, term.value, order);
  Value* size = SizeOfAxis(builder, x, -1);
  Value* area = Apply(builder, Function::kMultiply, {size, size});
  x = ReshapeTo(builder, x, Join(builder, {SizesOf(builder, x, 0, -2), area}, 0));
  x = builder.Add(Slice(), {x, builder.Integers({0}), area, builder.Integers({-1}),
                            ApplyScalar(builder, Function::kAdd, size, 1)});
  return {x, labels + term.labels[first]};
}

// Takes the diagonals of repeated labels, and sums over those that are not `needed`.
Term Simplify(Builder& builder, Term term, const Labels& needed) {
  for (size_t axis = 0; axis < term.labels.size();) {
    const size_t repeat = term.labels.find(term.labels[axis], axis + 1);
    if (repeat == Labels::npos) {
      ++axis;
    } else {
      term = TakeDiagonal(builder, term, axis, repeat);
    }
  }
  Axes axes;
  for (const char label : Select(term.labels, needed, false)) {
    axes.push_back(term.labels.find(label));
  }
  if (axes.empty()) return term;
  Value* sum = builder.Add(Reduce(Reduce::Kind::kSum), {term.value, builder.Integers(axes)});
  return {RemoveAxes(builder, sum, axes), Select(term.labels, needed, true)};
}

// From [batch..., free..., summed...] to [batch..., free, summed], with the summed axes broadcast
// against the last ones of `other`.
Value* AsMatrices(Builder& builder, Value* x, Value* other, int64_t batch, int64_t summed) {
  const auto last_sizes = [&](Value* value) { return std::span(value->fact.dims()).last(summed); };
  if (!std::ranges::equal(last_sizes(x), last_sizes(other))) {
    x = ExpandTo(builder, x, SizesOf(builder, other, -summed, kToEnd));
  }
  const int64_t split = static_cast<int64_t>(x->fact.rank()) - summed;
  Value* shape = Join(builder,
                      {SizesOf(builder, x, 0, batch), CountOf(builder, x, batch, split),
                       CountOf(builder, x, split, split + summed)},
                      0);
  return ReshapeTo(builder, x, shape);
}

Term Contract(Builder& builder, const Term& a, const Term& b, const Labels& needed) {
  const Labels shared = Select(a.labels, b.labels, true);
  const Labels batch = Select(shared, needed, true);
  const Labels summed = Select(shared, needed, false);
  const Labels rows = batch + Select(a.labels, shared, false);
  const Labels columns = Select(b.labels, shared, false);
  Value* left = Arrange(builder, a, rows + summed);
  Value* right = Arrange(builder, b, batch + columns + summed);
  const int64_t batch_rank = Length(batch);
  Value* product = builder.Add(
      MatMul(),
      {AsMatrices(builder, left, right, batch_rank, Length(summed)),
       SwapAxes(builder, AsMatrices(builder, right, left, batch_rank, Length(summed)), -1, -2)});
  Value* shape = Join(
      builder,
      {SizesOf(builder, product, 0, batch_rank), SizesOf(builder, left, batch_rank, Length(rows)),
       SizesOf(builder, right, batch_rank, Length(batch + columns))},
      0);
  return {ReshapeTo(builder, product, shape), rows + columns};
}

}  // namespace

Outputs ImportEinsum(NodeContext& node) {
  auto equation = node.Get<std::string>("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::vector<Term> terms = ParseInputs(equation.substr(0, arrow), node.Inputs());
  const Labels output = ParseOutput(
      arrow == std::string::npos ? std::nullopt : std::optional(equation.substr(arrow + 2)),
      AllLabels(terms));
  const auto needed_after = [&](size_t index) {
    return output + AllLabels(std::span(terms).subspan(index + 1));
  };
  Term result = Simplify(node, terms[0], needed_after(0));
  for (size_t index = 1; index < terms.size(); ++index) {
    const Labels needed = needed_after(index);
    result = Contract(node, result, Simplify(node, terms[index], needed + result.labels), needed);
  }
  return {Arrange(node, result, output)};
}

}  // namespace ridgeline::onnx
