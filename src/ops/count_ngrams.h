#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "graph/op.h"

namespace ridgeline {

// Counts n-grams along the last axis of an int64 input, into `columns` float32 counts. The tokens
// of an n-gram lie at equal distances, with up to `max_skip` others between neighbours.
class CountNgrams final : public PlainOp {
 public:
  using Columns = std::map<std::vector<int64_t>, int64_t>;

  CountNgrams(Columns column_of, int64_t columns, int64_t max_skip);

  std::string_view Name() const override { return "count_ngrams"; }
  std::string Attributes() const override;
  std::vector<Fact> Infer(Facts inputs) const override;
  void Compute(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const override;

  Columns column_of;  // For each n-gram that counts.
  int64_t columns;
  int64_t max_skip;

 private:
  // The start of one or more n-grams. The first is the empty one.
  struct Prefix {
    std::unordered_map<int64_t, size_t> longer;  // By the next token.
    std::optional<int64_t> column;               // If it is a whole n-gram.
  };

  // Counts the n-grams that start at tokens[0].
  void CountFrom(std::span<const int64_t> tokens, size_t distance, float* counts) const;

  std::vector<Prefix> prefixes_;
};

}  // namespace ridgeline
