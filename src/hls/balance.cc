#include "hls/balance.h"

#include <algorithm>
#include <bit>
#include <set>

#include "base/check.h"
#include "base/strides.h"
#include "hls/estimates.h"
#include "hls/schedule.h"
#include "hls/tail.h"

namespace ridgeline::hls {
namespace {

// The depths of an AXI4-Stream Data FIFO are the powers of two between these.
constexpr int64_t kLeastDepth = 16;
constexpr int64_t kMostDepth = 32768;
constexpr size_t kMaxKernels = 128;  // XRT's limit.

struct Option {
  Lanes lanes;
  int64_t cycles;
  HlsResources resources;
};

int64_t MostLanes(const Stream& stream) {
  return std::min<int64_t>(std::bit_ceil<uint64_t>(stream.channels),
                           kMaxWordBytes / SizeOf(stream.type));
}

// The lanes with which the kernel reads an input.
int64_t LanesAt(const Kernel& kernel, size_t port, Lanes lanes) {
  if (port < kernel.head->input_count()) return lanes.in;
  return kernel.inputs[port].spread == Spread::kPixel ? 1 : lanes.out;
}

bool LacksMemory(const HlsReport& report) {
  return report.used.block_rams > report.budget.block_rams;
}

// A wait that is too long for one FIFO takes several, with forks of one branch between them.
void AddRelays(Design& design) {
  Schedule(design).RemoveDeadlocks();
  for (size_t index = 0; index < design.kernels.size() && design.kernels.size() <= kMaxKernels;
       ++index) {
    for (size_t port = 0; port < design.kernels[index].inputs.size(); ++port) {
      const size_t in = design.kernels[index].inputs[port].stream;
      Stream rest = design.streams[in];
      const int64_t most = kMostDepth / CeilDivide(rest.channels, MostLanes(rest));
      if (rest.held_pixels <= most || most < 2) continue;
      design.streams[in].held_pixels = most;
      rest.held_pixels = std::max<int64_t>(rest.held_pixels - most, 2);
      const size_t out = design.kernels[index].inputs[port].stream = design.streams.size();
      design.streams.push_back(rest);
      design.kernels.insert(design.kernels.begin() + static_cast<ptrdiff_t>(index),
                            {fmt::format("relay{}", out),
                             design.kernels[index].layer,
                             ForkHead(rest),
                             {{in}},
                             {out}});
      break;
    }
  }
}

class Balancer {
 public:
  Balancer(Design& design, const Part& part) : design_(design), part_(part), schedule_(design) {
    for (size_t i = 0; i < design.kernels.size(); ++i) options_.push_back(OptionsOf(i));
  }

  HlsReport Run() {
    std::set<int64_t> intervals;
    int64_t shortest = 0;
    for (const std::vector<Option>& options : options_) {
      for (const Option& option : options) intervals.insert(option.cycles);
      shortest = std::max(shortest, std::ranges::min(options, {}, &Option::cycles).cycles);
    }
    HlsReport report;
    for (auto interval = intervals.find(shortest); interval != intervals.end(); ++interval) {
      report = Apply(*interval);
      if (report.used.dsps > report.budget.dsps || LacksMemory(report)) continue;
      const Schedule::Timing timing = schedule_.Time();
      report.latency_cycles = timing.latency;
      report.interval_cycles = timing.interval;
      return report;
    }
    Refuse(report);
  }

 private:
  std::vector<Option> OptionsOf(size_t index) const {
    const Kernel& kernel = design_.kernels[index];
    std::vector<Option> options;
    for (Lanes lanes; lanes.in <= kMaxWordBytes; lanes.in *= 2) {
      for (lanes.out = 1; lanes.out <= kMaxWordBytes; lanes.out *= 2) {
        bool fits = kernel.head->Allows(lanes);
        for (size_t port = 0; port < kernel.inputs.size(); ++port) {
          fits &= LanesAt(kernel, port, lanes) <=
                  MostLanes(design_.streams[kernel.inputs[port].stream]);
        }
        for (const size_t stream : kernel.outputs)
          fits &= lanes.out <= MostLanes(design_.streams[stream]);
        if (!fits) continue;
        HlsResources resources = kernel.head->Resources(lanes);
        resources += TailResources(design_, kernel, lanes.out);
        options.push_back({lanes, schedule_.Cycles(index, lanes), resources});
      }
    }
    return options;
  }

  // Gives each kernel its cheapest lanes that keep up.
  HlsReport Apply(int64_t interval) {
    HlsReport report{std::string(part_.name), std::string(part_.platform)};
    const HlsResources budget = report.budget = part_.Budget();
    const auto cost = [&](const Option& option) {
      return std::tuple(
          option.cycles > interval,
          option.resources.dsps * budget.block_rams + option.resources.block_rams * budget.dsps,
          option.lanes.in * option.lanes.out, option.cycles);
    };
    for (size_t i = 0; i < options_.size(); ++i) {
      const auto [lanes, cycles, resources] = std::ranges::min(options_[i], {}, cost);
      Kernel& kernel = design_.kernels[i];
      kernel.lanes = lanes;
      kernel.loads_weights = false;
      report.kernels.push_back({kernel.name, kernel.layer, lanes.in, lanes.out, cycles, resources});
      report.used += resources;
    }
    SetWords();
    SetDepths(report);
    MoveWeights(report);
    return report;
  }

