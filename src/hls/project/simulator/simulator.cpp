// Each compute unit is a coroutine that runs until a FIFO stops it. With blocking reads and writes,
// neither the results nor a deadlock depend on who runs when.
#include "simulator.h"

#include <ucontext.h>

#include <algorithm>
#include <deque>
#include <iterator>
#include <map>
#include <memory>
#include <sstream>

#include "../host/embed_file.h"

EMBED_FILE(link_file, "link.cfg");

namespace simulator {
namespace {

constexpr size_t kStackBytes = 16 << 20;

struct Coroutine final : Unit {
  int count() const override { return samples; }

  Fifo& Port(const std::string& port) override {
    if (ports.count(port) == 0) throw std::runtime_error(name + "." + port + " is not connected");
    return *ports[port];
  }

  void* Memory() override {
    if (memory == nullptr) throw std::runtime_error(name + ".memory has no `sp` line");
    return memory;
  }

  bool CanRun() const {
    return !done && (awaited == nullptr || awaited->size() != (is_full ? awaited->depth() : 0));
  }

  std::string name;
  Kernel kernel = {};
  int samples = 0;
  std::map<std::string, Fifo*> ports;
  void* memory = nullptr;

  ucontext_t context = {};
  ucontext_t scheduler = {};
  std::unique_ptr<char[]> stack;
  const Fifo* awaited = nullptr;
  bool is_full = false;
  bool done = false;
  std::string error;
};

thread_local Coroutine* running = nullptr;

void RunCoroutine() {
  try {
    running->kernel.run(*running);
  } catch (const std::exception& error) {
    running->error = error.what();
  }
  running->done = true;
}

class System {
 public:
  System(int count, host::Memories& memories) {
    std::istringstream lines(std::string(+link_file, +link_file_end));
    std::vector<std::vector<std::string>> entries;
    for (std::string line; std::getline(lines, line);) {
      line.resize(std::min(line.size(), line.find('#')));
      std::replace_if(
          line.begin(), line.end(), [](char c) { return c == '=' || c == ':' || c == '.'; }, ' ');
      std::istringstream words(line);
      entries.emplace_back(std::istream_iterator<std::string>(words),
                           std::istream_iterator<std::string>());
    }
    for (const auto& words : entries) {
      if (words.size() == 4 && words[0] == "nk") AddUnit(words[1], words[3], count);
    }
    for (const auto& words : entries) {
      if (words.size() >= 5 && (words[0] == "stream_connect" || words[0] == "sc")) Connect(words);
      if (words.size() >= 4 && words[0] == "sp") {
        Coroutine& unit = UnitCalled(words[1]);
        unit.memory = memories.at(unit.kernel.name).data();
      }
    }
  }

  void Run() {
    for (bool moved = true; moved;) {
      moved = false;
      for (Coroutine& unit : units_) {
        if (!unit.CanRun()) continue;
        moved = true;
        running = &unit;
        swapcontext(&unit.scheduler, &unit.context);
        if (!unit.error.empty()) throw std::runtime_error("link.cfg: " + unit.error);
      }
    }
    std::string waits;
    for (const bool is_full : {true, false}) {
      for (const Coroutine& unit : units_) {
        if (unit.done || unit.is_full != is_full) continue;
        waits +=
            "\n  " + unit.awaited->name() +
            (is_full ? " is full at depth " + std::to_string(unit.awaited->depth()) : " is empty");
      }
    }
    if (!waits.empty()) throw std::runtime_error("deadlock:" + waits);
  }

 private:
  void AddUnit(const std::string& kernel, const std::string& name, int count) {
    units_.emplace_back();
    Coroutine& unit = units_.back();
    unit.name = name;
    unit.samples = count;
    for (const Kernel& known : Kernels()) {
      if (known.name == kernel) unit.kernel = known;
    }
    if (unit.kernel.run == nullptr) throw std::runtime_error("link.cfg: no kernel " + kernel);
    unit.stack.reset(new char[kStackBytes]);
    getcontext(&unit.context);
    unit.context.uc_stack = {unit.stack.get(), 0, kStackBytes};
    unit.context.uc_link = &unit.scheduler;
    makecontext(&unit.context, RunCoroutine, 0);
  }

  Coroutine& UnitCalled(const std::string& name) {
    for (Coroutine& unit : units_) {
      if (unit.name == name) return unit;
    }
    throw std::runtime_error("link.cfg: no `nk` line names " + name);
  }

  // Without a FIFO, one word fits between the two.
  void Connect(const std::vector<std::string>& words) {
    const size_t depth = words.size() > 5 ? std::strtoul(words[5].c_str(), nullptr, 10) : 0;
    fifos_.emplace_back(words[1] + "." + words[2] + ":" + words[3] + "." + words[4],
                        std::max<size_t>(depth, 1));
    UnitCalled(words[1]).ports[words[2]] = UnitCalled(words[3]).ports[words[4]] = &fifos_.back();
  }

  std::deque<Coroutine> units_;
  std::deque<Fifo> fifos_;
};

}  // namespace

void WaitFor(const Fifo& fifo, bool is_full) {
  running->awaited = &fifo;
  running->is_full = is_full;
  swapcontext(&running->context, &running->scheduler);
}

void Run(int count, host::Memories& memories) { System(count, memories).Run(); }

}  // namespace simulator
