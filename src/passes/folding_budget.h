#pragma once

#include <cstdint>

#include "graph/graph.h"

namespace ridgeline {

// What FoldConstants may spend, so that a few bytes of a file cannot keep it busy. What it cannot
// afford is left to the run. While one lives, all folding on this thread shares it.
class FoldingBudget {
 public:
  explicit FoldingBudget(const Graph& graph);
  ~FoldingBudget();
  FoldingBudget(const FoldingBudget&) = delete;
  FoldingBudget& operator=(const FoldingBudget&) = delete;

  bool Spend(int64_t growth, double work);

 private:
  int64_t growth_;  // In elements.
  double work_;
};

}  // namespace ridgeline
