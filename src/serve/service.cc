#include "serve/service.h"

#include <algorithm>
#include <cerrno>
#include <charconv>

#include "base/check.h"
#include "base/name_list.h"
#include "serve/access.h"
#include "serve/wire_types.h"

namespace ridgeline::serve {
namespace {

using Clock = std::chrono::steady_clock;

std::vector<std::string> NamesOf(const std::vector<ServedModel>& models) {
  RIDGELINE_REQUIRE(!models.empty() && models.size() <= 64, "a server has 1 to 64 models, not {}",
                    models.size());
  std::vector<std::string> names;
  for (const ServedModel& model : models) {
    const std::string name = model.name.empty() ? model.source.path.stem().string() : model.name;
    RIDGELINE_REQUIRE(!name.empty() && name.find('/') == std::string::npos,
                      "a model cannot be called '{}'", name);
    RIDGELINE_REQUIRE(std::ranges::count(names, name) == 0,
                      "two models are called '{}'; give each a name", name);
    names.push_back(name);
  }
  return names;
}

// Its segments, with their escapes undone.
std::vector<std::string> SplitPath(std::string_view target) {
  target = target.substr(0, target.find('?'));
  std::vector<std::string> path(1);
  for (size_t i = 0; i < target.size(); ++i) {
    const std::string_view digits = target.substr(i + 1, 2);
    uint8_t code = 0;
    if (target[i] == '%' &&
        std::from_chars(digits.begin(), digits.end(), code, 16).ptr - digits.begin() == 2) {
      path.back() += static_cast<char>(code);
      i += 2;
    } else if (target[i] != '/') {
      path.back() += target[i];
    } else if (!path.back().empty()) {
      path.emplace_back();
    }
  }
  if (path.back().empty()) path.pop_back();
  return path;
}

bool Is(std::span<const std::string> path, std::initializer_list<std::string_view> words) {
  return std::ranges::equal(path, words);
}

size_t JsonLength(const Question& question) {
  const std::string_view text = question.json_length;
  size_t length = question.body.size();
  if (text.empty()) return length;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), length);
  RIDGELINE_REQUIRE(error == std::errc() && end == text.end(),
                    "Inference-Header-Content-Length must be a number");
  return length;
}

void RequireRealTypes(std::string_view name, const ModelInfo& model) {
  for (const auto* side : {&model.inputs, &model.outputs}) {
    for (const TensorInfo& tensor : *side) {
      if (!IsComplex(tensor.type)) continue;
      ThrowUnsupported(
          "'{}' of model '{}' is {}, which the protocol lacks; give it a last axis of 2",
          tensor.name, name, NameOf(tensor.type));
    }
  }
}

int StatusOf(int code) {
  if (code == -ETIMEDOUT) return 504;
  if (code == -ENOMEM) return 503;
  return code == -EINVAL || code == -ENOTSUP || code == -ERANGE ? 400 : 500;
}

}  // namespace

Answer Failure(int status, std::string_view message) { return {status, ErrorJson(message)}; }

// Each model has a queue pair and tiles of its own, so that a slow one delays no other.
Service::Service(const ServerOptions& options)
    : options_(options),
      names_(NamesOf(options.models)),
      metrics_(names_),
      device_(fmt::format("ocm_tiles=64,ocm_tile_size=fit,ocm_alloc_mode=largest,poll_us=100,{},"
                          "hw_queue_lock=1,max_qps={}",
                          options.device, names_.size())) {
  const auto count = static_cast<int>(names_.size());
  device_.Configure(count, count);
  for (int id = 0; id < count; ++id) {
    device_.SetUpQueuePair(id, options.queue_depth, [this, id] { Collect(id); });
    device_.LoadModel(options.models[id].source, options.models[id].options);
    models_.emplace_back(device_.DescribeModel(id).model, options.queue_depth);
    RequireRealTypes(names_[id], models_.back().info);
  }
  for (int id = 0; id < count; ++id) device_.StartModel(id);
  device_.Start();
}

std::optional<Answer> Service::Screen(const Question& question) const {
  if (question.target == "/v2/health/live" || question.target == "/v2/health/ready")
    return std::nullopt;
  if (!options_.token.empty() && !HasToken(question.authorization, options_.token))
    return Failure(401, "this server needs its bearer token");
  if (options_.token.empty() && !options_.allow_unauthenticated && !IsLocalHost(question.host))
    return Failure(
        403,
        "without a token or --allow-unauthenticated, the Host must be localhost or an address");
  if (!question.encoding.empty() && question.encoding != "identity")
    return Failure(415, "compressed bodies are not supported");
  return std::nullopt;
}

