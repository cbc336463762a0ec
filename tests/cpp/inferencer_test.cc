#include "ridgeline/inferencer.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <memory>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <vector>

#include "ridgeline/run_files.h"

namespace ridgeline {
namespace {

std::string Field(int number, const std::string& contents) {
  std::string encoded;
  protozero::pbf_writer(encoded).add_string(number, contents);
  return encoded;
}

std::string Field(int number, int64_t value) {
  std::string encoded;
  protozero::pbf_writer(encoded).add_int64(number, value);
  return encoded;
}

// h = MatMul(x, [[1, 2], [3, -4]]); y = Relu(h), for a float x of shape [n, 2].
Inferencer::Builder TinyModel() {
  const std::vector<float> weights = {1, 2, 3, -4};
  const std::string raw(reinterpret_cast<const char*>(weights.data()), 4 * sizeof(float));
  const std::string shape = Field(1, Field(2, "n")) + Field(1, Field(1, 2));
  const std::string type = Field(2, Field(1, Field(1, 1) + Field(2, shape)));
  const std::string graph =
      Field(1, Field(1, "x") + Field(1, "w") + Field(2, "h") + Field(4, "MatMul")) +
      Field(1, Field(1, "h") + Field(2, "y") + Field(4, "Relu")) +
      Field(5, Field(1, 2) + Field(1, 2) + Field(2, 1) + Field(8, "w") + Field(9, raw)) +
      Field(11, Field(1, "x") + type) + Field(12, Field(1, "y") + type);
  const std::string model = Field(1, 10) + Field(7, graph) + Field(8, Field(2, 21));
  return Inferencer::Builder().WithModelBytes(std::as_bytes(std::span(model)));
}

const Tensor kInput = Tensor::From<float>({1, 2}, {1, 1});

TEST(Inferencer, CopiesAndResultsOutliveTheOriginal) {
  auto original = std::make_unique<Inferencer>(TinyModel().WithThreads(2).Build());
  auto copy = std::make_unique<Inferencer>(*original);
  original = nullptr;
  EXPECT_EQ(copy->Threads(), 2);
  EXPECT_EQ(copy->Info().inputs.at(0).name, "x");
  const NamedTensors results = copy->Run({{"x", kInput}});
  copy = nullptr;
  EXPECT_EQ(results.Get("y").ToVector<float>(), (std::vector<float>{4, 0}));
  EXPECT_THROW(results.Get("h"), InvalidError);
}

TEST(Inferencer, StopsAtItsDeadlineAndRunsAgain) {
  const Inferencer net = TinyModel().Build();
  const auto now = std::chrono::steady_clock::now();
  EXPECT_THROW(net.Run({{"x", kInput}}, {.deadline = now - std::chrono::seconds(1)}),
               CancelledError);
  const NamedTensors results = net.Run({{"x", kInput}}, {.deadline = now + std::chrono::hours(1)});
  EXPECT_EQ(results.Get("y").ToVector<float>(), (std::vector<float>{4, 0}));
}

TEST(Inferencer, GivesATensorTwiceAndFillsAnOutBuffer) {
  const Tensor buffer(DataType::kF32, {1, 2});
  const NamedTensors results = TinyModel().Build().Run(
      {{"x", kInput}}, {.outputs = {"h", "y", "h"}, .out = {{"y", buffer}}});
  ASSERT_EQ(results.size(), 3U);
  EXPECT_EQ(results[0].second.ToVector<float>(), (std::vector<float>{4, -2}));
  EXPECT_EQ(results[2].second.ToVector<float>(), (std::vector<float>{4, -2}));
  EXPECT_NE(results[0].second.raw_data(), results[2].second.raw_data());
  EXPECT_EQ(results[1].second.raw_data(), buffer.raw_data());
  EXPECT_EQ(buffer.ToVector<float>(), (std::vector<float>{4, 0}));
}

TEST(Inferencer, RunsOnFilesAndOnAConfig) {
  const std::filesystem::path folder = testing::TempDir() + "ridgeline" + std::to_string(getpid());
  const std::string file = WriteResults(folder, {{"x", kInput}}, "txt").front();
  std::ofstream(folder / "config.json")
      << R"({"model_input_txts": [{"data_vector": "x.txt", "operation_name": "x"}]})";
  const Inferencer net = TinyModel().Build();
  for (const NamedTensors& results :
       {net.Run({{"x", file}}), net.Run({{"x", file.c_str()}}), net.Run(folder / "config.json")}) {
    EXPECT_EQ(results.Get("y").ToVector<float>(), (std::vector<float>{4, 0}));
  }
  std::filesystem::remove_all(folder);
  EXPECT_THROW(net.Run({{"x", "none.npy"}}), InvalidError);
  EXPECT_THROW(net.Run("none.json"), InvalidError);
  EXPECT_THROW(net.Run({}), InvalidError);
}

TEST(Inferencer, RefusesWrongCalls) {
  EXPECT_THROW(Inferencer::Builder().Build(), InvalidError);
  const Inferencer net = TinyModel().Build();
  const Tensor buffer(DataType::kF32, {1, 2});
  EXPECT_THROW(net.Run({{"x", kInput}, {"x", kInput}}), InvalidError);
  EXPECT_THROW(net.Run({{"x", Tensor()}}), InvalidError);
  EXPECT_THROW(net.Run({{"x", kInput}}, {.out = {{"y", Tensor()}}}), InvalidError);
  EXPECT_THROW(net.Run({{"x", kInput}}, {.out = {{"y", buffer}, {"y", buffer}}}), InvalidError);
}

class LimitedAllocator final : public Allocator {
 public:
  std::shared_ptr<std::byte> Allocate(size_t bytes) override {
    if (exhausted) throw std::bad_alloc();
    ++blocks;
    return SystemAllocator()->Allocate(bytes);
  }

  int blocks = 0;
  bool exhausted = false;
};

TEST(Inferencer, PacksWeightsOnceThroughTheGivenAllocator) {
  for (const char* device : {"cpu", "reference"}) {
    const auto allocator = std::make_shared<LimitedAllocator>();
    const Inferencer net = TinyModel().WithDevice(device).WithWeightAllocator(allocator).Build();
    EXPECT_GT(allocator->blocks, 0);
    allocator->exhausted = true;
    EXPECT_THROW(net.Run({{"x", kInput}}, {.outputs = {"h"}}), Error);  // Needs a new plan.
    const Tensor y = net.Run({{"x", kInput.View({2, 2}, {0, 1})}}, {.outputs = {"y"}}).Get("y");
    EXPECT_EQ(y.ToVector<float>(), (std::vector<float>{4, 0, 4, 0}));
  }
}

}  // namespace
}  // namespace ridgeline
