#include "queue/self_test.h"

#include <array>

#include "base/check.h"
#include "formats/onnx/new_model.h"
#include "ridgeline/queue_device.h"

namespace ridgeline::queue {

void SelfTest(const std::string& chain) {
  constexpr size_t kRequests = 4;
  const std::string file =
      onnx::WriteNewModel({{"x", Tensor::From<float>({1, 2}, {0, 0})}},
                          {{"w", Tensor::From<float>({2, 2}, {1, 2, 3, -4})}},
                          {{"", "MatMul", {"x", "w"}, "h"}, {"", "Relu", {"h"}, "y"}});
  const auto bytes = std::as_bytes(std::span(file));
  RequestPool pool(kRequests, 1, 1);
  std::array<Request*, kRequests> requests{};
  std::array<std::array<float, 2>, kRequests> values{};
  for (size_t i = 0; i < kRequests; ++i) {
    values[i] = {static_cast<float>(i), 1};
    requests[i] = pool.Take();
    requests[i]->inputs[0] = requests[i]->outputs[0] = {values[i].data(), sizeof(values[i])};
  }
  QueueDevice device(chain + ",ocm_tile_size=fit");
  device.Configure(1, 1);
  device.SetUpQueuePair(0, kRequests);
  device.StartModel(device.LoadModel(
      {.bytes = std::make_shared<const std::vector<std::byte>>(bytes.begin(), bytes.end())}));
  device.Start();
  device.Enqueue(0, requests);
  device.Stop();
  RIDGELINE_REQUIRE(device.Dequeue(0, requests) == kRequests, "the self-test lost a request");
  for (size_t i = 0; i < kRequests; ++i) {
    RIDGELINE_REQUIRE(requests[i]->status == 0, "the self-test failed: {}", requests[i]->error);
    const auto x = static_cast<float>(i);
    const std::array expected = {x + 3, std::max(2 * x - 4, 0.0F)};
    RIDGELINE_REQUIRE(values[i] == expected, "the self-test gave a wrong result");
  }
}

}  // namespace ridgeline::queue
