// A model that is loaded on a queue device.
#pragma once

#include <memory>
#include <optional>

#include "queue/runner.h"

namespace ridgeline::queue {

class QueueModel {
 public:
  // Compiles it once on the heap, to learn what it needs.
  QueueModel(const Options& device, const ModelSource& source, QueueModelOptions options);

  const QueueModelInfo& info() const { return info_; }
  const QueueModelOptions& options() const { return options_; }
  Footprint Needs() const { return {info_.weight_bytes, info_.scratch_bytes}; }
  // The weights that were packed for other shapes after its pages were full.
  size_t OutsideBytes() const;

  // The runner must go before the model does, or starts again.
  std::unique_ptr<Runner> Start(const Residence& residence, ModelStatistics& statistics);

 private:
  class WeightAllocator;

  std::optional<std::vector<Shape>> SizingShapes() const;
  void Measure();

  const Options& device_;
  QueueModelOptions options_;
  std::shared_ptr<WeightAllocator> weights_;
  runtime::LoadedModel loaded_;
  QueueModelInfo info_;
  bool is_opened_ = false;
  std::optional<std::vector<Shape>> shapes_;  // On which it is known to bind.
};

}  // namespace ridgeline::queue
