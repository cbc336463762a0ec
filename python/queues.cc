#include "queues.h"

#include <map>

#include "arguments.h"
#include "device_tensor.h"
#include "records.h"
#include "request.h"

namespace ridgeline::python {
namespace {

using nb::literals::operator""_a;

struct Device {
  explicit Device(const std::string& options) : queues(options) {}

  PythonQueuePair& Pair(int id) {
    const auto found = pairs.find(id);
    if (found == pairs.end() || !found->second.is_set_up)
      throw InvalidError("queue pair " + std::to_string(id) + " is not set up");
    return found->second;
  }

  std::shared_ptr<const ModelInfo> Describe(int model) const {
    const auto found = models.find(model);
    if (found == models.end()) throw InvalidError("there is no model " + std::to_string(model));
    return found->second;
  }

  std::map<int, PythonQueuePair> pairs;
  std::map<int, std::shared_ptr<const ModelInfo>> models;
  QueueDevice queues;  // Last, so that its workers stop before their buffers go.
};

template <auto kCall>
void WithoutArguments(Device& self) {
  WithoutGil([&] { (self.queues.*kCall)(); });
}

template <auto kCall>
void OnModel(Device& self, nb::handle model) {
  const int id = ToInt(model, "model");
  WithoutGil([&] { (self.queues.*kCall)(id); });
}

QueueModelInfo InfoOf(Device& self, nb::handle model) {
  const int id = ToInt(model, "model");
  return WithoutGil([&] { return self.queues.DescribeModel(id); });
}

int Load(Device& self, nb::handle model, nb::handle precision, nb::handle threads,
         nb::handle max_batch, nb::handle shapes, nb::handle scratch_bytes, nb::handle key,
         nb::handle external_data_dir) {
  QueueModelOptions options = {.precision = ToText(precision, "precision"),
                               .max_batch = ToInt(max_batch, "max_batch")};
  if (!threads.is_none()) options.threads = ToInt(threads, "threads");
  if (!scratch_bytes.is_none() && !nb::try_cast(scratch_bytes, options.scratch_bytes.emplace()))
    ThrowWrongType("scratch_bytes", "a size", scratch_bytes);
  for (const auto [name, sizes] : shapes.is_none() ? nb::dict() : ToDict(shapes, "shapes")) {
    if (!nb::isinstance<nb::iterable>(sizes)) ThrowWrongType("a shape", "a list of sizes", sizes);
    Shape& shape = options.shapes[ToText(name, "an input's name")];
    for (const nb::handle size : sizes) shape.push_back(ToInt(size, "a size"));
  }
  const ModelSource source = ToSource(model, key, external_data_dir);
  const int id = WithoutGil([&] { return self.queues.LoadModel(source, options); });
  self.models[id] = std::make_shared<const ModelInfo>(InfoOf(self, nb::int_(id)).model);
  return id;
}

nb::object DescribeModel(Device& self, nb::handle model) {
  const QueueModelInfo info = InfoOf(self, model);
  return RecordType("QueueModelInfo")(
      ToList(info.model.inputs, FromTensorInfo), ToList(info.model.outputs, FromTensorInfo),
      FromText(info.unbatched_reason), info.weight_bytes, info.scratch_bytes, info.started);
}

Tensor Dense(BorrowedArrays& sources, nb::handle array, DataType type) {
  const Tensor tensor = sources.BorrowArray(array, "values");
  if (tensor.type() != type)
    throw InvalidError("the values must have type " + std::string(NameOf(type)));
  return tensor.To(nullptr).Contiguous();
}

nb::object QuantizeInput(Device& self, nb::handle model, nb::handle name, nb::handle array) {
  const int id = ToInt(model, "model");
  const auto info = self.Describe(id);
  const size_t index = IndexOf(info->inputs, ToText(name, "name"));
  BorrowedArrays sources(BorrowedArrays::Access::kRead);
  const Tensor values = Dense(sources, array, DataType::kF32);
  const Tensor result(info->inputs[index].type, values.shape());
  const std::span floats(values.data<float>(), values.size());
  WithoutGil([&] { self.queues.QuantizeInput(id, index, floats, result.raw_data()); });
  return ToArray(result);
}

nb::object DequantizeOutput(Device& self, nb::handle model, nb::handle name, nb::handle array) {
  const int id = ToInt(model, "model");
  const auto info = self.Describe(id);
  const size_t index = IndexOf(info->outputs, ToText(name, "name"), "output");
  BorrowedArrays sources(BorrowedArrays::Access::kRead);
  const Tensor values = Dense(sources, array, info->outputs[index].type);
  const Tensor result(DataType::kF32, values.shape());
  const std::span floats(result.data<float>(), result.size());
  WithoutGil([&] { self.queues.DequantizeOutput(id, index, values.raw_data(), floats); });
  return ToArray(result);
}

void DefineLifecycle(nb::class_<Device>& type) {
  type.def(
          "__init__", [](Device* self, nb::handle options) { new (self) Device(ToChain(options)); },
          "options"_a.none() = "cpu")
      .def("info",
           [](Device& self) {
             const QueueDeviceInfo info = WithoutGil([&] { return self.queues.Info(); });
             return RecordType("QueueDeviceInfo")(FromText(info.chain), info.max_queue_pairs,
                                                  info.max_models, info.max_depth, info.queue_pairs,
                                                  info.started, info.tiles, info.tile_bytes,
                                                  info.page_bytes, info.used_pages);
           })
      .def(
          "configure",
          [](Device& self, nb::handle queue_pairs, nb::handle models) {
            const int pairs = ToInt(queue_pairs, "queue_pairs");
            const int count = ToInt(models, "models");
            WithoutGil([&] { self.queues.Configure(pairs, count); });
          },
          "queue_pairs"_a.none() = 1, "models"_a.none() = 16)
      .def(
          "set_up_queue_pair",
          [](Device& self, nb::handle queue_pair, nb::handle depth) {
            const int id = ToInt(queue_pair, "queue_pair");
            const int size = std::max(ToInt(depth, "depth"), 0);
            PythonQueuePair* pair = &self.pairs[id];
            WithoutGil([&] { self.queues.SetUpQueuePair(id, size, [pair] { pair->Notify(); }); });
            pair->is_set_up = true;
          },
          "queue_pair"_a.none(), "depth"_a.none() = 1024)
      .def("start", WithoutArguments<&QueueDevice::Start>)
      .def("stop", WithoutArguments<&QueueDevice::Stop>)
      .def("close", WithoutArguments<&QueueDevice::Close>)
      .def("self_test", WithoutArguments<&QueueDevice::SelfTest>)
      .def("dump",
           [](Device& self) { return FromText(WithoutGil([&] { return self.queues.Dump(); })); });
}

void DefineModels(nb::class_<Device>& type) {
  type.def("load_model", Load, "model"_a.none(), nb::kw_only(), "precision"_a.none() = "f32",
           "threads"_a = nb::none(), "max_batch"_a.none() = QueueModelOptions().max_batch,
           "shapes"_a = nb::none(), "scratch_bytes"_a = nb::none(), "key"_a = nb::none(),
           "external_data_dir"_a = nb::none())
      .def("start_model", OnModel<&QueueDevice::StartModel>, "model"_a.none())
      .def("stop_model", OnModel<&QueueDevice::StopModel>, "model"_a.none())
      .def(
          "unload_model",
          [](Device& self, nb::handle model) {
            // First, since another thread may then load a model that gets its id.
            auto known = self.models.extract(ToInt(model, "model"));
            try {
              OnModel<&QueueDevice::UnloadModel>(self, model);
            } catch (const Error&) {
              self.models.insert(std::move(known));
              throw;
            }
          },
          "model"_a.none())
      .def(
          "update_model",
          [](Device& self, nb::handle model, nb::handle weights, nb::handle key,
             nb::handle external_data_dir) {
            const int id = ToInt(model, "model");
            const ModelSource source = ToSource(weights, key, external_data_dir);
            WithoutGil([&] { self.queues.UpdateModel(id, source); });
          },
          "model"_a.none(), "weights"_a.none(), nb::kw_only(), "key"_a = nb::none(),
          "external_data_dir"_a = nb::none())
      .def("model_info", DescribeModel, "model"_a.none())
      .def("quantize_input", QuantizeInput, "model"_a.none(), "name"_a.none(), "values"_a.none())
      .def("dequantize_output", DequantizeOutput, "model"_a.none(), "name"_a.none(),
           "values"_a.none());
}

void DefineBursts(nb::class_<Device>& type) {
  type.def(
          "enqueue_burst",
          [](Device& self, nb::handle queue_pair, nb::handle requests) {
            const int id = ToInt(queue_pair, "queue_pair");
            return self.Pair(id).Enqueue(self.queues, id, requests,
                                         [&](int model) { return self.Describe(model); });
          },
          "queue_pair"_a.none(), "requests"_a.none(), "Returns how many of them it took.")
      .def(
          "dequeue_burst",
          [](Device& self, nb::handle queue_pair, nb::handle most, nb::handle timeout) {
            const int id = ToInt(queue_pair, "queue_pair");
            double seconds = 0;
            if (!nb::try_cast(timeout, seconds) || !(seconds >= 0))
              ThrowWrongType("timeout", "seconds", timeout);
            return self.Pair(id).Dequeue(self.queues, id, std::max(ToInt(most, "most"), 0),
                                         seconds);
          },
          "queue_pair"_a.none(), "most"_a.none() = 256, "timeout"_a.none() = 0,
          "The finished requests, in order. It waits up to `timeout` seconds for the first.");
}

void DefineStatistics(nb::class_<Device>& type) {
  type.def("statistics",
           [](Device& self) {
             const QueueStatistics counts = WithoutGil([&] { return self.queues.Statistics(); });
             return RecordType("QueueStatistics")(counts.enqueued, counts.dequeued, counts.refused,
                                                  counts.errors);
           })
      .def("reset_statistics", WithoutArguments<&QueueDevice::ResetStatistics>)
      .def("extended_statistics",
           [](Device& self) {
             nb::dict values;
             for (const auto& [id, name, value] :
                  WithoutGil([&] { return self.queues.ExtendedStatistics(); }))
               values[name.c_str()] = value;
             return values;
           })
      .def(
          "reset_extended_statistics",
          [](Device& self, nb::handle names) {
            const std::vector<std::string> texts = ToTexts(names, "names");
            const nb::gil_scoped_release release;
            std::vector<int> ids;
            ids.reserve(texts.size());
            for (const std::string& name : texts) ids.push_back(self.queues.FindStatistic(name).id);
            self.queues.ResetExtendedStatistics(ids);
          },
          "names"_a.none() = nb::tuple());
}

}  // namespace

void DefineQueues(nb::module_& module) {
  DefineRequest(module);
  nb::class_<Device> type(module, "QueueDevice", "Queue pairs, and the models that serve them.");
  type.attr("__module__") = "ridgeline";
  DefineLifecycle(type);
  DefineModels(type);
  DefineBursts(type);
  DefineStatistics(type);
}

}  // namespace ridgeline::python