std::optional<Answer> Service::Begin(const Question& question, Call& call) {
  const std::vector<std::string> path = SplitPath(question.target);
  if (path.size() > 2 && Is(std::span(path).first(2), {"v2", "models"}))
    return Route(question, std::span(path).subspan(2), call);
  if (question.method != "GET")
    return Failure(question.method == "POST" ? 404 : 405, "there is no such route");
  if (Is(path, {"v2", "health", "live"})) return Answer{200, R"({"live":true})"};
  if (Is(path, {"v2", "health", "ready"}))
    return is_draining ? Answer{503, R"({"ready":false})"} : Answer{200, R"({"ready":true})"};
  if (Is(path, {"v2"})) {
    return Answer{200, R"({"name":"ridgeline","version":")" RIDGELINE_VERSION
                       R"(","extensions":["binary_tensor_data"]})"};
  }
  if (!Is(path, {"metrics"})) return Failure(404, "there is no such route");
  return Answer{200, metrics_.Write(device_, connections),
                "text/plain; version=0.0.4; charset=utf-8"};
}

// The path starts with the model's name.
std::optional<Answer> Service::Route(const Question& question, std::span<const std::string> path,
                                     Call& call) {
  call.model = std::ranges::find(names_, path[0]) - names_.begin();
  if (call.model == names_.size())
    return Failure(
        404, fmt::format("there is no model '{}'; the models are {}", path[0], NameList(names_)));
  const Model& model = models_[call.model];
  const bool has_version = path.size() > 2 && path[1] == "versions";
  if (has_version && path[2] != "1") return Failure(404, "the only version is 1");
  path = path.subspan(has_version ? 3 : 1);
  const bool infers = Is(path, {"infer"});
  if (!infers && !path.empty() && !Is(path, {"ready"}))
    return Failure(404, "there is no such route");
  if (question.method != (infers ? "POST" : "GET"))
    return Failure(405, infers ? "use POST" : "use GET");
  if (path.empty()) return Answer{200, MetadataJson(names_[call.model], model.info)};
  if (!infers)
    return Answer{200, fmt::format(R"({{"name":{},"ready":true}})", Quoted(names_[call.model]))};
  return Infer(question, call);
}

std::optional<Answer> Service::Infer(const Question& question, Call& call) {
  Model& model = models_[call.model];
  call.start = Clock::now();
  call.output_shapes.resize(model.info.outputs.size() * kMaxRank);
  Request* request = call.request = model.pool.Take();
  if (request == nullptr) return Counted(call, Failure(503, "the model's queue is full"));
  try {
    call.inference = ParseInference(model.info, question.body, JsonLength(question));
  } catch (const std::exception& error) {
    model.pool.Give(request);
    return Counted(
        call, Failure(dynamic_cast<const Error*>(&error) != nullptr ? 400 : 503, error.what()));
  }
  for (size_t i = 0; i < call.inference.inputs.size(); ++i) {
    const Inference::Input& input = call.inference.inputs[i];
    request->inputs[i] = InputBuffer(input.bytes.data(), input.bytes.size(), input.shape);
  }
  for (size_t i = 0; i < model.info.outputs.size(); ++i)
    request->outputs[i].shape = &call.output_shapes[i * kMaxRank];
  const auto asked = static_cast<double>(call.inference.timeout_microseconds) * 1e-6;
  const double seconds =
      asked > 0 ? std::min(asked, options_.timeout_seconds) : options_.timeout_seconds;
  request->deadline_ns = ToNanoseconds(call.start) + static_cast<uint64_t>(seconds * 1e9);
  request->model = call.model;
  request->flags = RIDGELINE_ALLOCATE_OUTPUTS;
  request->user = reinterpret_cast<uintptr_t>(&call);
  device_.Enqueue(static_cast<int>(call.model), {&request, 1});  // It is as deep as the pool.
  return std::nullopt;
}

void Service::Collect(int queue_pair) {
  std::array<Request*, 64> finished;
  while (const size_t count = device_.Dequeue(queue_pair, finished)) {
    for (const Request* request : std::span(finished).first(count)) {
      auto* call = reinterpret_cast<Call*>(request->user);  // NOLINT(performance-no-int-to-ptr)
      std::exchange(call->on_finish, nullptr)();
    }
  }
}

Answer Service::Finish(Call& call) {
  Model& model = models_[call.model];
  const Request& request = *call.request;
  Answer answer;
  try {
    if (request.status < 0) {
      answer = Failure(StatusOf(request.status), request.error);
    } else if (const size_t length = WriteResponse(names_[call.model], model.info, call.inference,
                                                   request, answer.body);
               std::ranges::any_of(call.inference.outputs, &Inference::Output::is_binary)) {
      answer.json_length = length;
      answer.type = "application/octet-stream";
    }
  } catch (const std::bad_alloc&) {
    answer = Failure(503, "out of memory");
  }
  model.pool.Give(call.request);
  call.inference = {};
  return Counted(call, std::move(answer));
}

Answer Service::Counted(const Call& call, Answer answer) {
  metrics_.CountAnswer(call.model, answer.status,
                       std::chrono::duration<double>(Clock::now() - call.start).count());
  return answer;
}

}  // namespace ridgeline::serve
