#include "ops/count_ngrams.h"

#include <algorithm>
#include <utility>

#include "base/check.h"
#include "ops/parameters.h"

namespace ridgeline {

CountNgrams::CountNgrams(Columns column_of, int64_t columns, int64_t max_skip)
    : column_of(std::move(column_of)), columns(columns), max_skip(max_skip), prefixes_(1) {
  for (const auto& [ngram, column] : this->column_of) {
    size_t prefix = 0;
    for (const int64_t token : ngram) {
      prefix = prefixes_[prefix].longer.try_emplace(token, prefixes_.size()).first->second;
      if (prefix == prefixes_.size()) prefixes_.emplace_back();
    }
    prefixes_[prefix].column = column;
  }
}

void CountNgrams::CountFrom(std::span<const int64_t> tokens, size_t distance, float* counts) const {
  const Prefix* prefix = prefixes_.data();
  for (size_t place = 0; place < tokens.size(); place += distance) {
    const auto next = prefix->longer.find(tokens[place]);
    if (next == prefix->longer.end()) return;
    prefix = &prefixes_[next->second];
    // A lone token is the same n-gram at every distance.
    if (prefix->column && (place > 0 || distance == 1)) ++counts[*prefix->column];
  }
}

std::string CountNgrams::Attributes() const {
  std::string text = fmt::format("columns={} max_skip={}", columns, max_skip);
  for (const auto& [ngram, column] : column_of) {
    text += fmt::format(" {}={}", ToString(ngram), column);
  }
  return text;
}

std::vector<Fact> CountNgrams::Infer(Facts inputs) const {
  RequireInputCount(inputs, 1, 1);
  RequireType(*inputs[0], DataType::kI64, "the tokens");
  std::optional<Dims> shape = inputs[0]->shape;
  RIDGELINE_REQUIRE(!shape || !shape->empty(), "the tokens need an axis");
  if (shape) shape->back() = columns;
  return {{DataType::kF32, shape}};
}

void CountNgrams::Compute(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  const int64_t length = inputs[0].shape().back();
  auto* counts = outputs[0].data<float>();
  std::fill_n(counts, outputs[0].size(), 0.0F);
  for (int64_t row = 0, rows = outputs[0].size() / columns; row < rows; ++row) {
    const std::span<const int64_t> tokens(inputs[0].data<int64_t>() + row * length, length);
    for (int64_t skip = 0; skip <= std::min(max_skip, length); ++skip) {
      for (int64_t first = 0; first < length; ++first) {
        CountFrom(tokens.subspan(first), skip + 1, counts + row * columns);
      }
    }
  }
}

}  // namespace ridgeline
