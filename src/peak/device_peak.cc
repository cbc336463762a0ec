#include "ridgeline/device_peak.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "base/check.h"
#include "devices/gpu/kernel_source.h"
#include "peak/time_limit.h"

namespace ridgeline {
namespace {

using gpu::KernelSource;

constexpr double kSamplesInAll = 400;  // Roughly, with those that find the size of each.
constexpr int kSamples = 7;
constexpr int64_t kChains = 12;  // Independent ones, to hide the latency of each.

class Probes {
 public:
  Probes(gpu::Gpu& gpu, double seconds)
      : gpu_(gpu),
        sample_seconds_(seconds / kSamplesInAll),
        target_{gpu, gpu.traits().vector_lanes},
        grid_{gpu.traits().compute_units * 32,
              target_.is_cpu() ? 1 : std::min<int64_t>(gpu.traits().most_threads, 256)},
        host_(Tensor::From({BufferBytes() / 4}, std::vector<float>(BufferBytes() / 4))),
        buffer_(host_.To(&gpu)) {}

  double MultiplyAdds(DataType type) const {
    const std::string_view element = gpu::StoredType(type);
    const int64_t lanes = LanesOf(type);
    return Rate(
        2 * kChains * lanes,
        [&](KernelSource& code, int64_t rounds) {
          code.Line("const T a = (T)({}){}[THREAD];", element,
                    code.Buffer(gpu::Operand::Owned(buffer_)));
          for (int64_t chain = 0; chain < kChains; ++chain)
            code.Line("x{0} += (T)({1}){0};", chain, element);
          code.Loop(rounds);
          for (int64_t chain = 0; chain < kChains; ++chain) {
            code.Line(fmt::runtime(element.starts_with('f') ? "x{0} = fma(x{0}, x{0}, a);"
                                                            : "x{0} = x{0} * x{0} + a;"),
                      chain);
          }
          code.Close();
        },
        type);
  }

  // Neighbouring threads read neighbouring elements, and each group a part of its own.
  double GlobalReads() const {
    const int64_t lanes = LanesOf(DataType::kF32);
    const int64_t steps = buffer_.size() / (lanes * grid_.groups * grid_.threads * kChains);
    return Rate(
        4 * kChains * lanes * steps,
        [&](KernelSource& code, int64_t /*rounds*/) {
          code.Line("GLOBAL const T* from = (GLOBAL const T*){} + GROUP * {} + THREAD;",
                    code.Buffer(gpu::Operand::Owned(buffer_)),
                    code.Number(steps * kChains * grid_.threads));
          const std::string step = code.Loop(steps);
          for (int64_t chain = 0; chain < kChains; ++chain)
            code.Line("x{0} += from[({1} * {2} + {0}) * {3}];", chain, step, kChains,
                      grid_.threads);
          code.Close();
        },
        DataType::kF32, /*once=*/true);
  }

  double LocalReads() const {
    return Rate(
        4 * kChains * LanesOf(DataType::kF32),
        [&](KernelSource& code, int64_t rounds) {
          const int64_t size = grid_.threads * kChains + 256;
          code.Line("LOCAL T tile[{}];", size);
          code.Line("for (int j = THREAD; j < {}; j += {}) tile[j] = (T)(f32)j;\nBARRIER;", size,
                    grid_.threads);
          const std::string round = code.Loop(rounds);
          for (int64_t chain = 0; chain < kChains; ++chain)
            code.Line("x{0} += tile[({1} * 32 & 255) + THREAD + {2}];", chain, round,
                      chain * grid_.threads);
          code.Close();
        },
        DataType::kF32);
  }

  double Uploads() const {
    return 1e-9 * static_cast<double>(BufferBytes()) /
           Seconds([&] { gpu_.Upload(host_.raw_data(), buffer_.raw_data(), BufferBytes()); });
  }
  double Downloads() const {
    return 1e-9 * static_cast<double>(BufferBytes()) /
           Seconds([&] { gpu_.Download(buffer_.raw_data(), host_.raw_data(), BufferBytes()); });
  }

  double LaunchSeconds() const {
    constexpr int kLaunches = 100;
    const BoundKernel empty = KernelSource(target_).Finish();
    return Seconds([&] {
             for (int i = 0; i < kLaunches; ++i) {
               empty({});
               gpu_.Synchronize();
             }
           }) /
           kLaunches;
  }

  int64_t Wavefront() const {
    return gpu_.WavefrontOf(gpu_.ProgramFor(KernelSource(target_).Source()));
  }

