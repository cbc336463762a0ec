// The cpu device's kernels, here so that they also run under the sanitizers.
#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "formats/onnx/new_model.h"
#include "ridgeline/inferencer.h"
#include "ridgeline/verify.h"

namespace ridgeline {
namespace {

class Kernels : public testing::TestWithParam<const char*> {
  void SetUp() override { setenv("RIDGELINE_SIMD", GetParam(), 1); }
  void TearDown() override { unsetenv("RIDGELINE_SIMD"); }
};

INSTANTIATE_TEST_SUITE_P(WidestAndBaseline, Kernels, testing::Values("", "baseline"));

TEST_P(Kernels, AgreeWithTheReference) {
  for (const CaseResult& result : VerifyDevice("cpu")) {
    EXPECT_TRUE(result.Passed()) << result.name << ' ' << result.error;
  }
}

TEST_P(Kernels, ReadWeightsAtAnyByteOffset) {
  const Tensor x = Tensor::From<float>({1, 2}, {1, 2});
  for (std::string name = "w"; name.size() <= 8; name += 'w') {
    const std::string model =
        onnx::WriteNewModel({{"x", x}},
                            {{name, Tensor::From<float>({2, 2}, {1, 2, 3, 4})},
                             {"order", Tensor::From<int64_t>({2}, {1, 0})}},
                            {{"", "MatMul", {"x", name}, "product"},
                             {"", "Add", {"product", name}, "sum"},
                             {"", "Gather", {"sum", "order"}, "y"}});
    for (const char* device : {"cpu", "reference"}) {
      const Inferencer net = Inferencer::Builder()
                                 .WithModelBytes(std::as_bytes(std::span(model)))
                                 .WithDevice(device)
                                 .Build();
      EXPECT_EQ(net.Run({{"x", x}}).Get("y").ToVector<float>(),
                (std::vector<float>{10, 14, 8, 12}));
    }
  }
}

}  // namespace
}  // namespace ridgeline
