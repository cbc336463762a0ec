// Through the C interface. It is also built with ThreadSanitizer.
#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <random>
#include <thread>
#include <unordered_map>

#include "formats/onnx/new_model.h"
#include "ridgeline/c_api.h"

#ifndef __SANITIZE_THREAD__
// Counts this thread's allocations.
thread_local int64_t allocations = 0;  // NOLINT(*-non-const-global-variables)

void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(bytes > 0 ? bytes : 1);
}
void* operator new(size_t bytes) {
  void* block = operator new(bytes, std::nothrow);
  return block != nullptr ? block : throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, size_t /*bytes*/) noexcept { std::free(block); }
#endif

namespace ridgeline {
namespace {

using Row = std::array<float, 2>;
using Request = RidgelineRequest;

// y = x * factor, by way of a tensor in the scratch. With `mixes`, requests cannot be joined.
std::string ModelFile(float factor, bool mixes = false) {
  const Tensor scaling = Tensor::From<float>({2, 2}, {factor, 0, 0, factor});
  return onnx::WriteNewModel(
      {{"x", Tensor::From<float>({1, 2}, {0, 0})}},
      {{"w", scaling},
       {"swap", Tensor::From<float>({2, 2}, {0, 1, 1, 0})},
       {"axis", Tensor::From<int64_t>({}, {mixes ? 0 : 1})}},
      {{"", "MatMul", {"x", "w"}, "h"},
       {"", "MatMul", {"h", "swap"}, "s"},
       {"", mixes ? "CumSum" : "Identity",
        mixes ? std::vector<std::string>{"s", "axis"} : std::vector<std::string>{"s"}, "c"},
       {"", "MatMul", {"c", "swap"}, "y"}});
}

RidgelineModelParameters Parameters(const std::string& file) {
  return {.bytes = file.data(), .size = file.size(), .threads = 1};
}

// Model m multiplies by m + 1. Each request's `user` is its number, and decides its input.
class Queues : public testing::Test {
 protected:
  static constexpr size_t kBurst = 32;
  static constexpr size_t kDepth = 200;
  static constexpr size_t kPool = 1024;

  void Open(const std::string& options, int pairs, int models) {
    ASSERT_EQ(RidgelineDeviceOpen((options + ",ocm_tile_size=1M").c_str(), &device_), 0)
        << RidgelineLastError();
    ASSERT_EQ(RidgelineDeviceConfigure(device_, pairs, 4), 0);
    for (int pair = 0; pair < pairs; ++pair)
      ASSERT_EQ(RidgelineQueuePairSetUp(device_, pair, kDepth), 0);
    for (int model = 0; model < models; ++model) {
      const std::string file = ModelFile(static_cast<float>(model + 1), model == 2);
      const RidgelineModelParameters parameters = Parameters(file);
      ASSERT_EQ(RidgelineModelLoad(device_, &parameters), model) << RidgelineLastError();
      ASSERT_EQ(RidgelineModelStart(device_, model), 0) << RidgelineLastError();
    }
    ASSERT_EQ(RidgelineDeviceStart(device_), 0);
  }

  void SetUp() override {
    ASSERT_EQ(RidgelinePoolCreate(kPool, 1, 1, &pool_), 0);
    std::vector<Request*> all;
    while (Request* request = RidgelinePoolTake(pool_)) all.push_back(request);
    ASSERT_EQ(all.size(), kPool);
    for (Request* request : all) rows_[request];
    for (Request* request : all) RidgelinePoolGive(pool_, request);
  }

  void TearDown() override {
    if (device_ != nullptr) {
      RidgelineDeviceStop(device_);
      EXPECT_EQ(RidgelineDeviceClose(device_), 0) << RidgelineLastError();
    }
    RidgelinePoolDestroy(pool_);
  }

