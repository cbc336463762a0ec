#include "queue/queue_model.h"

#include <algorithm>
#include <atomic>

#include "base/arithmetic.h"
#include "queue/open_batch.h"
#include "queue/scaling.h"
#include "runtime/buffers.h"

namespace ridgeline::queue {
namespace {

constexpr int64_t kMostBatch = 65536;

// Where requests may be larger than those that it was measured on.
size_t Allowance(size_t weight_bytes) {
  return std::clamp(weight_bytes / 4, size_t{128} << 10, size_t{64} << 20);
}

bool HasOpenAxis(const TensorInfo& input) {
  return !input.shape || std::ranges::any_of(*input.shape, [](const DeclaredDim& dim) {
    return std::holds_alternative<std::string>(dim);
  });
}

}  // namespace

// Lays blocks end to end in the model's pages, and beyond them on the heap.
class QueueModel::WeightAllocator final : public Allocator {
 public:
  std::shared_ptr<std::byte> Allocate(size_t bytes) override {
    const size_t start = asked_.fetch_add(RoundUp(bytes, kAlignment));
    if (pages_.empty() || start + bytes > pages_.size()) return SystemAllocator()->Allocate(bytes);
    return {pages_.data() + start, [](std::byte* /*block*/) {}};
  }

  void StartOver(std::span<std::byte> pages) {
    pages_ = pages;
    asked_ = 0;
  }

  size_t asked() const { return asked_; }
  size_t outside() const { return std::max(asked(), pages_.size()) - pages_.size(); }

 private:
  std::span<std::byte> pages_;
  std::atomic<size_t> asked_ = 0;
};

QueueModel::QueueModel(const Options& device, const ModelSource& source, QueueModelOptions options)
    : device_(device),
      options_(std::move(options)),
      weights_(std::make_shared<WeightAllocator>()),
      loaded_({.source = source,
               .device = device.chain,
               .precision = options_.precision,
               .threads = options_.threads,
               .weight_allocator = weights_}) {
  RIDGELINE_REQUIRE(options_.max_batch >= 1 && options_.max_batch <= kMostBatch,
                    "max_batch must be from 1 to {}, not {}", kMostBatch, options_.max_batch);
  runtime::RequireOnlyTensors(loaded_.model.info);
  const Batching batching =
      options_.max_batch == 1 ? Batching{"max_batch is 1"} : OpenBatch(loaded_.model);
  info_.unbatched_reason = batching.obstacle;
  is_opened_ = batching.is_opened;
  info_.model = loaded_.model.info;
  FindScalings(loaded_.model, info_);
  Measure();
}

std::optional<std::vector<Shape>> QueueModel::SizingShapes() const {
  const std::vector<TensorInfo>& inputs = info_.model.inputs;
  for (const auto& entry : options_.shapes) IndexOf(inputs, entry.first);
  std::vector<Shape> shapes;
  for (const TensorInfo& input : inputs) {
    if (const auto given = options_.shapes.find(input.name); given != options_.shapes.end()) {
      shapes.push_back(given->second);
      continue;
    }
    if (!input.shape) return std::nullopt;
    Shape& shape = shapes.emplace_back();
    for (const DeclaredDim& dim : *input.shape)
      shape.push_back(std::holds_alternative<int64_t>(dim) ? std::get<int64_t>(dim) : 1);
  }
  return shapes;
}

void QueueModel::Measure() {
  Executor trial(loaded_, {});
  shapes_ = SizingShapes();
  size_t needed = 0;
  if (shapes_ && !options_.shapes.empty()) trial.Bind(*shapes_);
  try {
    if (shapes_) needed = trial.Rehearse(*shapes_, /*runs=*/false);
  } catch (const InvalidError& error) {  // Made-up sizes and zeros need not suit a model.
    device_.log(Component::kModel, Level::kWarning, "it cannot be measured: {}", error.what());
    shapes_.reset();
  }
  info_.weight_bytes = weights_->asked();
  const auto is_unsized = [&](const TensorInfo& input) {
    return HasOpenAxis(input) && !options_.shapes.contains(input.name);
  };
  if (!shapes_ || info_.unbatched_reason.empty() ||
      std::ranges::any_of(info_.model.inputs, is_unsized))
    needed = std::max(needed, Allowance(info_.weight_bytes));
  info_.scratch_bytes = options_.scratch_bytes.value_or(needed);
  RIDGELINE_REQUIRE(info_.scratch_bytes < size_t{1} << 42, "scratch_bytes cannot be {}",
                    info_.scratch_bytes);
}

size_t QueueModel::OutsideBytes() const { return weights_->outside(); }

std::unique_ptr<Runner> QueueModel::Start(const Residence& residence, ModelStatistics& statistics) {
  weights_->StartOver(residence.weights);
  const int64_t max_rows = info_.unbatched_reason.empty() ? options_.max_batch : 1;
  auto runner = std::make_unique<Runner>(
      Runner::Context{loaded_, device_, statistics, max_rows, is_opened_}, residence);
  try {
    if (shapes_) runner->WarmUp(*shapes_, device_.warm_up);
  } catch (const InvalidError& error) {
    device_.log(Component::kModel, Level::kWarning, "its warm-up failed: {}", error.what());
  }
  return runner;
}

}  // namespace ridgeline::queue
