/// @file
/// Serving models over HTTP, in the Open Inference Protocol. docs/serving.md is the guide.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "ridgeline/queue_device.h"

namespace ridgeline {

struct ServedModel {
  std::string name;  ///< Default: that of its file, without the extension.
  ModelSource source;
  QueueModelOptions options;
};

struct ServerOptions {
  std::vector<ServedModel> models;
  std::string device = "cpu";  ///< A chain, with any options of a QueueDevice.
  std::string address = "127.0.0.1";
  uint16_t port = 8000;  ///< With 0, the system chooses.
  /// If not empty, requests need it as a bearer token. Any address but loopback needs one...
  std::string token;
  bool allow_unauthenticated = false;  ///< ...or this.
  size_t max_body_bytes = size_t{64} << 20;
  size_t max_held_bytes = size_t{1} << 30;  ///< Of all requests and responses at once.
  int max_connections = 1000;
  int queue_depth = 256;  ///< For each model.
  /// The longest that a request may wait to start, or take to arrive or to be read.
  double timeout_seconds = 30;
  int io_threads = 0;            ///< Default: one for every four cores.
  bool stop_on_signals = false;  ///< SIGTERM and SIGINT.
};

class Server {
 public:
  /// Loads the models and listens. @throws Error naming the cause.
  explicit Server(const ServerOptions& options);
  ~Server();

  /// Such as "http://127.0.0.1:8000".
  std::string Url() const;

  /// Serves until it is stopped and has answered every request that it accepted.
  void Run();
  /// From any thread.
  void Stop();

 private:
  class Impl;

  std::unique_ptr<Impl> impl_;
};

}  // namespace ridgeline
