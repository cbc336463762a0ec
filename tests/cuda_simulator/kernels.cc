// Modules. The real NVRTC has built the image; its source, which lies beside it in Ridgeline's
// cache, is built again for the host. A group's threads are fibers that take turns at barriers.
#include <dlfcn.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "simulator.h"

// NOLINTBEGIN(readability-identifier-naming): NVIDIA's interface.
struct CUfunc_st {
  void (*run_thread)(unsigned group, unsigned thread, void** arguments, void (*yield)());
  int most_threads;
  bool has_barriers;
  int pointers;
  int number_bytes;
};

struct CUmod_st {
  CUfunc_st function;
};

namespace simulator {
namespace {

namespace fs = std::filesystem;

constexpr size_t kDigestBytes = 32;

std::string Read(const fs::path& path) {
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

fs::path SourceOf(const char* image) {
  for (fs::path path : fs::directory_iterator(std::getenv("RIDGELINE_CACHE_DIR"))) {
    if (path.extension() != ".bin") continue;
    const std::string binary = Read(path).substr(kDigestBytes);
    // Not memcmp, which may read past a shorter image.
    if (std::ranges::mismatch(binary.begin(), binary.end(), image, std::unreachable_sentinel).in1 !=
        binary.end()) {
      continue;
    }
    Require(binary.find("-arch sm_" + std::to_string(Architecture())) != std::string::npos,
            "the image is for another architecture");
    return path.replace_extension(".c");
  }
  Require(false, "the image is not in the cache");
  return {};
}

void* BuildForHost(const fs::path& source) {
  const fs::path library =
      source.parent_path() / (std::to_string(std::hash<std::string>()(Read(source))) + ".so");
  const std::string command =
      SIMULATOR_COMPILE " '-DSOURCE=\"" + source.string() + "\"' -o '" + library.string() + "'";
  Require(fs::exists(library) || std::system(command.c_str()) == 0, "a kernel does not build");
  return dlopen(library.c_str(), RTLD_NOW);
}

template <class Function>
Function* Find(void* library, const char* name) {
  return reinterpret_cast<Function*>(dlsym(library, name));
}

class Fibers {
 public:
  // The last thread goes first, so that a missing barrier shows.
  static void Run(unsigned threads, const std::function<void(unsigned)>& body) {
    static auto* const kStacks = new char[1024 * kStackBytes];
    Fibers self(body, threads);
    current_ = &self;
    for (unsigned i = 0; i < threads; ++i) {
      getcontext(&self.fibers_[i]);
      self.fibers_[i].uc_stack = {.ss_sp = kStacks + i * kStackBytes, .ss_size = kStackBytes};
      self.fibers_[i].uc_link = &self.scheduler_;
      makecontext(&self.fibers_[i], Start, 0);
    }
    while (self.ended_ == 0) {
      for (self.thread_ = threads; self.thread_-- > 0;)
        swapcontext(&self.scheduler_, &self.fibers_[self.thread_]);
    }
    Require(self.ended_ == threads, "only some threads reached a barrier");
    current_ = nullptr;
  }

  static void Yield() { swapcontext(&current_->fibers_[current_->thread_], &current_->scheduler_); }

 private:
  static constexpr size_t kStackBytes = 64 << 10;

  Fibers(const std::function<void(unsigned)>& body, unsigned threads)
      : body_(body), fibers_(threads) {}

  static void Start() {
    current_->body_(current_->thread_);
    ++current_->ended_;
  }

  static inline Fibers* current_ = nullptr;
  const std::function<void(unsigned)>& body_;
  std::vector<ucontext_t> fibers_;
  ucontext_t scheduler_{};
  unsigned thread_ = 0;
  unsigned ended_ = 0;
};

void RunGrid(const CUfunc_st& kernel, unsigned groups, unsigned threads,
             std::vector<void*> pointers, std::string numbers) {
  std::vector<void*> arguments;
  arguments.reserve(pointers.size() + 1);
  for (void*& pointer : pointers) arguments.push_back(&(pointer = OnHost(pointer, 0)));
  arguments.push_back(numbers.data());
  for (unsigned group = groups; group-- > 0;) {
    const auto body = [&](unsigned thread) {
      kernel.run_thread(group, thread, arguments.data(), Fibers::Yield);
    };
    if (kernel.has_barriers) {
      Fibers::Run(threads, body);
      continue;
    }
    for (unsigned thread = threads; thread-- > 0;) body(thread);
  }
}

}  // namespace

extern "C" {

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  RequireContext();
  Count("module");
  const fs::path source = SourceOf(static_cast<const char*>(image));
  void* library = BuildForHost(source);
  CUfunc_st kernel{Find<void(unsigned, unsigned, void**, void (*)())>(library, "RunThread"),
                   Find<int()>(library, "MostThreads")(),
                   Read(source).find("BARRIER;") != std::string::npos};
  Find<void(int*, int*)>(library, "Signature")(&kernel.pointers, &kernel.number_bytes);
  *module = new CUmod_st{kernel};
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  *function = &module->function;
  return std::string_view(name) == "run" ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned groups, unsigned groups_y, unsigned groups_z,
                        unsigned threads, unsigned threads_y, unsigned threads_z, unsigned shared,
                        CUstream stream, void** arguments, void** extra) {
  Require(groups_y * groups_z * threads_y * threads_z == 1 && shared == 0 && extra == nullptr,
          "only grids of one axis are simulated");
  Require(groups > 0 && groups <= INT32_MAX && threads > 0 &&
              static_cast<int>(threads) <= std::min(1024, kernel->most_threads),
          "the grid is out of range");
  std::vector<void*> pointers(kernel->pointers);
  for (void*& pointer : pointers) pointer = *static_cast<void**>(*arguments++);
  const std::string numbers(static_cast<char*>(*arguments), kernel->number_bytes);
  Enqueue(stream, [=] { RunGrid(*kernel, groups, threads, pointers, numbers); });
  return CUDA_SUCCESS;
}

}  // extern "C"
}  // namespace simulator
// NOLINTEND(readability-identifier-naming)