  // From block RAM to UltraRAM, the largest first, until the rest fit.
  void MoveWeights(HlsReport& report) {
    const auto change = [&](int64_t index) {
      return design_.kernels[index].head->LoadingChange(design_.kernels[index].lanes);
    };
    Axes order = RowMajorOrder(design_.kernels.size());
    std::ranges::sort(order, {},
                      [&](int64_t index) { return std::pair(change(index).block_rams, index); });
    for (const int64_t index : order) {
      if (!LacksMemory(report) || change(index).block_rams == 0) break;
      if (report.used.ultra_rams + change(index).ultra_rams > report.budget.ultra_rams) continue;
      design_.kernels[index].loads_weights = true;
      report.kernels[index].resources += change(index);
      report.used += change(index);
    }
  }

  void SetWords() {
    std::vector<Stream>& streams = design_.streams;
    const auto widen = [&](size_t stream, int64_t lanes) {
      streams[stream].lanes = std::max(streams[stream].lanes, lanes);
    };
    for (Stream& stream : streams) {
      stream.lanes = 1;
      while (stream.held_pixels * stream.pixel_words() > kMostDepth &&
             stream.lanes < MostLanes(stream)) {
        stream.lanes *= 2;
      }
    }
    for (const Kernel& kernel : design_.kernels) {
      for (size_t port = 0; port < kernel.inputs.size(); ++port) {
        widen(kernel.inputs[port].stream, LanesAt(kernel, port, kernel.lanes));
      }
      for (const size_t stream : kernel.outputs) widen(stream, kernel.lanes.out);
    }
    // A fork hands on whole words, and forks may follow each other.
    for (auto kernel = design_.kernels.rbegin(); kernel != design_.kernels.rend(); ++kernel) {
      if (kernel->head->Kind() != "fork") continue;
      for (const size_t stream : kernel->outputs)
        widen(kernel->inputs[0].stream, streams[stream].lanes);
    }
    for (const Kernel& kernel : design_.kernels) {
      if (kernel.head->Kind() != "fork") continue;
      for (const size_t stream : kernel.outputs)
        widen(stream, streams[kernel.inputs[0].stream].lanes);
    }
  }

  void SetDepths(HlsReport& report) {
    report.fifos.resize(design_.streams.size());
    for (size_t index = 0; index < design_.kernels.size(); ++index) {
      const Kernel& kernel = design_.kernels[index];
      for (size_t port = 0; port < kernel.outputs.size(); ++port) {
        report.fifos[kernel.outputs[port]].from = fmt::format("{}_1.out{}", kernel.name, port);
      }
      for (size_t port = 0; port < kernel.inputs.size(); ++port) {
        Stream& stream = design_.streams[kernel.inputs[port].stream];
        stream.depth = std::max<int64_t>(
            kLeastDepth, std::bit_ceil<uint64_t>(stream.held_pixels * stream.pixel_words()));
        if (stream.depth > kMostDepth) {
          ThrowUnsupported("{}: an input must wait in a FIFO of {} words, but the deepest has {}",
                           kernel.layer, stream.depth, kMostDepth);
        }
        HlsReport::Fifo& fifo = report.fifos[kernel.inputs[port].stream];
        fifo = {fifo.from, fmt::format("{}_1.in{}", kernel.name, port), stream.word_bits(),
                stream.depth};
        const HlsResources memory{0, BlockRams(stream.depth, stream.lanes, stream.type)};
        report.kernels[index].resources += memory;
        report.used += memory;
      }
    }
  }

  [[noreturn]] static void Refuse(const HlsReport& smallest) {
    const bool lacks_memory = LacksMemory(smallest);
    const auto amount = [&](const HlsResources& resources) {  // An UltraRAM holds eight.
      return lacks_memory ? resources.block_rams + 8 * resources.ultra_rams : resources.dsps;
    };
    const HlsReport::Kernel& largest = *std::ranges::max_element(
        smallest.kernels, {},
        [&](const HlsReport::Kernel& kernel) { return amount(kernel.resources); });
    const HlsResources& used = smallest.used;
    ThrowUnsupported(
        "the model does not fit '{}': it needs about {} at the least, and may use {}; the most go "
        "to {}",
        smallest.part,
        lacks_memory
            ? fmt::format("{} block RAMs beside {} UltraRAMs", used.block_rams, used.ultra_rams)
            : fmt::format("{} DSPs", used.dsps),
        lacks_memory ? smallest.budget.block_rams : smallest.budget.dsps, largest.layer);
  }

  Design& design_;
  const Part& part_;
  Schedule schedule_;
  std::vector<std::vector<Option>> options_;  // For each kernel.
};

}  // namespace

HlsReport Balance(Design& design, const Part& part) {
  AddRelays(design);
  HlsReport report = Balancer(design, part).Run();
  if (design.kernels.size() > kMaxKernels) {
    ThrowUnsupported("the model takes {} kernels, but XRT runs {}; the first too many is for {}",
                     design.kernels.size(), kMaxKernels, design.kernels[kMaxKernels].layer);
  }
  return report;
}

}  // namespace ridgeline::hls
