// The tested model's layers are held while it runs, and are compared as the baseline reaches them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/caching_allocator.h"
#include "compare/agreement.h"
#include "ridgeline/layer_watcher.h"

namespace ridgeline::compare {

// Keeps each step's placement and work, over all the samples.
class StepLog : public LayerWatcher {
 public:
  struct Step {
    NodePlacement node;
    Work work;
    bool has_layer = false;
  };

  void OnStep(size_t step, const NodePlacement& node, const Work& work) override;

  const Work& work() const { return work_; }

 protected:
  std::unordered_map<size_t, Step> steps_;

 private:
  Work work_;
};

class TestedLayers final : public StepLog {
 public:
  void OnStep(size_t step, const NodePlacement& node, const Work& work) override;
  void OnTensor(const LayerTensor& layer) override;

  // Lets go of the last sample's tensors.
  void StartSample(int64_t sample);

  // Compares one of the baseline's tensors, if it is the counterpart of one that is held. In a
  // loop, that is the last iteration's of the tested model.
  void Match(const LayerTensor& baseline, const NodePlacement& node);

  // Those of the layer `name`, or the last axis if there is none.
  Channels ChannelsOf(const std::string& name) const;

  std::vector<LayerComparison> Report() const;

 private:
  // One for each tensor, and a nameless one for each step.
  struct Entry {
    size_t step = 0;
    LayerComparison result;
    Agreement agreement;
    Tensor held;
    int64_t pending = 0;  // How many more times the tested model computed it than the baseline.
  };

  CachingAllocator allocator_;
  std::list<Entry> entries_;
  // New entries go after the last that was seen, which is where a newly taken branch belongs.
  std::list<Entry>::iterator next_ = entries_.end();
  std::unordered_map<std::string_view, std::list<Entry>::iterator> by_name_;
  int64_t sample_ = 0;
};

class BaselineLayers final : public StepLog {
 public:
  explicit BaselineLayers(TestedLayers& tested) : tested_(tested) {}

  void OnTensor(const LayerTensor& layer) override {
    tested_.Match(layer, steps_[layer.step].node);
  }

 private:
  TestedLayers& tested_;
};

}  // namespace ridgeline::compare
