// Times a model of one float32 input and output through a queue pair, and through ONNX Runtime's C
// interface. They take turns, on one thread each. Each round prints a line of JSON, in nanoseconds.
//
//   queue_client MODEL LIBONNXRUNTIME ROUNDS
#include <dlfcn.h>
#include <fmt/core.h>
#include <onnxruntime_c_api.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <stdexcept>
#include <vector>

#include "ridgeline/c_api.h"

namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kRows = 512;
constexpr size_t kBatch = 64;

int Check(int code) { return code >= 0 ? code : throw std::runtime_error(RidgelineLastError()); }

// For one of the `count` things that `work` does.
template <class Work>
double Nanoseconds(size_t count, const Work& work) {
  work();
  const auto start = Clock::now();
  size_t done = 0;
  for (; Clock::now() - start < std::chrono::milliseconds(50); done += count) work();
  return std::chrono::duration<double, std::nano>(Clock::now() - start).count() /
         static_cast<double>(done);
}

struct Rows {
  explicit Rows(size_t width) : width(width), values(kRows * width) {}

  float* At(size_t row) { return &values[row * width]; }
  RidgelineBuffer Buffer(size_t row) { return {At(row), width * sizeof(float)}; }

  size_t width;
  std::vector<float> values;
};

class Peer {
 public:
  Peer(const char* library, const char* model, const RidgelineModelInfo& info) : info_(info) {
    void* handle = dlopen(library, RTLD_NOW);
    if (handle == nullptr) throw std::runtime_error(dlerror());
    api_ = reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(handle, "OrtGetApiBase"))()->GetApi(
        ORT_API_VERSION);
    OrtEnv* environment = nullptr;
    OrtSessionOptions* options = nullptr;
    Require(api_->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "", &environment));
    Require(api_->CreateSessionOptions(&options));
    Require(api_->SetIntraOpNumThreads(options, 1));
    Require(api_->CreateSession(environment, model, options, &session_));
    Require(api_->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &host_));
  }

  // For a row. Its tensors are made beforehand.
  double Time(Rows& x, Rows& y, size_t batch) const {
    std::vector<std::pair<OrtValue*, OrtValue*>> calls;
    for (size_t row = 0; row < kRows; row += batch)
      calls.emplace_back(Wrap(x, row, batch), Wrap(y, row, batch));
    return Nanoseconds(kRows, [&] {
      for (auto& [input, output] : calls)
        Require(api_->Run(session_, nullptr, &info_.inputs->name, &input, 1, &info_.outputs->name,
                          1, &output));
    });
  }

 private:
  void Require(OrtStatus* status) const {
    if (status != nullptr) throw std::runtime_error(api_->GetErrorMessage(status));
  }

  OrtValue* Wrap(Rows& rows, size_t first, size_t count) const {
    const int64_t shape[] = {static_cast<int64_t>(count), static_cast<int64_t>(rows.width)};
    OrtValue* value = nullptr;
    Require(api_->CreateTensorWithDataAsOrtValue(host_, rows.At(first),
                                                 count * rows.width * sizeof(float), shape, 2,
                                                 ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &value));
    return value;
  }

  const RidgelineModelInfo& info_;
  const OrtApi* api_;
  OrtSession* session_ = nullptr;
  OrtMemoryInfo* host_ = nullptr;
};

class Queue {
 public:
  Queue(const RidgelineModelParameters& model, Rows& x, Rows& y) {
    RidgelinePool* pool = nullptr;
    Check(RidgelineDeviceOpen("cpu,ocm_tile_size=fit", &device_));
    Check(RidgelineDeviceConfigure(device_, 1, 1));
    Check(RidgelineQueuePairSetUp(device_, 0, kRows));
    Check(RidgelineModelStart(device_, Check(RidgelineModelLoad(device_, &model))));
    Check(RidgelineDeviceStart(device_));
    Check(RidgelinePoolCreate(kRows, 1, 1, &pool));
    for (size_t row = 0; row < kRows; ++row) {
      RidgelineRequest* request = requests_.emplace_back(RidgelinePoolTake(pool));
      request->inputs[0] = x.Buffer(row);
      request->outputs[0] = y.Buffer(row);
    }
  }

  // For a request, with `depth` in flight in bursts of `burst`. As a real program does, it writes
  // each input and reads each output, which moves them between the cores.
  double Time(size_t burst, size_t depth) {
    constexpr size_t kCount = 16 * kRows;
    std::vector<RidgelineRequest*> back(burst);
    return Nanoseconds(kCount, [&] {
      for (size_t sent = 0, received = 0; received < kCount;) {
        if (sent < kCount && sent - received + burst <= depth) {
          RidgelineRequest** first = &requests_[sent % kRows];
          for (size_t i = 0; i < burst; ++i)
            Touch(first[i]->inputs[0], true), first[i]->user = sent + i;
          sent += RidgelineEnqueueBurst(device_, 0, first, burst);
        }
        const size_t count = RidgelineDequeueBurst(device_, 0, back.data(), burst);
        for (size_t i = 0; i < count; ++i) {
          if (back[i]->status != 0 || back[i]->user != received++)
            throw std::runtime_error("a request failed");
          Touch(back[i]->outputs[0], false);
        }
      }
    });
  }

 private:
  static void Touch(const RidgelineBuffer& buffer, bool writes) {
    for (size_t offset = 0; offset < buffer.bytes; offset += 64) {
      volatile char* byte = static_cast<char*>(buffer.data) + offset;
      const char value = *byte;
      if (writes) *byte = value;
    }
  }

  RidgelineDevice* device_ = nullptr;
  std::vector<RidgelineRequest*> requests_;
};

void Compare(const char* path, const char* library, int rounds) {
  const RidgelineModelParameters model = {.path = path, .threads = 1};
  RidgelineNet* net = nullptr;
  RidgelineModelInfo info{};
  Check(RidgelineLoad(&model, nullptr, &net));
  Check(RidgelineDescribe(net, &info));
  Rows x(info.inputs->bytes / sizeof(float)), y(info.outputs->bytes / sizeof(float)), expected = y;
  for (size_t i = 0; i < x.values.size(); ++i) x.values[i] = std::sin(static_cast<float>(i));
  Queue queue(model, x, y);
  const Peer peer(library, path, info);
  for (int round = 0; round < rounds; ++round) {
    const double plain = Nanoseconds(kRows, [&] {
      for (size_t row = 0; row < kRows; ++row) {
        RidgelineBuffer input = x.Buffer(row), output = y.Buffer(row);
        Check(RidgelineRun(net, 1, &input, &output, nullptr));
      }
    });
    const double lone = queue.Time(1, 1);
    std::ranges::fill(y.values, 0);
    const double bursts = queue.Time(32, kRows);
    const double peer_lone = peer.Time(x, expected, 1);
    fmt::print(
        "{{\"run\": {}, \"lone\": {}, \"bursts\": {}, \"peer\": {}, \"peer_batched\": {}}}\n",
        plain, lone, bursts, peer_lone, peer.Time(x, expected, kBatch));
    if (!std::ranges::equal(y.values, expected.values,
                            [](float a, float b) { return std::abs(a - b) < 1e-3F; }))
      throw std::runtime_error("the results differ");
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 4) throw std::invalid_argument("usage: queue_client MODEL LIBONNXRUNTIME ROUNDS");
    Compare(argv[1], argv[2], std::stoi(argv[3]));
    return 0;
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}