  Request* Make(uint64_t number, int model) {
    Request* request = RidgelinePoolTake(pool_);
    auto& [x, y] = rows_.at(request);
    x = {static_cast<float>(number % 100'000), 1};
    y = {-1, -1};
    request->inputs[0] = {x.data(), sizeof(x)};
    request->outputs[0] = {y.data(), sizeof(y)};
    request->model = model;
    request->user = number;
    return request;
  }

  bool IsRight(Request* request) {
    const auto factor = static_cast<float>(request->model + 1);
    const Row expected = {factor * static_cast<float>(request->user % 100'000), factor};
    return request->status == 0 && rows_.at(request).second == expected;
  }

  void Produce(int pair, uint64_t first, uint64_t count, int models) {
    std::minstd_rand random(pair + 1);
    for (uint64_t next = first; next < first + count;) {
      std::array<Request*, kBurst> burst{};
      const size_t size = std::min<uint64_t>(1 + random() % kBurst, first + count - next);
      for (size_t i = 0; i < size; ++i)
        burst[i] = Make(next++, static_cast<int>(random() % models));
      for (size_t sent = 0;
           (sent += RidgelineEnqueueBurst(device_, pair, &burst[sent], size - sent)) < size;)
        std::this_thread::yield();
    }
  }

  template <class Visit>
  void Consume(int pair, uint64_t count, Visit visit) {
    for (uint64_t seen = 0; seen < count;) {
      std::array<Request*, kBurst> burst{};
      const size_t size = RidgelineDequeueBurst(device_, pair, burst.data(),
                                                std::min<uint64_t>(kBurst, count - seen));
      if (size == 0) std::this_thread::yield();
      for (size_t i = 0; i < size; ++i) {
        visit(burst[i], seen++);
        RidgelinePoolGive(pool_, burst[i]);
      }
    }
  }

  // The requests that were wrong, or out of their place.
  uint64_t Stream(int pair, uint64_t count, int models) {
    const std::jthread producer([&] { Produce(pair, 0, count, models); });
    uint64_t wrong = 0;
    Consume(pair, count, [&](Request* request, uint64_t place) {
      wrong += request->user != place || !IsRight(request) ? 1 : 0;
    });
    return wrong;
  }

  uint64_t Extended(const char* name) {
    RidgelineExtendedStatistic statistic{};
    EXPECT_EQ(RidgelineExtendedByName(device_, name, &statistic), 0);
    return statistic.value;
  }

  RidgelineDevice* device_ = nullptr;
  RidgelinePool* pool_ = nullptr;
  std::unordered_map<Request*, std::pair<Row, Row>> rows_;
};

TEST_F(Queues, TenMillionComeBackOnceAndInOrder) {
  constexpr uint64_t kCount = 10'000'000;
  Open("poll_us=0", 1, 2);
  EXPECT_EQ(Stream(0, kCount, 2), 0);
  RidgelineStatistics counts{};
  RidgelineStatisticsGet(device_, &counts);
  EXPECT_EQ(std::tuple(counts.enqueued, counts.dequeued, counts.errors),
            std::tuple(kCount, kCount, 0));
  EXPECT_EQ(Extended("Model-0-Requests") + Extended("Model-1-Requests"), kCount);
  EXPECT_LT(Extended("Model-0-Runs"), Extended("Model-0-Requests"));
}

TEST_F(Queues, SeveralQueuesShareModelsAndScratch) {
  Open("max_qps=3,poll_us=5", 3, 3);
  std::vector<std::jthread> streams;
  streams.reserve(3);
  for (int pair = 0; pair < 3; ++pair)
    streams.emplace_back([this, pair] { EXPECT_EQ(Stream(pair, 30'000, 3), 0); });
  streams.clear();
  EXPECT_EQ(Extended("Model-2-Runs"), Extended("Model-2-Requests"));
}

TEST_F(Queues, ThreadsShareOneQueueUnderItsLock) {
  constexpr uint64_t kEach = 10'000;
  Open("hw_queue_lock=1,poll_us=0", 1, 2);
  std::vector<std::atomic<int>> seen(2 * kEach);
  std::vector<std::jthread> threads;
  for (const uint64_t first : {uint64_t{0}, kEach}) {
    threads.emplace_back([&, first] { Produce(0, first, kEach, 2); });
    threads.emplace_back([&] {
      Consume(0, kEach,
              [&](Request* request, uint64_t) { seen[request->user] += IsRight(request) ? 1 : 2; });
    });
  }
  threads.clear();
  EXPECT_EQ(std::count(seen.begin(), seen.end(), 1), 2 * kEach);
}

TEST_F(Queues, StoppingAndStartingLosesNothing) {
  constexpr uint64_t kCount = 30'000;
  Open("poll_us=0", 1, 2);
  const std::jthread control([&](const std::stop_token& stop) {
    const std::string file = ModelFile(2);
    const RidgelineModelParameters weights = Parameters(file);
    while (!stop.stop_requested()) {
      EXPECT_EQ(RidgelineDeviceStop(device_) | RidgelineDeviceStart(device_), 0);
      EXPECT_EQ(RidgelineModelStop(device_, 1), 0);
      EXPECT_EQ(RidgelineModelUpdate(device_, 1, &weights), 0);
      EXPECT_EQ(RidgelineModelStart(device_, 1), 0);
      EXPECT_GT(RidgelineDeviceDump(device_, nullptr, 0), 0);
    }
  });
  const std::jthread producer([&] { Produce(0, 0, kCount, 2); });
  Consume(0, kCount, [&](Request* request, uint64_t place) {
    ASSERT_EQ(request->user, place);
    ASSERT_TRUE(IsRight(request) || (request->model == 1 && request->status == -EBUSY));
  });
}

// Random calls, against a model of the states.
TEST_F(Queues, EveryOrderingOfTheLifecycle) {
  const std::string file = ModelFile(1);
  const RidgelineModelParameters model = Parameters(file);
  for (unsigned seed = 0; seed < 60; ++seed) {
    ASSERT_EQ(RidgelineDeviceOpen("ocm_tile_size=64K,poll_us=0", &device_), 0);
    std::minstd_rand random(seed);
    bool configured = false, set_up = false, started = false, loaded = false, running = false;
    uint64_t queued = 0;
    const auto expect = [](int code, bool is_valid, bool is_ready) {
      EXPECT_EQ(code, !is_valid ? -EINVAL : !is_ready ? -EBUSY : 0) << RidgelineLastError();
      return code == 0;
    };
    const std::function<void()> calls[] = {
        [&] {
          if (expect(RidgelineDeviceConfigure(device_, 1, 1), true, !started && queued == 0))
            configured = true, set_up = false;
        },
        [&] {
          set_up |= expect(RidgelineQueuePairSetUp(device_, 0, 64), true,
                           configured && !started && queued == 0);
        },
        [&] { started |= expect(RidgelineDeviceStart(device_), true, set_up && !started); },
        [&] { started &= !expect(RidgelineDeviceStop(device_), true, started); },
        [&] {
          EXPECT_EQ(RidgelineModelLoad(device_, &model), !configured ? -EBUSY
                                                         : loaded    ? -ENOMEM
                                                                     : 0);
          loaded = configured;
        },
        [&] { running |= expect(RidgelineModelStart(device_, 0), loaded, !running); },
        [&] { running &= !expect(RidgelineModelStop(device_, 0), loaded, running); },
        [&] { expect(RidgelineModelUpdate(device_, 0, &model), loaded, !running); },
        [&] { loaded &= !expect(RidgelineModelUnload(device_, 0), loaded, !running); },
        [&] {
          if (started || queued > 0) expect(RidgelineDeviceClose(device_), true, false);
        },
        [&] {
          Request* request = Make(running ? 1 : 0, 0);
          ASSERT_EQ(RidgelineEnqueueBurst(device_, 0, &request, 1), started ? 1 : 0);
          started ? void(++queued) : RidgelinePoolGive(pool_, request);
        },
        [&] {
          // One that was accepted while its model ran is never failed by a later stop.
          Consume(0, std::exchange(queued, 0), [&](Request* request, uint64_t) {
            EXPECT_TRUE(IsRight(request) || (request->user == 0 && request->status < 0));
          });
        }};
    for (int step = 0; step < 150; ++step) calls[random() % std::size(calls)]();
    RidgelineDeviceStop(device_);
    std::end(calls)[-1]();
    ASSERT_EQ(RidgelineDeviceClose(std::exchange(device_, nullptr)), 0);
  }
}

TEST_F(Queues, AFullRingGivesAShortCount) {
  Open("cpu", 1, 1);
  std::vector<Request*> requests(kDepth + 5);
  for (Request*& request : requests) request = Make(7, 0);
  EXPECT_EQ(RidgelineEnqueueBurst(device_, 0, requests.data(), requests.size()), kDepth);
  EXPECT_EQ(RidgelineEnqueueBurst(device_, 1, &requests.back(), 1), 0);
  RidgelineStatistics counts{};
  RidgelineStatisticsGet(device_, &counts);
  EXPECT_EQ(counts.refused, 5);
  Consume(0, kDepth, [&](Request* request, uint64_t) { EXPECT_TRUE(IsRight(request)); });
}

TEST_F(Queues, ABadRequestFailsAlone) {
  Open("cpu", 1, 1);
  std::array<Request*, 9> burst{};
  for (size_t i = 0; i < burst.size(); ++i) burst[i] = Make(i, 0);
  int64_t shape[] = {2, 1};
  burst[1]->inputs[0].bytes = 4;
  burst[2]->outputs[0].bytes = 4;
  burst[3]->model = 9;
  burst[4]->deadline_ns = 1;
  burst[5]->inputs[0].data = nullptr;
  burst[6]->inputs[0].shape = shape;
  burst[6]->inputs[0].rank = 2;
  rows_.at(burst[7]).first[0] = NAN;
  ASSERT_EQ(RidgelineEnqueueBurst(device_, 0, burst.data(), burst.size()), burst.size());
  const std::pair<int, const char*> outcomes[] = {{0, ""},
                                                  {-EINVAL, "has 4 bytes"},
                                                  {-ENOMEM, "takes 8 bytes"},
                                                  {-EINVAL, "no model 9"},
                                                  {-ETIMEDOUT, "deadline"},
                                                  {-EINVAL, "null"},
                                                  {-EINVAL, "[2, 1]"},
                                                  {RIDGELINE_WARNING, "not finite"},
                                                  {0, ""}};
  Consume(0, burst.size(), [&](Request* request, uint64_t place) {
    EXPECT_EQ(request->status, outcomes[place].first);
    EXPECT_NE(std::string(request->error).find(outcomes[place].second), std::string::npos)
        << request->error;
    EXPECT_EQ(IsRight(request), outcomes[place].first == 0);
  });
}

TEST_F(Queues, BuffersMayBeMisalignedOrShared) {
  Open("cpu", 1, 2);
  for (const size_t offset : {0, 1}) {
    alignas(4) char memory[sizeof(Row) + 1];
    Row row = {3, 4};
    std::memcpy(memory + offset, row.data(), sizeof(row));
    Request* request = Make(0, 1);
    request->inputs[0].data = request->outputs[0].data = memory + offset;
    RidgelineEnqueueBurst(device_, 0, &request, 1);
    Consume(0, 1, [](Request* done, uint64_t) { EXPECT_EQ(done->status, 0); });
    std::memcpy(row.data(), memory + offset, sizeof(row));
    EXPECT_EQ(row, (Row{6, 8}));
  }
}

TEST_F(Queues, StatisticsHaveStableIds) {
  Open("cpu", 1, 2);
  EXPECT_EQ(Stream(0, 100, 2), 0);
  RidgelineExtendedStatistic named{}, numbered{};
  ASSERT_EQ(RidgelineExtendedByName(device_, "Model-1-Max-HW-Latency-ns", &named), 0);
  ASSERT_EQ(RidgelineModelStop(device_, 0) | RidgelineModelUnload(device_, 0), 0);
  ASSERT_EQ(RidgelineExtendedById(device_, named.id, &numbered), 0);
  EXPECT_STREQ(numbered.name, named.name);
  EXPECT_GT(numbered.value, 0);
  EXPECT_EQ(RidgelineExtendedReset(device_, &named.id, 1), 0);
  EXPECT_EQ(Extended(named.name), 0);
  EXPECT_EQ(Extended("nb_models_unloaded"), 1);
  EXPECT_EQ(RidgelineExtendedByName(device_, "Model-0-Runs", &named), -EINVAL);
  EXPECT_EQ(RidgelineExtendedList(device_, &named, 1), 19);
}

#ifndef __SANITIZE_THREAD__
TEST_F(Queues, BurstsAndPoolsAllocateNothing) {
  Open("poll_us=0", 1, 1);
  const int64_t before = allocations;
  ASSERT_GT(before, 0);
  for (int round = 0; round < 50; ++round) {
    Produce(0, 0, 100, 1);
    Consume(0, 100, [](Request*, uint64_t) {});
  }
  EXPECT_EQ(allocations, before);
}
#endif

TEST(CInterface, RunsIntoTheCallersMemoryOrItsOwn) {
  const std::string file = ModelFile(3);
  const RidgelineModelParameters model = Parameters(file);
  RidgelineNet* net = nullptr;
  EXPECT_EQ(RidgelineLoad(&model, "abacus", &net), -EINVAL);
  EXPECT_NE(std::string(RidgelineLastError()).find("abacus"), std::string::npos);
  EXPECT_EQ(RidgelineLoad(nullptr, nullptr, &net), -EINVAL);
  ASSERT_EQ(RidgelineLoad(&model, nullptr, &net), 0);
  RidgelineModelInfo info{};
  ASSERT_EQ(RidgelineDescribe(net, &info), 0);
  EXPECT_STREQ(info.outputs[0].name, "y");
  EXPECT_EQ(info.inputs[0].bytes, sizeof(Row));
  Row x = {1, 2}, y = {};
  int64_t shape[RIDGELINE_MAX_RANK] = {};
  const RidgelineBuffer input = {x.data(), sizeof(x)};
  RidgelineBuffer output = {y.data(), 4, shape};
  EXPECT_EQ(RidgelineRun(net, 1, &input, &output, nullptr), -ENOMEM);
  output.bytes = output.needed;
  ASSERT_EQ(RidgelineRun(net, 1, &input, &output, nullptr), 0);
  EXPECT_EQ(std::tuple(y, output.rank, shape[1]), std::tuple(Row{3, 6}, 2, 2));
  RidgelineResults* results = nullptr;
  output = {};
  ASSERT_EQ(RidgelineRun(net, 1, &input, &output, &results), 0);
  RidgelineUnload(net);
  EXPECT_EQ(static_cast<float*>(output.data)[1], 6);
  RidgelineFreeResults(results);
}

TEST(CInterface, QuantizesToTheWidestIntegers) {
  const float values[] = {2.5F, -1e30F, 1e30F, NAN};
  int64_t wide[4];
  EXPECT_EQ(RidgelineQuantize(7, 1, 10, values, 4, wide), 3);
  EXPECT_EQ(std::to_array(wide), (std::array<int64_t, 4>{12, INT64_MIN, INT64_MAX, 10}));
  float back = 0;
  EXPECT_EQ(RidgelineDequantize(7, 0.5F, 10, wide, 1, &back), 0);
  EXPECT_EQ(back, 1);
  EXPECT_EQ(RidgelineQuantize(8, 1, 0, values, 4, wide), -EINVAL);
  EXPECT_EQ(RidgelineQuantize(7, 0, 0, values, 4, wide), -EINVAL);
}

}  // namespace
}  // namespace ridgeline
