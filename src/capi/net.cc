// Plain runs.
#include <algorithm>

#include "capi/boundary.h"
#include "ridgeline/inferencer.h"
#include "runtime/buffers.h"

using ridgeline::capi::Attempt;
using ridgeline::capi::Require;
using ridgeline::capi::RequireArray;

struct RidgelineNet {
  explicit RidgelineNet(ridgeline::Inferencer loaded)
      : net(std::move(loaded)), description(net.Info()) {}

  ridgeline::Inferencer net;
  ridgeline::capi::Description description;
};

struct RidgelineResults {
  ridgeline::NamedTensors tensors;
};

namespace ridgeline::capi {
namespace {

NamedTensors Run(const Inferencer& net, uint32_t batch, const RidgelineBuffer* buffers) {
  const std::vector<TensorInfo>& declared = net.Info().inputs;
  NamedTensors inputs;
  inputs.reserve(declared.size());
  for (const RidgelineBuffer& buffer : RequireArray(buffers, declared.size(), "inputs")) {
    const TensorInfo& input = declared[inputs.size()];
    Shape shape;
    runtime::ReadShape(input, buffer, batch, shape);
    inputs.emplace_back(input.name,
                        Tensor(Layout::RowMajor(input.type, std::move(shape)), buffer.data));
  }
  return net.Run(inputs);
}

}  // namespace
}  // namespace ridgeline::capi

int RidgelineLoad(const RidgelineModelParameters* model, const char* device, RidgelineNet** net) {
  return Attempt([&] {
    RidgelineNet*& result = Require(net, "net");
    ridgeline::Inferencer::Builder builder;
    builder.WithSource(ridgeline::capi::ToSource(Require(model, "model")));
    if (device != nullptr) builder.WithDevice(device);
    if (model->precision != nullptr) builder.WithPrecision(model->precision);
    if (model->threads != 0) builder.WithThreads(model->threads);
    ridgeline::Inferencer loaded = builder.Build();
    ridgeline::runtime::RequireOnlyTensors(loaded.Info());
    result = new RidgelineNet(std::move(loaded));
  });
}

int RidgelineDescribe(const RidgelineNet* net, RidgelineModelInfo* info) {
  return Attempt([&] { Require(info, "info") = Require(net, "net").description.View(); });
}

int RidgelineRun(const RidgelineNet* net, uint32_t batch, const RidgelineBuffer* inputs,
                 RidgelineBuffer* outputs, RidgelineResults** results) {
  return Attempt([&] {
    const auto& declared = Require(net, "net").net.Info().outputs;
    RequireArray(outputs, declared.size(), "outputs");
    ridgeline::NamedTensors made = ridgeline::capi::Run(net->net, batch, inputs);
    for (size_t i = 0; i < made.size(); ++i) {
      const ridgeline::Tensor& tensor = made[i].second;
      const size_t bytes = tensor.layout().bytes();
      if (results != nullptr) outputs[i] = {tensor.raw_data(), bytes, outputs[i].shape};
      ridgeline::runtime::DescribeResult(declared[i], tensor.shape(), -1, bytes, outputs[i]);
      if (results == nullptr)
        std::copy_n(tensor.raw_data(), bytes, static_cast<std::byte*>(outputs[i].data));
    }
    if (results != nullptr) *results = new RidgelineResults{std::move(made)};
  });
}

void RidgelineFreeResults(RidgelineResults* results) { delete results; }
void RidgelineUnload(RidgelineNet* net) { delete net; }
