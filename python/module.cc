// ridgeline._core. Arguments arrive as plain handles, so that a wrong one is a ridgeline.Error of
// one line and not nanobind's list of overloads. _core.pyi has the types.
#include <nanobind/nanobind.h>
#include <unistd.h>

#include <exception>
#include <span>
#include <string>
#include <vector>

#include "arguments.h"
#include "arrays.h"
#include "calculator.h"
#include "compare.h"
#include "device_tensor.h"
#include "frameworks.h"
#include "peak.h"
#include "quantize.h"
#include "queues.h"
#include "records.h"
#include "ridgeline/inferencer.h"
#include "ridgeline/operators.h"
#include "ridgeline/profile.h"

namespace ridgeline::python {
namespace {

using nb::literals::operator""_a;

nb::object FromPlacement(const NodePlacement& node) {
  return RecordType("NodePlacement")(FromText(node.op), FromText(node.device),
                                     FromText(node.kernel), ToList(node.nodes, FromText),
                                     FromText(node.module), FromText(node.reason));
}

nb::object FromOperator(const SupportedOperator& entry) {
  return RecordType("SupportedOperator")(FromText(entry.domain), FromText(entry.type),
                                         entry.oldest_opset);
}

nb::dict Metadata(const Inferencer& net) {
  nb::dict metadata;
  for (const auto& [key, value] : net.Info().metadata) metadata[FromText(key)] = FromText(value);
  return metadata;
}

nb::object Header(const Inferencer& net) {
  const ModelHeader& header = net.Info().header;
  return RecordType("ModelHeader")(FromText(header.producer_name), FromText(header.graph_name),
                                   FromText(header.graph_description), FromText(header.domain),
                                   FromText(header.description), header.version);
}

void Construct(Inferencer* self, nb::handle model, nb::handle device, nb::handle precision,
               nb::handle threads, nb::handle optimize, nb::handle strict, nb::handle key,
               nb::handle external_data_dir) {
  Inferencer::Builder builder;
  builder.WithSource(ToSource(model, key, external_data_dir))
      .WithDevice(ToChain(device))
      .WithPrecision(ToText(precision, "precision"))
      .WithOptimize(ToBool(optimize, "optimize"))
      .WithStrict(ToBool(strict, "strict"));
  if (!threads.is_none()) builder.WithThreads(ToInt(threads, "threads"));
  const nb::gil_scoped_release release;
  new (self) Inferencer(builder.Build());
}

// The constructor's arguments, but for the key.
nb::tuple GetState(const Inferencer& net) {
  const LoadOptions options = WithoutGil([&] { return net.Portable(); });
  const std::vector<std::byte>& file = *options.source.bytes;
  return nb::make_tuple(nb::bytes(file.data(), file.size()), FromText(options.device),
                        FromText(options.precision),
                        options.threads ? nb::object(nb::int_(*options.threads)) : nb::none(),
                        options.optimize, options.strict);
}

void SetState(Inferencer& self, const nb::tuple& state) {
  Construct(&self, state[0], state[1], state[2], state[3], state[4], state[5], nb::none(),
            nb::none());
}

// Also raises what a signal handler does, such as KeyboardInterrupt.
bool IsCancelled(nb::handle event) {
  const nb::gil_scoped_acquire acquire;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  return !event.is_none() && nb::bool_(event.attr("is_set")());
}

std::chrono::steady_clock::time_point DeadlineAfter(nb::handle timeout) {
  constexpr double kForever = 1e9;
  double seconds = 0;
  if (!nb::try_cast(timeout, seconds)) ThrowWrongType("timeout", "a number of seconds", timeout);
  if (!(seconds >= 0)) throw InvalidError("timeout must be 0 seconds or more");
  return std::chrono::steady_clock::now() +
         std::chrono::duration_cast<std::chrono::nanoseconds>(
             std::chrono::duration<double>(std::min(seconds, kForever)));
}

nb::dict Run(const Inferencer& net, nb::handle feeds, nb::handle outputs, nb::handle out,
             nb::handle on_device, nb::handle timeout, nb::handle cancel) {
  BorrowedArrays sources(BorrowedArrays::Access::kRead);
  BorrowedArrays destinations(BorrowedArrays::Access::kWrite);
  const NamedTensors inputs = sources.Borrow(ToDict(feeds, "feeds"), net.Info().inputs);
  RunOptions options{.on_device = ToBool(on_device, "on_device")};
  if (!outputs.is_none()) options.outputs = ToTexts(outputs, "outputs");
  nb::object buffers;
  if (!out.is_none()) {
    buffers = ToDict(out, "out");
    options.out = destinations.Borrow(nb::borrow<nb::dict>(buffers));
  }
  if (!timeout.is_none()) options.deadline = DeadlineAfter(timeout);
  if (!cancel.is_none() && !nb::hasattr(cancel, "is_set"))
    ThrowWrongType("cancel", "an Event", cancel);
  if (!cancel.is_none() && IsCancelled(cancel)) throw CancelledError("the run was cancelled");
  // The GIL may be long in coming. Without an event, only the main thread asks for it, and seldom.
  options.cancelled = [cancel, calls = 0U]() mutable {
    return (!cancel.is_none() || (++calls % 8 == 0 && gettid() == getpid())) && IsCancelled(cancel);
  };
  const NamedTensors results = WithoutGil([&] {
    NamedTensors made = net.Run(inputs, options);
    sources.WaitForDevices();
    destinations.WaitForDevices();
    return made;
  });
  nb::dict arrays;
  for (const auto& [name, tensor] : results) {
    const nb::str key = FromText(name);
    const bool given = std::ranges::count(options.out, name, &NamedTensors::value_type::first) > 0;
    arrays[key] = given ? nb::object(buffers[key]) : ToArray(tensor);
  }
  return arrays;
}

Profile RunProfile(const Inferencer& net, nb::handle feeds, nb::handle outputs,
                   nb::handle seconds) {
  BorrowedArrays sources(BorrowedArrays::Access::kRead);
  const NamedTensors inputs = sources.Borrow(ToDict(feeds, "feeds"), net.Info().inputs);
  TimingOptions options;
  if (!outputs.is_none()) options.outputs = ToTexts(outputs, "outputs");
  if (!nb::try_cast(seconds, options.seconds)) ThrowWrongType("seconds", "a number", seconds);
  const nb::gil_scoped_release release;
  return ProfileModel(net, inputs, options);
}

void DefineProfile(nb::module_& module) {
  nb::class_<Profile>(module, "Profile", "Each step of a model against its roof.")
      .def("__str__", [](const Profile& profile) { return FromText(ridgeline::ToText(profile)); })
      .def(
          "to_dict", [](const Profile& profile) { return FromJson(ToJson(profile)); },
          "What `ridgeline profile --json` prints.")
      .def(
          "write_trace",
          [](const Profile& profile, nb::handle path) {
            WriteTrace(profile, ToPath(path, "path"));
          },
          "path"_a.none(), "Writes a trace for Perfetto.")
      .def(
          "write_html",
          [](const Profile& profile, nb::handle path) { WriteHtml(profile, ToPath(path, "path")); },
          "path"_a.none(), "Writes a page with the roofline chart and a sortable table.")
      .attr("__module__") = "ridgeline";
}

template <class Exception>
nb::object DefineError(nb::module_& module, const char* name, nb::handle base, const char* doc) {
  nb::object type = nb::exception<Exception>(module, name, base);
  type.attr("__module__") = "ridgeline";
  type.attr("__doc__") = doc;
  return type;
}

void DefineErrors(nb::module_& module) {
  // Also stands for the standard library's exceptions, such as running out of memory.
  const nb::object base = DefineError<std::exception>(module, "Error", PyExc_Exception,
                                                      "Base of every error that Ridgeline raises.");
  DefineError<InvalidError>(module, "InvalidError", base,
                            "The model, an input or an option is wrong.");
  DefineError<UnsupportedError>(module, "UnsupportedError", base,
                                "The request is valid, but Ridgeline cannot serve it.");
  DefineError<BusyError>(module, "BusyError", base,
                         "A queue device or its model is in the wrong state.");
  DefineError<CancelledError>(module, "CancelledError", base, "A run was cancelled or timed out.");
  DefineError<NoRoomError>(module, "NoRoomError", base, "A queue device has no room for a model.");
}

void DefineInferencer(nb::module_& module) {
  nb::class_<Inferencer>(module, "Inferencer", "A loaded model. Many threads may run it at once.",
                         nb::is_weak_referenceable())
      .def("__init__", Construct, "model"_a.none(), "device"_a.none() = "cpu", nb::kw_only(),
           "precision"_a.none() = "f32", "threads"_a = nb::none(), "optimize"_a.none() = true,
           "strict"_a.none() = false, "key"_a = nb::none(), "external_data_dir"_a = nb::none(),
           "Loads, optimises and compiles an ONNX model or a bundle, given as a path or as bytes.")
      .def("__getstate__", GetState)
      .def("__setstate__", SetState)
      .def("run", Run, "feeds"_a.none(), "outputs"_a = nb::none(), "out"_a = nb::none(),
           nb::kw_only(), "on_device"_a.none() = false, "timeout"_a = nb::none(),
           "cancel"_a = nb::none(),
           "Runs the model on {name: array} and returns {name: array}.\n\n"
           "`outputs` names any tensors of the model. `out` gives memory for some of the results.\n"
           "With `on_device`, the others stay in the first device's memory, as DeviceTensors.\n"
           "It raises CancelledError after `timeout` seconds, or once the Event `cancel` is set.")
      .def("profile", RunProfile, "feeds"_a.none(), "outputs"_a = nb::none(), nb::kw_only(),
           "seconds"_a.none() = TimingOptions().seconds,
           "Runs the model for about `seconds`, and sets each step against the machine's roofs.")
      .def(
          "placement", [](const Inferencer& net) { return ToList(net.Placement(), FromPlacement); },
          "Where each node of the optimised graph runs.")
      .def_prop_ro("inputs",
                   [](const Inferencer& net) { return ToList(net.Info().inputs, FromTensorInfo); })
      .def_prop_ro("outputs",
                   [](const Inferencer& net) { return ToList(net.Info().outputs, FromTensorInfo); })
      .def_prop_ro("tensor_names",
                   [](const Inferencer& net) { return ToList(net.Info().tensor_names, FromText); })
      .def_prop_ro("fixed_point",
                   [](const Inferencer& net) { return FromJson(ToJson(net.Info().fixed_point)); })
      .def_prop_ro("header", Header)
      .def_prop_ro("metadata", Metadata)
      .def_prop_ro("precision", [](const Inferencer& net) { return FromText(net.PrecisionName()); })
      .def_prop_ro("threads", &Inferencer::Threads)
      .attr("__module__") = "ridgeline";
}

}  // namespace

NB_MODULE(_core, module) {
  nb::set_leak_warnings(false);  // The library never prints.
  ImportNumpy();
  DefineErrors(module);
  DefineProfile(module);
  DefineInferencer(module);
  DefineCompare(module);
  DefineQuantize(module);
  DefinePeak(module);
  DefineDevices(module);
  DefineQueues(module);
  DefineFrameworks(module);
  DefineCalculator(module);
  module.def(
      "operators", [] { return ToList(ListOperators(), FromOperator); },
      "The ONNX operators that this build imports.");
  module.attr("__version__") = RIDGELINE_VERSION;
}

}  // namespace ridgeline::python
