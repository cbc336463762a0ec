#include "devices/plugin/plugin_device.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "base/shared_library.h"
#include "device/open_once.h"
#include "device/queue.h"
#include "device/without_kernels.h"
#include "formats/delegate.h"
#include "ridgeline/plugin.h"

namespace ridgeline {
namespace {

// Whether all are there. Throws if only some are.
bool HasAll(std::initializer_list<bool> present, std::string_view purpose) {
  const auto count = static_cast<size_t>(std::ranges::count(present, true));
  RIDGELINE_REQUIRE(count == 0 || count == present.size(),
                    "it has only some of the functions for {}", purpose);
  return count > 0;
}

const RidgelinePlugin& LoadTable(const std::string& path) {
  RIDGELINE_REQUIRE(std::filesystem::exists(path), "there is no such file");
  const SharedLibrary library(path);
  const RidgelinePlugin* table = nullptr;
  try {
    table = library.Find<decltype(RidgelineGetPlugin)>("RidgelineGetPlugin")();
  } catch (const UnsupportedError&) {
    ThrowInvalid("it does not export RidgelineGetPlugin");
  }
  RIDGELINE_REQUIRE(table != nullptr, "RidgelineGetPlugin gave null");
  RIDGELINE_REQUIRE(
      table->abi == RIDGELINE_PLUGIN_ABI,
      "it was built for ABI version {}, and this Ridgeline has version {}; rebuild it", table->abi,
      RIDGELINE_PLUGIN_ABI);
  RIDGELINE_REQUIRE(table->name != nullptr && table->open != nullptr, "it lacks a name or `open`");
  return *table;
}

// One open device of a plug-in. It is a queue only if it has memory.
class Plugin final : public DeviceQueue {
 public:
  Plugin(const RidgelinePlugin& table, const DeviceRequest& request)
      : DeviceQueue(request.Name()),
        table_(table),
        has_memory_(
            HasAll({table.allocate != nullptr, table.release != nullptr, table.upload != nullptr,
                    table.download != nullptr, table.synchronize != nullptr},
                   "memory")),
        computes_(HasAll({table.supports != nullptr, table.compile != nullptr, table.run != nullptr,
                          table.destroy != nullptr},
                         "computing")) {
    std::vector<const char*> options;
    for (const auto& [key, value] : request.options)
      options.insert(options.end(), {key.c_str(), value.c_str()});
    options.push_back(nullptr);
    RidgelineDeviceInfo info{};
    if (const char* problem = table.open(request.index, options.data(), &device_, &info))
      ThrowUnsupported("{}", problem);
    info_ = {Name(), info.description != nullptr ? info.description : "", info.memory_bytes};
  }

  const DeviceInfo& info() const { return info_; }
  DeviceQueue* Memory() { return has_memory_ ? this : nullptr; }

  void Upload(const std::byte* host, std::byte* device, size_t bytes) override {
    const auto [block, offset] = blocks_.Find(device);
    Require(table_.upload, host, block, offset, bytes);
  }

  void Download(const std::byte* device, std::byte* host, size_t bytes) override {
    const auto [block, offset] = blocks_.Find(device);
    Require(table_.download, block, offset, host, bytes);
  }

  void Synchronize() override { Require(table_.synchronize); }

  std::optional<std::string> Decline(FunctionRef<std::string()> write) {
    if (!computes_) return "it has no kernels";
    const std::string model = write();
    return Call(table_.supports, model.data(), model.size());
  }

  std::shared_ptr<void> Compile(const std::string& model) {
    void* program = nullptr;
    Require(table_.compile, model.data(), model.size(), &program);
    return {program, [this](void* done) {
              const std::lock_guard lock(calling_);
              table_.destroy(device_, done);
            }};
  }

  std::vector<Tensor> Run(void* program, std::span<const Tensor> inputs, size_t output_count) {
    std::vector<RidgelineTensor> described;
    for (const Tensor& input : inputs) {
      described.push_back({static_cast<int32_t>(input.type()), static_cast<int32_t>(input.rank()),
                           input.shape().data()});
      Locate(input, described.back());
    }
    Outputs outputs{{Outputs::Make}, *this, std::vector<Tensor>(output_count)};
    Require(table_.run, program, described.data(), &outputs);
    RIDGELINE_REQUIRE(std::ranges::all_of(outputs.tensors, &Tensor::defined),
                      "device '{}' left out a result", Name());
    return std::move(outputs.tensors);
  }

