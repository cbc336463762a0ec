#include "hls/schedule.h"

#include <algorithm>
#include <deque>
#include <optional>

namespace ridgeline::hls {

Schedule::Schedule(Design& design)
    : design_(design), writers_(design.streams.size()), readers_(design.streams.size()) {
  constexpr uint8_t kFirst = 0;  // The others are a firing's two flags.
  for (const Kernel& kernel : design.kernels) {
    for (const size_t stream : kernel.outputs) writers_[stream] = programs_.size();
    Program program{{{{}, false}, {{}, false}, {{}, true}, {{}, true}}};
    for (size_t port = 0; port < kernel.inputs.size(); ++port) {
      const auto [stream, spread] = kernel.inputs[port];
      readers_[stream] = programs_.size();
      const int flag = port < kernel.head->input_count() ? 1 : 2;
      for (int action = 0; action < 4; ++action) {
        if (spread == Spread::kChannel ? action == kFirst : (action & flag) != 0) {
          program.actions[action].reads.push_back(stream);
        }
      }
    }
    program.steps = {kFirst};
    for (const auto [reads, emits] : kernel.head->Firings()) {
      program.steps.push_back((reads ? 1 : 0) + (emits ? 2 : 0));
      program.emissions += emits ? 1 : 0;
    }
    programs_.push_back(std::move(program));
  }
}

// Parks's method: run until nothing can, and then grow a full FIFO on the circle of waits.
void Schedule::RemoveDeadlocks() {
  std::vector<int64_t> held(design_.streams.size());
  std::vector<size_t> done(programs_.size());
  struct Wait {
    size_t stream;
    bool is_full;
  };
  const auto wait_of = [&](size_t kernel) -> std::optional<Wait> {
    const Action& action = programs_[kernel].At(done[kernel]);
    for (const size_t stream : action.reads) {
      if (held[stream] == 0) return Wait{stream, false};
    }
    for (const size_t stream : design_.kernels[kernel].outputs) {
      if (action.emits && held[stream] == design_.streams[stream].held_pixels)
        return Wait{stream, true};
    }
    return std::nullopt;
  };
  // The kernels that are being waited for, each by the one before.
  std::vector<size_t> path;
  std::vector<Wait> waits;
  for (size_t goal = 0; goal < programs_.size(); ++goal) {
    path = {goal};
    while (done[goal] < programs_[goal].steps.size()) {
      const size_t kernel = path.back();
      waits.resize(path.size() - 1);
      const std::optional<Wait> wait = wait_of(kernel);
      if (!wait) {
        const Action& action = programs_[kernel].At(done[kernel]++);
        for (const size_t stream : action.reads) --held[stream];
        for (const size_t stream : design_.kernels[kernel].outputs) held[stream] += action.emits;
        if (path.size() > 1) path.pop_back();
        continue;
      }
      waits.push_back(*wait);
      const size_t other = (wait->is_full ? readers_ : writers_)[wait->stream];
      const auto circle = std::ranges::find(path, other);
      if (circle == path.end()) {
        path.push_back(other);
        continue;
      }
      const auto cost = [&](const Wait& each) {
        const Stream& stream = design_.streams[each.stream];
        return std::pair(!each.is_full, stream.channels * SizeOf(stream.type));
      };
      const auto cheapest =
          std::ranges::min_element(waits.begin() + (circle - path.begin()), waits.end(), {}, cost);
      ++design_.streams[cheapest->stream].held_pixels;
      path.resize(cheapest - waits.begin() + 1);
    }
  }
}

int64_t Schedule::Cycles(size_t kernel, Lanes lanes) const {
  const Program& program = programs_[kernel];
  const Pace pace = design_.kernels[kernel].head->PaceAt(lanes);
  return program.emissions * pace.emitting +
         (std::ssize(program.steps) - 1 - program.emissions) * pace.reading;
}

Schedule::Timing Schedule::Time() const {
  constexpr size_t kSamples = 4;
  // When each pixel in a FIFO arrived, and when each of its free places became so.
  std::vector<std::deque<int64_t>> pixels(design_.streams.size());
  std::vector<std::deque<int64_t>> rooms;
  rooms.reserve(design_.streams.size());
  for (const Stream& stream : design_.streams)
    rooms.emplace_back(stream.depth / stream.pixel_words(), 0);
  std::vector<size_t> done(programs_.size());
  std::vector<int64_t> clocks(programs_.size());
  int64_t ends[kSamples] = {};
  const auto fire = [&](size_t index) {
    const Kernel& kernel = design_.kernels[index];
    const size_t length = programs_[index].steps.size();
    const Action& action = programs_[index].At(done[index]);
    const std::span writes =
        std::span(kernel.outputs).first(action.emits ? kernel.outputs.size() : 0);
    if (done[index] == kSamples * length ||
        std::ranges::any_of(action.reads, [&](size_t x) { return pixels[x].empty(); }) ||
        std::ranges::any_of(writes, [&](size_t x) { return rooms[x].empty(); })) {
      return false;
    }
    int64_t& clock = clocks[index];
    const auto take = [&](std::deque<int64_t>& times) {
      clock = std::max(clock, times.front());
      times.pop_front();
    };
    for (const size_t stream : action.reads) take(pixels[stream]);
    for (const size_t stream : writes) take(rooms[stream]);
    const Pace pace = kernel.head->PaceAt(kernel.lanes);
    if (done[index] % length != 0) clock += action.emits ? pace.emitting : pace.reading;
    for (const size_t stream : action.reads) rooms[stream].push_back(clock);
    for (const size_t stream : writes) pixels[stream].push_back(clock);
    int64_t& end = ends[done[index]++ / length];
    end = std::max(end, clock);
    return true;
  };
  for (bool moved = true; moved;) {
    moved = false;
    for (size_t kernel = 0; kernel < programs_.size(); ++kernel) {
      while (fire(kernel)) moved = true;
    }
  }
  int64_t interval = ends[kSamples - 1] - ends[kSamples - 2];
  for (size_t kernel = 0; kernel < programs_.size(); ++kernel) {
    interval = std::max(interval, Cycles(kernel, design_.kernels[kernel].lanes));
  }
  return {ends[0], interval};
}

}  // namespace ridgeline::hls
