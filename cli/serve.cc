#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "grammar.h"
#include "ridgeline/server.h"

namespace ridgeline::cli {
namespace {

struct ServeArguments {
  std::vector<std::string> paths;
  std::vector<std::string> names;
  std::optional<std::string> token_file;
  int64_t max_batch = QueueModelOptions().max_batch;
  ServerOptions server = {.stop_on_signals = true};
};

// Never an argument, which other users could read.
std::string ReadToken(const std::optional<std::string>& path) {
  const char* variable = std::getenv("RIDGELINE_TOKEN");
  if (!path) return variable != nullptr ? variable : "";
  std::ifstream file(*path);
  std::string token;
  std::string more;
  file >> token;
  if (token.starts_with("\xef\xbb\xbf")) token.erase(0, 3);
  if (token.empty() || file >> more)
    throw InvalidError(fmt::format("'{}' must be a readable file of one word, the token", *path));
  return token;
}

void Serve(ServeArguments serve, ModelArguments model) {
  if (!serve.names.empty() && serve.names.size() != serve.paths.size())
    throw CLI::ValidationError("--name", "give one for each model, or none");
  serve.names.resize(serve.paths.size());
  for (size_t i = 0; i < serve.paths.size(); ++i) {
    model.path = serve.paths[i];
    serve.server.models.push_back(
        {serve.names[i], model.Source(), {model.precision, model.threads, serve.max_batch}});
  }
  serve.server.device = model.device;
  serve.server.token = ReadToken(serve.token_file);
  Server server(serve.server);
  fmt::print("serving on {}\n", server.Url());
  std::fflush(stdout);
  server.Run();
}

void AddLimits(CLI::App& command, ServeArguments& serve) {
  ServerOptions& server = serve.server;
  const auto positive = CLI::Range(1, 1 << 20).description("");
  command.add_option("--max-batch", serve.max_batch, "The most rows to join. Default: 64")
      ->check(positive);
  command.add_option("--queue-depth", server.queue_depth, "Requests for each model. Default: 256")
      ->check(positive);
  command.add_option("--max-connections", server.max_connections, "Default: 1000")->check(positive);
  command.add_option("--max-body", server.max_body_bytes, "Of one request. Default: 64MiB")
      ->transform(CLI::AsSizeValue(false).description(""));
  command.add_option("--max-held", server.max_held_bytes, "Of all bodies at once. Default: 1GiB")
      ->transform(CLI::AsSizeValue(false).description(""));
  command
      .add_option("--timeout", server.timeout_seconds,
                  "To arrive, to start and to be read. Default: 30")
      ->type_name("SECONDS");
  command.add_option("--io-threads", server.io_threads, "Default: one for every four cores")
      ->check(CLI::Range(1, 256).description(""));
}

}  // namespace

void AddServe(CLI::App& app, Arguments& arguments, Report& report) {
  const auto serve = std::make_shared<ServeArguments>();
  ModelArguments& model = arguments.model;
  CLI::App* command =
      app.add_subcommand("serve", "Serve models over HTTP, in the Open Inference Protocol");
  AddSourceOptions(*command, model, "The key of encrypted bundles");
  command->remove_option(command->get_option("model"));
  command->add_option("models", serve->paths, "ONNX files or bundles")
      ->type_name("FILE")
      ->required();
  command
      ->add_option("--name", serve->names,
                   "Repeat for each model. Default: the file's, without its extension")
      ->allow_extra_args(false);
  command->add_option("--host", serve->server.address,
                      "The address to listen on. Default: 127.0.0.1");
  command->add_option("--port", serve->server.port, "With 0, any free one. Default: 8000");
  command
      ->add_option("--token-file", serve->token_file,
                   "Holds the bearer token. Default: RIDGELINE_TOKEN")
      ->type_name("FILE");
  command->add_flag("--allow-unauthenticated", serve->server.allow_unauthenticated,
                    "Answer anyone, on any address, with no token");
  command->add_option("-t,--device", model.device, "A chain, and any options of a queue device")
      ->type_name("CHAIN");
  command->add_option("--precision", model.precision, "f32, i16, tf32 or f16. Default: f32");
  AddThreads(*command, model);
  AddLimits(*command, *serve);
  command->callback([serve, &model, &report] {
    Serve(*serve, model);
    report = ServedReport();
  });
}

}  // namespace ridgeline::cli