 private:
  struct Outputs : RidgelineOutputs {
    static const char* Make(RidgelineOutputs* base, size_t index, RidgelineTensor* wanted) {
      auto& self = static_cast<Outputs&>(*base);
      try {
        const auto type = static_cast<DataType>(wanted->type);
        RIDGELINE_REQUIRE(index < self.tensors.size(), "there is no output {}", index);
        RIDGELINE_REQUIRE(SizeOf(type) > 0 && wanted->rank >= 0,
                          "an output's type or rank is invalid");
        DeviceQueue* memory = self.plugin.Memory();
        self.tensors[index] = Tensor(type, Shape(wanted->shape, wanted->shape + wanted->rank),
                                     memory != nullptr ? *memory : *SystemAllocator());
        self.plugin.Locate(self.tensors[index], *wanted);
        return nullptr;
      } catch (const std::exception& error) {
        return (self.problem = error.what()).c_str();
      }
    }

    Plugin& plugin;
    std::vector<Tensor> tensors;
    std::string problem;
  };

  void Locate(const Tensor& tensor, RidgelineTensor& described) const {
    const HandleTable::Place place =
        has_memory_ ? blocks_.Find(tensor.raw_data()) : HandleTable::Place{tensor.raw_data(), 0};
    described.block = place.handle;
    described.offset = place.offset;
  }

  template <class Function, class... Arguments>
  std::optional<std::string> Call(Function function, Arguments... arguments) {
    const std::lock_guard lock(calling_);
    const char* problem = function(device_, arguments...);
    return problem != nullptr ? std::optional<std::string>(problem) : std::nullopt;
  }

  template <class Function, class... Arguments>
  void Require(Function function, Arguments... arguments) {
    if (const auto problem = Call(function, arguments...))
      ThrowInvalid("device '{}' failed: {}", Name(), *problem);
  }

  std::byte* Reserve(size_t bytes) override {
    const std::lock_guard lock(calling_);
    void* block = table_.allocate(device_, bytes);
    return block != nullptr ? blocks_.Add(block) : nullptr;
  }

  void Free(std::byte* block) noexcept override {
    const std::lock_guard lock(calling_);
    table_.release(device_, blocks_.Remove(block));
  }

  const RidgelinePlugin& table_;
  bool has_memory_;
  bool computes_;
  void* device_ = nullptr;
  DeviceInfo info_;
  HandleTable blocks_;
  std::recursive_mutex calling_;  // Making an output allocates.
};

class PluginDevice final : public DeviceWithoutKernels, public Delegate {
 public:
  explicit PluginDevice(Plugin& plugin) : plugin_(plugin) {}

  DeviceInfo Describe() const override { return plugin_.info(); }
  DeviceQueue* Queue() const override { return plugin_.Memory(); }
  const Delegate* AsDelegate() const override { return this; }
  bool HasMemory() const override { return Queue() != nullptr; }

  std::optional<std::string> DeclineNode(std::string_view /*domain*/, bool /*is_foreign*/,
                                         FunctionRef<std::string()> model) const override {
    return plugin_.Decline(model);
  }

  Delegated CompileModel(const std::string& model, size_t outputs) const override {
    Delegated op;
    op.memory = Queue();
    op.run = [plugin = &plugin_, program = plugin_.Compile(model),
              outputs](std::span<const Tensor> inputs) {
      return plugin->Run(program.get(), inputs, outputs);
    };
    return op;
  }

 private:
  Plugin& plugin_;
};

}  // namespace

std::unique_ptr<Device> MakePluginDevice(const DeviceResources& /*resources*/,
                                         DeviceRequest& request) {
  try {
    const RidgelinePlugin& table = LoadTable(request.library);
    if (request.IsPath()) request.kind = table.name;
    const std::string key =
        fmt::format("{} {} {}", fmt::ptr(&table), request.index, request.options);
    Plugin& plugin =
        OpenOnce<Plugin>(key, [&] { return std::make_unique<Plugin>(table, request); });
    request.options.clear();
    return std::make_unique<PluginDevice>(plugin);
  } catch (const Error&) {
    RethrowWithContext(fmt::format("plug-in '{}'", request.library));
  }
}

}  // namespace ridgeline
