#include "queue/request_pool.h"

#include <algorithm>
#include <atomic>
#include <new>

#include "base/arithmetic.h"
#include "base/check.h"

namespace ridgeline {
namespace {

constexpr size_t kMostRequests = size_t{1} << 24;
constexpr size_t kMostBuffers = 4096;

}  // namespace

void queue::SetStatus(Request& request, int status, std::string_view message) {
  auto& text = StoreOf(request).message;
  text[message.copy(text, sizeof(text) - 1)] = '\0';
  request.status = status;
  request.error = text;
}

// A request and its buffers share cache lines with no other. The free ones are a stack.
struct RequestPool::Slots {
  Slots(size_t count, size_t inputs, size_t outputs)
      : inputs(inputs),
        outputs(outputs),
        stride(RoundUp(sizeof(Request) + (inputs + outputs) * sizeof(RidgelineBuffer),
                       Allocator::kAlignment)),
        memory(SystemAllocator()->Allocate(count * stride)),
        stores(count),
        below(count) {}

  Request* Clear(uint32_t index) {
    std::byte* slot = memory.get() + index * stride;
    auto* buffers = reinterpret_cast<RidgelineBuffer*>(slot + sizeof(Request));
    std::uninitialized_value_construct_n(buffers, inputs + outputs);
    return new (slot) Request{.batch = 1,
                              .input_count = inputs,
                              .output_count = outputs,
                              .inputs = buffers,
                              .outputs = buffers + inputs,
                              .error = "",
                              .internal = &stores[index]};
  }

  // The top's number, counted from 1, under a count of changes that tells a stale one.
  static uint64_t Changed(uint64_t top, uint32_t number) {
    return ((top >> 32) + 1) << 32 | number;
  }

  uint16_t inputs;
  uint16_t outputs;
  size_t stride;
  std::shared_ptr<std::byte> memory;
  std::vector<queue::RequestStore> stores;
  std::vector<std::atomic<uint32_t>> below;
  std::atomic<uint64_t> top = 0;
};

RequestPool::RequestPool(size_t count, size_t inputs, size_t outputs) {
  RIDGELINE_REQUIRE(count >= 1 && count <= kMostRequests, "a pool has 1 to {} requests, not {}",
                    kMostRequests, count);
  RIDGELINE_REQUIRE(std::max(inputs, outputs) <= kMostBuffers,
                    "a request has at most {} inputs and as many outputs", kMostBuffers);
  slots_ = std::make_unique<Slots>(count, inputs, outputs);
  for (size_t index = count; index-- > 0;) Give(slots_->Clear(index));
}

RequestPool::~RequestPool() = default;

Request* RequestPool::Take() noexcept {
  uint64_t top = slots_->top.load(std::memory_order_acquire);
  for (;;) {
    const auto number = static_cast<uint32_t>(top);
    if (number == 0) return nullptr;
    const uint32_t below = slots_->below[number - 1].load(std::memory_order_relaxed);
    if (slots_->top.compare_exchange_weak(top, Slots::Changed(top, below)))
      return slots_->Clear(number - 1);
  }
}

void RequestPool::Give(Request* request) noexcept {
  if (request == nullptr) return;
  queue::RequestStore& store = queue::StoreOf(*request);
  if (!store.outputs.empty()) store.outputs.clear();
  const auto index = static_cast<uint32_t>(&store - slots_->stores.data());
  uint64_t top = slots_->top.load(std::memory_order_relaxed);
  do {
    slots_->below[index].store(static_cast<uint32_t>(top), std::memory_order_relaxed);
  } while (!slots_->top.compare_exchange_weak(top, Slots::Changed(top, index + 1)));
}

}  // namespace ridgeline
