// TfIdfVectorizer, over integer tokens.
#include <algorithm>
#include <string>
#include <utility>

#include "base/check.h"
#include "formats/onnx/node_context.h"
#include "ops/count_ngrams.h"
#include "ops/elementwise.h"

namespace ridgeline::onnx {
namespace {

using Integers = std::vector<int64_t>;

constexpr int64_t kMaxColumns = int64_t{1} << 28;

// The pool has the 1-grams, then the 2-grams and so on; `indexes` has the column of each.
CountNgrams::Columns ReadPool(const NodeContext& node, const Integers& indexes) {
  const auto pool = node.Get<Integers>("pool_int64s");
  const auto shortest = node.Get<int64_t>("min_gram_length");
  const auto longest = node.Get<int64_t>("max_gram_length");
  auto starts = node.Get<Integers>("ngram_counts");
  starts.push_back(std::ssize(pool));
  RIDGELINE_REQUIRE(starts.front() >= 0 && std::ranges::is_sorted(starts),
                    "ngram_counts must be rising positions in the pool");
  CountNgrams::Columns columns;
  auto index = indexes.begin();
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    for (int64_t first = starts[length - 1]; first + length <= starts[length]; first += length) {
      RIDGELINE_REQUIRE(index != indexes.end(), "the pool has more n-grams than ngram_indexes");
      const int64_t column = *index++;
      if (length < shortest || length > longest) continue;
      columns.emplace(Integers(pool.begin() + first, pool.begin() + first + length), column);
    }
  }
  return columns;
}

Outputs ImportTfIdfVectorizer(NodeContext& node) {
  const auto mode = node.Get<std::string>("mode");
  RIDGELINE_REQUIRE(mode == "TF" || mode == "IDF" || mode == "TFIDF",
                    "mode '{}' is not one of TF, IDF and TFIDF", mode);
  const auto indexes = node.Get<Integers>("ngram_indexes");
  const auto is_column = [](int64_t index) { return index >= 0 && index < kMaxColumns; };
  RIDGELINE_REQUIRE(!indexes.empty() && std::ranges::all_of(indexes, is_column),
                    "ngram_indexes must be from 0 to {}", kMaxColumns - 1);
  const int64_t columns = std::ranges::max(indexes) + 1;
  CountNgrams op(ReadPool(node, indexes), columns, node.Get<int64_t>("max_skip_count"));
  Value* counts = node.Add(std::move(op), {Cast(node, node.Input(0), DataType::kI64)});
  if (mode == "IDF") counts = ApplyScalar(node, Function::kMin, counts, 1);
  const auto weights = node.Find<std::vector<float>>("weights");
  if (mode == "TF" || !weights) return {counts};
  RIDGELINE_REQUIRE(weights->size() == indexes.size(), "{} weights do not suit {} n-grams",
                    weights->size(), indexes.size());
  std::vector<float> scales(columns);
  for (size_t i = 0; i < indexes.size(); ++i) scales[indexes[i]] = (*weights)[i];
  return {
      Apply(node, Function::kMultiply, {counts, node.Constant(Tensor::From({columns}, scales))})};
}

constexpr Operator kOperators[] = {{"TfIdfVectorizer", ImportTfIdfVectorizer}};

}  // namespace

std::span<const Operator> TfIdfOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