 private:
  // Larger than any cache.
  int64_t BufferBytes() const {
    return std::min(int64_t{256} << 20, gpu_.traits().largest_block / 2);
  }

  int64_t LanesOf(DataType type) const {
    return target_.is_cpu()
               ? std::clamp<int64_t>(4 * target_.vector_lanes / static_cast<int64_t>(SizeOf(type)),
                                     2, 16)
               : 1;
  }

  // The least of a few tries.
  double Seconds(FunctionRef<void()> work, int tries = kSamples) const {
    double least = HUGE_VAL;
    for (int i = 0; i < tries; ++i) {
      gpu_.Synchronize();
      const auto start = std::chrono::steady_clock::now();
      work();
      gpu_.Synchronize();
      least = std::min(
          least, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    return least;
  }

  // `loop` works on x0, x1 and so on, of the type T. Their sum is stored, so that none is dropped.
  template <class Loop>
  BoundKernel Build(const Loop& loop, DataType type, int64_t rounds, const Tensor& sums) const {
    constexpr std::string_view kVectors[] = {"", "float", "uchar", "", "ushort", "",    "",
                                             "", "",      "",      "", "double", "uint"};
    KernelSource code(target_);
    code.SetGrid(grid_);
    code.Line("typedef {} T;",
              target_.is_cpu()
                  ? fmt::format("{}{}", kVectors[static_cast<size_t>(type)], LanesOf(type))
                  : std::string(gpu::StoredType(type)));
    for (int64_t chain = 0; chain < kChains; ++chain) code.Line("T x{} = 0;", chain);
    loop(code, rounds);
    for (int64_t chain = 1; chain < kChains; ++chain) code.Line("x0 += x{};", chain);
    code.Line("((GLOBAL T*){})[GROUP * {} + THREAD] = x0;", code.Buffer(gpu::Operand::Owned(sums)),
              grid_.threads);
    return code.Finish();
  }

  // Billions a second of what a thread does `per_round` of.
  template <class Loop>
  double Rate(int64_t per_round, const Loop& loop, DataType type, bool once = false) const {
    const Tensor sums(type, {grid_.groups * grid_.threads * LanesOf(type)}, gpu_);
    for (int64_t rounds = once ? 1 : 64;; rounds *= 2) {
      const BoundKernel kernel = Build(loop, type, rounds, sums);
      const auto run = [&] { kernel({}); };
      if (!once && Seconds(run, 2) < sample_seconds_) continue;
      return 1e-9 * static_cast<double>(per_round * rounds) *
             static_cast<double>(grid_.groups * grid_.threads) / Seconds(run);
    }
  }

  gpu::Gpu& gpu_;
  double sample_seconds_;
  gpu::Target target_;
  gpu::Grid grid_;
  Tensor host_;
  Tensor buffer_;
};

}  // namespace

DevicePeak MeasureDevicePeak(const std::string& device, const PeakOptions& options) {
  RIDGELINE_REQUIRE(!options.core && options.mixes.empty() && !options.pairs,
                    "a core, mixes and pairs are for the device 'cpu' alone");
  peak::RequireValidSeconds(options.seconds);
  auto* gpu = dynamic_cast<gpu::Gpu*>(&DeviceMemory::Of(device));
  if (gpu == nullptr)
    ThrowUnsupported("only OpenCL and CUDA devices can be measured, not '{}'", device);
  const gpu::GpuTraits& traits = gpu->traits();
  const Probes probes(*gpu, options.seconds);
  DevicePeak peak{.device = {gpu->Name(), traits.description, traits.memory_bytes},
                  .compute_units = traits.compute_units,
                  .wavefront = probes.Wavefront(),
                  .local_bytes = traits.local_bytes,
                  .global_gbps = probes.GlobalReads(),
                  .local_gbps = probes.LocalReads(),
                  .upload_gbps = probes.Uploads(),
                  .download_gbps = probes.Downloads(),
                  .launch_microseconds = 1e6 * probes.LaunchSeconds()};
  // The integers are unsigned, since only those may wrap.
  const std::pair<const char*, DataType> types[] = {{"f32", DataType::kF32},
                                                    {"f64", DataType::kF64},
                                                    {"i32", DataType::kU32},
                                                    {"i16", DataType::kU16},
                                                    {"i8", DataType::kU8}};
  for (const auto& [name, type] : types) {
    if (type != DataType::kF64 || traits.has_doubles)
      peak.gops.emplace_back(name, probes.MultiplyAdds(type));
  }
  return peak;
}

}  // namespace ridgeline
