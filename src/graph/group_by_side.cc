#include "graph/group_by_side.h"

#include <algorithm>
#include <map>
#include <set>

namespace ridgeline {

std::vector<size_t> GroupBySide(const std::vector<SidedStep>& steps) {
  std::vector<std::vector<size_t>> followers(steps.size());
  std::vector<size_t> waits(steps.size());
  std::map<const void*, std::set<size_t>> ready;
  for (size_t step = 0; step < steps.size(); ++step) {
    for (const size_t need : steps[step].needs) followers[need].push_back(step);
    waits[step] = steps[step].needs.size();
    if (waits[step] == 0) ready[steps[step].side].insert(step);
  }
  std::vector<size_t> order;
  while (!ready.empty()) {
    const auto side = std::ranges::min_element(
        ready, {}, [](const auto& entry) { return *entry.second.begin(); });
    while (!side->second.empty()) {
      order.push_back(side->second.extract(side->second.begin()).value());
      for (const size_t next : followers[order.back()]) {
        if (--waits[next] == 0) ready[steps[next].side].insert(next);
      }
    }
    ready.erase(side);
  }
  return order;
}

}  // namespace ridgeline
